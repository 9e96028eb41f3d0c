package histories

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// releaseFamily has no moves of its own. Its histories start with released charms, and refresh them first.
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

// beforeRefresh holds the moves that a release is put through. It has faults that are known, so it meets no harm.
var beforeRefresh = []func(*history){
	(*history).submit, (*history).submitSeveral, (*history).handleJob, (*history).reserve, (*history).removeUnit,
	(*history).addUnit, (*history).toggleReleasedRelation, (*history).drainOrResume, (*history).pausePartition,
	(*history).runAction, (*history).configureNode, (*history).changeSettings, (*history).rotateKey,
}

// toggleReleasedRelation leaves out the first release, whose units leave their relation under a job. Juju 4 then deletes
// them without a hook, whatever charm they have by then.
func (h *history) toggleReleasedRelation() {
	if h.released != firstCommit {
		h.toggleRelation()
	}
}

// startFromRelease has the spec deploy one of the releases, and returns its commit or "".
func (h *history) startFromRelease(spec *clustertest.Spec) string {
	choices := slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return r.commit == firstCommit && h.usesHostnames() })
	if len(choices) == 0 || !playsFamily(h.run.number, releaseFamily.name) {
		return ""
	}
	old := pick(h, choices...)
	old.compute.Dispatch = h.followReleasedHooks(old.compute.Dispatch)
	h.unrefreshed = []string{controllerApp}
	for i, app := range spec.Compute {
		h.unrefreshed = append(h.unrefreshed, app.Name)
		spec.Compute[i].Charm = &old.compute
		if !h.usesHostnames() {
			delete(app.Config, "node-name")
		}
	}
	spec.ControllerCharm = func() jujutest.Charm { return old.controller }
	spec.Health = func(m *clustertest.Machine) clustertest.HealthProgram {
		isOld := func(unit string) bool {
			return slices.Contains(h.unrefreshed, appOf(unit)) && appOf(unit) != controllerApp
		}
		if h.Cluster == nil || slices.ContainsFunc(h.unitsOn(m.Juju), isOld) {
			return old.health
		}
		return slurmd.RunHealth
	}
	return old.commit
}

func (h *history) followReleasedHooks(dispatch dispatcher) dispatcher {
	return func(ctx context.Context, env juju.Environment) error {
		unit := env.Getenv("JUJU_UNIT_NAME")
		h.inReleasedHook[unit] = true
		defer delete(h.inReleasedHook, unit)
		return dispatch(ctx, env)
	}
}

// refreshFromRelease refreshes the applications in any order, with moves before each.
func (h *history) refreshFromRelease() {
	h.note("the charms are those of %s", h.released)
	for len(h.unrefreshed) > 0 {
		for range h.roll(4) {
			pick(h, beforeRefresh...)(h)
			h.Advance(pick(h, 0, 4*time.Second, 25*time.Second))
			h.check()
		}
		app := pick(h, h.unrefreshed...)
		h.unrefreshed = slices.DeleteFunc(h.unrefreshed, func(other string) bool { return other == app })
		h.refreshApplication(app)
	}
	// A unit that waits in a hook keeps its old charm until that hook ends.
	h.Advance(time.Second)
	h.run.reached["the charms are refreshed from "+feature(h.released)] = true
}
