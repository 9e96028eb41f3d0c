package nodes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// maxBlockers keeps a report small when a closing partition has a long queue.
const maxBlockers = 50

// describeBlockers lists what an operator can act on first, and finished records last.
func describeBlockers(blockers []membership.Blocker, evictParams string, ofNode bool) report.Blocked {
	rank := func(b membership.Blocker) (slurm.Stage, string) {
		if b.Job == nil {
			return -1, b.Reservation.Name
		}
		return b.Job.State.Stage(), b.Job.ID
	}
	blockers = slices.SortedFunc(slices.Values(blockers), func(a, b membership.Blocker) int {
		stageA, nameA := rank(a)
		stageB, nameB := rank(b)
		return cmp.Or(cmp.Compare(stageA, stageB), hostlist.Compare(nameA, nameB))
	})
	blocked := report.Blocked{MoreBlockers: max(len(blockers)-maxBlockers, 0)}
	for _, blocker := range blockers[:min(len(blockers), maxBlockers)] {
		described := report.Blocker{Remedy: remedy(blocker, evictParams, ofNode)}
		if blocker.Job != nil {
			job := describeJob(blocker.Job)
			described.Job = &job
		} else {
			described.Reservation = &report.Reservation{Name: blocker.Reservation.Name, End: blocker.Reservation.EndTime.UTC()}
		}
		blocked.Blockers = append(blocked.Blockers, described)
	}
	return blocked
}

func remedy(blocker membership.Blocker, evictParams string, ofNode bool) string {
	job := blocker.Job
	switch {
	case job == nil:
		return "wait for it to end, or change or delete it with scontrol"
	case blocker.Unseen && ofNode:
		return "wait: it is ending, and may have run on this node too"
	case blocker.Unseen:
		return "wait: it may have been submitted to this partition too, and would die with it"
	case job.State.Stage() == slurm.StageFinished:
		return "wait: Slurm purges the record after MinJobAge"
	case job.State.Stage() == slurm.StageQueued && ofNode:
		return fmt.Sprintf("change its ReqNodeList with scontrol, or run evict %s cancel=true", evictParams)
	case job.State.Stage() == slurm.StageQueued:
		return "run evict " + evictParams
	case job.Batch && job.Requeue:
		return "wait, or requeue it with evict " + evictParams
	}
	return fmt.Sprintf("wait; it cannot be requeued, so evict %s would need cancel=true", evictParams)
}
