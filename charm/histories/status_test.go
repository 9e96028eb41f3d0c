package histories

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// statusLimit is how long every status may stay green over a cluster that does not work. The controller looks once a
// minute, and Slurm takes a third of SlurmdTimeout to doubt a node.
const statusLimit = 2 * time.Minute

// checkStatuses requires that some status says so while a job could not be submitted, started or recorded.
func (h *history) checkStatuses() {
	outage := h.outage()
	switch {
	case outage == "" || !h.allGreen():
		h.silentSince = h.Now()
	case h.Now().Sub(h.silentSince) > statusLimit:
		h.breach("every status is green, though %s since %s", outage, h.silentSince.Format(time.TimeOnly))
	}
	if outage != "" {
		h.run.reached[clusterOutage] = true
	}
}

// allGreen reports that juju status shows nothing but active, and no agent as lost.
func (h *history) allGreen() bool {
	for _, app := range h.Model.Applications() {
		if status := h.Model.AppStatus(app); warns(status) {
			return false
		}
		for _, unit := range h.Model.Units(app) {
			if warns(unit.Status()) || !unit.Machine().IsOn() {
				return false
			}
		}
	}
	return len(h.Model.Units(controllerApp)) > 0
}

func warns(status juju.Status) bool { return status.Message != "" && status.Kind != juju.StatusActive }

// outage says what a user cannot do, or "". What the operator has asked for is no outage.
func (h *history) outage() string {
	serving := slices.DeleteFunc(h.wantedNodes(), func(name string) bool {
		// A rollback can keep a drain that the checker has let go, or bring one back.
		node := h.Node(name)
		stillDrained := h.doubted[name] && downOrDrained(node) && hasOperatorsReason(node)
		return !h.shouldServe(name) || h.drainedByPlugin[name] || stillDrained
	})
	switch {
	case !h.slurmAnswers():
		return "no job can be submitted, since no slurmctld is in control,"
	case h.stateDiskFilled && h.Machine(h.primary).FreeBytesAt(h.Machine(h.primary).StateDir()) < jobStateBytes:
		return "no job can be saved, since the disk is full,"
	case h.recording && !h.accounting.Works():
		return "no job can be recorded"
	case len(serving) == 0:
		return ""
	case !slices.ContainsFunc(h.Slurm.Partitions(), func(p slurm.Partition) bool { return p.State == slurm.PartitionUp || p.State == slurm.PartitionDown }):
		return "no job can be submitted, since no partition takes any,"
	case !slices.ContainsFunc(serving, h.takesJobs):
		return "no job can start, since no node takes any,"
	}
	return ""
}

func (h *history) takesJobs(name string) bool {
	node := h.Node(name)
	return len(node.Partitions) > 0 && !downOrDrained(node) && !node.Flags.HasAny(slurm.FlagNotResponding)
}
