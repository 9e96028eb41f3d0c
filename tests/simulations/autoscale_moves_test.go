package simulations

import (
	"strings"
	"time"
)

var autoscaleFamily = family{name: "autoscale", moves: []move{
	{(*simulation).autoscale, 3, true},
	{(*simulation).finishJobs, 1, false},
}}

// autoscale runs `juju slurm autoscale` for a while, sometimes with more jobs than there are nodes.
func (sim *simulation) autoscale() {
	withOneOf(sim, sim.aliveApps(), func(app string) {
		if sim.oneIn(2) {
			sim.queueJobs(app)
		}
		sim.apps[app].scaled = true
		sim.plugin(pick(sim, time.Second, 25*time.Second, time.Minute), sim.sometimesMove, "autoscale", app, "--max", "4", "--idle-for", "20s", "--interval", "20s")
	})
}

// stopAutoscaling takes the spares away, and gives back the nodes that an autoscaler has drained.
func (sim *simulation) stopAutoscaling() {
	for _, app := range sim.Model.Applications() {
		if a := sim.apps[app]; a != nil && a.scaled && sim.controllerDifference() == "" {
			stopped := sim.plugin(30*time.Second, func() {}, "autoscale", app, "--off")
			a.scaled = !stopped
		}
	}
	// --off leaves the units as they are.
	for _, node := range sim.Slurm.Nodes() {
		if downOrDrained(node) && strings.Contains(node.Reason, "maintenance: autoscale") && sim.isIdle(sim.primary) {
			sim.act(sim.primary, "set-maintenance", values{"nodes": node.Name, "drain": false})
		}
	}
}
