package histories

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	mostUnits = 6
	mostApps  = 3
)

func (h *history) nextApp(units int, nodeState string) clustertest.App {
	h.deployed++
	name := string(rune('a' + h.deployed - 1))
	h.apps[name] = &application{nodeState: nodeState, drainTimeout: pick(h, 0, 0, 0, 20*time.Second, 2*time.Minute)}
	return clustertest.App{Name: name, Units: units, Config: values{
		"node-name":          map[bool]string{true: "hostname", false: "unit"}[h.usesHostnames()],
		"default-node-state": nodeState, "health-check-command": clustertest.SiteCheck, "drain-timeout": h.apps[name].timeoutOption(),
	}}
}

func (h *history) anyNextApp() clustertest.App {
	return h.nextApp(1+h.roll(2), pick(h, "idle", "idle", "down"))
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

func (h *history) mistypeOption() {
	with(h, h.aliveApps(), func(app string) { h.setMistyped(app, !h.apps[app].mistyped) })
}

func (h *history) setMistyped(app string, mistyped bool) {
	h.apps[app].mistyped = mistyped
	h.note("set drain-timeout=%s on %s", h.apps[app].timeoutOption(), app)
	h.Model.SetConfig(app, values{"drain-timeout": h.apps[app].timeoutOption()})
}

func (h *history) addUnit() {
	with(h, h.aliveApps(), func(app string) {
		if len(h.units()) >= mostUnits {
			return
		}
		if h.oneIn(2) {
			h.queueJobs(app)
		}
		// A machine that has lost its unit may come back with another.
		for _, old := range h.removedUnits {
			if m := h.Model.Unit(old).Machine(); h.vacant(m) && h.oneIn(2) {
				h.note("add %s on the machine of %s", h.Model.AddUnitOn(app, m).Name(), old)
				return
			}
		}
		if m := h.Model.Unit(h.primary).Machine(); h.vacant(m) && h.oneIn(6) {
			h.note("add %s on the controller's machine", h.Model.AddUnitOn(app, m).Name())
			return
		}
		h.note("add %s", h.Model.AddUnit(app).Name())
	})
}

// vacant reports a machine that is on, has no unit but a controller's, and has not been cut off from a controller.
func (h *history) vacant(m *jujutest.Machine) bool {
	cutOff := h.severed && h.hostsController(m)
	return m.IsOn() && !cutOff && !slices.ContainsFunc(h.unitsOn(m), func(unit string) bool { return appOf(unit) != controllerApp })
}

// beforeRemoval tells the checker of the operator's deadline, if there is one.
func (h *history) beforeRemoval(unit string) {
	if h.Model.Unit(unit).Life() == jujutest.Alive {
		h.removedAt[unit] = h.Now()
	}
	if h.Model.Unit(unit).Life() != jujutest.Alive || h.apps[appOf(unit)] == nil {
		return
	}
	h.removedUnits = append(h.removedUnits, unit)
	if timeout := h.apps[appOf(unit)].drainTimeout; timeout > 0 {
		h.ExpectTimeout(unit, timeout)
	}
}

func (h *history) removeUnit() {
	with(h, h.someUnits(), h.remove)
}

func (h *history) forceRemove() {
	with(h, h.someUnits(), func(unit string) {
		if h.beforeRemoval(unit); h.oneIn(2) && !h.runsController(unit) {
			h.note("remove the machine of %s by force", unit)
			h.Machine(unit).ForceRemove()
		} else {
			h.note("remove %s by force", unit)
			h.forced[unit] = true
			h.ForceRemoveUnit(unit)
		}
	})
}

func (h *history) toggleRelation() {
	if h.controllerRemoved {
		return
	}
	with(h, h.aliveApps(), func(app string) {
		if h.related(app) {
			h.note("unrelate %s", app)
			h.Model.RemoveRelation(controllerApp, app)
			return
		}
		if h.Model.Relation(controllerApp, app) != nil {
			if !h.oneIn(2) {
				return
			}
			h.note("unrelate %s by force", app)
			h.ForceUnrelate(app)
		}
		h.note("relate %s", app)
		h.Model.Integrate(controllerApp, app)
	})
}

func (h *history) toggleApplication() {
	if apps := h.aliveApps(); len(apps) == 0 || len(apps) < mostApps && h.oneIn(1+len(apps)) {
		app := h.anyNextApp()
		h.note("deploy %+v", app)
		h.Deploy(app)
		return
	}
	app := pick(h, h.aliveApps()...)
	// An operator often removes an application because something is wrong with it.
	if h.oneIn(3) {
		h.setMistyped(app, true)
		h.Advance(time.Second)
		with(h, h.Model.Units(app), func(unit *jujutest.Unit) { h.delayNextHook(unit.Name()) })
	}
	h.removeApplication(app)
}

func (h *history) removeApplication(app string) {
	h.note("remove %s", app)
	for _, unit := range h.Model.Units(app) {
		h.beforeRemoval(unit.Name())
	}
	h.apps[app].removed = true
	h.Model.RemoveApplication(app)
}

func (h *history) changeHardware() {
	with(h, h.someUnits(), func(unit string) {
		if !h.oneIn(3) {
			h.act(unit, "set-node-config", pick(h,
				values{"parameters": "CPUs=2 CoresPerSocket=2"}, values{"parameters": "Weight=5"},
				values{"parameters": "RealMemory=4000"}, values{"reset": true}))
			return
		}
		cpus, memory := pick(h, 8, 2, 4), pick(h, 16000, 8000)
		h.note("resize the machine of %s to %d CPUs and %d MiB", unit, cpus, memory)
		h.beforePowerCut(unit)
		h.machine(unit).Resize(cpus, memory)
		delete(h.leaking, h.Machine(unit))
		// A node that has lost hardware waits until the operator accepts that.
		if h.UnitIsConfigured(unit) {
			h.admitted = append(h.admitted, unit)
		}
	})
}

func (h *history) refresh() {
	h.refreshApplication(pick(h, append(h.aliveApps(), controllerApp)...))
}

func (h *history) refreshApplication(app string) {
	h.note("refresh %s", app)
	if app == controllerApp {
		h.Model.Refresh(app, h.controllerCharm())
	} else {
		h.Model.Refresh(app, clustertest.ComputeCharm())
	}
}
