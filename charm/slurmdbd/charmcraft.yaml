type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  dispatch:
    plugin: nil
    # charmcraft sees nothing outside its project, so `make craft` puts this recipe beside the sources.
    source: .
    build-snaps: [go]
    override-build: |
      CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$CRAFT_PART_INSTALL/dispatch" ./hooks/slurmdbd

config:
  options:
    slurmdbd-conf-parameters:
      type: string
      default: ""
      description: >-
        Settings for slurmdbd.conf, in its own syntax, such as "PurgeJobAfter=12months". A change
        restarts slurmdbd. While the value is bad, the last good one stays in force.
    database:
      type: string
      default: relation
      description: >-
        Where the records are kept: `local` for a MariaDB on the unit's own machine, `HOST:PORT` for a site's server,
        or `relation` for the provider of the database relation. If a change would leave records behind, the
        old database stays in use until you run change-database.
    database-credentials:
      type: secret
      description: >-
        For `HOST:PORT`, the ID of a secret with the keys `username` and `password`, granted to this application.
        New content takes effect once the server accepts it.
    database-name:
      type: string
      default: ""
      description: >-
        The name of the database. If empty, a new deployment gets one of its own. Name one, such as slurm_acct_db, to take
        over its records; it is backed up before slurmdbd first opens it. A provider is asked for it when the database relation is made.
    package-source:
      type: string
      default: ""
      description: >-
        An apt repository to add before Slurm is installed, as ppa:OWNER/NAME or a deb line. The line's
        armoured public key may follow it.

actions:
  create-backup:
    description: >-
      Dump the accounting database, as it is at one moment, to /var/backups/muster. slurmdbd runs on.
      Returns `backup`, `path`, `size` and `sha256`.
    additionalProperties: false
  list-backups:
    description: Return this unit's backups as `backups`, a line for each.
    additionalProperties: false
  restore:
    description: >-
      Replace the accounting database with a backup, after checking the archive, its clusters and its release
      of Slurm. It refuses if records of jobs, or changes to accounts, users and limits, would be lost. Jobs themselves run on.
      The unit is active again once the backup is loaded. Returns `status`, `records-lost` (of both kinds), `account-changes-lost`,
      `running-jobs-lost` (the running jobs that lose their record), and `undo`, a backup of what was replaced.
    params:
      backup:
        type: string
        description: A name that list-backups shows, or the path of a file on the unit.
      force:
        type: boolean
        default: false
        description: Restore although records are lost.
      dry-run:
        type: boolean
        default: false
        description: Only check the backup and count the records.
    required: [backup]
    additionalProperties: false
  change-database:
    description: >-
      Go over to the database that the options name, although the present one has records. The present one is left as it is.
      Returns `status`, and for a copy `backup`, the backup that is being loaded, and `undo`, a backup of any records that it replaces.
    params:
      records:
        type: string
        description: >-
          `copy` stops slurmdbd, and copies every record to the new database. `leave` uses the new database as it is,
          so jobs that are queued or running then are never recorded there.
      force:
        type: boolean
        default: false
        description: Copy although the new database has records, which are replaced.
    required: [records]
    additionalProperties: false
  upgrade-slurm:
    description: One step of `juju slurm upgrade`, which you should use instead. Returns `json`.
    params:
      step:
        type: string
        description: The step, such as status or check.
      release:
        type: string
        description: The release of Slurm to go to, such as 26.05.
      force:
        type: boolean
        default: false
        description: Go back to a backup although that loses something.
    required: [step]
    additionalProperties: false
