package config

import (
	"context"
	"net/netip"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Database is what slurmdbd has said in this hook.
type Database struct {
	// Address is that of the slurmdbd that was asked, or "" if none was.
	Address string
	// Err is why slurmdbd or its database did not answer.
	Err      error
	Clusters map[string]Registration
	// Backlog counts the records that slurmctld has yet to deliver. It is 0 if slurmctld did not say.
	Backlog int
	// Local lists the addresses in Clusters that this machine has.
	Local []string
}

// Answers reports whether slurmdbd and its database have been asked, and are up.
func (d Database) Answers() bool { return d.Address != "" && d.Err == nil }

// Registration is a cluster's row in the database.
type Registration struct {
	// ID is empty before Slurm 24.11.
	ID string
	// Controller is the address of the slurmctld that is connected, or "".
	Controller string
}

// observeDatabase asks the slurmdbd that is related, or else the one in force. A slurmdbd that is down can take
// seconds to fail, so a hook asks again only after slurmctld has refused something.
func observeDatabase(ctx context.Context, h host.Host, f Facts, values conffile.Values, earlier Database) Database {
	inForce := values.Accounting
	if related := f.slurmdbd().Slurmdbd.Hostname; related != "" && related != inForce {
		values.Accounting = related
		values.AccountingStandby = ""
	}
	// A slurmctld that does not answer signs no request either.
	if values.Accounting == "" || values.Accounting == inForce && !f.Slurm.Known {
		return Database{}
	}
	if earlier.Address == values.Accounting && f.Loads.Refusal == nil {
		return earlier
	}
	database := Database{Address: values.Accounting}
	database.Clusters, database.Err = listRegistrations(ctx, h, values, f.Self)
	for _, cluster := range database.Clusters {
		address, err := netip.ParseAddr(cluster.Controller)
		if err == nil && (address.IsLoopback() || machine.HasIPv4(h, address.Unmap())) {
			database.Local = append(database.Local, cluster.Controller)
		}
	}
	if inForce != "" && f.Slurm.Known {
		database.Backlog, _ = slurm.NewClient(h).AccountingBacklog(ctx)
	}
	return database
}

// listRegistrations asks the slurmdbd of these values which clusters its database knows. The running slurmctld signs the request.
func listRegistrations(ctx context.Context, h host.Host, values conffile.Values, self conffile.Controller) (map[string]Registration, error) {
	text, err := values.Globals(self).Lines()
	if err != nil {
		return nil, err
	}
	rows, err := slurmcheck.Reader{Host: h}.ListClusters(ctx, text, "Cluster,ID,ControlHost")
	clusters := map[string]Registration{}
	for _, row := range rows {
		fields := strings.Split(row+"||", "|")
		clusters[fields[0]] = Registration{ID: fields[1], Controller: fields[2]}
	}
	return clusters, err
}
