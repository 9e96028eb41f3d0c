package autoscaler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/scale"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// The wait after a machine has failed to come up doubles with each failure in a row.
const (
	firstBackoff = time.Minute
	maxBackoff   = time.Hour
)

// observation is what one round sees, and what is to be done about it.
type observation struct {
	*cluster.Snapshot
	scale.Decision
	// now is the controller's time.
	now   time.Time
	units int
	// memory is up to date. memoryIsStored is set if the controller has the same.
	memory         report.ScalingMemory
	memoryIsStored bool
	// failed lists the units that have not come up, and failure says why the first has not.
	failed  []string
	failure string
	// machines lists the pool's machines for the units to add.
	machines []string
	// unprotected lists the pool's machines that Juju would remove with their last unit.
	unprotected []string
	// leftOver lists the machines that have outlived their units.
	leftOver []string
	// toForce lists the units whose machines must be removed by force.
	toForce []string
}

func (s *observation) changesModel() bool {
	return s.Add+len(s.Remove)+len(s.Keep)+len(s.failed)+len(s.unprotected)+len(s.toForce) > 0
}

func (s *observation) nodesOf(units []string) []cluster.Node {
	return cluster.Filter(s.Nodes, func(n cluster.Node) bool { return slices.Contains(units, n.Unit) })
}

func (s *observation) nodesByUnit() map[string]cluster.Node {
	nodes := map[string]cluster.Node{}
	for _, node := range s.Nodes {
		nodes[node.Unit] = node
	}
	return nodes
}

func (s *observation) encodedMemory() string {
	encoded, _ := json.Marshal(s.memory)
	return string(encoded)
}

// backOff records a failure to add a unit, and when to try again.
func (s *observation) backOff() {
	s.memory.RetryAt = s.now.Add(min(firstBackoff<<min(s.memory.Failures, 10), maxBackoff))
	s.memory.Failures++
}

func (a *Autoscaler) observe(ctx context.Context) (*observation, error) {
	snapshot, err := a.cluster.ObserveDemand(ctx, a.Application)
	if err != nil {
		return nil, err
	}
	demand := snapshot.Plan.Demand
	switch {
	case demand == nil:
		return nil, fmt.Errorf("%w: %s", cluster.ErrUnavailable, snapshot.Plan.SlurmError)
	case demand.Max == 0 && !a.DryRun:
		return nil, fatalError{fmt.Errorf("%s no longer scales with the queue: it was unrelated, or turned off with --off", a.Application)}
	}
	seen := &observation{Snapshot: snapshot, now: snapshot.Plan.Time, memory: demand.Memory}
	units := a.classifyUnits(seen, demand)
	seen.units = len(units)
	if err := a.followMachines(ctx, seen); err != nil {
		return nil, err
	}
	for range seen.leftOver {
		units = append(units, scale.Unit{Stage: scale.Out})
	}
	seen.memoryIsStored = maps.EqualFunc(seen.memory.Coming, demand.Memory.Coming, time.Time.Equal) &&
		maps.Equal(seen.memory.Machines, demand.Memory.Machines) && seen.memory.Failures == demand.Memory.Failures
	seen.Decision = scale.Decide(scale.Input{Bounds: a.Bounds, Now: seen.now, Units: units, Next: demand.Next, Jobs: demand.Jobs})
	if err := a.holdBackIfRefused(ctx, seen, units); err != nil {
		return nil, err
	}
	for _, id := range seen.Unfit {
		a.logOnce("Adding nothing for job %s: it needs more than %s of %s could give", id, words.Count(a.Max, "node"), a.Application)
	}
	if seen.Unserved > 0 {
		a.logOnce("Some jobs must wait: --max is %d", a.Max)
	}
	if len(seen.leftOver) > 0 && len(units) >= a.Max && seen.Unserved > 0 {
		a.logOnce("Machine %s counts against --max until Juju has removed it", words.Names(seen.leftOver))
	}
	if seen.Add > 0 && seen.now.Before(seen.memory.RetryAt) {
		a.logOnce("Adding nothing until %s: machines have failed to come up", seen.memory.RetryAt.In(a.cluster.Now().Location()).Format(time.TimeOnly))
		seen.Add = 0
	}
	err = a.choosePoolMachines(ctx, seen)
	return seen, err
}

// holdBackIfRefused cancels the decision if default-node-state has changed since the start.
func (a *Autoscaler) holdBackIfRefused(ctx context.Context, seen *observation, units []scale.Unit) error {
	if seen.Add+len(seen.Remove) == 0 {
		return nil
	}
	refusal, err := a.refusal(ctx)
	if err != nil || refusal == "" {
		return err
	}
	a.logOnce("Adding and removing nothing: %s", refusal)
	seen.Decision = scale.Decision{}
	for _, unit := range units {
		if unit.Stage == scale.Draining {
			seen.Keep = append(seen.Keep, unit.Name)
		}
	}
	return nil
}

// classifyUnits gives each of the application's units its stage, and brings the memory up to date.
func (a *Autoscaler) classifyUnits(seen *observation, demand *report.Demand) (units []scale.Unit) {
	nodes := seen.nodesByUnit()
	loads := map[string]report.NodeLoad{}
	for _, load := range demand.Nodes {
		loads[load.Name] = load
	}
	seen.memory.Coming = map[string]time.Time{}
	for _, name := range slices.SortedFunc(maps.Keys(seen.Units), hostlist.Compare) {
		if !strings.HasPrefix(name, a.Application+"/") {
			continue
		}
		node := nodes[name]
		unit := scale.Unit{Name: name, Stage: stageOf(seen.Units[name], node), NodeLoad: loads[node.Name]}
		added, wasComing := demand.Memory.Coming[name]
		if node.BootTime.After(unit.LastBusy) {
			unit.LastBusy = node.BootTime
		}
		if node.Overrides != "" && unit.Stage == scale.Idle {
			a.logOnce("Keeping %s: a new node would lack what set-node-config has set on it; move that into node-config", node.Name)
			unit.Stage = scale.Busy
		}
		switch {
		case wasComing && node.InService:
			seen.memory.Failures = 0
			seen.memory.RetryAt = time.Time{}
			unit.LastBusy = seen.now
		case node.Unconfigured && unit.Stage == scale.Coming:
			a.logOnce("%s waits for the node-configured action", name)
		case node.Busy: // A node with a job is never given up on.
		case unit.Stage == scale.Coming || wasComing && !seen.Units[name].Dying && !node.Maintenance && !node.HeldByOperator():
			unit.Stage = a.awaitUnit(seen, seen.Units[name], cmp.Or(added, seen.now))
		}
		units = append(units, unit)
	}
	if len(seen.failed) > 0 {
		seen.backOff()
	}
	return units
}

func stageOf(unit cluster.Unit, node cluster.Node) scale.Stage {
	switch {
	case unit.Dying || node.Going():
		return scale.Out
	case node.Name == "" || node.Phase == "new" && !node.HeldByOperator() && !node.Maintenance:
		return scale.Coming
	case unit.Lost:
		return scale.Out
	case node.Tag == tag.Autoscale && !node.HeldByOperator():
		return scale.Draining
	// A tag without a drain is a roll's, which has yet to reach the node.
	case !node.InService || node.Maintenance:
		return scale.Out
	case node.Busy || node.Tag != "":
		return scale.Busy
	}
	return scale.Idle
}

// awaitUnit returns the stage of a unit that has never been in service, and so has no job. It gives up on a
// unit that has failed or is overdue.
func (a *Autoscaler) awaitUnit(seen *observation, unit cluster.Unit, added time.Time) scale.Stage {
	if unit.Trouble == "" && seen.now.Sub(added) < a.StartTimeout {
		seen.memory.Coming[unit.Name] = added
		return scale.Coming
	}
	seen.failed = append(seen.failed, unit.Name)
	seen.failure = cmp.Or(seen.failure, unit.Trouble, fmt.Sprintf("it has not entered service within %s (%s)", a.StartTimeout, cmp.Or(unit.Message, "it says nothing")))
	return scale.Out
}

func (a *Autoscaler) choosePoolMachines(ctx context.Context, seen *observation) error {
	if len(a.Pool) == 0 {
		return nil
	}
	machines, err := a.cluster.Machines(ctx)
	if err != nil {
		return err
	}
	members, err := a.cluster.Members(ctx)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for name, unit := range seen.Units {
		kept[unit.Machine] = kept[unit.Machine] || strings.HasPrefix(name, cluster.PoolApplication+"/") && !unit.Dying
	}
	// After a failure, another machine is tried first.
	first := seen.memory.Failures % len(a.Pool)
	for _, machine := range slices.Concat(a.Pool[first:], a.Pool[:first]) {
		if !machines[machine].Up {
			a.logOnce("Machine %s of --to is down, or not in the model", machine)
			continue
		}
		if !kept[machine] {
			seen.unprotected = append(seen.unprotected, machine)
		}
		if !cluster.AnyOnMachine(members, machine) && len(seen.machines) < seen.Add {
			seen.machines = append(seen.machines, machine)
		}
	}
	if len(seen.machines) < seen.Add {
		a.logOnce("Some jobs must wait: no other machine of --to is free")
		seen.Add = len(seen.machines)
	}
	return nil
}
