package keys

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Holders is what the primary knows of everything that holds the old keys and can take no new ones.
type Holders struct {
	// Unsure is why the list of compute units may be incomplete.
	Unsure string
	// Standbys lists those that do not have the primary's key.
	Standbys []string
	Nodes    []membership.NodeStatus
	Jobs     []slurm.Job
	// Stepmgr gives the start of each job that uses stepmgr.
	Stepmgr fact.Of[map[uint32]time.Time]
	Spread  Spread
}

// WhyMustStay names what the next step of a rotation would cut off, or returns "".
func WhyMustStay(f Facts, h Holders) string {
	if h.Unsure != "" {
		return h.Unsure
	}
	leaving := leavingWithOldKeys(f.Model, h)
	outside := unitsOutside(f)
	starts, stepmgrErr := h.Stepmgr.Get()
	jobs := jobsWithOldKeys(h.Jobs, starts, h.Spread.Since)
	switch {
	case len(h.Standbys) > 0:
		return words.List(h.Standbys, step.MaxNames) + " must take the key"
	case len(leaving) > 0:
		return words.Nodes(leaving) + " must finish leaving"
	case len(outside) > 0:
		return words.List(outside, step.MaxNames) + " must finish joining or leaving"
	// The leader may be a standby whose own list of units is behind, so the primary checks too.
	case !f.everyUnitHasKeys():
		return "the primary has yet to hear from every unit"
	case stepmgrErr != nil:
		return stepmgrErr.Error()
	case len(jobs) > 0:
		return words.Labelled("job", jobs, step.MaxNames) + " must end, since stepmgr keeps the keys that a job started with"
	}
	return ""
}

// leavingWithOldKeys lists the nodes whose units take no new key, and that have a job or could get one. A
// unit that is waiting for its jobs also needs the old key to learn that they have ended.
func leavingWithOldKeys(m *model.Model, h Holders) []string {
	nodeOf := map[string]string{}
	for _, node := range h.Nodes {
		nodeOf[node.Unit] = node.Name
	}
	leaving := map[string]bool{}
	for unit, goal := range m.Goal.Endpoints[model.ComputeEndpoint].Units {
		if goal.Dying() {
			leaving[cmp.Or(nodeOf[unit], slurmd.NodeName(unit))] = true
		}
	}
	staying := m.StayingNodes()
	inDemand := partitionsWithQueuedJobs(h.Jobs)
	for _, node := range h.Nodes {
		// Between relation-departed and relation-broken, the planner does not know yet that the node is leaving.
		departed := !staying[node.Name] && (node.Phase == membership.PhaseNew || node.Phase == membership.PhaseActive)
		couldGetJob := node.Phase == membership.PhasePurging && mayBeResumedForJob(node, inDemand)
		if departed || couldGetJob || node.Phase == membership.PhaseDraining {
			leaving[node.Name] = true
		}
	}
	return slices.Collect(maps.Keys(leaving))
}

// mayBeResumedForJob is for an empty node whose slurmd may still run. An operator may lift their own drain at any time.
// Muster puts its drain back if someone lifts it, so only a job that is queued already could start in between.
func mayBeResumedForJob(node membership.NodeStatus, inDemand map[string]bool) bool {
	if !node.Responding {
		return false
	}
	return slices.ContainsFunc(node.Seen.Partitions, func(partition string) bool {
		return inDemand[partition] || node.OutBy != membership.ByMuster
	})
}

func partitionsWithQueuedJobs(jobs []slurm.Job) map[string]bool {
	inDemand := map[string]bool{}
	for i := range jobs {
		job := &jobs[i]
		if job.State.Stage() != slurm.StageQueued || live.HoldOf(job) != "" {
			continue
		}
		for _, partition := range job.Partitions {
			inDemand[partition] = true
		}
	}
	return inDemand
}

// unitsOutside lists the login units outside their relation, and the controllers that are being removed. They
// take no new key, and may be waiting for srun sessions that need the old key.
func unitsOutside(f Facts) (units []string) {
	staying := f.Model.StayingNodes()
	for unit := range f.Model.Goal.Endpoints[model.LoginEndpoint].Units {
		if !staying[slurmd.NodeName(unit)] {
			units = append(units, unit)
		}
	}
	for unit, goal := range f.Model.Goal.Units {
		if goal.Dying() && unit != f.Unit.Name {
			units = append(units, unit)
		}
	}
	slices.Sort(units)
	return units
}

// jobsWithOldKeys lists the jobs that may have started before their node had the present keys. Their stepmgr
// would not know the key that signs next, or would sign with the key that goes.
func jobsWithOldKeys(jobs []slurm.Job, starts map[uint32]time.Time, spread time.Time) (ids []string) {
	for i := range jobs {
		job := &jobs[i]
		if start, usesStepmgr := starts[job.Number]; usesStepmgr && job.State.Alive() && !start.After(spread) {
			ids = append(ids, job.ID)
		}
	}
	slices.SortFunc(ids, hostlist.Compare)
	return ids
}
