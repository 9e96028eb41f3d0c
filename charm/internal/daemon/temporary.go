package daemon

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Result is [Conclude].
// TEMPORARY
func Result(ctx context.Context, unit *juju.Unit, findings ...error) (juju.Result, error) {
	var statuses juju.Statuses
	statuses.AddError(findings...)
	return Conclude(ctx, unit, &statuses)
}

// Problem is [FirstProblem].
// TEMPORARY
func Problem(findings ...error) string {
	var statuses juju.Statuses
	statuses.AddError(findings...)
	return FirstProblem(&statuses)
}

// Retire is [Resource.Release] and [Leaving].
// TEMPORARY
func (r Resource) Retire(ctx context.Context, unit *juju.Unit, daemon systemd.Service) error {
	return errors.Join(r.Release(ctx, unit, daemon), Leaving())
}
