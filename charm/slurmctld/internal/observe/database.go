package observe

import (
	"context"
	"net/netip"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// database asks the slurmdbd that is related, or else the one in force. One that is down can take seconds to
// fail, so a hook asks again only after a refusal.
func (o *Observer) database(ctx context.Context, w *pass.World, values conffile.Values) pass.Database {
	inForce := values.Accounting
	if related := w.Model.Accounting; len(related) > 0 && related[0].Slurmdbd.Hostname != "" && related[0].Slurmdbd.Hostname != inForce {
		values.Accounting = related[0].Slurmdbd.Hostname
		values.AccountingBackup = ""
	}
	// A slurmctld that does not answer signs no request either.
	if values.Accounting == "" || values.Accounting == inForce && !w.Slurm.Known {
		return pass.Database{}
	}
	if last := o.last; last != nil && last.Slurm.Known && last.Checks.Database.Address == values.Accounting && w.Earlier.Refusal == nil {
		return last.Checks.Database
	}
	database := pass.Database{Address: values.Accounting}
	database.Clusters, database.Err = state.ListRegistrations(ctx, o.host, values, w.Disk.Controller)
	for _, cluster := range database.Clusters {
		if address, err := netip.ParseAddr(cluster.Controller); err == nil && (address.IsLoopback() || machine.HasIPv4(o.host, address.Unmap())) {
			database.Local = append(database.Local, cluster.Controller)
		}
	}
	if inForce != "" && w.Slurm.Known {
		database.Backlog, _ = o.slurm.AccountingBacklog(ctx)
	}
	return database
}
