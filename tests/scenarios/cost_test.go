package scenarios

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	hookCost = 300 * time.Millisecond
	// argumentLimit is the most bytes that Linux allows one argument.
	argumentLimit = 128 << 10
)

// joining is the controller's cost when many units are added at once.
type joining struct {
	units, toolCalls, reconfigures int
	// ownToolCalls are those that the compute units make, each on its own machine. routineToolCalls are
	// counted apart: they are those of update-status, which Juju runs on every unit, joining or not.
	ownToolCalls, routineToolCalls int
	// leastGap is the shortest time between two reconfigures.
	leastGap, took time.Duration
	// bystanderHooks counts the hooks that all this causes on a unit that was there before.
	bystanderHooks int
}

// uncoalesced is the controller with a full pass in every hook.
type uncoalesced struct{ juju.ActionProvider }

func (c uncoalesced) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	result, err := c.ActionProvider.Reconcile(ctx, unit)
	result.Coalesce = false
	return result, err
}

func slowHooks(spec *clustertest.Spec) { spec.Juju.HookCost = hookCost }

// untilIdle checks less often than Until does, since each check reads every node.
func untilIdle(cluster *clustertest.Cluster, nodes int) {
	cluster.Until(fmt.Sprint("Slurm has ", nodes, " idle nodes"), func() bool {
		cluster.Advance(4 * time.Second)
		idle := 0
		all := cluster.Slurm.Nodes()
		for _, node := range all {
			if node.StateText == "IDLE" && len(node.Partitions) > 0 {
				idle++
			}
		}
		return idle == nodes && len(all) == nodes
	})
}

func measureJoining(t testing.TB, units int, code juju.Charm) joining {
	cluster := newCluster(t, slowHooks, withNodes("compute", 1))
	cluster.Model.Refresh(controllerApp, clustertest.ControllerCharm().With(code))
	cluster.Advance(time.Minute)
	runs := len(cluster.Model.History())
	changes := len(cluster.Changes())
	start := cluster.Now()
	for range units {
		cluster.Model.AddUnit("compute")
	}
	untilIdle(cluster, 1+units)
	cost := joining{units: units, leastGap: time.Hour, took: cluster.Now().Sub(start)}
	cluster.Model.Settle()

	for _, run := range cluster.Model.History()[runs:] {
		switch {
		case run.Unit == controller:
			cost.toolCalls += run.ToolCalls
		case run.Name == "update-status":
			cost.routineToolCalls += run.ToolCalls
		case run.Unit == "compute/0" && run.Kind == jujutest.ForHook:
			cost.bystanderHooks++
		default:
			cost.ownToolCalls += run.ToolCalls
		}
	}
	var last time.Time
	for _, request := range cluster.Changes()[changes:] {
		if request.Has("reconfigure") {
			cost.reconfigures++
			cost.leastGap = min(cost.leastGap, request.Time.Sub(last))
			last = request.Time
		}
	}
	return cost
}

func (cost joining) assertWithinTarget(t testing.TB) {
	assert.LessOrEqual(t, cost.toolCalls, 60*cost.units)
	assert.LessOrEqual(t, cost.ownToolCalls, 60*cost.units)
	assert.GreaterOrEqual(t, cost.leastGap, 10*time.Second)
	assert.Zero(t, cost.bystanderHooks)
}

func TestManyUnitsJoinCheaply(t *testing.T) {
	t.Parallel()
	cost := measureJoining(t, 100, slurmctld.New())
	cost.assertWithinTarget(t)
	assert.Less(t, 3*cost.toolCalls, measureJoining(t, 100, uncoalesced{slurmctld.New()}).toolCalls)
}

// BenchmarkJoin1000Units counts the controller's work in simulated time, so its figures are the same on any machine.
func BenchmarkJoin1000Units(b *testing.B) {
	for _, variant := range []struct {
		name string
		code juju.Charm
	}{{"coalesced", slurmctld.New()}, {"baseline-pass-in-every-hook", uncoalesced{slurmctld.New()}}} {
		b.Run(variant.name, func(b *testing.B) {
			var cost joining
			for b.Loop() {
				cost = measureJoining(b, 1000, variant.code)
			}
			if variant.name == "coalesced" {
				cost.assertWithinTarget(b)
			}
			b.ReportMetric(float64(cost.toolCalls)/float64(cost.units), "controller-calls/unit")
			b.ReportMetric(float64(cost.ownToolCalls)/float64(cost.units), "own-calls/unit")
			b.ReportMetric(float64(cost.routineToolCalls)/float64(cost.units), "update-status-calls/unit")
			b.ReportMetric(float64(cost.reconfigures), "reconfigures")
			b.ReportMetric(cost.leastGap.Seconds(), "least-s-between-reconfigures")
			b.ReportMetric(float64(cost.bystanderHooks), "hooks-on-others")
			b.ReportMetric(cost.took.Seconds(), "simulated-s")
		})
	}
}

// leaving counts the commands to Slurm when many idle nodes are removed at once.
type leaving struct {
	// Each unit's own drain of itself is counted apart from the controller's commands.
	commands, ownDrains, longestArgument int
}

// removals lists the ways to remove an application's nodes. Each returns how many units it leaves.
var removals = []struct {
	name   string
	remove func(model *jujutest.Model) (left int)
}{
	{"remove-unit", eachUnit((*jujutest.Model).RemoveUnit)},
	{"remove-unit-by-force", eachUnit((*jujutest.Model).ForceRemoveUnit)},
	{"remove-application", func(model *jujutest.Model) int {
		model.RemoveApplication("compute")
		return 0
	}},
	{"remove-relation", func(model *jujutest.Model) int {
		model.RemoveRelation(controllerApp, "compute")
		return 0
	}},
}

func eachUnit(remove func(*jujutest.Model, string)) func(*jujutest.Model) int {
	return func(model *jujutest.Model) int {
		for _, unit := range model.Units("compute")[1:] {
			remove(model, unit.Name())
		}
		return 1
	}
}

func measureLeaving(t testing.TB, nodes int, remove func(*jujutest.Model) int) (cost leaving) {
	cluster := newCluster(t, slowHooks, withNodes("compute", nodes))
	cluster.Model.Settle()
	before := len(cluster.Changes())
	untilIdle(cluster, remove(cluster.Model))
	cluster.Model.Settle()
	cluster.Advance(time.Minute)
	for _, request := range cluster.Changes()[before:] {
		if request.Machine != cluster.Machine(controller) {
			cost.ownDrains++
			continue
		}
		cost.commands++
		cost.longestArgument = max(cost.longestArgument, len(strings.Join(request.Args, " ")))
	}
	assert.LessOrEqual(t, cost.commands, 20)
	assert.Less(t, cost.longestArgument, argumentLimit/4)
	return cost
}

func TestManyNodesLeaveInAFewCommands(t *testing.T) {
	t.Parallel()
	for _, removal := range removals {
		assert.LessOrEqual(t, measureLeaving(t, 100, removal.remove).commands, 8, removal.name)
	}
}

// BenchmarkRemove1000Nodes compares the controller's commands with a baseline of one command for each node.
func BenchmarkRemove1000Nodes(b *testing.B) {
	const nodes = 1000
	for _, removal := range removals {
		b.Run(removal.name, func(b *testing.B) {
			var cost leaving
			for b.Loop() {
				cost = measureLeaving(b, nodes, removal.remove)
			}
			b.ReportMetric(float64(cost.commands), "controller-commands")
			b.ReportMetric(nodes, "baseline-commands")
			b.ReportMetric(float64(cost.longestArgument), "longest-command-bytes")
			b.ReportMetric(float64(cost.ownDrains), "drains-by-units")
		})
	}
}
