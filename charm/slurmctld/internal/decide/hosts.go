package decide

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

// listHosts lets this unit's slurmctld reach srun by the name of its machine, whenever it is in control.
func listHosts(w *pass.World, d *pass.Decision, primary pass.PeerUnit) {
	if w.Model.ClientsErr == nil {
		d.Publish = append(d.Publish, pass.WriteHosts{Why: "slurmctld must reach srun without DNS", Hosts: submitHosts(w, primary)})
	}
}

// submitHosts lists the machines outside slurm.conf's nodes on which srun may run. The order does not follow
// control, since a new list wakes every compute unit.
func submitHosts(w *pass.World, primary pass.PeerUnit) []slurmd.SubmitHost {
	hosts := []slurmd.SubmitHost{{Name: primary.Hostname, Address: primary.Address}}
	for _, standby := range primary.Backups {
		hosts = append(hosts, slurmd.SubmitHost{Name: standby.Hostname, Address: standby.Address})
	}
	for _, relation := range slices.Concat(w.Model.Login, w.Model.REST) {
		for i := range relation.Units {
			client := &relation.Units[i].Node
			hosts = append(hosts, slurmd.SubmitHost{Name: client.Hostname, Address: client.Address})
		}
	}
	hosts = slices.DeleteFunc(hosts, func(host slurmd.SubmitHost) bool { return !host.Valid() })
	slices.SortFunc(hosts, func(a, b slurmd.SubmitHost) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address))
	})
	return slices.Compact(hosts)
}
