package membership

import (
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
)

// cause returns the most important reason for which Muster keeps the node out of service, if any.
func (n *node) cause() (Cause, string) {
	switch {
	case n.record.Phase == PhaseForeign:
		return "", ""
	case n.record.Phase.Leaving():
		return CauseLeaving, CauseLeaving.Reason("")
	case n.record.Next != nil:
		return CauseChanging, CauseChanging.Reason("")
	case n.record.Maintenance:
		return CauseMaintenance, slurm.CleanReason(CauseMaintenance.Reason(n.record.Tag))
	case n.member != nil && !n.member.Configured:
		return CauseNew, slurm.CleanReason(CauseNew.Reason(n.member.NewReason))
	case n.record.Phase == PhaseNew || !n.record.Attached:
		return CauseNew, CauseNew.Reason("")
	case n.unhealthy() && !n.spared:
		return CauseHealth, slurm.CleanReason(CauseHealth.Reason(n.healthDetail()))
	}
	return "", ""
}

// command is what Slurm is to be told about one node. The zero value is nothing.
type command struct {
	action      Action
	reason, why string
}

// command returns what to tell Slurm about a node. This is the one table of that rule: the first case that matches decides.
func (p *planner) command(n *node) command {
	const silent = "it has not responded for too long, and only DOWN frees the jobs of a dead machine"
	cause, reason := n.cause()
	switch {
	case !n.takesCommands() && (!n.awaitsUnit || !p.lost(n)):
		return command{}
	// If an operator has drained the lost node, their words stay on it.
	case p.lost(n) && n.outBy == ByOperator:
		return command{Down, n.seen.Reason, silent}
	case p.lost(n) && n.record.Phase.Leaving():
		return command{Down, CauseLost.Reason(""), silent}
	case p.lost(n):
		return command{Down, CauseLost.Reason("not responding"), silent}
	// Slurm keeps such a node out until it registers again, and Slurm's reason says why.
	case n.seen.Flags.HasAny(slurm.FlagInvalidRegistration):
		return command{}
	// An operator's drain is never touched. It keeps jobs off the node, which is all that ours would do.
	case n.outBy == ByOperator:
		return command{}
	case n.record.Restore != "":
		return command{Drain, n.record.Restore, "an operator had drained it before it left the cluster"}
	case cause != "" && n.shows(cause, reason):
		return command{}
	case cause != "":
		return command{Drain, reason, cause.explain()}
	// No cause is left, but the node returns only when it is known to be fit.
	case n.outBy == "" || !n.fit():
		return command{}
	case n.seen.State == slurm.NodeDown:
		return command{Resume, "", "it responds again, and nothing else keeps it out of service"}
	}
	return command{Undrain, "", "nothing keeps it out of service any more"}
}

// takesCommands reports a node that is both in Slurm and accounted for. No other is ever named in a command.
func (n *node) takesCommands() bool {
	return n.seen != nil && !n.leaveAlone && n.recorded && n.record.Phase != PhaseForeign
}

func (n *node) fit() bool {
	return n.member != nil && n.member.Health != Unchecked && n.registeredWell()
}

// shows reports whether the node is already out of service for this cause.
func (n *node) shows(cause Cause, reason string) bool {
	if n.outBy != ByMuster {
		return false
	}
	shown, _ := CauseOf(n.seen.Reason)
	switch cause {
	case CauseLeaving:
		return shown == CauseLeaving || shown == CauseLost
	case CauseNew, CauseMaintenance:
		// These carry an operator's text, which may have changed.
		return strings.HasPrefix(n.seen.Reason, reason)
	case CauseHealth:
		// The fault may be another by now. Until the verdict arrives, the node's own words stay.
		return shown == cause && (n.member.Health != Unhealthy || strings.HasPrefix(n.seen.Reason, reason))
	default:
		return shown == cause
	}
}

// planService gathers the nodes that get the same command into one step.
func (p *planner) planService() {
	steps := map[command]int{}
	for _, n := range p.nodes {
		command := p.command(n)
		if command.action == "" && n.takesCommands() {
			command = p.endMissingJobs(n)
		}
		if command.action == "" {
			continue
		}
		index, exists := steps[command]
		if !exists {
			index = len(p.result.Steps)
			steps[command] = index
			p.result.Steps = append(p.result.Steps, Step{Action: command.action, Reason: command.reason, Why: command.why})
		}
		p.result.Steps[index].Nodes = append(p.result.Steps[index].Nodes, n.name)
	}
}
