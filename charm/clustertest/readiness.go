package clustertest

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// verdictDelay is how long a verdict may take from a machine to the controller, through Juju.
const verdictDelay = 45 * time.Second

// checkRecord is the result of [SiteCheck] on a machine since it booted. The checker keeps this record itself, and never
// reads the charm's.
type checkRecord struct {
	passed     bool
	breakdowns int
	// failingSince is when the check began to fail, or zero if its last conclusive run passed.
	failingSince time.Time
	lastEnd      time.Time
}

func (r *checkRecord) note(result CheckResult, start, now time.Time) {
	// On a real machine a lock keeps runs apart. The simulated disk has none, so two that overlap count as one.
	overlaps := start.Before(r.lastEnd)
	r.lastEnd = now
	switch result {
	case Passes:
		*r = checkRecord{passed: true, lastEnd: now}
		return
	case Fails:
		r.breakdowns = 0
	case Hangs, Crashes:
		if !overlaps {
			r.breakdowns++
		}
		if r.breakdowns < 2 {
			return
		}
	}
	if r.failingSince.IsZero() {
		r.failingSince = now
	}
}

// watchStart checks that a job starts only on nodes that are ready.
func (c *Cluster) watchStart(event slurmtest.Event) {
	for _, m := range c.all {
		switch node := m.Slurm.NodeName(); {
		case !slices.Contains(event.Where, node):
		case !c.Configured(node):
			c.breach("a job started on a node that was not ready, since it is not configured: %v", event)
		case c.appOf(node).checked && !m.checks.passed:
			c.breach("a job started on a node that was not ready, since it has passed no check in this boot: %v", event)
		}
	}
}

// watchLift checks that a charm lets no node into service that is failing its check.
func (c *Cluster) watchLift(request Request, nodes []string) {
	for _, m := range c.all {
		node := m.Slurm.NodeName()
		since := m.checks.failingSince
		// A machine that was removed by force can still run slurmd under a name that another has taken.
		if slices.Contains(nodes, node) && c.Node(node).Address == m.Juju.Address() && !since.IsZero() && !c.appOf(node).limited && c.Now().Sub(since) > verdictDelay {
			c.breach("a node that was not ready was let in, though it has failed its check since %s: %s", since.Format(time.TimeOnly), request)
		}
	}
}
