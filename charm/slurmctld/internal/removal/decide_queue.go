package removal

import (
	"maps"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// togetherWithin is how far apart Juju may start the removals of one command, such as destroy-model.
const togetherWithin = 10 * time.Second

// awaitQueue decides the wait of the last controller. The queue counts as empty only in a reading that has found
// every partition closed, since an open partition could accept a job just before slurmctld stops.
func (r *removal) awaitQueue() {
	if !r.Slurm.Known {
		r.waitFor("slurmctld", r.whyNoAnswer())
		return
	}
	r.closePartitions()
	ids := awaitedJobs(r.Slurm.Jobs, r.dropsQueued())
	backlog, backlogErr := r.Backlog.Get()
	switch {
	case len(ids) > 0:
		r.waitFor(words.Count(len(ids), "job"), r.describeJobs(ids))
	case backlogErr != nil:
		r.waitFor("slurmctld", "it does not say whether slurmdbd has every record")
	case backlog > 0:
		r.waitFor("slurmdbd", "it has yet to take "+words.Count(backlog, "accounting record"))
	}
}

// awaitedJobs lists the jobs that have not ended, or with onlyAlive those that are on a node.
func awaitedJobs(jobs []slurm.Job, onlyAlive bool) (ids []string) {
	for i := range jobs {
		job := &jobs[i]
		if job.State.Alive() || job.State.Stage() != slurm.StageFinished && !onlyAlive {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// dropsQueued reports whether jobs that are on no node go with the unit, as the whole cluster does.
func (r *removal) dropsQueued() bool {
	return !r.Record.Alone && !r.Goal.HasStayingUnit(model.ComputeEndpoint)
}

// closedState gives the state in which an open partition accepts no job, and is otherwise as it was.
func closedState(present slurm.PartitionState) (closed slurm.PartitionState, isOpen bool) {
	switch present {
	case slurm.PartitionUp:
		return slurm.PartitionDrain, true
	case slurm.PartitionDown:
		return slurm.PartitionInactive, true
	default:
		return present, false
	}
}

// closePartitions sets the hold if any partition is open. A restart of slurmctld opens them again.
func (r *removal) closePartitions() {
	closing := map[string]slurm.PartitionState{}
	earlier := map[string]slurm.PartitionState{}
	maps.Copy(earlier, r.Record.Closed)
	for _, partition := range r.Slurm.Partitions {
		if closed, isOpen := closedState(partition.State); isOpen {
			closing[partition.Name] = closed
			earlier[partition.Name] = partition.State
		}
	}
	if len(closing) == 0 {
		return
	}
	r.Record.Closed = earlier
	r.save("the partitions open again if a unit is added")
	r.plan.Do(SetPartitionStates{Why: "a job that is submitted now would be lost with this unit", States: closing})
	r.plan.Hold = "closing the partitions"
}

func (r *removal) reopenPartitions() {
	const why = "another unit is to carry the cluster on"
	r.plan.Do(SetPartitionStates{Why: why, States: r.Record.Closed})
	r.Record.Closed = nil
	r.save(why)
}

// isRemovedAlone reports any sign that the unit and the nodes were not removed by one command, such as
// destroy-model. Juju does not tell a unit which command has removed it.
func (r *removal) isRemovedAlone() bool {
	wouldShowByNow := r.DiesAtOnce || r.Now.Sub(r.Record.Began) >= togetherWithin
	nodesStay := wouldShowByNow && r.Goal.HasStayingUnit(model.ComputeEndpoint)
	if nodesStay || !r.Neighbours.ComputeStays {
		return true
	}
	// A compute unit drains its node as it begins to leave, unless the node is out of service already.
	leftEarlier := 0
	for i := range r.Slurm.Nodes {
		node := &r.Slurm.Nodes[i]
		if node.OutOfService() && r.Record.Began.Sub(node.ReasonTime) >= togetherWithin {
			leftEarlier++
		}
	}
	return r.Slurm.Known && leftEarlier == len(r.Slurm.Nodes)
}

// accountingStays also counts a slurmdbd in another model, whose units goal-state does not list, and
// a slurmdbd that had lost its units before this removal.
func accountingStays(f Facts, goal model.Goal) bool {
	listed := goal.Endpoints[model.AccountingEndpoint]
	hasNoUnits := len(listed.Apps) > 0 && len(listed.Units) == 0
	return goal.HasStayingUnit(model.AccountingEndpoint) || hasNoUnits && (f.Record.Alone || f.Neighbours.NoSlurmdbd)
}
