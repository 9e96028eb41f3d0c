package simulations

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

func appOf(unit string) string { return unit[:strings.IndexByte(unit, '/')] }

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}

// computeApps lists the compute applications that are alive or dying.
func (sim *simulation) computeApps() []string {
	return slices.DeleteFunc(sim.Model.Applications(), func(app string) bool { return sim.apps[app] == nil })
}

func (sim *simulation) aliveApps() []string {
	return slices.DeleteFunc(sim.computeApps(), func(app string) bool { return sim.apps[app].removed })
}

func (sim *simulation) related(app string) bool {
	relation := sim.Model.Relation(controllerApp, app)
	return relation != nil && relation.Life() == jujutest.Alive
}

// units lists the compute units that are alive or dying.
func (sim *simulation) units() (names []string) {
	for _, app := range sim.computeApps() {
		for _, unit := range sim.Model.Units(app) {
			names = append(names, unit.Name())
		}
	}
	return names
}

// busyNodes lists the nodes that have a job.
func (sim *simulation) busyNodes() (names []string) {
	for _, node := range sim.Slurm.Nodes() {
		if node.State == slurm.NodeAllocated || node.State == slurm.NodeMixed {
			names = append(names, node.Name)
		}
	}
	return names
}

// someUnits lists the compute units for a move to choose from. A unit with a job is listed twice, and so is chosen more
// often.
func (sim *simulation) someUnits() []string {
	units := sim.units()
	nodes := sim.busyNodes()
	busy := slices.DeleteFunc(slices.Clone(units), func(unit string) bool {
		return !slices.ContainsFunc(nodes, func(node string) bool { return sim.UnitOf(node) == unit })
	})
	return append(units, busy...)
}

func (sim *simulation) partitionNames() (names []string) {
	for _, partition := range sim.Slurm.Partitions() {
		names = append(names, partition.Name)
	}
	return names
}

// runsController reports whether a unit is on the machine of one of the controller's.
func (sim *simulation) runsController(unit string) bool {
	return sim.hostsController(sim.Model.Unit(unit).Machine())
}

func (sim *simulation) hostsController(m *jujutest.Machine) bool {
	return slices.ContainsFunc(sim.Model.Units(controllerApp), func(unit *jujutest.Unit) bool { return unit.Machine() == m })
}

// isIdle reports whether a unit would run an action at once.
func (sim *simulation) isIdle(unit string) bool {
	m := sim.Model.Unit(unit).Machine()
	busy := slices.ContainsFunc(sim.allUnits(), func(other *jujutest.Unit) bool { return other.Machine() == m && other.RunningHook() != "" })
	return sim.Model.Unit(unit).Life() == jujutest.Alive && m.IsOn() && !busy
}

// allUnits lists the alive and dying units of every application.
func (sim *simulation) allUnits() (units []*jujutest.Unit) {
	for _, app := range sim.Model.Applications() {
		units = append(units, sim.Model.Units(app)...)
	}
	return units
}

func (sim *simulation) unitsOn(m *jujutest.Machine) (names []string) {
	for _, unit := range sim.allUnits() {
		if unit.Machine() == m && unit.Principal() == nil {
			names = append(names, unit.Name())
		}
	}
	return names
}

// controllers lists the controller's units that are alive.
func (sim *simulation) controllers() (names []string) {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Alive {
			names = append(names, unit.Name())
		}
	}
	return names
}

// standby returns the controller's other unit, or "".
func (sim *simulation) standby() string {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Name() != sim.primary && unit.Life() == jujutest.Alive {
			return unit.Name()
		}
	}
	return ""
}

// realNodes lists Slurm's nodes without the autoscaler's spares, which no user sees.
func (sim *simulation) realNodes() []string {
	return slices.DeleteFunc(sim.NodeNames(), func(name string) bool { return strings.HasPrefix(name, "_next-") })
}
