# A cluster from the charms that `make pack` writes: juju deploy ./bundle.yaml
# Its machines get the model's default base, as do those of a plain `juju deploy`.
description: A Slurm cluster with two compute nodes, a login node and accounting.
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
    options:
      database: local
relations:
  - [slurmctld:slurmd, slurmd:slurmctld]
  - [slurmctld:sackd, sackd:slurmctld]
  - [slurmctld:slurmdbd, slurmdbd:slurmctld]
