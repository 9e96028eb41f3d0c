name: muster-slurmdbd
display-name: Muster Slurm accounting
summary: Keeps the records of a Slurm cluster's jobs in MySQL or MariaDB.
description: |
  Runs slurmdbd between a Slurm controller and a database: its own MariaDB, a site's server or a related charm's.
  With either of the last two, a second unit is its backup host.
# The release's number, by which `juju slurm refresh` refuses to go back.
tags: [muster-release-3]
assumes:
  - juju >= 3.6
provides:
  slurmctld:
    interface: slurmdbd
    limit: 1
requires:
  database:
    interface: mysql_client
    limit: 1
peers:
  slurmdbd-peer:
    interface: muster-slurmdbd-peer
