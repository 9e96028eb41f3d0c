package health

import (
	"time"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// repairInterval is the least time between two restarts of a slurmd that a restart has not cured.
const repairInterval = 10 * time.Minute

// slurmdObservation is what the check has seen of a running slurmd. The zero value means that nothing could be seen.
type slurmdObservation struct {
	// pid changes at each start, and at each reconfigure that succeeds.
	pid string
	// refusal is why slurmd refused its latest reconfigure, if its journal says that it did.
	refusal string
	// cannotSign is set if a request could not be signed. Each job step has slurmd sign its requests, through a socket.
	cannotSign bool
	// answered is set if slurmctld has compared the node's slurm.conf with its own, and stale if the two differ.
	answered, stale bool
	// busy is set beside stale if the node has a job.
	busy bool
}

// slurmdNotes is what is known of slurmd's ability to run a step with the configuration that is in force.
type slurmdNotes struct {
	// Finding is the last one that could tell.
	Finding finding `json:"finding,omitzero"`
	// RefusedBy is the pid of the slurmd that has refused a configuration. The refusal soon scrolls out of the journal.
	RefusedBy string `json:"refused-by,omitempty"`
	// RepairedAt is when the check last restarted slurmd. It is zero if the check has passed since.
	RepairedAt time.Time `json:"repaired-at,omitzero"`
}

// after judges an observation. The first match wins.
func (n slurmdNotes) after(seen slurmdObservation, now time.Time) (next slurmdNotes, restart bool) {
	switch {
	case seen.pid == "":
		return n, false
	case seen.refusal != "":
		// After a restart slurmd would refuse the same configuration, and then have none.
		refuses := found(failed, "slurmd refuses the new configuration and runs the old one: %s", seen.refusal)
		return slurmdNotes{Finding: refuses, RefusedBy: seen.pid}, false
	case seen.pid == n.RefusedBy:
		return n, false
	case seen.cannotSign:
		return n.repair("slurmd does not sign the machine's requests, so no job step can run", now)
	case seen.stale && seen.busy:
		// If slurmd refused the configuration that it has missed, the node would go down with its jobs.
		n.Finding = found(failed, "slurmd has another slurm.conf than slurmctld, and is restarted once its jobs have ended")
		return n, false
	case seen.stale:
		return n.repair("slurmd has another slurm.conf than slurmctld", now)
	case seen.answered:
		return slurmdNotes{Finding: found(passed, "slurmd signs requests, and has the configuration that is in force")}, false
	}
	return n, false
}

// repair tries a restart, which jobs outlive, before the fault fails the node.
func (n slurmdNotes) repair(fault string, now time.Time) (next slurmdNotes, restart bool) {
	if !n.RepairedAt.IsZero() {
		n.Finding = found(failed, "%s; a restart has not cured that", fault)
	}
	if now.Sub(n.RepairedAt).Abs() < repairInterval {
		return n, false
	}
	n.RepairedAt = now
	return n, true
}

// isLeaving reports whether the node takes no more jobs. Its slurmd is never restarted, since it might then find
// its name or its controller gone.
func isLeaving(node slurm.Node) bool {
	cause, _ := membership.CauseOf(node.Reason)
	return node.OutOfService() && cause == membership.CauseLeaving
}

func hasJob(node slurm.Node) bool {
	return node.State == slurm.NodeMixed || node.State == slurm.NodeAllocated || node.Flags.HasAny(slurm.FlagCompleting)
}
