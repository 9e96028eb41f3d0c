package simulations

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// releaseFamily has no moves of its own. Its simulations start with released charms, and refresh them first.
var releaseFamily = family{name: "releases"}

// firstCommit is the release whose nodes could not be named after their machines.
const firstCommit = "f7a4bac"

// release is the controller and the compute charm as they were released.
type release struct {
	commit              string
	controller, compute jujutest.Charm
	health              clustertest.HealthProgram
}

// releases is empty unless the test is built with the overlay that ./overlay writes.
var releases []release

type dispatcher = func(context.Context, juju.Environment) error

// addRelease is called by the overlay.
//
//nolint:unused // See above.
func addRelease(commit, dir string, controller, compute dispatcher, health clustertest.HealthProgram) {
	r := release{commit: commit, health: health}
	r.controller = jujutest.LoadCharm(nil, nil, dir)
	r.controller.Dispatch = controller
	r.compute = jujutest.LoadCharm(nil, nil, filepath.Join(dir, "charm", "slurmd"))
	r.compute.Dispatch = compute
	releases = append(releases, r)
}

// beforeRefresh holds the moves that can come before a released charm is refreshed. They include no fault, since the
// releases have known bugs.
var beforeRefresh = []func(*simulation){
	(*simulation).submit, (*simulation).submitSeveral, (*simulation).handleJob, (*simulation).reserve, (*simulation).removeUnit,
	(*simulation).addUnit, (*simulation).toggleReleasedRelation, (*simulation).drainOrResume, (*simulation).pausePartition,
	(*simulation).runAction, (*simulation).configureNode, (*simulation).changeSettings, (*simulation).rotateKey,
}

// toggleReleasedRelation leaves out the first release, whose units leave their relation under a job. Juju 4 then deletes
// them without a hook, whatever charm they have by then.
func (sim *simulation) toggleReleasedRelation() {
	if sim.released != firstCommit {
		sim.toggleRelation()
	}
}

// startFromRelease has the spec deploy one of the releases, and returns its commit or "".
func (sim *simulation) startFromRelease(spec *clustertest.Spec) string {
	choices := slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return r.commit == firstCommit && sim.usesHostnames() })
	if len(choices) == 0 || !playsFamily(sim.run.number, releaseFamily.name) {
		return ""
	}
	old := pick(sim, choices...)
	old.compute.Dispatch = sim.followReleasedHooks(old.compute.Dispatch)
	sim.unrefreshed = []string{controllerApp}
	for i, app := range spec.Compute {
		sim.unrefreshed = append(sim.unrefreshed, app.Name)
		spec.Compute[i].Charm = &old.compute
		if !sim.usesHostnames() {
			delete(app.Config, "node-name")
		}
	}
	spec.ControllerCharm = func() jujutest.Charm { return old.controller }
	spec.Health = func(m *clustertest.Machine) clustertest.HealthProgram {
		isOld := func(unit string) bool {
			return slices.Contains(sim.unrefreshed, appOf(unit)) && appOf(unit) != controllerApp
		}
		if sim.Cluster == nil || slices.ContainsFunc(sim.unitsOn(m.Juju), isOld) {
			return old.health
		}
		return slurmd.RunHealth
	}
	return old.commit
}

func (sim *simulation) followReleasedHooks(dispatch dispatcher) dispatcher {
	return func(ctx context.Context, env juju.Environment) error {
		unit := env.Getenv("JUJU_UNIT_NAME")
		sim.inReleasedHook[unit] = true
		defer delete(sim.inReleasedHook, unit)
		return dispatch(ctx, env)
	}
}

// refreshFromRelease refreshes the applications in any order, with moves before each.
func (sim *simulation) refreshFromRelease() {
	sim.note("the charms are those of %s", sim.released)
	for len(sim.unrefreshed) > 0 {
		for range sim.roll(4) {
			pick(sim, beforeRefresh...)(sim)
			sim.Advance(pick(sim, 0, 4*time.Second, 25*time.Second))
			sim.check()
		}
		app := pick(sim, sim.unrefreshed...)
		sim.unrefreshed = slices.DeleteFunc(sim.unrefreshed, func(other string) bool { return other == app })
		sim.refreshApplication(app)
	}
	// A unit that waits in a hook keeps its old charm until that hook ends.
	sim.Advance(time.Second)
	sim.run.reached["the charms are refreshed from "+feature(sim.released)] = true
}
