package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// StateParams is the parameters of the set-node-state action.
type StateParams struct {
	// Parameter is the action's name for Nodes, if that is not "nodes".
	Parameter string
	Nodes     string `juju:"nodes"`
	State     string `juju:"state"`
	Reason    string `juju:"reason"`
}

// ResumeParams is the parameters of the resume action.
type ResumeParams struct {
	Nodes string `juju:"nodename"`
}

// AsState returns the same request in the form of set-node-state.
func (p ResumeParams) AsState() StateParams {
	return StateParams{Parameter: "nodename", Nodes: p.Nodes, State: "resume"}
}

// DrainParams is the parameters of the drain action.
type DrainParams struct {
	Nodes  string `juju:"nodename"`
	Reason string `juju:"reason"`
}

// AsState returns the same request in the form of set-node-state.
func (p DrainParams) AsState() StateParams {
	return StateParams{Parameter: "nodename", Nodes: p.Nodes, State: "drain", Reason: p.Reason}
}

func (p StateParams) state() string { return strings.ToLower(strings.TrimSpace(p.State)) }

// Resumes reports whether the nodes are to return to service. Only then must the cluster be read.
func (p StateParams) Resumes() bool { return p.state() == "idle" || p.state() == "resume" }

// StateChange is a decided change of some nodes' state.
type StateChange struct {
	step.Plan
	status  string
	update  *Update
	skipped []slurm.Skip
}

// takingOut gives the action's status result for each state that takes a node out of service.
var takingOut = map[string]string{"drain": "draining", "down": "down", "fail": "failing"}

// SetState takes nodes out of service, or returns them.
func SetState(params StateParams, disk *state.Disk, cluster fact.Of[*Planned]) (StateChange, error) {
	names, err := disk.NodeNames(cmp.Or(params.Parameter, "nodes"), params.Nodes)
	reason := slurm.CleanReason(params.Reason)
	_, isMusters := membership.CauseOf(reason)
	switch {
	case err != nil:
		return StateChange{}, err
	case params.Resumes():
		return resume(cluster, names)
	case takingOut[params.state()] == "":
		return StateChange{}, fmt.Errorf("state: %q is none of idle, resume, drain, down and fail", params.State)
	case reason == "":
		return StateChange{}, errors.New("reason: Slurm needs one to take a node out of service")
	case isMusters:
		return StateChange{}, errors.New(`reason: "muster: " marks the drains that the charm lifts by itself; choose other words`)
	}
	update := &Update{Why: step.Requested, State: params.state(), Reason: reason, Nodes: names}
	return StateChange{Plan: step.Of(update), status: takingOut[params.state()], update: update}, nil
}

// resume lifts the operator's drains. Where Muster has a cause of its own, its drain takes their place.
func resume(cluster fact.Of[*Planned], names []string) (StateChange, error) {
	planned, err := cluster.Get()
	if err != nil {
		return StateChange{}, err
	}
	change := StateChange{status: "resuming", update: &Update{Why: step.Requested, State: "resume"}}
	statuses := planned.byName()
	redrained := map[string][]string{}
	for _, name := range names {
		node := statuses[name]
		why := whyNotResume(node)
		if why == "" {
			change.update.Nodes = append(change.update.Nodes, name)
			continue
		}
		if node != nil && node.OutBy == membership.ByOperator && node.Cause != "" && !node.Undecided {
			redrained[node.Reason] = append(redrained[node.Reason], name)
			why += "; your own drain is lifted"
		}
		change.skipped = append(change.skipped, slurm.Skip{Name: name, Why: slurm.SkipCause(why)})
	}
	for _, reason := range slices.Sorted(maps.Keys(redrained)) {
		change.Do(&Update{Why: "Muster has its own cause to keep them out", State: "drain", Reason: reason, Nodes: redrained[reason]})
	}
	change.Do(change.update)
	return change, nil
}

func whyNotResume(node *membership.NodeStatus) string {
	switch {
	case node == nil || node.Seen == nil:
		return string(slurm.SkipNoSuchNode)
	case node.Phase.Leaving():
		return "departed"
	case node.OutBy == "":
		return "already in service"
	case node.Undecided:
		return "its unit cannot be accounted for; see the plan action"
	case node.Unconfigured:
		return "not configured; run node-configured on its unit"
	}
	switch node.Cause {
	case "":
		return ""
	case membership.CauseMaintenance:
		return "in maintenance; end that with set-maintenance drain=false"
	case membership.CauseChanging:
		return "its hardware settings are changing; it returns by itself"
	case membership.CauseHealth:
		return "its health check fails; it returns by itself once that passes"
	default:
		return "not ready yet; it enters service by itself"
	}
}
