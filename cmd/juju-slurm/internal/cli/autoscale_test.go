package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

const bootTakes = 4 * time.Minute

// scalable is a fake whose compute application can grow, with a queue of jobs that take a node each.
type scalable struct {
	*fake
	demand  report.Demand
	pending int
	holder  string
	until   time.Time
	// coming holds the units that have no node yet. With broken set, they never get one.
	coming []cluster.Unit
	broken bool
	// added gives the time of each request for units, and nextUnit is the number of the next.
	added    []time.Duration
	nextUnit int
	// nodeState is the option default-node-state.
	nodeState string
	// agentless makes machines that boot and never start an agent. With dyingStays, Juju cannot remove their units either.
	agentless, dyingStays bool
	// machines are those that only force removes, unless undying is set. mostMachines is the most there ever were.
	machines     []cluster.Machine
	undying      bool
	mostMachines int
}

func newScalable(t *testing.T) *scalable {
	s := &scalable{fake: build(t, 0), nodeState: " Idle\n"}
	s.extended = s
	s.controllers[0].Related = map[string][]string{"slurmd": {"c"}}
	s.demand.Next = &report.Capacity{Resources: report.Resources{CPUs: 1}, Partitions: []string{"c"}}
	return s
}

func (s *scalable) Applications(ctx context.Context) ([]cluster.Application, error) {
	applications, err := s.fake.Applications(ctx)
	if err == nil {
		compute := &applications[len(applications)-1]
		compute.Units = append(compute.Units, s.coming...)
	}
	return applications, err
}

func (s *scalable) AddUnits(_ context.Context, _ string, count int, _ []string) (units []string, err error) {
	err = s.call("add", func() {
		s.added = append(s.added, s.now.Sub(noon))
		for range count {
			n := &node{name: fmt.Sprint("c-", s.nextUnit), unit: fmt.Sprint("c/", s.nextUnit)}
			s.nextUnit++
			s.coming = append(s.coming, cluster.Unit{Name: n.unit})
			units = append(units, n.unit)
			if s.agentless {
				id := fmt.Sprint(100 + s.nextUnit)
				s.coming[len(s.coming)-1].Machine = id
				s.machines = append(s.machines, cluster.Machine{ID: id, NeverStarted: true})
				s.mostMachines = max(s.mostMachines, len(s.machines))
				continue
			}
			if s.broken {
				s.coming[len(s.coming)-1].Trouble = "no capacity in this zone"
				continue
			}
			s.in(bootTakes, func() {
				s.coming = s.coming[1:]
				s.nodes = append(s.nodes, n)
				if s.pending > 0 {
					s.pending--
					s.job(n.name, time.Hour)
				}
			})
		}
	})
	return units, err
}

func (s *scalable) RemoveUnits(ctx context.Context, units []string) error {
	if !s.broken && !s.agentless {
		return s.fake.RemoveUnits(ctx, units)
	}
	return s.call("remove", func() {
		for i, unit := range s.coming {
			s.coming[i].Dying = unit.Dying || slices.Contains(units, unit.Name)
		}
		s.coming = slices.DeleteFunc(s.coming, func(u cluster.Unit) bool { return u.Dying && !s.dyingStays })
	})
}

func (s *scalable) Machines(context.Context) ([]cluster.Machine, error) { return s.machines, nil }

func (s *scalable) ForceRemoveMachine(_ context.Context, id string) error {
	return s.call("force "+id, func() {
		if !s.undying {
			s.machines = slices.DeleteFunc(s.machines, func(m cluster.Machine) bool { return m.ID == id })
			s.coming = slices.DeleteFunc(s.coming, func(u cluster.Unit) bool { return u.Machine == id })
		}
	})
}

func (s *scalable) Option(context.Context, string, string) (string, error) { return s.nodeState, nil }

func (s *scalable) forced() []string {
	return slices.DeleteFunc(slices.Clone(s.calls), func(call string) bool { return !strings.HasPrefix(call, "force") })
}

func (s *scalable) StartAction(ctx context.Context, unit, action string, params cluster.Params) (string, error) {
	if asked := params.Scaling; asked != nil {
		return s.enqueue(action, &task{run: func() cluster.Task {
			s.demand.Max = asked.Max
			if asked.Holder != "" && (asked.Holder == s.holder || s.now.After(s.until)) {
				s.holder = asked.Holder
				s.until = s.now.Add(report.Lease)
				if asked.Release {
					s.until = time.Time{}
				}
				if asked.Memory != "" {
					s.demand.Memory = report.ScalingMemory{}
					require.NoError(s.t, json.Unmarshal([]byte(asked.Memory), &s.demand.Memory))
				}
			}
			return cluster.Task{Results: map[string]string{"holder": s.holder}}
		}})
	}
	s.demand.Jobs = nil
	s.demand.Nodes = nil
	s.extra.Demand = nil
	if s.pending > 0 {
		s.demand.Jobs = []report.Request{{ID: "9_[1-9]", Count: s.pending, Partitions: []string{"c"}, Reason: "Resources", Nodes: 1, Exclusive: true}}
	}
	for _, n := range s.nodes {
		load := report.NodeLoad{Name: n.name, Capacity: *s.demand.Next}
		for _, job := range s.jobs {
			if job.Nodes == n.name {
				load.LastBusy = job.End
			}
		}
		s.demand.Nodes = append(s.demand.Nodes, load)
	}
	if s.extra.SlurmError == "" {
		s.extra.Demand = &s.demand
	}
	return s.fake.StartAction(ctx, unit, action, params)
}

func TestAutoscaleGrowsFromZeroAndReturns(t *testing.T) {
	s := newScalable(t)
	s.pending = 3
	assert.Contains(t, s.succeeds("autoscale C --max 5 --dry-run").stdout, "Would add 3 units")
	assert.Zero(t, s.demand.Max)
	s.interruptIn(2 * time.Hour)
	assert.Equal(t, `12:00:00 Adding 3 units: 3 pending jobs could start on them: 9_[1-9]
13:14:00 Draining c-[0-2]: idle for 10m0s, and no pending job needs it
13:14:30 Removing c/[0-2]: no job is left on c-[0-2]
`, s.run("autoscale c --max 5").stdout)
}

func TestAutoscaleKeepsANodeThatGetsAJobAsItDrains(t *testing.T) {
	s := newScalable(t)
	s.nodes = []*node{{name: "c-0", unit: "c/0"}}
	s.nextUnit = 1
	s.after = func(call string) error {
		if strings.HasPrefix(call, "set-maintenance") && len(s.jobs) == 0 {
			s.job("c-0", 0)
		}
		return nil
	}
	s.interruptIn(time.Hour)
	s.run("autoscale c --max 1")
	assert.Empty(t, s.removed())
}

func TestTwoAutoscalersNeverExceedTheMaximum(t *testing.T) {
	reached := true
	for n := 1; reached; n++ {
		s := newScalable(t)
		s.pending = 9
		reached = false
		s.before = atCall(n, func() error {
			reached = true
			s.succeeds("autoscale c --max 3 --once")
			return nil
		})
		s.succeeds("autoscale c --max 3 --once")
		assert.Equal(t, 3, s.nextUnit, "the second ran at call %d of the first", n)
	}
}

func TestAutoscaleDoesNotAskTwiceForUnitsThatMayHaveBeenAdded(t *testing.T) {
	s := newScalable(t)
	s.pending = 9
	s.after = func(call string) error { return map[bool]error{true: errDropped}[call == "add"] }
	s.interruptIn(30 * time.Minute)
	s.run("autoscale c --max 3")
	assert.Equal(t, 3, s.nextUnit)
}

func TestAutoscaleBacksOffAcrossRestarts(t *testing.T) {
	s := newScalable(t)
	s.pending = 1
	s.broken = true
	var printed string
	for range 20 {
		printed += s.succeeds("autoscale c --max 3 --once").stdout
		s.now = s.now.Add(time.Minute)
	}
	assert.Equal(t, []time.Duration{0, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 19 * time.Minute}, s.added)
	assert.Contains(t, printed, "Removing c/0: no capacity in this zone")
}

func TestAutoscaleDoesNothingWhileSlurmIsSilent(t *testing.T) {
	s := newScalable(t)
	s.nodes = []*node{{name: "c-0", unit: "c/0"}}
	s.pending = 5
	s.extra.SlurmError = "no answer"
	s.interruptIn(time.Hour)
	assert.Equal(t, "12:00:00 Doing nothing: cannot ask the Slurm controller: no answer\n", s.run("autoscale c --min 2 --max 3").stdout)
	assert.Empty(t, s.added)
	assert.Empty(t, s.changes())
}

func TestAutoscaleRefusesBadArguments(t *testing.T) {
	s := newScalable(t)
	for args, message := range map[string]string{
		"c": "give --max", "c --max 2 --min 3": "--min must be", "c --max 2 --to x": "--to takes", "c --max 2 --to 1-999999999": "--to takes",
		"--max 2": "name one", "d --max 2": `cannot find the compute application "d"`,
	} {
		assert.Contains(t, s.run("autoscale "+args).stderr, message)
	}
}

func TestAutoscaleRefusesAnApplicationWhoseNewNodesWouldNotServe(t *testing.T) {
	const remedy = "each new node would wait for the node-configured action; run `juju config c default-node-state=idle`"
	s := newScalable(t)
	s.nodes = []*node{{name: "c-0", unit: "c/0"}}
	s.nodeState = "down"
	s.refuses(1, "autoscale c --max 4 --once", "cannot scale c: "+remedy)
	assert.Zero(t, s.demand.Max)
	s.succeeds("autoscale c --off")

	s.nodeState = "idle"
	s.job("c-0", time.Minute)
	s.in(time.Minute, func() { s.nodeState = "down" })
	s.in(time.Hour, func() { s.pending = 9 })
	s.interruptIn(2 * time.Hour)
	assert.Contains(t, s.run("autoscale c --max 4").stdout, "Adding and removing nothing: "+remedy)
	assert.Empty(t, s.changes())
	assert.Empty(t, s.added)
}

func TestAutoscaleKeepsANodeThatWasConfiguredByHand(t *testing.T) {
	s := newScalable(t)
	s.nodes = []*node{{name: "c-0", unit: "c/0", overrides: "Features=licensed"}, {name: "c-1", unit: "c/1"}}
	s.interruptIn(time.Hour)
	assert.Contains(t, s.run("autoscale c --max 4").stdout, "Keeping c-0: a new node would lack what set-node-config has set")
	assert.Equal(t, "c-1", s.removed())
}

func TestAutoscaleForcesOutAMachineThatNeverServed(t *testing.T) {
	for _, dyingStays := range []bool{false, true} {
		s := newScalable(t)
		s.pending = 9
		s.agentless = true
		s.dyingStays = dyingStays
		s.interruptIn(24 * time.Hour)
		assert.Contains(t, s.run("autoscale c --max 2").stdout, "Removing machine 101 by force: c/0 never served")
		assert.Greater(t, s.nextUnit, 20, "it keeps trying")
		assert.Equal(t, 2, s.mostMachines)
	}
}

func TestAutoscaleCountsAMachineUntilItIsGoneWhereverItIsKilled(t *testing.T) {
	reached := true
	for n := 1; reached; n++ {
		s := newScalable(t)
		s.pending = 9
		s.agentless = true
		s.undying = true
		reached = false
		s.after = atCall(n, func() error {
			reached = true
			s.interrupt()
			return context.Canceled
		})
		var printed string
		for range 6 {
			printed += s.run("autoscale c --max 2 --once").stdout
			s.now = s.now.Add(time.Hour)
		}
		require.Equal(t, 2, s.mostMachines, "killed at call %d", n)
		require.Subset(t, s.forced(), []string{"force 101", "force 102"}, "killed at call %d", n)
		require.Contains(t, printed, "counts against --max until Juju has removed it")
	}
}

func TestAutoscaleNeverForcesAMachineThatHasOrHadWork(t *testing.T) {
	for name, arrange := range map[string]func(*scalable){
		"a container":  func(s *scalable) { s.machines[0].Containers = 1 },
		"another unit": func(s *scalable) { s.controllers[0].Units[0].Machine = "1" },
		"a job": func(s *scalable) {
			s.nodes = []*node{{name: "c-0", unit: "c/0", dying: noon, lost: true}}
			s.job("c-0", 0)
		},
		"a unit that can still hold": func(s *scalable) { s.coming = []cluster.Unit{{Name: "c/0", Machine: "1", Dying: true}} },
		"a node that has served":     func(s *scalable) { s.demand.Memory.Machines["c/0"] = report.ScaledMachine{ID: "1"} },
	} {
		s := newScalable(t)
		s.machines = []cluster.Machine{{ID: "1"}}
		s.demand.Memory.Machines = map[string]report.ScaledMachine{"c/0": {ID: "1", NeverServed: true}}
		require.Contains(t, s.succeeds("autoscale c --max 2 --dry-run").stdout, "Would remove machine 1 by force")
		arrange(s)
		s.succeeds("autoscale c --max 2 --once")
		assert.Empty(t, s.forced(), name)
	}
}

func TestAutoscaleCountsTheMachineOfAnIdleNodeThatItHasRemoved(t *testing.T) {
	s := newScalable(t)
	s.nodes = []*node{{name: "c-0", unit: "c/0"}}
	s.machines = []cluster.Machine{{ID: "1"}}
	s.nextUnit = 1
	s.in(time.Hour, func() { s.pending = 1 })
	s.in(2*time.Hour, func() { s.machines = nil })
	s.interruptIn(3 * time.Hour)
	s.run("autoscale c --max 1")
	assert.Equal(t, []time.Duration{2 * time.Hour}, s.added)
}

func TestAutoscaleSaysThatNothingChangesWhenItOnlyForgetsAMachine(t *testing.T) {
	s := newScalable(t)
	s.demand.Memory.Machines = map[string]report.ScaledMachine{"c/0": {ID: "1"}}
	assert.Contains(t, s.succeeds("autoscale c --max 2 --once").stdout, "Nothing to change")
	assert.Empty(t, s.demand.Memory.Machines)
}
