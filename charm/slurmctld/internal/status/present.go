// Package status words the unit's status and the application's.
package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/juju"
)

// maxLength keeps `juju status` readable. The plan action has the rest.
const maxLength = 400

// Facts is what a hook has to report.
type Facts struct {
	// Failures become statuses too, so that no outside cause fails a hook.
	Failures []error
	Problems []juju.Status
	// NeedsOperator is set if a node stays out of service until someone acts.
	NeedsOperator bool
	// Summary says where the cluster stands, the most important part first.
	Summary []string
	Leaving bool
}

// OfUnit leads with the gravest problem, and then gives as much of the summary as fits.
func OfUnit(f Facts) juju.Status {
	var statuses juju.Statuses
	for _, failure := range f.Failures {
		statuses.Add(juju.StatusOf(failure))
	}
	statuses.Add(f.Problems...)
	if f.Leaving && statuses.Len() == 0 {
		return juju.Maintenance("slurmctld is stopped")
	}

	gravest := statuses.Gravest()
	kind := cmp.Or(gravest.Kind, juju.StatusActive)
	if kind == juju.StatusActive && f.NeedsOperator {
		kind = juju.StatusBlocked
	}
	var parts []string
	switch others := statuses.Len() - 1; {
	case others == 0:
		parts = append(parts, shortened(gravest.Message))
	case others > 0:
		parts = append(parts, fmt.Sprintf("%s (and %d more; run plan)", shortened(gravest.Message), others))
	}
	parts = append(parts, f.Summary...)
	for len(parts) > 1 && len(strings.Join(parts, "; ")) > maxLength {
		parts = parts[:len(parts)-1]
	}
	return juju.Status{Kind: kind, Message: strings.Join(parts, "; ")}
}

func shortened(message string) string {
	if len(message) <= maxLength {
		return message
	}
	return strings.ToValidUTF8(message[:maxLength], "") + "... (run plan for the rest)"
}

// OfHold is the message of a unit that waits inside its hook, with the failure of its last steps, if any.
func OfHold(hold string, failure error) string {
	if failure == nil {
		return hold
	}
	return hold + "; " + shortened(failure.Error())
}

// ApplicationFacts is what the leader knows of the other units.
type ApplicationFacts struct {
	Goal      model.Goal
	Primary   string
	IsPrimary bool
	// Problems gives what needs an operator on each other unit.
	Problems map[string]string
}

// OfApplication is blocked if any unit needs an operator, and otherwise follows the primary. own is this unit's status.
func OfApplication(f ApplicationFacts, own juju.Status) juju.Status {
	if own.Kind == juju.StatusBlocked {
		return own
	}
	// Juju 4 can leave the databag of a unit that has gone.
	if problem := f.Problems[f.Primary]; problem != "" && !f.Goal.IsGone(f.Primary) {
		return juju.Blocked("%s", problem)
	}
	for _, unit := range slices.Sorted(maps.Keys(f.Problems)) {
		if !f.Goal.IsGone(unit) {
			return juju.Blocked("%s: %s", unit, f.Problems[unit])
		}
	}
	if f.IsPrimary || own.Kind != juju.StatusActive {
		return own
	}
	return juju.Active("%s is the primary controller; see its status", f.Primary)
}

// NeverBlocked leaves "blocked" to the application's status. When an application is removed, Juju 4 deletes
// a blocked unit without running the hook in which that unit would wait for the queue.
func NeverBlocked(own juju.Status) juju.Status {
	if own.Kind == juju.StatusBlocked {
		own.Kind = juju.StatusWaiting
	}
	return own
}
