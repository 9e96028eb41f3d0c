name: muster-slurmd
display-name: Muster Slurm compute node
summary: Slurm compute nodes that finish their jobs before they leave.
description: |
  Runs slurmd. Each application is one partition and each unit one node. A node takes no job until
  it is configured and healthy, and a unit that is removed first waits for its jobs.
# The release's number, by which `juju slurm refresh` refuses to go back.
tags: [muster-release-3]
assumes:
  - juju >= 3.6
provides:
  slurmctld:
    interface: muster-slurmd
    limit: 1
