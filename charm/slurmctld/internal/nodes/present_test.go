package nodes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestSummaryNamesWhatMattersMostOfANode(t *testing.T) {
	type status = membership.NodeStatus
	blockers := []membership.Blocker{
		{Job: &slurm.Job{ID: "57", State: slurm.Running}}, {Job: &slurm.Job{ID: "41", State: slurm.Running}}, {Job: &slurm.Job{ID: "9", State: slurm.Completed}},
	}
	invalid := &slurm.Node{Flags: slurm.FlagInvalidRegistration, Reason: "Low RealMemory"}
	for _, test := range []struct {
		name string
		node status
		want string
	}{
		{"a node in service is only counted", status{}, ""},
		{"a departure comes first, with its unfinished jobs", status{Phase: membership.PhaseDraining, Maintenance: true, Blockers: blockers}, "c-0 draining (jobs 41, 57)"},
		{"finished jobs show once nothing else blocks", status{Phase: membership.PhasePurging, Blockers: blockers[2:]}, "c-0 purging (finished job 9)"},
		{"Slurm's refusal comes before a change", status{Seen: invalid, OutBy: membership.BySlurm, Cause: membership.CauseChanging}, "c-0 refused by Slurm (Low RealMemory)"},
		{"a change comes before maintenance", status{Cause: membership.CauseChanging, Maintenance: true}, "c-0 changing"},
		{"maintenance comes before health", status{Maintenance: true, Unhealthy: "no disk"}, "c-0 in maintenance"},
		{"a spared node says why it serves", status{Spared: true, Unhealthy: "no disk"}, "c-0 unhealthy but kept in service by health-drain-limit (no disk)"},
		{"health comes before being new", status{Unhealthy: "no disk", Unconfigured: true}, "c-0 unhealthy (no disk)"},
		{"a new node says what to run", status{Unconfigured: true, OutBy: membership.ByOperator}, "c-0 new (run node-configured)"},
		{"an operator's drain comes before joining", status{OutBy: membership.ByOperator, Cause: membership.CauseNew}, "c-0 out of service (its reason)"},
		{"a joining node is not down", status{OutBy: membership.ByMuster, Cause: membership.CauseNew}, "c-0 joining"},
		{"any other node that is out is down", status{OutBy: membership.BySlurm}, "c-0 down (its reason)"},
	} {
		t.Run(test.name, func(t *testing.T) {
			summary := clusterOf(statusOf(test.node)).Summary()
			assert.Equal(t, "1 node", summary[0])
			assert.Equal(t, test.want, strings.Join(summary[1:], "; "))
		})
	}
}

func TestClusterSaysWhenNoJobCanStart(t *testing.T) {
	down := statusOf(membership.NodeStatus{Seen: &slurm.Node{State: slurm.NodeDown}})
	serving := statusOf(membership.NodeStatus{})
	drained := statusOf(membership.NodeStatus{OutBy: membership.ByOperator})
	lost := []juju.Status{juju.Waiting("no job can start, since every node is down or silent")}
	assert.Equal(t, lost, clusterOf(down, drained).Problems())
	assert.Empty(t, clusterOf(down, serving).Problems(), "one node serves")
	assert.Empty(t, clusterOf(drained).Problems(), "the operator knows of their own drain")
}

func TestClusterSaysWhenNoJobCanBeSubmitted(t *testing.T) {
	for _, test := range []struct {
		name      string
		state     slurm.PartitionState
		partition membership.PartitionStatus
		want      string
	}{
		{"an open partition takes jobs", slurm.PartitionUp, membership.PartitionStatus{}, ""},
		{"a partition that is DOWN takes them too", slurm.PartitionDown, membership.PartitionStatus{}, ""},
		{"a closed partition does not", slurm.PartitionInactive, membership.PartitionStatus{}, "each partition is closed"},
		{"a term that matches no node is reported elsewhere", slurm.PartitionInactive, membership.PartitionStatus{Unmatched: []string{"gpu"}}, ""},
		{"the last partition is closing", slurm.PartitionDrain, membership.PartitionStatus{Closing: true}, "no partition is left"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := clusterOf(statusOf(membership.NodeStatus{}))
			cluster.Layout.Partitions = []membership.LayoutPartition{{State: test.state, Nodes: []string{"c-0"}}}
			cluster.Partitions = []membership.PartitionStatus{test.partition}
			problems := cluster.SubmitProblems()
			if test.want == "" {
				assert.Empty(t, problems)
				return
			}
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].String(), "blocked: no job can be submitted, since "+test.want)
		})
	}
}
