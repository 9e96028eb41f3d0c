package config

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// partitionTexts gives the partition-config of each compute application that has a partition.
func (r Resolved) partitionTexts() map[string]string {
	texts := map[string]string{}
	for _, app := range r.compute.Applications {
		if !app.Partition.None {
			texts[app.Name] = app.Partition.Config
		}
	}
	return texts
}

// tryPartitions also forgets an application's value once both the application and its partition have gone.
func (r *resolver) tryPartitions() {
	asked := r.partitionTexts()
	kept := map[string]lastgood.Option[membership.PartitionSpec]{}
	for name, good := range r.Values.Partitions {
		_, isRelated := asked[name]
		isDefined := slices.ContainsFunc(r.Disk.Conf.Layout.Partitions, func(p membership.LayoutPartition) bool { return p.Name == name })
		if isRelated || isDefined {
			kept[name] = good
		}
	}
	r.Values.Partitions = kept
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		good := r.Values.Partitions[name]
		if asked[name] == good.Text {
			// This also notes that a new application's empty text is good.
			r.Values.Partitions[name] = good
			continue
		}
		spec, fault := r.Checks.Partitions[name].Get()
		next := r.Values
		next.Partitions = maps.Clone(next.Partitions)
		next.Partitions[name] = lastgood.Option[membership.PartitionSpec]{Text: asked[name], Value: spec}
		r.try(state.PartitionOption(name), next, fault)
	}
}

// Partitions returns what is in force for each partition: the applications', and then the site's.
func (r Resolved) Partitions() []membership.PartitionSpec {
	specs := slices.Concat(r.applicationPartitions(), r.Values.SlurmConf.Value.Partitions)
	for i, spec := range specs {
		// Slurm would open the partition to everyone, although its settings say otherwise.
		if key, _ := r.unenforced(spec); key != "" {
			specs[i].State = slurm.PartitionInactive
		}
	}
	return specs
}

func (r Resolved) applicationPartitions() (specs []membership.PartitionSpec) {
	for _, app := range r.compute.Applications {
		if app.Partition.None {
			continue
		}
		good, accepted := r.Values.Partitions[app.Name]
		spec := good.Value
		spec.Name = app.Name
		// With no good value yet, the default would lift whatever limits the bad value was meant to set.
		if !accepted {
			spec.State = slurm.PartitionInactive
		}
		specs = append(specs, spec)
	}
	return specs
}

// unenforced names a key of the partition that Slurm would ignore, and what that key needs.
func (r Resolved) unenforced(spec membership.PartitionSpec) (key, needs string) {
	return confpolicy.Unenforced(conffile.KeysOf(spec), r.Values.Accounting != "", r.Values.EnforceValue())
}

func (r *resolver) reportUnenforced() {
	for _, spec := range slices.Concat(r.Values.SlurmConf.Value.Partitions, r.applicationPartitions()) {
		key, needs := r.unenforced(spec)
		eventually, _ := confpolicy.Unenforced(conffile.KeysOf(spec), r.Values.Accounting != "", r.Values.OnceEnforced().EnforceValue())
		switch {
		case key == "":
		case eventually == "" && r.Values.Accounts.Stage == conffile.EnforcementWaits:
			r.report(juju.Waiting("partition %s is closed until accounts are enforced, since nothing would enforce its %s", spec.Name, key))
		default:
			r.report(juju.Blocked("partition %s is closed, since nothing would enforce its %s; that needs %s", spec.Name, key, needs))
		}
	}
}
