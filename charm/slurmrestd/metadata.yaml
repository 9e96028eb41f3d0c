name: muster-slurmrestd
display-name: Muster Slurm REST API
summary: Slurm's REST API, for programs that submit and watch jobs.
description: |
  Runs slurmrestd as an unprivileged user, behind TLS. Each request needs the JSON Web Token of a user of the cluster.
# The release's number, by which `juju slurm refresh` refuses to go back.
tags: [muster-release-3]
assumes:
  - juju >= 3.6
provides:
  slurmctld:
    interface: slurmrestd
    limit: 1
requires:
  certificates:
    interface: tls-certificates
    limit: 1
    optional: true
