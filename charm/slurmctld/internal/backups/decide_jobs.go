package backups

import (
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Losses is what a restore would do.
type Losses struct {
	// Running jobs would be killed, and Queued jobs forgotten. Repeated jobs have ended, and would come back.
	// Held has the backup's jobs that would come back held.
	Running, Queued, Repeated, Held []string
	// Owners gives each user's jobs that would be killed or forgotten.
	Owners map[string][]string
	// Reservations have been made or changed since the backup.
	Reservations []string
	// Drains is a hostlist of the nodes that stay drained.
	Drains string
	// Unknown is why the jobs cannot be compared with the backup's, or "". SlurmIsSilent is set if slurmctld is the reason.
	Unknown       string
	SlurmIsSilent bool
	// Origin is why the backup may be another cluster's, or "".
	Origin string
}

// listedTask is a job, or one task of an array, as a manifest lists it.
type listedTask struct {
	state slurm.JobState
	backup.Job
}

func listedTasks(listed backup.Controller) map[string]listedTask {
	tasks := map[string]listedTask{}
	for id, jobState := range listed.Jobs {
		for _, task := range slurm.Tasks(id) {
			tasks[task] = listedTask{state: jobState, Job: listed.Details[id]}
		}
	}
	return tasks
}

// sameRun reports that a job has neither started, ended nor been requeued.
func sameRun(then, now listedTask) bool {
	isEnding := func(task listedTask) bool { return task.state == slurm.Completing }
	sameNodes := then.Nodes == now.Nodes || then.Nodes == ""
	return then.state.Alive() == now.state.Alive() && isEnding(then) == isEnding(now) && then.Restarts == now.Restarts && sameNodes
}

// comparison is the tasks of a backup, and those of the present state.
type comparison struct {
	before, after map[string]listedTask
	sameCluster   bool
	// isComparable is set if the present tasks are known, and are of the same cluster.
	isComparable bool
	// countsRestarts is unset for a manifest of version 1.
	countsRestarts bool
}

func compareJobs(backedUp, present backup.Controller, sameCluster bool, losses *Losses, followUp *FollowUp) {
	c := comparison{
		before:         listedTasks(backedUp),
		after:          listedTasks(present),
		sameCluster:    sameCluster,
		isComparable:   sameCluster && !present.Unlisted,
		countsRestarts: backedUp.Details != nil,
	}
	c.findLost(losses)
	c.findChanged(losses, followUp)
}

// findLost lists the present jobs whose run the backup does not have.
func (c comparison) findLost(losses *Losses) {
	var running, queued []string
	owners := map[string][]string{}
	for id, now := range c.after {
		then, isListed := c.before[id]
		isKnown := isListed && c.sameCluster
		switch {
		case now.state.Alive() && (!isKnown || !sameRun(then, now) && now.state != slurm.Completing):
			running = append(running, id)
		case !isKnown:
			queued = append(queued, id)
		default:
			continue
		}
		owners[now.User] = append(owners[now.User], id)
	}
	losses.Running = live.FoldTasks(running)
	losses.Queued = live.FoldTasks(queued)
	losses.Owners = live.FoldByOwner(owners)
}

// findChanged has every job of the backup held that cannot be shown to be as it was.
func (c comparison) findChanged(losses *Losses, followUp *FollowUp) {
	var repeated, held, unchanged, over, adminHolds []string
	for id, then := range c.before {
		now, remains := c.after[id]
		isSame := c.isComparable && remains && sameRun(then, now)
		hasNewHold := now.Hold != "" && now.Hold != then.Hold && then.Hold != slurm.ReasonHeldByAdmin
		if isSame && !hasNewHold {
			unchanged = append(unchanged, id)
			continue
		}
		if c.isComparable && now.Hold == slurm.ReasonHeldByAdmin {
			adminHolds = append(adminHolds, id)
		}
		// A hold that was placed since is only carried over, and is no loss.
		if isSame {
			continue
		}
		held = append(held, id)
		if c.isComparable && !remains {
			repeated = append(repeated, id)
		}
		// A job can change its nodes and run on.
		mayRunOn := remains && now.state.Alive() && (then.Restarts == now.Restarts || !c.countsRestarts)
		if c.isComparable && then.state.Alive() && !mayRunOn {
			over = append(over, id)
		}
	}
	losses.Repeated = live.FoldTasks(repeated)
	losses.Held = live.FoldTasks(held)
	followUp.Unchanged = live.FoldTasks(unchanged)
	followUp.Over = live.FoldTasks(over)
	followUp.AdminHolds = live.FoldTasks(adminHolds)
}

// doubt takes jobs out of Unchanged. The id of an array or a heterogeneous job stands for each part.
func (u *FollowUp) doubt(ids []string) {
	if len(ids) == 0 {
		return
	}
	doubted := live.TaskSet(ids)
	isDoubted := func(id string) bool { return doubted[id] || doubted[live.Family(id)] }
	u.Unchanged = live.FoldTasks(slices.DeleteFunc(slurm.Tasks(u.Unchanged...), isDoubted))
}
