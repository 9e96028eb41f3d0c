package present

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
)

// Problem returns what the unit tells the leader, given the result of its pass.
func Problem(result juju.Result) pass.PeerProblem {
	if result.Status.Kind != juju.StatusBlocked {
		return pass.PeerProblem{}
	}
	return pass.PeerProblem{Problem: result.Status.Message}
}

// NeverBlocked leaves "blocked" to the application's status. When its application is removed, Juju 4 deletes
// a blocked unit without running the hook in which it would wait for the queue.
func NeverBlocked(w *pass.World, result juju.Result) juju.Result {
	// A unit that is leaving no longer speaks for the cluster.
	if !w.Unit.Leaving {
		result.AppStatus = applicationStatus(w, result.Status)
	}
	if result.Status.Kind == juju.StatusBlocked {
		result.Status.Kind = juju.StatusWaiting
	}
	return result
}

// applicationStatus is blocked if any unit needs an operator, and otherwise follows the primary.
func applicationStatus(w *pass.World, own juju.Status) juju.Status {
	if own.Kind == juju.StatusBlocked {
		return own
	}
	// Juju 4 can leave the databag of a unit that has gone.
	isListed := func(unit string) bool {
		_, listed := w.Model.Goal.Units[unit]
		return listed || w.Model.GoalErr != nil
	}
	primary := w.Primary()
	if problem := w.Peers.Problems[primary]; problem != "" && isListed(primary) {
		return juju.Blocked("%s", problem)
	}
	for _, unit := range slices.Sorted(maps.Keys(w.Peers.Problems)) {
		if isListed(unit) {
			return juju.Blocked("%s: %s", unit, w.Peers.Problems[unit])
		}
	}
	if w.IsPrimary() || own.Kind != juju.StatusActive {
		return own
	}
	return juju.Active("%s is the primary controller; see its status", primary)
}
