// Package slurmtest is a Slurm cluster in memory. Each [Machine] is a host.Runner that answers the
// command lines of scontrol, squeue, scancel, sbatch, salloc, sacctmgr and sacct with Slurm's own text, so a test
// covers the client as well as the code above it.
//
// slurmctld loads /etc/slurm/slurm.conf from its machine's disk, and is as unforgiving as the real
// one: a file that drops a node or a partition kills the jobs that name it. It starts every job the
// moment that it can, so a race that is possible happens. [Cluster.OnEvent] tells what became of
// each job and why; [Cluster.BeforeCommand] stages races and faults.
//
// slurmctld saves its state to the machine's disk up to [SaveInterval] after a change, and only if there is
// room. Each start, and each reconfigure, reads those files back and restarts the timers that ping nodes, purge
// records and look for jobs without a process.
//
// With AccountingStorageType, slurmctld works from a copy of the [Database], and applies AccountingStorageEnforce: to
// associations, to QOS, and to the limits on jobs, submissions, wall time, CPUs and CPU minutes.
//
// Time comes from a host.Clock and costs nothing. A job's script is "sleep SECONDS" or
// "sleep infinity"; any other runs for a second. A cluster belongs to one goroutine.
//
// # Limits
//
// One suite of tests holds this package and Slurm 24.11 to the same behaviour. What differs in other
// releases, and reboots, follow Slurm's source and are not checked. Jobs start in the order of their
// submission and ask only for nodes, CPUs and memory. There is no fair-share, roll-up of usage, preemption, power
// saving or dynamic node, and nothing runs a Prolog or the HealthCheckProgram. A standby takes
// over as Slurm's source says. No node is drained for "Duplicate jobid", and only the header of job_state has
// Slurm's format.
package slurmtest
