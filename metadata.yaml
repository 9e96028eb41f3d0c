name: muster-slurmctld
display-name: Muster Slurm controller
summary: The controller of a Slurm cluster that can grow, shrink and heal without losing a job.
description: |
  Runs slurmctld and keeps slurm.conf in step with the related compute applications, one partition
  each. A node or partition leaves the file only when no job record or reservation names it.
# The release's number, by which `juju slurm refresh` refuses to go back.
tags: [muster-release-3]
assumes:
  - juju >= 3.6
requires:
  slurmd:
    interface: muster-slurmd
  sackd:
    interface: sackd
    optional: true
  slurmdbd:
    interface: slurmdbd
    limit: 1
    optional: true
  slurmrestd:
    interface: slurmrestd
    optional: true
  smtp:
    interface: smtp
    limit: 1
    optional: true
provides:
  cos-agent:
    interface: cos_agent
    limit: 1
    optional: true
  mount:
    interface: mount_info
    scope: container
    limit: 1
    optional: true
peers:
  slurmctld-peer:
    interface: muster-slurmctld-peer
