package simulations

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const subordinateApp = "runtime"

var subordinateFamily = family{name: "subordinates", begin: (*simulation).deploySubordinate, moves: []move{
	{(*simulation).removeUnit, 3, true},
	{(*simulation).toggleApplication, 1, true},
	{(*simulation).relateSubordinate, 1, true},
	{(*simulation).crashPass, 1, false},
}}

// deploySubordinate adds a charm like that of a container runtime. Its stop hook takes a while, and removes what jobs need.
func (sim *simulation) deploySubordinate() {
	charm := jujutest.NewCharm(sim.run, nil, "name: runtime\nsubordinate: true\nrequires: {juju-info: {interface: juju-info, scope: container}}")
	charm.Dispatch = func(ctx context.Context, env juju.Environment) error {
		if env.Getenv("JUJU_DISPATCH_PATH") != "hooks/stop" {
			return nil
		}
		sim.tearDown(env.Getenv("JUJU_UNIT_NAME"))
		return env.Host.Clock.Sleep(ctx, 8*time.Second)
	}
	sim.Model.Deploy(subordinateApp, charm)
	sim.relateSubordinate()
}

func (sim *simulation) relateSubordinate() {
	for _, app := range sim.aliveApps() {
		if sim.Model.Relation(subordinateApp, app) == nil {
			sim.note("relate %s to %s", subordinateApp, app)
			sim.Model.Integrate(subordinateApp, app)
		}
	}
}

func (sim *simulation) tearDown(unit string) {
	sim.note("%s tears down", unit)
	sim.run.reached[subordinateStops] = true
	// Only the machine lock keeps a subordinate waiting. A principal whose hook was killed at its start had no time to
	// secure the lock.
	principal := sim.Model.Unit(unit).Principal().Name()
	m := sim.Machine(unit)
	excused := m.GivenUp() || sim.forced[principal] || sim.unguarded[principal]
	for _, job := range m.UnexcusedJobs() {
		run := fmt.Sprint(job, " on ", m.Juju.ID(), " ", sim.Job(job).Restarts)
		if !excused && !sim.withoutRuntime[run] {
			sim.breach("a job was lost: %s tore down under job %s", unit, job)
		}
		sim.withoutRuntime[run] = true
	}
}
