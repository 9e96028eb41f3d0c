package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// weighRestore compares the unit's state with the backup. It returns what a restore would lose, and what
// must be put right before a job may start.
func weighRestore(w *pass.World, intent pass.Restore) (pass.Losses, pass.Aftermath) {
	then := w.Archive.Value
	earlier := w.Backups.Aftermath
	if restoreIsUnsettled(w) && earlier.Backup.Equal(then.Created) {
		// This restore has been accepted already, and nothing has run since.
		return pass.Losses{}, earlier
	}
	now := presentState(w)
	aftermath := pass.Aftermath{Closed: true, Backup: then.Created, NextJobID: max(then.NextJobID, now.NextJobID, earlier.NextJobID)}
	if intent.NeverServed || isLastBackup(w, then) {
		aftermath.NothingRan = true
		aftermath.Term = termOf(w)
		return pass.Losses{}, aftermath
	}
	aftermath.Drains = now.Drains
	// An earlier release of Slurm could not read them.
	aftermath.KeepBacklog = w.IsPrimary() && compareRelease(then.SlurmVersion, w.Packages.Version) == 0
	aftermath.Accounting = w.Disk.LastGood().Accounting
	aftermath.AccountingStandby = w.Disk.LastGood().AccountingBackup
	if restoreIsUnsettled(w) {
		aftermath.Ledger = earlier.Ledger
		aftermath.Accounting = earlier.Accounting
		aftermath.AccountingStandby = earlier.AccountingStandby
	} else if json.Valid(w.Disk.Ledger.OnDisk) {
		aftermath.Ledger = w.Disk.Ledger.OnDisk
	}
	losses := pass.Losses{Origin: whyNotOurs(w, then), Unknown: whyUnknown(w, then, now), Drains: hostlist.Compress(slices.Collect(maps.Keys(now.Drains)))}
	// The same id in another cluster is another job.
	sameCluster := then.Model == "" || losses.Origin == ""
	compareJobs(then.Controller, now, sameCluster, &losses, &aftermath)
	for _, name := range slices.Sorted(maps.Keys(now.Reservations)) {
		if !sameCluster || now.Reservations[name] != then.Reservations[name] {
			losses.Reservations = append(losses.Reservations, name)
		}
	}
	aftermath.Lost = losses.Owners
	aftermath.Reservations = losses.Reservations
	return losses, aftermath
}

// isLastBackup reports that slurmctld was stopped for this backup, and that no controller has served since.
func isLastBackup(w *pass.World, manifest backup.Manifest) bool {
	switch {
	case manifest.Stopped.IsZero() || whyNotOurs(w, manifest) != "":
		return false
	case w.IsPrimary():
		return stoppedForGood(w) && w.Backups.Last.Stopped.Equal(manifest.Stopped)
	}
	return w.Primary() == manifest.Unit && w.Peers.Term <= manifest.Term
}

// whyNotOurs looks beyond the cluster's name, which most clusters leave at its default.
func whyNotOurs(w *pass.World, manifest backup.Manifest) string {
	application, _, _ := strings.Cut(manifest.Unit, "/")
	switch {
	case manifest.Model == "":
		return "the backup does not name its model, so it may be another cluster's"
	case manifest.Model != w.Backups.Model:
		return fmt.Sprintf("the backup is of another model, %.36q", manifest.Model)
	case application != w.Unit.App:
		return fmt.Sprintf("the backup is of another application, %.64q", application)
	}
	return ""
}

const noAnswer = "slurmctld does not answer"

func whyUnknown(w *pass.World, then backup.Manifest, now backup.Controller) string {
	switch {
	case !w.IsPrimary():
		return w.Primary() + " may have run on after this backup"
	case restoreIsUnsettled(w):
		return "the restore of another backup is unfinished"
	case now.Unlisted:
		return noAnswer
	case then.Unlisted:
		return "slurmctld did not answer when the backup was made"
	}
	return ""
}

// listedTask is a job, or one task of an array, as a manifest lists it.
type listedTask struct {
	state slurm.JobState
	backup.Job
}

func listedTasks(state backup.Controller) map[string]listedTask {
	tasks := map[string]listedTask{}
	for id, jobState := range state.Jobs {
		for _, task := range slurm.Tasks(id) {
			tasks[task] = listedTask{state: jobState, Job: state.Details[id]}
		}
	}
	return tasks
}

// sameRun reports that a job has neither started, ended nor been requeued.
func sameRun(then, now listedTask) bool {
	ending := func(task listedTask) bool { return task.state == slurm.Completing }
	sameNodes := then.Nodes == now.Nodes || then.Nodes == ""
	return then.state.Alive() == now.state.Alive() && ending(then) == ending(now) && then.Restarts == now.Restarts && sameNodes
}

// compareJobs holds every job of the backup that cannot be shown to be as it was.
func compareJobs(backedUp, present backup.Controller, sameCluster bool, losses *pass.Losses, aftermath *pass.Aftermath) {
	var running, queued, repeated, held, unchanged, over, adminHolds []string
	owners := map[string][]string{}
	before := listedTasks(backedUp)
	after := listedTasks(present)
	for id, now := range after {
		then, listed := before[id]
		known := listed && sameCluster
		switch {
		case now.state.Alive() && (!known || !sameRun(then, now) && now.state != slurm.Completing):
			running = append(running, id)
		case !known:
			queued = append(queued, id)
		default:
			continue
		}
		owners[now.User] = append(owners[now.User], id)
	}
	compared := sameCluster && !present.Unlisted
	for id, then := range before {
		now, remains := after[id]
		same := compared && remains && sameRun(then, now)
		if same && (now.Hold == "" || now.Hold == then.Hold || then.Hold == slurm.ReasonHeldByAdmin) {
			unchanged = append(unchanged, id)
			continue
		}
		if compared && now.Hold == slurm.ReasonHeldByAdmin {
			adminHolds = append(adminHolds, id)
		}
		// A hold that was placed since is only carried over.
		if same {
			continue
		}
		held = append(held, id)
		if compared && !remains {
			repeated = append(repeated, id)
		}
		// A job can change its size, and a manifest of version 1 does not count restarts.
		mayRunOn := remains && now.state.Alive() && (then.Restarts == now.Restarts || backedUp.Details == nil)
		if compared && then.state.Alive() && !mayRunOn {
			over = append(over, id)
		}
	}
	losses.Running = pass.FoldTasks(running)
	losses.Queued = pass.FoldTasks(queued)
	losses.Repeated = pass.FoldTasks(repeated)
	losses.Held = pass.FoldTasks(held)
	losses.Owners = foldEach(owners)
	aftermath.Unchanged = pass.FoldTasks(unchanged)
	aftermath.Over = pass.FoldTasks(over)
	aftermath.AdminHolds = pass.FoldTasks(adminHolds)
}

// foldEach folds the tasks of each owner.
func foldEach(owners map[string][]string) map[string][]string {
	folded := map[string][]string{}
	for owner, tasks := range owners {
		folded[cmp.Or(owner, "an unknown user")] = pass.FoldTasks(tasks)
	}
	return folded
}
