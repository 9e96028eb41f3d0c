package daemon

import (
	"context"

	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// ReadAppData decodes the databag of the application on the other side. Its errors are statuses.
func ReadAppData(ctx context.Context, relation *juju.Relation, into any) error {
	bag, err := relation.AppData(ctx)
	if err != nil {
		return juju.Waiting("cannot read the relation data of %s: %v", relation.App, err)
	}
	if err := bag.Decode(into); err != nil {
		return Malformed(relation, err)
	}
	return nil
}

// Malformed is the status of a unit that cannot use what the other side has published.
func Malformed(relation *juju.Relation, fault error) juju.Status {
	return juju.Blocked("the relation data of %s is malformed: %v; check its charm", relation.App, fault)
}

// Acknowledge tells the controller which keys a slurmdbd has loaded.
func Acknowledge(ctx context.Context, relation *juju.Relation, keys string) error {
	return relation.SetUnitData(ctx, slurmctld.Client{Version: slurmctld.Version, Keys: keys})
}

// Report gives the controller a unit's [FirstProblem]. It does nothing without a relation.
func Report(ctx context.Context, unit *juju.Unit, problem juju.Bag) {
	if relation, err := unit.Relation(ctx, Endpoint); err == nil {
		_ = relation.SetUnitData(ctx, problem)
	}
}
