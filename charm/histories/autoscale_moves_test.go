package histories

import (
	"slices"
	"strings"
	"time"
)

var autoscaleFamily = family{name: "autoscale", moves: []move{
	{(*history).autoscale, 3, true},
	{(*history).finishJobs, 1, false},
}}

// autoscale runs `juju slurm autoscale` for a while, at times with more jobs than there are nodes.
func (h *history) autoscale() {
	with(h, h.aliveApps(), func(app string) {
		if h.oneIn(2) {
			h.queueJobs(app)
		}
		h.apps[app].scaled = true
		h.plugin(pick(h, time.Second, 25*time.Second, time.Minute), h.atTimesMove, "autoscale", app, "--max", "4", "--idle-for", "20s", "--interval", "20s")
	})
}

// stopAutoscaling takes the spares away, and gives back the nodes that an autoscaler has drained.
func (h *history) stopAutoscaling() {
	for _, app := range h.Model.Applications() {
		if a := h.apps[app]; a != nil && a.scaled && h.controllerDifference() == "" {
			a.scaled = !h.plugin(30*time.Second, func() {}, "autoscale", app, "--off")
		}
	}
	// --off leaves the units as they are.
	for _, node := range h.Slurm.Nodes() {
		if downOrDrained(node) && strings.Contains(node.Reason, "maintenance: autoscale") && h.isIdle(h.primary) {
			h.act(h.primary, "set-maintenance", values{"nodes": node.Name, "drain": false})
		}
	}
}

// realNodes leaves out the spares, which no user sees.
func (h *history) realNodes() []string {
	return slices.DeleteFunc(h.NodeNames(), func(name string) bool { return strings.HasPrefix(name, "_next-") })
}
