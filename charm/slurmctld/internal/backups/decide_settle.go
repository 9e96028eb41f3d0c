package backups

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// WhileSettling begins the plan of every pass in the stage Settling.
func WhileSettling() step.Plan {
	return step.Plan{Poll: true, Problems: []juju.Status{juju.Waiting("the partitions are closed until the restore has held its jobs and drained its nodes")}}
}

// MustStayClosed reports that the restored jobs and nodes have yet to be put right.
func (f Facts) MustStayClosed() bool { return f.Records.FollowUp.Closed }

// CarriedDisk returns the restored records, with what must outlast the restore from the state that was replaced.
func CarriedDisk(f Facts, now time.Time) state.Disk {
	disk := *f.Disk
	if !f.MustStayClosed() {
		return disk
	}
	followUp := f.Records.FollowUp
	disk.Ledger.Ledger = carriedLedger(disk.Ledger.Ledger, followUp, now)
	// Otherwise accounting would wait for slurmdbd to answer, and the jobs of that time would go unrecorded.
	if followUp.Accounting != "" {
		good := disk.LastGood()
		good.Accounting = followUp.Accounting
		good.AccountingStandby = followUp.AccountingStandby
		disk.Settings.Good = &good
	}
	return disk
}

// carriedLedger is the backup's ledger, with what operators have asked for since.
func carriedLedger(restored membership.Ledger, followUp FollowUp, now time.Time) membership.Ledger {
	// A ledger that is missing or corrupt carries nothing.
	replaced, _ := membership.DecodeLedger(followUp.Ledger)
	ledger := restored.CarryOver(replaced)
	for name, reason := range followUp.Drains {
		cause, isMusters := membership.CauseOf(reason)
		// The replaced ledger says which nodes are in maintenance. Only if that ledger is lost does a drain's reason say it.
		if !isMusters || cause == membership.CauseMaintenance && replaced.Missing() {
			ledger.KeepDrain(name, reason, now)
		}
	}
	return ledger
}

// DecideSettle holds every job that may have run since the backup, and drains the nodes that were drained.
func DecideSettle(f Facts) Settle {
	followUp := f.Records.FollowUp
	settle := Settle{Drains: map[string][]string{}}
	for _, node := range f.Slurm.Nodes {
		reason := followUp.Drains[node.Name]
		if reason != "" && (!node.OutOfService() || node.Reason != reason) {
			settle.Drains[reason] = append(settle.Drains[reason], node.Name)
		}
	}
	settle.FollowUp = FollowUp{Backup: followUp.Backup, NextJobID: followUp.NextJobID, Lost: followUp.Lost, Reservations: followUp.Reservations}
	if followUp.LostIsUnsure {
		settle.FollowUp.Lost = provenLost(followUp, f.Slurm.Jobs)
	}
	// The restore itself raises the term by one. A higher term means that another controller has run since the backup.
	if !followUp.NothingRan || f.Term > followUp.Term+1 {
		settle.holdJobs(f.Slurm.Jobs, followUp)
	}
	return settle
}

// provenLost returns each owner's jobs that the restored slurmctld lacks, or has without their run.
func provenLost(followUp FollowUp, restored []slurm.Job) map[string][]string {
	wasRunning := live.TaskSet(followUp.WereRunning)
	isBack := map[string]bool{}
	for i := range restored {
		for _, task := range slurm.Tasks(restored[i].ID) {
			isBack[task] = restored[i].State.Alive() || !wasRunning[task]
		}
	}
	lost := map[string][]string{}
	for owner, jobs := range followUp.Lost {
		for _, task := range slurm.Tasks(jobs...) {
			if !isBack[task] {
				lost[owner] = append(lost[owner], task)
			}
		}
	}
	return live.FoldByOwner(lost)
}

func (s *Settle) holdJobs(jobs []slurm.Job, followUp FollowUp) {
	unchanged := live.TaskSet(followUp.Unchanged)
	over := live.TaskSet(followUp.Over)
	adminHolds := live.TaskSet(followUp.AdminHolds)
	held := map[string][]string{}
	for i := range jobs {
		job := &jobs[i]
		if job.State.Stage() == slurm.StageFinished {
			continue
		}
		for _, id := range slices.DeleteFunc(slurm.Tasks(job.ID), func(id string) bool { return unchanged[id] }) {
			// Slurm would show a run that is over until it next hears from the node, which can take half an hour.
			if over[id] && job.State.Alive() && job.State != slurm.Completing {
				if !job.Batch || !job.Requeue {
					s.Cancel = append(s.Cancel, id)
					continue
				}
				s.Requeue = append(s.Requeue, id)
			}
			held[job.User] = append(held[job.User], id)
			if adminHolds[id] || live.HoldOf(job) == slurm.ReasonHeldByAdmin {
				s.AdminHolds = append(s.AdminHolds, id)
			} else {
				s.UserHolds = append(s.UserHolds, id)
			}
		}
	}
	s.AdminHolds = live.FoldTasks(s.AdminHolds)
	s.UserHolds = live.FoldTasks(s.UserHolds)
	s.FollowUp.Held = live.FoldByOwner(held)
}
