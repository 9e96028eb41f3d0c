package observe

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

func (o *Observer) backups(_ context.Context, _ *pass.World) pass.Backups {
	return pass.Backups{Model: o.unit.ModelUUID()}
}
