package simulations

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// statusLimit is how long every status may stay green while the cluster does not work. The controller runs a pass once a
// minute, and Slurm takes a third of SlurmdTimeout to mark a node as not responding.
const statusLimit = 2 * time.Minute

// checkStatuses requires that some status reports a problem while no job can be submitted, started or recorded.
func (sim *simulation) checkStatuses() {
	outage := sim.outage()
	switch {
	case outage == "" || !sim.allGreen():
		sim.silentSince = sim.Now()
	case sim.Now().Sub(sim.silentSince) > statusLimit:
		sim.breach("every status is green, though %s since %s", outage, sim.silentSince.Format(time.TimeOnly))
	}
	if outage != "" {
		sim.run.reached[clusterOutage] = true
	}
}

// allGreen reports whether juju status shows nothing but active, and no agent as lost.
func (sim *simulation) allGreen() bool {
	for _, app := range sim.Model.Applications() {
		if status := sim.Model.AppStatus(app); warns(status) {
			return false
		}
		for _, unit := range sim.Model.Units(app) {
			if warns(unit.Status()) || !unit.Machine().IsOn() {
				return false
			}
		}
	}
	return len(sim.Model.Units(controllerApp)) > 0
}

func warns(status juju.Status) bool { return status.Message != "" && status.Kind != juju.StatusActive }

// outage says what a user cannot do, or "". What the operator has asked for is no outage.
func (sim *simulation) outage() string {
	serving := slices.DeleteFunc(sim.wantedNodes(), func(name string) bool {
		// A rollback can bring back a drain, or keep a drain that the checker no longer tracks.
		node := sim.Node(name)
		stillDrained := sim.mayBeDrained[name] && downOrDrained(node) && hasOperatorsReason(node)
		return !sim.shouldServe(name) || sim.drainedByPlugin[name] || stillDrained
	})
	switch {
	case !sim.slurmAnswers():
		return "no job can be submitted, since no slurmctld is in control,"
	case sim.stateDiskFilled && sim.Machine(sim.primary).FreeBytesAt(sim.Machine(sim.primary).StateDir()) < jobStateBytes:
		return "no job can be saved, since the disk is full,"
	case sim.recording && !sim.accounting.Works():
		return "no job can be recorded"
	case len(serving) == 0:
		return ""
	case !slices.ContainsFunc(sim.Slurm.Partitions(), func(p slurm.Partition) bool { return p.State == slurm.PartitionUp || p.State == slurm.PartitionDown }):
		return "no job can be submitted, since no partition takes any,"
	case !slices.ContainsFunc(serving, sim.takesJobs):
		return "no job can start, since no node takes any,"
	}
	return ""
}

func (sim *simulation) takesJobs(name string) bool {
	node := sim.Node(name)
	return len(node.Partitions) > 0 && !downOrDrained(node) && !node.Flags.HasAny(slurm.FlagNotResponding)
}
