package clustertest

import (
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// Try runs an action, and returns it however it ended.
func (c *Cluster) Try(unit, action string, params Values) *jujutest.Action {
	c.t.Helper()
	if action == "node-configured" {
		c.watch.admitted[unit] = true
	}
	c.watch.mayCancel = c.watch.mayCancel || action == "evict" && params["cancel"] == true
	return c.Model.RunAction(unit, action, params)
}

// Run runs an action that must succeed, and returns its results.
func (c *Cluster) Run(unit, action string, params Values) map[string]string {
	c.t.Helper()
	run := c.Try(unit, action, params)
	if run.Status != jujutest.ActionCompleted {
		c.t.Fatalf("%s on %s is %s: %s %v", action, unit, run.Status, run.Message, run.Results)
	}
	return run.Results
}

// Plan runs the plan action on [Controller].
func (c *Cluster) Plan() report.Plan {
	c.t.Helper()
	plan, err := report.Decode(c.Run(Controller, "plan", nil)["json"])
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return plan
}
