package slurmctld

import (
	"context"
	"maps"
	"slices"

	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// unitProblems gathers compute and login units under what each asks an operator to put right. Juju 4
// does not wait for a blocked unit that is being removed, so the controller blocks in their place.
type unitProblems map[string][]string

func (p unitProblems) add(unit, problem string) {
	if problem = slurm.CleanReason(problem); problem != "" {
		p[problem] = append(p[problem], unit)
	}
}

func (p unitProblems) statuses() (statuses []juju.Status) {
	for _, problem := range slices.Sorted(maps.Keys(p)) {
		statuses = append(statuses, juju.Blocked("%s: %s", some(p[problem]), problem))
	}
	return statuses
}

// readLoginProblems leaves out what it cannot read. Each unit's own status has the same words.
func (c *controller) readLoginProblems(ctx context.Context, problems unitProblems) {
	_ = c.eachStayingUnit(ctx, sackdEndpoint, func(unit string, bag juju.Bag) error {
		var client shared.Client
		_ = bag.Decode(&client)
		problems.add(unit, client.Problem)
		return nil
	})
}

// needsOperator reports a node that stays out until someone configures or repairs it.
func needsOperator(node membership.NodeStatus) bool {
	return !node.Phase.Leaving() && (node.Unconfigured || node.Unhealthy != "")
}
