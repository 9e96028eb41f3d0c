name: muster-sackd
display-name: Muster Slurm login node
summary: A login node, from which users submit jobs to a Slurm cluster.
description: |
  Installs Slurm's commands and runs sackd, which gives them the cluster's configuration and signs
  their requests.
# The release's number, by which `juju slurm refresh` refuses to go back.
tags: [muster-release-3]
assumes:
  - juju >= 3.6
provides:
  slurmctld:
    interface: sackd
    limit: 1
