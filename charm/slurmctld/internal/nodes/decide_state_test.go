package nodes

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// clusterOf is a planned cluster whose Slurm answers.
func clusterOf(statuses ...membership.NodeStatus) *Planned {
	return &Planned{Result: membership.Result{Nodes: statuses}, facts: Facts{Slurm: &live.Slurm{Observed: membership.Observed{Known: true}}}}
}

// statusOf completes the status of the node c-0, which Slurm has. Its phase is active unless another is given.
func statusOf(node membership.NodeStatus) membership.NodeStatus {
	node.Name = "c-0"
	node.Phase = cmp.Or(node.Phase, membership.PhaseActive)
	node.Seen = cmp.Or(node.Seen, &slurm.Node{Name: "c-0", Reason: "its reason"})
	if node.Cause != "" {
		node.Reason = node.Cause.Reason("")
	}
	return node
}

// updatesOf gives each update of some nodes as "state nodes reason".
func updatesOf(change StateChange) (lines []string) {
	for _, next := range change.Steps {
		if update := next.(*Update); len(update.Nodes) > 0 {
			lines = append(lines, strings.TrimSpace(update.State+" "+strings.Join(update.Nodes, ",")+" "+update.Reason))
		}
	}
	return lines
}

func TestResumeLiftsOnlyWhatMusterHasNoCauseToKeep(t *testing.T) {
	type status = membership.NodeStatus
	const (
		operator = membership.ByOperator
		muster   = membership.ByMuster
	)
	for _, test := range []struct {
		name    string
		node    status
		updates []string
		skipped string
	}{
		{"an operator's drain is lifted", status{OutBy: operator}, []string{"resume c-0"}, ""},
		{"a node that Slurm has set down returns", status{OutBy: membership.BySlurm}, []string{"resume c-0"}, ""},
		{"a node in service is skipped", status{Undecided: true}, nil, "already in service"},
		{"a draining node has departed", status{Phase: membership.PhaseDraining, OutBy: muster}, nil, "departed"},
		{"a purging node has departed, even if it is in service", status{Phase: membership.PhasePurging}, nil, "departed"},
		{"a node whose unit may be leaving is left alone", status{OutBy: operator, Undecided: true, Cause: membership.CauseNew}, nil, "cannot be accounted for"},
		{"a new node needs node-configured", status{OutBy: muster, Unconfigured: true, Cause: membership.CauseNew}, nil, "run node-configured"},
		{"a joining node enters by itself", status{OutBy: muster, Cause: membership.CauseNew}, nil, "not ready yet"},
		{"maintenance has its own end", status{OutBy: muster, Cause: membership.CauseMaintenance}, nil, "set-maintenance drain=false"},
		{"a changing node returns by itself", status{OutBy: muster, Cause: membership.CauseChanging}, nil, "hardware settings are changing"},
		{"an unhealthy node stays out", status{OutBy: muster, Cause: membership.CauseHealth}, nil, "its health check fails"},
		{"Muster's drain takes the place of the operator's", status{OutBy: operator, Cause: membership.CauseHealth},
			[]string{"drain c-0 muster: health"}, "your own drain is lifted"},
	} {
		t.Run(test.name, func(t *testing.T) {
			change, err := SetState(ResumeParams{Nodes: "c/0"}.AsState(), &state.Disk{}, fact.Known(clusterOf(statusOf(test.node))))
			require.NoError(t, err)
			assert.Equal(t, test.updates, updatesOf(change))
			result, err := change.Result(step.Outcome{})
			require.NoError(t, err)
			assert.Equal(t, test.skipped == "", result.Skipped == "", "skipped: %q", result.Skipped)
			assert.Contains(t, result.Skipped, test.skipped)
		})
	}
}

func TestResumeSkipsANodeThatSlurmLacks(t *testing.T) {
	cluster := clusterOf(statusOf(membership.NodeStatus{OutBy: membership.ByOperator}))
	change, err := SetState(ResumeParams{Nodes: "c-[0-1]"}.AsState(), &state.Disk{}, fact.Known(cluster))
	require.NoError(t, err)
	assert.Equal(t, []string{"resume c-0"}, updatesOf(change))
	assert.Equal(t, []slurm.Skip{{Name: "c-1", Why: slurm.SkipNoSuchNode}}, change.skipped)
}

func TestOnlyAResumeNeedsTheClusterToBeRead(t *testing.T) {
	for _, test := range []struct {
		name            string
		params          StateParams
		update, refusal string
	}{
		{"a drain goes ahead", DrainParams{Nodes: "c/0", Reason: "fan"}.AsState(), "drain c-0 fan", ""},
		{"a state may have any letter case", StateParams{Nodes: "c-0", State: " Down ", Reason: "fan"}, "down c-0 fan", ""},
		{"idle is a resume", StateParams{Nodes: "c-0", State: "idle"}, "", errUnreadable.Error()},
		{"an unknown state is refused", StateParams{Nodes: "c-0", State: "off"}, "", `state: "off" is none of`},
		{"a drain needs a reason", DrainParams{Nodes: "c-0", Reason: " "}.AsState(), "", "reason: Slurm needs one"},
		{"a reason that Muster would lift is refused", DrainParams{Nodes: "c-0", Reason: "muster: health"}.AsState(), "", "choose other words"},
		{"a bad list is refused under the action's own name for it", DrainParams{Nodes: "c-[", Reason: "fan"}.AsState(), "", "nodename: "},
	} {
		t.Run(test.name, func(t *testing.T) {
			change, err := SetState(test.params, &state.Disk{}, fact.Failed[*Planned](errUnreadable))
			if test.refusal != "" {
				assert.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, []string{test.update}, updatesOf(change))
		})
	}
}

func TestMaintenanceIsRefusedForBadParameters(t *testing.T) {
	for want, params := range map[string]MaintenanceParams{
		"tag: use at most 128":              {Nodes: "c-0", Tag: "a\nb"},
		"nodes: the cluster has no c-[8-9]": {Nodes: "c-8,c-9", Drain: true},
	} {
		_, err := SetMaintenance(params, &state.Disk{}, fact.Known(clusterOf()))
		assert.ErrorContains(t, err, want)
	}
}
