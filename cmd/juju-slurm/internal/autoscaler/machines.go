package autoscaler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// A cloud bills for machines, and Juju leaves a machine running if its agent cannot take part in the removal.
// So the autoscaler remembers the machine of each unit that it is adding or removing.

// forceAgainAfter is how long a forced removal may take before it is asked for again.
const forceAgainAfter = 5 * time.Minute

// followMachines brings the remembered machines up to date, and finds those that are left over or must be forced.
func (a *Autoscaler) followMachines(ctx context.Context, seen *observation) error {
	remembered := seen.memory.Machines
	seen.memory.Machines = map[string]report.ScaledMachine{}
	if len(remembered)+len(seen.memory.Coming) == 0 {
		return nil
	}
	machines, err := a.cluster.Machines(ctx)
	if err != nil {
		return err
	}
	// An autoscaler can be killed between adding a unit and remembering that.
	for name := range seen.memory.Coming {
		if machine := machines[seen.Units[name].Machine]; machine.NeverStarted {
			seen.memory.Machines[name] = report.ScaledMachine{ID: machine.ID, NeverServed: true}
		}
	}
	maps.Copy(seen.memory.Machines, remembered)

	unitsOn := map[string]int{}
	for _, unit := range seen.Units {
		unitsOn[unit.Machine]++
	}
	nodes := seen.nodesByUnit()
	for _, name := range slices.SortedFunc(maps.Keys(seen.memory.Machines), hostlist.Compare) {
		record := seen.memory.Machines[name]
		unit, hasUnit := seen.Units[name]
		otherUnits := unitsOn[record.ID]
		if hasUnit {
			record.ID = unit.Machine
			otherUnits = unitsOn[record.ID] - 1
		}
		if nodes[name].InService || nodes[name].Busy {
			record.NeverServed = false
		}
		seen.memory.Machines[name] = record

		machine, exists := machines[record.ID]
		stuck := unit.Dying && (machine.NeverStarted || unit.Lost || unit.Trouble != "")
		switch {
		case hasUnit && !unit.Dying && !record.NeverServed: // The machine serves, and counts against the maximum through its unit.
			delete(seen.memory.Machines, name)
			continue
		case hasUnit && !exists: // Juju has yet to make the machine.
			continue
		case !exists, otherUnits+machine.Containers > 0: // The machine has gone, or something else needs it.
			delete(seen.memory.Machines, name)
			continue
		case record.NeverServed && (!hasUnit || stuck) && seen.now.Sub(record.Forced) >= forceAgainAfter:
			seen.toForce = append(seen.toForce, name)
		}
		if !hasUnit {
			seen.leftOver = append(seen.leftOver, record.ID)
		}
	}
	return nil
}

// removeUnits first has the controller remember the units' machines, since Juju forgets whose they were.
func (a *Autoscaler) removeUnits(ctx context.Context, seen *observation, units []string) error {
	for _, name := range units {
		record := seen.memory.Machines[name]
		record.ID = seen.Units[name].Machine
		seen.memory.Machines[name] = record
	}
	lease := cluster.ScalingParams{Application: a.Application, Max: a.Max, Holder: a.holder, Memory: seen.encodedMemory()}
	if _, err := a.cluster.SetScaling(ctx, lease); err != nil {
		return err
	}
	return a.cluster.RemoveUnits(ctx, units)
}

func (a *Autoscaler) forceMachines(ctx context.Context, seen *observation) error {
	for _, name := range seen.toForce {
		record := seen.memory.Machines[name]
		a.log(fmt.Sprintf("Removing machine %s by force: %s never served", record.ID, name))
		// A refusal must not keep every later round from its other work.
		record.Forced = seen.now
		seen.memory.Machines[name] = record
		if err := a.cluster.ForceRemoveMachine(ctx, record.ID); err != nil {
			return err
		}
	}
	return nil
}
