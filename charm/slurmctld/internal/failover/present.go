package failover

import (
	"errors"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju"
)

// Problems gives a status for each unit that could not take over.
func (c Controllers) Problems() (problems []juju.Status) {
	for _, other := range c.Others {
		if other.Problem != "" {
			problems = append(problems, juju.Waiting("backup %s is not ready: %s", other.Unit, other.Problem))
		}
	}
	return problems
}

// Summary gives a part of the status for each unit that could take over.
func (c Controllers) Summary() (parts []string) {
	for _, other := range c.Others {
		if other.Problem == "" {
			parts = append(parts, "backup "+other.Unit+" is ready")
		}
	}
	return parts
}

// Describe lists the standbys for the plan action.
func (c Controllers) Describe() (standbys []report.Standby) {
	for _, other := range c.Others {
		standbys = append(standbys, report.Standby{Unit: other.Unit, Ready: other.Problem == "", Problem: other.Problem})
	}
	return standbys
}

// Problems gives the status that says why the state cannot move, if it cannot.
func (t Target) Problems() []juju.Status {
	if problem, isStatus := errors.AsType[juju.Status](t.Err); isStatus {
		return []juju.Status{problem}
	}
	return nil
}
