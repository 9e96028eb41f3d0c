package decide

import (
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// partition returns what is in force for a compute application.
func (o *options) partition(application string) membership.PartitionSpec {
	good, accepted := o.values.Partitions[application]
	spec := good.Value
	spec.Name = application
	// With no good value yet, the default would lift whatever limits the bad one was meant to set.
	if !accepted {
		spec.State = slurm.PartitionInactive
	}
	return o.closeIfUnenforced(spec)
}

// sitePartitions returns what is in force for those of slurm-conf-parameters.
func (o *options) sitePartitions() (specs []membership.PartitionSpec) {
	for _, spec := range o.values.SlurmConf.Value.Partitions {
		specs = append(specs, o.closeIfUnenforced(spec))
	}
	return specs
}

// closeIfUnenforced closes a partition that Slurm would open to everyone, although its settings say otherwise.
func (o *options) closeIfUnenforced(spec membership.PartitionSpec) membership.PartitionSpec {
	if key, _ := o.unenforced(spec); key != "" {
		spec.State = slurm.PartitionInactive
	}
	return spec
}

func (o *options) unenforced(spec membership.PartitionSpec) (key, needs string) {
	enforce := o.values.SlurmConf.Value.Globals.Get("AccountingStorageEnforce")
	return settings.Unenforced(conffile.KeysOf(spec), o.values.Accounting != "", enforce)
}

// reportUnenforced names each partition that [options.closeIfUnenforced] closes.
func (o *options) reportUnenforced() {
	specs := o.sitePartitions()
	for _, app := range o.compute.applications {
		if !app.partition.None {
			specs = append(specs, o.partition(app.name))
		}
	}
	for _, spec := range specs {
		if key, needs := o.unenforced(spec); key != "" {
			o.report(juju.Blocked("partition %s is closed, since nothing would enforce its %s; that needs %s", spec.Name, key, needs))
		}
	}
}

// reportNoOpenPartition says so if the cluster has nodes that are to stay, and no partition that takes jobs.
// One that an operator has set DOWN does take them, and the status names it anyway.
func reportNoOpenPartition(w *pass.World, c *cluster, d *pass.Decision) {
	active := func(node membership.NodeStatus) bool { return node.Phase == membership.PhaseActive }
	open := func(p membership.LayoutPartition) bool {
		return (p.State == slurm.PartitionUp || p.State == slurm.PartitionDown) && len(p.Nodes) > 0
	}
	if !w.Slurm.Known || !slices.ContainsFunc(c.plan.Nodes, active) || slices.ContainsFunc(c.plan.Layout.Partitions, open) {
		return
	}
	staying := func(p membership.PartitionStatus) bool { return !p.Closing }
	unmatched := func(p membership.PartitionStatus) bool { return len(p.Unmatched) > 0 }
	switch {
	// The status already gives that as the cause.
	case slices.ContainsFunc(c.plan.Partitions, unmatched):
	case slices.ContainsFunc(c.plan.Partitions, staying):
		d.Problems = append(d.Problems, juju.Blocked("no job can be submitted, since each partition is closed or has no node"))
	default:
		d.Problems = append(d.Problems, juju.Blocked("no job can be submitted, since no partition is left; "+
			"add a PartitionName line to slurm-conf-parameters, or set partition=true on a compute application"))
	}
}
