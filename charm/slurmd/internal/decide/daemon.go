package decide

import "time"

// repairInterval spaces the restarts of a slurmd that they do not cure.
const repairInterval = 10 * time.Minute

// DaemonLook is what a check has seen of a running slurmd. The zero value means that nothing could be seen.
type DaemonLook struct {
	// PID changes at each start, and at each reconfigure that succeeds.
	PID string
	// Refusal is why slurmd refused its latest reconfigure, if its journal says that it did.
	Refusal string
	// CannotSign is set if a request could not be signed. Each job step has slurmd sign its own, through a socket.
	CannotSign bool
	// Answered is set if slurmctld has compared the node's slurm.conf with its own, and Stale if the two differ.
	Answered, Stale bool
	// Busy is set beside Stale if the node has a job.
	Busy bool
}

// Daemon is what is known of slurmd's ability to run a step with the configuration that is in force.
type Daemon struct {
	// Finding is the last that could tell. The check cannot run before slurmd does, so none counts as a pass.
	Finding Finding `json:"finding,omitzero"`
	// RefusedBy is the process that has refused a configuration. Its journal soon moves on.
	RefusedBy string `json:"refused-by,omitempty"`
	// RepairedAt is when the checks last restarted slurmd, unless it has passed since.
	RepairedAt time.Time `json:"repaired-at,omitzero"`
}

// After judges a look. A fault that a restart can cure gets one, which jobs outlive, before it fails the node.
func (d Daemon) After(look DaemonLook, now time.Time) (next Daemon, restart bool) {
	var fault string
	switch {
	case look.PID == "":
		return d, false
	// Started afresh, it would refuse the same configuration and then run none.
	case look.Refusal != "":
		return Daemon{Finding: Found(Failed, "slurmd refuses the new configuration and runs the old one: %s", look.Refusal), RefusedBy: look.PID}, false
	case look.PID == d.RefusedBy:
		return d, false
	case look.CannotSign:
		fault = "slurmd does not sign the machine's requests, so no job step can run"
	// If it refused the configuration that it has missed, the node would go down with its jobs.
	case look.Stale && look.Busy:
		next = d
		next.Finding = Found(Failed, "slurmd has another slurm.conf than slurmctld, and is restarted once its jobs have ended")
		return next, false
	case look.Stale:
		fault = "slurmd has another slurm.conf than slurmctld"
	case look.Answered:
		return Daemon{Finding: Found(Passed, "slurmd signs requests, and has the configuration that is in force")}, false
	default:
		return d, false
	}
	next = d
	if !d.RepairedAt.IsZero() {
		next.Finding = Found(Failed, "%s; a restart has not cured that", fault)
	}
	if now.Sub(d.RepairedAt).Abs() < repairInterval {
		return next, false
	}
	next.RepairedAt = now
	return next, true
}
