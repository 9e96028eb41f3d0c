type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  dispatch:
    plugin: nil
    source: .
    build-snaps: [go]
    override-build: |
      CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$CRAFT_PART_INSTALL/dispatch" ./hooks/slurmctld

config:
  options:
    cluster-name:
      type: string
      default: ""
      description: >-
        The cluster's name; empty means "muster". Set it when deploying: it cannot change once
        there are nodes, jobs or accounting.
    default-partition:
      type: string
      default: ""
      description: >-
        The partition for jobs that name none. If empty, or while that partition is not open, the
        oldest open one serves.
    slurm-conf-parameters:
      type: string
      default: ""
      description: >-
        Settings for slurm.conf, in its own syntax. They replace the charm's defaults; lists that
        the charm depends on are merged. A PartitionName line lays a partition over the nodes. While
        the value is bad, the last good one stays in force.
    accounts:
      type: string
      default: ""
      description: >-
        The accounts, users, groups, QOS, limits and allocations to keep in slurmdbd's database, as YAML
        with sacctmgr's keys. They are enforced unless AccountingStorageEnforce says otherwise. Whatever
        leaves the option is closed, and deleted once no job needs it. An empty value deletes nothing. While
        the value is bad, the last good one stays in force.
    site-files:
      type: string
      default: ""
      description: >-
        A YAML map of file names to their text, of up to 1 MiB: prologs and epilogs, job_submit.lua,
        topology.conf, plugstack.conf and the like. Every user can read them. While the value is bad, the
        last good one stays in force.
    cgroup-parameters:
      type: string
      default: ""
      description: Settings for cgroup.conf, in its own syntax.
    health-check-interval:
      type: int
      default: 120
      description: Seconds between health checks on each compute node; 0 turns the periodic checks off.
    stranded-job-retries:
      type: int
      default: 20
      description: >-
        How many changes of capacity a job that is stuck in BadConstraints is retried for; 0 turns
        recovery off.
    state-directory:
      type: string
      default: ""
      description: >-
        A directory on shared storage that you mount on every controller. The state moves into a folder
        there, and further units become backup controllers. If empty, the mount relation's storage serves,
        or else the unit's own disk. /var/lib/slurm/slurmctld means that disk, whatever is related.
    metrics-port:
      type: int
      default: 9342
      description: >-
        The port on which each controller unit serves Prometheus metrics; 0 turns the exporter off.
    metrics-address:
      type: string
      default: ""
      description: >-
        Where the metrics are served, with no authentication. If empty, on loopback, which is enough for
        cos-agent. "binding" is each unit's address in the slurmd binding. Anything else is an IP address, such as
        0.0.0.0 for all.
    email-from-name:
      type: string
      default: Slurm
      description: The sender's name on the mail that jobs ask for. It needs the smtp relation.
    package-source:
      type: string
      default: ""
      description: >-
        An apt repository to add before Slurm is installed, as ppa:OWNER/NAME or a deb line. The line's
        armoured public key may follow it.

actions:
  plan:
    description: >-
      Show what the next pass would do and why, each node's phase, and what blocks each removal.
      Changes nothing. Returns `text`, `json` with a version, and `primary`, the unit to ask.
    params:
      nodes:
        type: string
        description: Also list the jobs running on these nodes.
      demand:
        type: string
        description: Also give, in the JSON, what the queue asks of this compute application.
    additionalProperties: false
  drain:
    description: >-
      Keep new jobs off nodes. The drain is yours: nothing automatic lifts it or changes its reason.
      Returns `status`, `nodes`, `reason`, and `skipped` if any were.
    params:
      nodename:
        type: string
        description: Hostlists of nodes, units or hostnames, such as compute-[1-3] or compute/3.
      reason:
        type: string
        description: Why the nodes are drained.
    required: [nodename, reason]
    additionalProperties: false
  resume:
    description: >-
      Return drained or down nodes to service. Nodes that have departed, or that Muster keeps out for
      a cause of its own, are skipped. Returns `status`, `nodes`, and `skipped` with the causes.
    params:
      nodename:
        type: string
        description: Hostlists of nodes, units or hostnames, such as compute-[1-3] or compute/3.
    required: [nodename]
    additionalProperties: false
  set-node-state:
    description: >-
      Set the state of nodes. `down` ends their jobs at once, and requeues those that allow it.
      Returns `status`, `nodes`, and `skipped` if any were.
    params:
      nodes:
        type: string
        description: Hostlists of nodes, units or hostnames, such as compute-[1-3] or compute/3.
      state:
        type: string
        description: One of idle (or resume), drain, down and fail.
      reason:
        type: string
        description: Why; needed for every state but idle.
    required: [nodes, state]
    additionalProperties: false
  evict:
    description: >-
      Clear nodes or a partition of the jobs that block their removal. Running jobs are requeued if
      they allow it. Nothing is cancelled unless `cancel` is set. Returns `jobs`, a line for each,
      and `summary`.
    params:
      nodes:
        type: string
        description: Hostlists of nodes, units or hostnames. They must be out of service, or the jobs would return.
      partition:
        type: string
        description: A partition, instead of nodes.
      move-to:
        type: string
        description: The partition to move pending and requeued jobs to.
      cancel:
        type: boolean
        default: false
        description: Cancel the jobs that can be neither requeued nor moved.
      dry-run:
        type: boolean
        default: false
        description: Only report what would be done.
    additionalProperties: false
  set-maintenance:
    description: >-
      Start or end the maintenance of nodes; `juju slurm` uses it. Unlike `resume`, ending it leaves
      an operator's drain alone and waits until the node is healthy. Returns `nodes`.
    params:
      nodes:
        type: string
        description: Hostlists of nodes, units or hostnames.
      drain:
        type: boolean
        default: true
        description: Whether the nodes are in maintenance.
      tag:
        type: string
        default: ""
        description: A short note that `plan` shows on each node until it is replaced.
    required: [nodes]
    additionalProperties: false
  history:
    description: >-
      Show what has happened to the cluster, and why. Returns the newest 1,000 events that match, as
      `text` and `json`, and the unit to ask as `primary`. If it refuses a parameter, `bad-parameter` names it.
    params:
      target:
        type: string
        description: Hostlists of nodes, units, hostnames, applications or partitions.
      job:
        type: integer
        description: The id of a job or an array.
      since:
        type: string
        description: How far to look back, such as 90m or 2d.
    additionalProperties: false
  accounts:
    description: >-
      Show the accounts in the database with their shares, usage and allocations, for `juju slurm accounts`. Returns them as
      `json`, and the unit to ask as `primary`. If it refuses a parameter, `bad-parameter` names it.
    params:
      account:
        type: string
        description: Only this account, and those above and below it.
      user:
        type: string
        description: Only this user's accounts.
      users:
        type: boolean
        default: false
        description: List the users even if there are more than 50.
      adopt:
        type: boolean
        default: false
        description: Return instead, as `option`, the option `accounts` for what the database has.
    additionalProperties: false
  usage:
    description: >-
      Add up the CPU, memory and GPU time that jobs had and used, for `juju slurm usage`. Returns the sums as `json`, and the
      unit to ask as `primary`. It reads backwards for about 20 seconds; the `since` in its answer says how far it got.
    params:
      since:
        type: string
        description: The start of the period, such as 2026-12-01T00:00:00Z.
      until:
        type: string
        description: The end of the period, if not now.
      by:
        type: string
        default: account
        description: What tells the rows apart. A list of account, user and partition.
      accounts:
        type: string
        description: Only the accounts in this list, and those below them.
      users:
        type: string
        description: Only the users in this list.
      partitions:
        type: string
        description: Only the partitions in this list.
      efficiency:
        type: boolean
        default: true
        description: Also read the jobs' steps, for what they used.
    required: [since]
    additionalProperties: false
  why:
    description: >-
      Say what a job waits for, where it runs, or how it has ended. Returns `text` and `json`, and the unit to ask
      as `primary`. If there is no such job, `bad-parameter` is `job`.
    params:
      job:
        type: string
        description: A job's id, such as 41, 41_3, 41_[1-5] or 41+1. Give it with `--string-args`, or Juju reads it as a number.
    required: [job]
    additionalProperties: false
  show-current-config:
    description: Return the slurm.conf that is in force, as `slurm.conf`.
    additionalProperties: false
  rotate-auth-key:
    description: >-
      Replace the key that authenticates the cluster's messages, in three steps that each wait for
      every unit. Run it on the leader. Returns `status`.
    additionalProperties: false
  rotate-jwt-key:
    description: >-
      Replace the key that signs users' tokens, which ends every token so far. Run it on the leader.
      Returns `status`.
    additionalProperties: false
  promote:
    description: >-
      Make this unit the primary controller after the primary has been removed. Run it on the
      leader, once the controller's state is restored there or is on shared storage. With shared storage,
      the only unit that stays need not be the leader. Returns `status`.
    params:
      without-state:
        type: boolean
        default: false
        description: Start without the old state. Every queued and running job is lost.
    additionalProperties: false
  create-backup:
    description: >-
      Archive the queue, the ledger and the last good settings in /var/backups/muster. slurmctld stops
      meanwhile, and jobs run on. Run it on the unit in control. Returns `backup`, `path`, `size` and `sha256`.
    params:
      stop:
        type: boolean
        default: false
        description: Leave slurmctld stopped, so that the unit can be removed and the backup restored on another.
    additionalProperties: false
  list-backups:
    description: Return this unit's backups as `backups`, a line for each.
    additionalProperties: false
  restore:
    description: >-
      Replace the controller's state with that of a backup, after checking the archive, its cluster and its
      release of Slurm. It refuses if jobs or reservations would be lost, or if it cannot tell. Jobs that may have
      run since come back held. Returns `status`, the jobs as `running-jobs-lost`, `queued-jobs-lost`,
      `ended-jobs-back` and `jobs-held`, the `owners` of the lost ones, `reservations-lost`, `drains-kept`, and
      `undo`, a backup of what was replaced.
    params:
      backup:
        type: string
        description: A name that list-backups shows, or the path of a file on the unit.
      force:
        type: boolean
        default: false
        description: Restore although work is lost, the loss cannot be named, or the backup may be another cluster's.
      dry-run:
        type: boolean
        default: false
        description: Only check the backup and name the jobs.
    required: [backup]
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
  set-scaling:
    description: >-
      Record that `juju slurm autoscale` looks after an application; use that command instead. Returns `holder`,
      the autoscaler that has the lease, and `primary`, the unit to ask.
    params:
      application:
        type: string
        description: A compute application.
      max:
        type: integer
        description: Its partitions accept the jobs that this many nodes could run. 0 ends that.
      holder:
        type: string
        description: A name for one autoscaler, which asks for the lease to add and remove units.
      release:
        type: boolean
        default: false
        description: End the holder's lease.
      memory:
        type: string
        description: What the holder wants to find again after a restart, as JSON.
    required: [application, max]
    additionalProperties: false
