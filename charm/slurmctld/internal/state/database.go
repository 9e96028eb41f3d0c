package state

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/host"
)

// ListRegistrations asks the slurmdbd of these values which clusters its database knows.
func ListRegistrations(ctx context.Context, h host.Host, values conffile.Values, controller conffile.Controller) (pass.Registrations, error) {
	rows, err := ListClusters(ctx, h, values, controller, pass.RegistrationFields)
	return pass.ParseRegistrations(rows), err
}
