// Package guard keeps two controllers from both being in control. It runs under systemd on each controller
// that uses shared storage, and works while Juju is down.
//
// Slurm chooses which slurmctld is in control. The first in slurm.conf takes control as it starts. A standby
// takes over once, for a whole SlurmctldTimeout ("the timeout"), it has had no answer to a ping and has seen no
// change in the heartbeat file. Left alone, Slurm would start an empty cluster on a mount point that has nothing
// mounted, and would let two controllers that cannot reach each other both take control.
//
// The controllers share two kinds of record through the storage: [state.Control] names the unit in control,
// and each unit rewrites its own [state.Report] every [Interval]. A rival is another controller whose report
// says that its slurmctld runs, and is no older than the timeout.
//
// docs/architecture.md, under "Fencing", gives the rules and shows why they are enough.
package guard
