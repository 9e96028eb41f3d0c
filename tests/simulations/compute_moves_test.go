package simulations

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	mostUnits = 6
	mostApps  = 3
)

func (sim *simulation) nextApp(units int, nodeState string) clustertest.App {
	sim.deployed++
	name := string(rune('a' + sim.deployed - 1))
	sim.apps[name] = &application{nodeState: nodeState, drainTimeout: pick(sim, 0, 0, 0, 20*time.Second, 2*time.Minute)}
	nodeName := "unit"
	if sim.usesHostnames() {
		nodeName = "hostname"
	}
	return clustertest.App{Name: name, Units: units, Config: values{
		"node-name":            nodeName,
		"default-node-state":   nodeState,
		"health-check-command": clustertest.SiteCheck,
		"drain-timeout":        sim.apps[name].timeoutOption(),
	}}
}

func (sim *simulation) anyNextApp() clustertest.App {
	return sim.nextApp(1+sim.roll(2), pick(sim, "idle", "idle", "down"))
}

func (a *application) timeoutOption() string {
	switch {
	case a.mistyped:
		return "soon"
	case a.drainTimeout == 0:
		return "none"
	}
	return a.drainTimeout.String()
}

func (sim *simulation) mistypeOption() {
	withOneOf(sim, sim.aliveApps(), func(app string) { sim.setMistyped(app, !sim.apps[app].mistyped) })
}

func (sim *simulation) setMistyped(app string, mistyped bool) {
	sim.apps[app].mistyped = mistyped
	sim.note("set drain-timeout=%s on %s", sim.apps[app].timeoutOption(), app)
	sim.Model.SetConfig(app, values{"drain-timeout": sim.apps[app].timeoutOption()})
}

func (sim *simulation) addUnit() {
	withOneOf(sim, sim.aliveApps(), func(app string) {
		if len(sim.units()) >= mostUnits {
			return
		}
		if sim.oneIn(2) {
			sim.queueJobs(app)
		}
		// A machine that has lost its unit may come back with another.
		for _, old := range sim.removedUnits {
			if m := sim.Model.Unit(old).Machine(); sim.vacant(m) && sim.oneIn(2) {
				added := sim.Model.AddUnitOn(app, m)
				sim.note("add %s on the machine of %s", added.Name(), old)
				return
			}
		}
		if m := sim.Model.Unit(sim.primary).Machine(); sim.vacant(m) && sim.oneIn(6) {
			added := sim.Model.AddUnitOn(app, m)
			sim.note("add %s on the controller's machine", added.Name())
			return
		}
		sim.addUnitTo(app)
	})
}

// vacant reports whether a machine is on, has no unit but a controller's, and has not been cut off from a controller.
func (sim *simulation) vacant(m *jujutest.Machine) bool {
	cutOff := sim.severed && sim.hostsController(m)
	return m.IsOn() && !cutOff && !slices.ContainsFunc(sim.unitsOn(m), func(unit string) bool { return appOf(unit) != controllerApp })
}

// beforeRemoval tells the checker of the operator's deadline, if there is one.
func (sim *simulation) beforeRemoval(unit string) {
	if sim.Model.Unit(unit).Life() == jujutest.Alive {
		sim.removedAt[unit] = sim.Now()
	}
	if sim.Model.Unit(unit).Life() != jujutest.Alive || sim.apps[appOf(unit)] == nil {
		return
	}
	sim.removedUnits = append(sim.removedUnits, unit)
	if timeout := sim.apps[appOf(unit)].drainTimeout; timeout > 0 {
		sim.ExpectTimeout(unit, timeout)
	}
}

func (sim *simulation) removeUnit() {
	withOneOf(sim, sim.someUnits(), sim.remove)
}

func (sim *simulation) forceRemove() {
	withOneOf(sim, sim.someUnits(), func(unit string) {
		sim.beforeRemoval(unit)
		if sim.oneIn(2) && !sim.runsController(unit) {
			sim.note("remove the machine of %s by force", unit)
			sim.Machine(unit).ForceRemove()
		} else {
			sim.note("remove %s by force", unit)
			sim.forced[unit] = true
			sim.ForceRemoveUnit(unit)
		}
	})
}

func (sim *simulation) toggleRelation() {
	if sim.controllerRemoved {
		return
	}
	withOneOf(sim, sim.aliveApps(), func(app string) {
		if sim.related(app) {
			sim.note("unrelate %s", app)
			sim.Model.RemoveRelation(controllerApp, app)
			return
		}
		if sim.Model.Relation(controllerApp, app) != nil {
			if !sim.oneIn(2) {
				return
			}
			sim.note("unrelate %s by force", app)
			sim.ForceUnrelate(app)
		}
		sim.note("relate %s", app)
		sim.Model.Integrate(controllerApp, app)
	})
}

func (sim *simulation) toggleApplication() {
	if apps := sim.aliveApps(); len(apps) == 0 || len(apps) < mostApps && sim.oneIn(1+len(apps)) {
		app := sim.anyNextApp()
		sim.note("deploy %+v", app)
		sim.Deploy(app)
		return
	}
	app := pick(sim, sim.aliveApps()...)
	// An operator often removes an application because something is wrong with it.
	if sim.oneIn(3) {
		sim.setMistyped(app, true)
		sim.Advance(time.Second)
		withOneOf(sim, sim.Model.Units(app), func(unit *jujutest.Unit) { sim.delayNextHook(unit.Name()) })
	}
	sim.removeApplication(app)
}

func (sim *simulation) removeApplication(app string) {
	sim.note("remove %s", app)
	for _, unit := range sim.Model.Units(app) {
		sim.beforeRemoval(unit.Name())
	}
	sim.apps[app].removed = true
	sim.Model.RemoveApplication(app)
}

func (sim *simulation) changeHardware() {
	withOneOf(sim, sim.someUnits(), func(unit string) {
		if !sim.oneIn(3) {
			sim.act(unit, "set-node-config", pick(sim,
				values{"parameters": "CPUs=2 CoresPerSocket=2"}, values{"parameters": "Weight=5"},
				values{"parameters": "RealMemory=4000"}, values{"reset": true}))
			return
		}
		cpus := pick(sim, 8, 2, 4)
		memory := pick(sim, 16000, 8000)
		sim.note("resize the machine of %s to %d CPUs and %d MiB", unit, cpus, memory)
		sim.beforePowerCut(unit)
		sim.machine(unit).Resize(cpus, memory)
		delete(sim.leaking, sim.Machine(unit))
		// A node that has lost hardware waits until the operator accepts that.
		if sim.UnitIsConfigured(unit) {
			sim.admitted = append(sim.admitted, unit)
		}
	})
}

func (sim *simulation) refresh() {
	sim.refreshApplication(pick(sim, append(sim.aliveApps(), controllerApp)...))
}

func (sim *simulation) refreshApplication(app string) {
	sim.note("refresh %s", app)
	if app == controllerApp {
		sim.Model.Refresh(app, sim.controllerCharm())
	} else {
		sim.Model.Refresh(app, clustertest.ComputeCharm())
	}
}
