package joining

import (
	"cmp"
	"errors"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// Fallback is when a watched unit makes a pass all the same, in case the watcher has died.
	Fallback = 10 * time.Minute
	// restartPause is the least time between two passes for a slurmd that keeps stopping.
	restartPause = 10 * time.Second
	// staleStatus is how long the status may lag while the node is still on its way.
	staleStatus = 2 * time.Minute
)

// Node is what a unit knows of its own node.
type Node struct {
	Name string `json:"name"`
	// Parameters is the node's line in slurm.conf. Excess says what that line claims and the machine lacks.
	Parameters string `json:"parameters"`
	Excess     string `json:"excess,omitempty"`
	RealMemory int64  `json:"real-memory"`
	CPUs       uint64 `json:"cpus"`
	// Wanted is set if the node is configured and not unhealthy, so that it should be in service.
	Wanted bool `json:"wanted,omitempty"`
	// SiteOnly is set if the node's application has no partition.
	SiteOnly bool `json:"site-only,omitempty"`
}

// progress is how far a node is from being in service. The zero value means that nothing is left to wait for.
type progress struct {
	status juju.Status
	// onItsWay is set for an ordinary stage of joining, which needs nothing of the unit.
	onItsWay bool
}

func onItsWay(status juju.Status) progress { return progress{status: status, onItsWay: true} }

// progressInSlurm compares Slurm's record of the node with the unit's own definition. err is why there is no record.
func progressInSlurm(node Node, seen slurm.Node, err error) progress {
	cause, ours := membership.CauseOf(seen.Reason)
	out := seen.OutOfService()
	invalid := seen.Flags.HasAny(slurm.FlagInvalidRegistration)
	outdated := seen.RealMemory != node.RealMemory || uint64(seen.CPUs) != node.CPUs
	switch {
	case errors.Is(err, slurm.ErrNoSuchNode):
		return onItsWay(juju.Waiting("waiting for the controller to add node %s", node.Name))
	case err != nil:
		return onItsWay(juju.Waiting("waiting for slurmctld: %v", err))
	case outdated, out && cause == membership.CauseChanging && !invalid:
		return progress{status: juju.Waiting("the new hardware settings apply once the node's jobs have ended")}
	case invalid:
		// The excess comes first, since Slurm keeps the reason of an earlier drain on such a node.
		why := node.Excess
		if why == "" && !ours {
			why = slurm.CleanReason(seen.Reason)
		}
		why = cmp.Or(why, "the machine lacks some of "+node.Parameters)
		return progress{status: juju.Blocked("Slurm refuses the node (%s); correct it with set-node-config", why)}
	case !node.Wanted:
		return progress{}
	case out && (!ours || cause == membership.CauseMaintenance):
		return progress{status: juju.Active("node %s is out of service: %s", node.Name, slurm.CleanReason(seen.Reason))}
	case !out && len(seen.Partitions) == 0 && node.SiteOnly:
		return onItsWay(juju.Waiting("node %s is in no partition; add it to one in the controller's slurm-conf-parameters", node.Name))
	case out || len(seen.Partitions) == 0:
		return onItsWay(juju.Waiting("waiting for the controller to put node %s into service", node.Name))
	}
	return progress{}
}

// watch is one round of the watcher.
type watch struct {
	progress progress
	// slurmdStopped is set if systemd will not start slurmd again.
	slurmdStopped bool
	// waited is the time since the unit's last pass. statusLag is the time since that pass's status was last true.
	waited, statusLag time.Duration
}

// wakesUnit reports whether the unit needs a pass now.
func (w watch) wakesUnit() bool {
	// Only a pass starts a slurmd that has been stopped.
	needsStart := w.slurmdStopped && w.waited >= restartPause
	return !w.progress.onItsWay || needsStart || w.statusLag >= staleStatus
}

// watchPause returns the time until the watcher's next round. It grows, since many nodes may be asking slurmctld.
func watchPause(waited time.Duration) time.Duration {
	return min(max(2*time.Second, waited/10), 20*time.Second)
}
