package decide

import (
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// slurmctld schedules as soon as it starts. So a restore goes through these stages, each found again by
// any later pass:
//
//	state replaced -> slurmctld starts with every partition closed -> jobs held, nodes drained -> partitions open

var errRestoring = errors.New("a restore has yet to finish; see the unit's status")

// restoreIsUnsettled reports that the state is a backup's, and that no job has been let start from it.
func restoreIsUnsettled(w *pass.World) bool {
	return w.Failover.Restoring || w.Backups.Aftermath.Closed
}

// restoreNeedsPromotion reports a restored state that no standby starts on. The published files are those of the
// state that was replaced, and only a primary makes the closed ones.
func restoreNeedsPromotion(w *pass.World) bool {
	return w.Backups.Aftermath.Closed && !w.Failover.Shared.Published.Files.IDs().Closed()
}

// standsByOnRestore reports a promoted unit whose slurmctld still runs as a backup. Only a restart puts that in
// control, since the restore has deleted the heartbeat that it waits on.
func standsByOnRestore(w *pass.World) bool {
	f := &w.Failover
	return f.Joined() && restoreNeedsPromotion(w) && !f.InControl && w.Disk.Conf.Files.Index(f.Place.Self) > 0
}

// whyRestoring returns an error while Slurm's partitions are not in the states that they should have, since
// the planner would take those for an operator's.
func whyRestoring(w *pass.World) error {
	if restoreIsUnsettled(w) || w.Slurm.Loaded.Closed() || w.Backups.Closure.Partitions != nil {
		return errRestoring
	}
	return w.Backups.Err
}

// followRestore decides the pass of a unit whose restore or last backup is unfinished, and reports whether it has.
func followRestore(w *pass.World, d *pass.Decision) bool {
	b := &w.Backups
	var step pass.Step
	switch {
	case w.Failover.Restoring && restoreIsOvertaken(w):
		step = pass.AbandonRestore{Why: "another controller has carried the cluster on since the restore began"}
	case w.Failover.Restoring:
		step = pass.FinishRestore{Why: "a restore was cut short", Place: placeOfRestore(w)}
	case !w.IsPrimary():
		return false
	case b.Err != nil && w.Disk.Err == nil:
		d.Err = b.Err
		return true
	case b.Closure.Partitions != nil && (w.Slurm.Known || !w.Slurm.Running):
		step = pass.ReopenQueue{Why: "the action that closed the partitions has ended", Partitions: closedPartitions(w)}
	case b.Last.Stopped.IsZero():
		return (b.Aftermath.Closed || w.Slurm.Loaded.Closed()) && runClosed(w, d)
	case !stoppedForGood(w):
		step = pass.ForgetLastBackup{Why: "slurmctld has been started since"}
	case !w.Failover.Place.Retired:
		step = stayStopped(w)
	default:
		return false
	}
	d.Steps = append(d.Steps, step)
	d.Again = true
	d.Err = juju.Waiting("a backup or a restore has yet to finish")
	return true
}

// restoreIsOvertaken reports that a standby has taken over since the restore began. None can once the state has
// been touched, so the state is the cluster's live one.
func restoreIsOvertaken(w *pass.World) bool {
	f := &w.Failover
	if !f.Joined() || f.Shared.Err != nil {
		return false
	}
	began := w.Backups.Aftermath.Control
	return !w.IsPrimary() || began != pass.Control{} && began != f.Shared.Control
}

// closedPartitions gives the former state of each partition that is still as the closure left it.
func closedPartitions(w *pass.World) map[string]slurm.PartitionState {
	states := map[string]slurm.PartitionState{}
	for _, partition := range w.Slurm.Partitions {
		if former := w.Backups.Closure.Partitions[partition.Name]; former != "" && partition.State == slurm.PartitionInactive {
			states[partition.Name] = former
		}
	}
	return states
}

// runClosed takes the next stage of a restore. It reports false if the usual pass must say what is in the way.
func runClosed(w *pass.World, d *pass.Decision) bool {
	aftermath := w.Backups.Aftermath
	// The planner must not see the closed partitions, so it plans as it does for a start.
	unseen := *w
	unseen.Slurm.Observed = membership.Observed{Defined: w.Slurm.Defined}
	if aftermath.Closed {
		unseen.Disk.Ledger.Ledger = carriedLedger(w)
		unseen.Disk.Settings = carriedSettings(w)
	}
	c, err := planCluster(&unseen)
	if err != nil {
		return false
	}
	keepPlace(w, d)
	d.Waiting = true
	d.Problems = append([]juju.Status{juju.Waiting("the partitions are closed until the restore has held its jobs and drained its nodes")}, c.options.problems...)
	if aftermath.Closed && w.Slurm.Loaded.Closed() {
		_, d.Err = saveLedger(w, d, c.plan.Ledger, "what operators have set since the backup stays")
		d.Steps = append(d.Steps, settleRestore(w))
		d.Again = true
		return true
	}
	if aftermath.Closed {
		c.files = c.files.Closed()
		c.ids = c.files.IDs()
	}
	// The status says nothing of the nodes, which the planner has not seen.
	d.Cluster = &pass.Cluster{}
	d.Err = actOnSlurm(w, c, d)
	d.Cluster = nil
	for i, step := range d.Steps {
		if load, loads := step.(pass.Load); loads && aftermath.Closed {
			load.Fallback.Files = closedFallback(w, load)
			d.Steps[i] = load
		}
	}
	return true
}

// closedFallback is none for the first start. The files on disk are those of the state that was replaced, and
// may lack nodes and partitions that the backup's jobs name.
func closedFallback(w *pass.World, load pass.Load) conffile.Files {
	if !w.Slurm.Known {
		return conffile.Files{}
	}
	return load.Fallback.Files.Closed()
}

// carriedLedger is the backup's, with what operators have asked for since.
func carriedLedger(w *pass.World) membership.Ledger {
	aftermath := w.Backups.Aftermath
	// A ledger that is missing or corrupt carries nothing.
	replaced, _ := membership.DecodeLedger(aftermath.Ledger)
	ledger := w.Disk.Ledger.CarryOver(replaced)
	for name, reason := range aftermath.Drains {
		// A later ledger knows better than a reason whether a maintenance has ended.
		if cause, ours := membership.CauseOf(reason); !ours || cause == membership.CauseMaintenance && replaced.Missing() {
			ledger.KeepDrain(name, reason, w.Now)
		}
	}
	return ledger
}

// carriedSettings is the backup's record, with accounting on if it was. Otherwise accounting would wait for
// slurmdbd to answer, and the jobs of that time would go unrecorded.
func carriedSettings(w *pass.World) pass.Settings {
	record := w.Disk.Settings
	aftermath := w.Backups.Aftermath
	if aftermath.Accounting != "" {
		good := w.Disk.LastGood()
		good.Accounting = aftermath.Accounting
		good.AccountingBackup = aftermath.AccountingStandby
		record.Good = &good
	}
	return record
}

// settleRestore holds every job that may have run since the backup, and drains the nodes that were drained.
func settleRestore(w *pass.World) pass.SettleRestore {
	aftermath := w.Backups.Aftermath
	step := pass.SettleRestore{Why: "jobs may have run, and nodes been drained, since the backup", Drains: map[string][]string{}}
	for _, node := range w.Slurm.Nodes {
		if reason := aftermath.Drains[node.Name]; reason != "" && (!node.OutOfService() || node.Reason != reason) {
			step.Drains[reason] = append(step.Drains[reason], node.Name)
		}
	}
	step.Aftermath = pass.Aftermath{Backup: aftermath.Backup, NextJobID: aftermath.NextJobID, Lost: aftermath.Lost, Reservations: aftermath.Reservations}
	// This restore takes one term. If another has passed, the former primary has run again meanwhile.
	if aftermath.NothingRan && termOf(w) <= aftermath.Term+1 {
		return step
	}
	unchanged := pass.TaskSet(aftermath.Unchanged)
	over := pass.TaskSet(aftermath.Over)
	adminHolds := pass.TaskSet(aftermath.AdminHolds)
	held := map[string][]string{}
	for i := range w.Slurm.Jobs {
		job := &w.Slurm.Jobs[i]
		if job.State.Stage() == slurm.StageFinished {
			continue
		}
		for _, id := range slices.DeleteFunc(slurm.Tasks(job.ID), func(id string) bool { return unchanged[id] }) {
			// Slurm would show such a run until it next hears from the node, which can take half an hour.
			if over[id] && job.State.Alive() && job.State != slurm.Completing {
				if !job.Batch || !job.Requeue {
					step.Cancel = append(step.Cancel, id)
					continue
				}
				step.Requeue = append(step.Requeue, id)
			}
			held[job.User] = append(held[job.User], id)
			if adminHolds[id] || holdOf(job) == slurm.ReasonHeldByAdmin {
				step.AdminHolds = append(step.AdminHolds, id)
			} else {
				step.UserHolds = append(step.UserHolds, id)
			}
		}
	}
	step.AdminHolds = pass.FoldTasks(step.AdminHolds)
	step.UserHolds = pass.FoldTasks(step.UserHolds)
	step.Aftermath.Held = foldEach(held)
	return step
}
