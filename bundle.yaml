# A whole cluster, from the charms that `make pack` writes: juju deploy ./bundle.yaml
description: A Slurm cluster with two compute nodes, a login node and accounting.
default-base: ubuntu@26.04
applications:
  slurmctld:
    charm: ./dist/slurmctld.charm
    num_units: 1
  slurmd:
    charm: ./dist/slurmd.charm
    num_units: 2
  sackd:
    charm: ./dist/sackd.charm
    num_units: 1
  slurmdbd:
    charm: ./dist/slurmdbd.charm
    num_units: 1
  mysql:
    charm: mysql
    channel: 8.0/stable
    base: ubuntu@22.04
    num_units: 1
relations:
  - [slurmctld:slurmd, slurmd:slurmctld]
  - [slurmctld:sackd, sackd:slurmctld]
  - [slurmctld:slurmdbd, slurmdbd:slurmctld]
  - [slurmdbd:database, mysql:database]
