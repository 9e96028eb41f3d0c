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
// The protocol has five rules:
//
//  1. slurmctld starts only if the storage shows the cluster's state and, if there is a standby, takes this
//     unit's report. The first controller must also reach every rival, since Slurm tells the rivals over the
//     network to give up control. See [Machine.Gate].
//  2. A guard that finds its slurmctld in control writes its unit into the control record, with the next term.
//     A guard whose slurmctld was in control kills it when that record changes. See standBy and judge.
//  3. A slurmctld in control is paused when the standbys may have heard nothing from it for half the timeout,
//     which is before any of them can take over. It is paused at once if the storage is gone. See judge.
//  4. A paused slurmctld is resumed only if the storage works, no rival comes before it in slurm.conf, and no
//     rival is close to taking over. It is killed when a takeover is due. See isContested and mustMakeWay.
//  5. A slurmctld that has not been seen in control, and whose storage is gone or has taken no report for half
//     the timeout, is killed, unless it is still a standby and every controller answers a ping. See stopUnreported.
//
// Rules 3 and 5 are why a controller whose report is older than the timeout no longer counts as a rival.
package guard
