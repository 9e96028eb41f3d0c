package model

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Goal is goal-state. Each question about a unit is answered with "no" while Err is set, so a failed
// read never shows a unit as staying, and never as gone.
type Goal struct {
	juju.GoalState
	Err error
	// Dying is set if goal-state shows this unit being removed.
	Dying bool
}

// Stays reports a controller unit that is listed, and is not being removed.
func (g Goal) Stays(unit string) bool {
	goal, listed := g.Units[unit]
	return listed && !goal.Dying()
}

// IsDying reports a controller unit that is being removed.
func (g Goal) IsDying(unit string) bool { return g.Units[unit].Dying() }

// IsGone reports a controller unit that is no longer listed. relation-list cannot tell, since a removed peer lingers there.
func (g Goal) IsGone(unit string) bool {
	_, listed := g.Units[unit]
	return g.Err == nil && !listed
}

// StayingControllers lists the controller units that stay, the oldest first.
func (g Goal) StayingControllers() []string {
	units := slices.SortedFunc(maps.Keys(g.Units), hostlist.Compare)
	return slices.DeleteFunc(units, g.IsDying)
}

// HasStayingUnit reports whether an endpoint has a unit that is not being removed.
func (g Goal) HasStayingUnit(endpoint string) bool {
	for _, goal := range g.Endpoints[endpoint].Units {
		if !goal.Dying() {
			return true
		}
	}
	return false
}
