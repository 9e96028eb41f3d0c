package histories

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const subordinateApp = "runtime"

var subordinateFamily = family{name: "subordinates", begin: (*history).deploySubordinate, moves: []move{
	{(*history).removeUnit, 3, true},
	{(*history).toggleApplication, 1, true},
	{(*history).relateSubordinate, 1, true},
	{(*history).crashPass, 1, false},
}}

// deploySubordinate adds a charm like that of a container runtime. Its stop hook takes a while, and removes what jobs need.
func (h *history) deploySubordinate() {
	charm := jujutest.NewCharm(h.run, nil, "name: runtime\nsubordinate: true\nrequires: {juju-info: {interface: juju-info, scope: container}}")
	charm.Dispatch = func(ctx context.Context, env juju.Environment) error {
		if env.Getenv("JUJU_DISPATCH_PATH") != "hooks/stop" {
			return nil
		}
		h.tearDown(env.Getenv("JUJU_UNIT_NAME"))
		return env.Host.Clock.Sleep(ctx, 8*time.Second)
	}
	h.Model.Deploy(subordinateApp, charm)
	h.relateSubordinate()
}

func (h *history) relateSubordinate() {
	for _, app := range h.aliveApps() {
		if h.Model.Relation(subordinateApp, app) == nil {
			h.note("relate %s to %s", subordinateApp, app)
			h.Model.Integrate(subordinateApp, app)
		}
	}
}

func (h *history) tearDown(unit string) {
	h.note("%s tears down", unit)
	h.run.reached[subordinateStops] = true
	// Only the machine's lock keeps a subordinate waiting, and a hook that is killed as it begins has had no time to secure that.
	principal := h.Model.Unit(unit).Principal().Name()
	m := h.Machine(unit)
	excused := m.GivenUp() || h.forced[principal] || h.unguarded[principal]
	for _, job := range m.UnexcusedJobs() {
		run := fmt.Sprint(job, " on ", m.Juju.ID(), " ", h.Job(job).Restarts)
		if !excused && !h.withoutRuntime[run] {
			h.breach("a job was lost: %s tore down under job %s", unit, job)
		}
		h.withoutRuntime[run] = true
	}
}
