package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// togetherWithin is how far apart Juju may start the removals of one command, such as destroy-model.
const togetherWithin = 10 * time.Second

// awaitQueue decides the wait of the last controller. The queue counts as empty only in a reading that has found
// every partition closed, since an open one could accept a job just before slurmctld stops.
func awaitQueue(w *pass.World, d *pass.Decision, record pass.RetirementRecord) {
	if !w.Slurm.Known {
		d.Hold = waitingFor(w, "slurmctld", whyNoAnswer(w))
		return
	}
	if closePartitions(w, d, record) {
		d.Hold = "closing the partitions"
	}
	ids := pass.AwaitedJobs(w.Slurm.Jobs, dropsQueued(w, record))
	switch backlog := w.Retirement.Backlog; {
	case len(ids) > 0 && !hasNodeInService(w) && len(pass.AwaitedJobs(w.Slurm.Jobs, true)) == 0:
		d.Hold = waitingFor(w, words.Count(len(ids), "job"), "it has "+words.Labelled("job", ids, pass.MaxNames)+", and no node in service; "+howToKeepQueue(w))
	case len(ids) > 0 && restoreIsUnsettled(w):
		d.Hold = waitingFor(w, words.Count(len(ids), "job"), "a restore has left the partitions closed; "+howToKeepQueue(w))
	case len(ids) > 0:
		d.Hold = waitingFor(w, words.Count(len(ids), "job"), "it has "+words.Labelled("job", ids, pass.MaxNames))
	case backlog.Err != nil:
		d.Hold = waitingFor(w, "slurmctld", "it does not say whether slurmdbd has every record")
	case backlog.Value > 0:
		d.Hold = waitingFor(w, "slurmdbd", "it has yet to take "+words.Count(backlog.Value, "accounting record"))
	}
}

func whyNoAnswer(w *pass.World) string {
	r := &w.Retirement
	var cause string
	switch {
	case r.Halfway:
		cause = pass.StoppedForUpgrade
	case restoreIsUnsettled(w):
		cause = "it is stopped for a restore"
	default:
		return "it does not answer, and may have jobs"
	}
	if w.Failover.Joined() {
		return cause + ", and may have jobs; a unit that you add takes them over, if package-source gives it Slurm " + r.StateVersion
	}
	return cause + ", and may have jobs; " + howToKeepQueue(w)
}

func hasNodeInService(w *pass.World) bool {
	return slices.ContainsFunc(w.Slurm.Nodes, func(node slurm.Node) bool { return !node.OutOfService() })
}

func howToKeepQueue(w *pass.World) string {
	if w.Failover.Joined() {
		return "the queue stays on the shared storage"
	}
	// A new backup would lack the holds that the restore has yet to place.
	if restoreIsUnsettled(w) {
		made := w.Backups.Aftermath.Backup.UTC().Format(time.RFC3339)
		return "to keep the queue, copy away all of " + backup.Dir + ", and the backup of " + made + " that was being restored"
	}
	return "to keep the queue, first run `sudo " + pass.Program + " backup` here, and copy that away"
}

// dropsQueued reports whether jobs that are on no node go with the unit, as the whole cluster does.
func dropsQueued(w *pass.World, record pass.RetirementRecord) bool {
	return !record.Alone && !computeStays(w)
}

// closePartitions reports whether any was open. A restart of slurmctld opens them again.
func closePartitions(w *pass.World, d *pass.Decision, record pass.RetirementRecord) bool {
	closing := map[string]slurm.PartitionState{}
	earlier := map[string]slurm.PartitionState{}
	maps.Copy(earlier, record.Closed)
	for _, partition := range w.Slurm.Partitions {
		if closed, isOpen := pass.ClosedState(partition.State); isOpen {
			closing[partition.Name] = closed
			earlier[partition.Name] = partition.State
		}
	}
	if len(closing) == 0 {
		return false
	}
	record.Closed = earlier
	d.Steps = append(d.Steps,
		pass.SaveRetirement{Why: "the partitions open again if a unit is added", Record: record},
		pass.SetPartitionStates{Why: "a job that is submitted now would be lost with this unit", States: closing})
	return true
}

func reopenPartitions(d *pass.Decision, record pass.RetirementRecord) {
	const why = "another unit is to carry the cluster on"
	d.Steps = append(d.Steps, pass.SetPartitionStates{Why: why, States: record.Closed})
	record.Closed = nil
	d.Steps = append(d.Steps, pass.SaveRetirement{Why: why, Record: record})
}

// isRemovedAlone reports any sign that the unit and the nodes were not removed by one command, such as
// destroy-model. Juju does not tell a unit which command has removed it.
func isRemovedAlone(w *pass.World, record pass.RetirementRecord) bool {
	nodesStay := computeStays(w) && (w.Retirement.DiesAtOnce || w.Now.Sub(record.Began) >= togetherWithin)
	if nodesStay || !w.Unit.Compute.Staying {
		return true
	}
	// A compute unit drains its node as it begins to leave, unless that is out of service already.
	leftEarlier := 0
	for i := range w.Slurm.Nodes {
		node := &w.Slurm.Nodes[i]
		if node.OutOfService() && record.Began.Sub(node.ReasonTime) >= togetherWithin {
			leftEarlier++
		}
	}
	return w.Slurm.Known && leftEarlier == len(w.Slurm.Nodes)
}

func computeStays(w *pass.World) bool { return w.Model.UnitStays(pass.ComputeEndpoint) }

// noteCompute remembers whether the cluster had nodes to keep when this unit was not yet being removed.
func noteCompute(w *pass.World, d *pass.Decision) {
	if w.Model.GoalErr != nil || w.Model.Dying || len(w.Model.Goal.Units) == 0 {
		return
	}
	related := false
	for _, relation := range w.Model.Compute {
		related = related || !relation.Dying
	}
	state := pass.ComputeState{Staying: related && computeStays(w)}
	state.NoSlurmdbd = len(w.Model.Accounting) > 0 && !w.Model.UnitStays(pass.AccountingEndpoint)
	d.Publish = append(d.Publish, pass.SetComputeState{Why: "queued jobs go with this unit only if the whole cluster is removed at once", State: state})
}
