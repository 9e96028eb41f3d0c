package metrics

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestExporterListensWhereTheOptionsSay(t *testing.T) {
	for _, test := range []struct {
		name           string
		facts          Facts
		listen, scrape string
	}{
		{"the default is loopback", Facts{Port: 9342, Binding: "10.0.0.1"}, "127.0.0.1:9342", "127.0.0.1:9342"},
		{"binding is the unit's address", Facts{Port: 9342, Address: " Binding ", Binding: "10.0.0.1"}, "10.0.0.1:9342", "10.0.0.1:9342"},
		{"all addresses are scraped on loopback", Facts{Port: 1024, Address: "0.0.0.0"}, "0.0.0.0:1024", "127.0.0.1:1024"},
		{"an IPv6 address may have brackets", Facts{Port: 6821, Address: "[fd00::1]"}, "[fd00::1]:6821", "[fd00::1]:6821"},
		{"port 0 turns it off, whatever the address", Facts{Address: "bad"}, "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.facts.ClusterOption = "hpc"
			run := RunExporter{Address: test.listen, Cluster: "hpc"}
			assert.Equal(t, step.Plan{Final: []step.Step{run}}, Decide(test.facts))
			test.facts.Monitored = true
			assert.Equal(t, step.Plan{Final: []step.Step{run, Offer{Address: test.scrape}}}, Decide(test.facts))
		})
	}
}

func TestBadOptionLeavesTheExporterAsItIs(t *testing.T) {
	for _, test := range []struct {
		name  string
		facts Facts
		says  string
	}{
		{"a privileged port", Facts{Port: 1023, Address: "bad"}, "blocked: metrics-port"},
		{"no port at all", Facts{Port: 65536}, "blocked: metrics-port"},
		{"slurmctld's port", Facts{Port: 6817}, "blocked: metrics-port"},
		{"slurmrestd's port", Facts{Port: 6820}, "blocked: metrics-port"},
		{"an address with a port", Facts{Port: 9342, Address: "10.0.0.1:80"}, "blocked: metrics-address"},
		{"an address with a zone", Facts{Port: 9342, Address: "fe80::1%eth0"}, "blocked: metrics-address"},
		{"a binding that is not known yet", Facts{Port: 9342, Address: "binding"}, "waiting: the exporter waits for this unit's address"},
	} {
		t.Run(test.name, func(t *testing.T) {
			plan := Decide(test.facts)
			assert.Empty(t, plan.All())
			require.Len(t, plan.Problems, 1)
			assert.Contains(t, plan.Problems[0].String(), test.says)
		})
	}
}

func TestMetricsCarryTheClusterNameThatIsInForce(t *testing.T) {
	run, _ := step.Find[RunExporter](Decide(Facts{Port: 9342, ClusterInForce: "hpc", ClusterOption: "refused"}).Final)
	assert.Equal(t, "hpc", run.Cluster)
}

func TestNodesOutOfServiceAreCountedByMustersCauseOrElseByWhoDidIt(t *testing.T) {
	out := func(phase membership.Phase, by membership.Actor, reason string) membership.NodeStatus {
		return membership.NodeStatus{Phase: phase, OutBy: by, Seen: &slurm.Node{Reason: reason}}
	}
	counts := CountNodes(&membership.Result{Nodes: []membership.NodeStatus{
		{Phase: membership.PhaseActive},
		out(membership.PhaseDraining, membership.ByMuster, "muster: leaving"),
		out(membership.PhaseActive, membership.ByOperator, "free text"),
		out(membership.PhaseActive, membership.BySlurm, "Not responding"),
	}})
	assert.Equal(t, map[string]int{"active": 3, "draining": 1}, counts.Phases)
	assert.Equal(t, map[string]int{"leaving": 1, "operator": 1, "slurm": 1}, counts.Out)
}
