package slurmctld

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

type drainParams struct {
	Nodes  string `juju:"nodename"`
	Reason string `juju:"reason"`
}

type resumeParams struct {
	Nodes string `juju:"nodename"`
}

type stateParams struct {
	Nodes  string `juju:"nodes"`
	State  string `juju:"state"`
	Reason string `juju:"reason"`
}

type maintenanceParams struct {
	Nodes string `juju:"nodes"`
	Drain bool   `juju:"drain"`
	Tag   string `juju:"tag"`
}

type nodesResult struct {
	Status string `juju:"status"`
	// Nodes is a hostlist of those that were changed. Skipped has a line for each cause.
	Nodes   string `juju:"nodes"`
	Reason  string `juju:"reason"`
	Skipped string `juju:"skipped"`
}

// skips gathers nodes under the cause for which they were left alone.
type skips map[string][]string

func (s skips) add(why, name string) { s[why] = append(s[why], name) }

func (s skips) result(status string, outcome slurm.Outcome) nodesResult {
	for _, skip := range outcome.Skipped {
		s.add(string(skip.Why), skip.Name)
	}
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(s)) {
		lines = append(lines, hostlist.Compress(s[why])+": "+why)
	}
	if len(outcome.Done) == 0 {
		status = "unchanged"
	}
	return nodesResult{Status: status, Nodes: hostlist.Compress(outcome.Done), Skipped: strings.Join(lines, "\n")}
}

func drain(ctx context.Context, unit *juju.Unit, params drainParams) (nodesResult, error) {
	return changeState(ctx, unit, "nodename", stateParams{Nodes: params.Nodes, State: "drain", Reason: params.Reason})
}

func resume(ctx context.Context, unit *juju.Unit, params resumeParams) (nodesResult, error) {
	return changeState(ctx, unit, "nodename", stateParams{Nodes: params.Nodes, State: "resume"})
}

func setNodeState(ctx context.Context, unit *juju.Unit, params stateParams) (nodesResult, error) {
	return changeState(ctx, unit, "nodes", params)
}

func changeState(ctx context.Context, unit *juju.Unit, option string, params stateParams) (nodesResult, error) {
	names, err := settings.NodeList(option, params.Nodes)
	if err != nil {
		return nodesResult{}, err
	}
	c, err := openPrimary(ctx, unit)
	if err != nil {
		return nodesResult{}, err
	}
	switch strings.ToLower(strings.TrimSpace(params.State)) {
	case "idle", "resume":
		return c.resume(ctx, names)
	case "drain":
		return takeOut(ctx, c.slurm.Drain, "draining", names, params.Reason)
	case "down":
		return takeOut(ctx, c.slurm.Down, "down", names, params.Reason)
	case "fail":
		return takeOut(ctx, c.slurm.Fail, "failing", names, params.Reason)
	}
	return nodesResult{}, fmt.Errorf("state: %q is none of idle, resume, drain, down and fail", params.State)
}

type nodeUpdate func(ctx context.Context, names []string, reason string) (slurm.Outcome, error)

func takeOut(ctx context.Context, update nodeUpdate, status string, names []string, reason string) (nodesResult, error) {
	reason = slurm.CleanReason(reason)
	if reason == "" {
		return nodesResult{}, errors.New("reason: Slurm needs one to take a node out of service")
	}
	if _, ours := membership.CauseOf(reason); ours {
		return nodesResult{}, errors.New(`reason: "muster: " marks the drains that the charm lifts by itself; choose other words`)
	}
	outcome, err := update(ctx, names, reason)
	result := skips{}.result(status, outcome)
	result.Reason = reason
	if err == nil && len(outcome.Done) == 0 {
		err = fmt.Errorf("no node was changed: %s", result.Skipped)
	}
	return result, err
}

// resume lifts the operator's holds. Where a cause of Muster's remains, its drain takes their place.
func (c *controller) resume(ctx context.Context, names []string) (nodesResult, error) {
	s, err := c.surveyKnown(ctx)
	if err != nil {
		return nodesResult{}, err
	}
	nodes, skipped := s.nodesByName(), skips{}
	var free []string
	handBack := map[string][]string{}
	for _, name := range names {
		node := nodes[name]
		why := whyNotResume(node)
		if why == "" {
			free = append(free, name)
			continue
		}
		if node != nil && node.Holder == membership.HeldByOperator && node.Cause != "" && !node.Undecided {
			handBack[node.Reason] = append(handBack[node.Reason], name)
			why += "; your own drain is lifted"
		}
		skipped.add(why, name)
	}
	for _, reason := range slices.Sorted(maps.Keys(handBack)) {
		if _, err := c.slurm.Drain(ctx, handBack[reason], reason); err != nil {
			return nodesResult{}, err
		}
	}
	outcome, err := c.slurm.Resume(ctx, free)
	return skipped.result("resuming", outcome), err
}

func whyNotResume(node *membership.NodeStatus) string {
	switch {
	case node == nil || node.Seen == nil:
		return string(slurm.SkipNoSuchNode)
	case node.Phase.Leaving():
		return "departed"
	case node.Holder == "":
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

var tagPattern = regexp.MustCompile(`^[A-Za-z0-9 _.:=/+-]*$`)

func setMaintenance(ctx context.Context, unit *juju.Unit, params maintenanceParams) (nodesResult, error) {
	names, err := settings.NodeList("nodes", params.Nodes)
	if err != nil {
		return nodesResult{}, err
	}
	if len(params.Tag) > 128 || !tagPattern.MatchString(params.Tag) {
		return nodesResult{}, errors.New("tag: use at most 128 letters, digits, spaces and _.:=/+-")
	}
	c, err := openPrimary(ctx, unit)
	if err != nil {
		return nodesResult{}, err
	}
	s, err := c.surveyKnown(ctx)
	if err != nil {
		return nodesResult{}, err
	}
	var unknown []string
	for _, name := range names {
		if !s.plan.Ledger.SetMaintenance(name, params.Drain, strings.TrimSpace(params.Tag)) {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		return nodesResult{}, fmt.Errorf("nodes: the cluster has no %s", hostlist.Compress(unknown))
	}
	return nodesResult{Nodes: hostlist.Compress(names)}, c.saveLedger(s.plan.Ledger)
}
