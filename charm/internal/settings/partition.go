package settings

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var partitionRules = map[string]rule{
	"State":   oneOf("UP", "DOWN", "DRAIN", "INACTIVE"),
	"Default": yesOrNo,
}

var applicationPolicy = policy{
	kind: slurmconf.Partition,
	refused: map[string]string{
		"PartitionName": "is always the application's name; remove it",
		"Nodes":         "is always the application's nodes; remove it",
	},
	rules: partitionRules,
}

var sitePolicy = policy{
	kind:    slurmconf.Partition,
	refused: map[string]string{"PartitionName": "must start its line"},
	rules:   partitionRules,
}

// Partition reads an application's partition-config option. It also refuses an application whose
// name cannot be a partition's.
func (r Reader) Partition(ctx context.Context, application, text string) (membership.PartitionSpec, error) {
	if err := CheckPartitionName(application); err != nil {
		return membership.PartitionSpec{}, fmt.Errorf("application name %w; deploy it under another name", err)
	}
	params, err := r.read(ctx, "partition-config", applicationPolicy, text)
	if err != nil {
		return membership.PartitionSpec{}, err
	}
	return partitionSpec(application, params)
}

// sitePartition reads a record that starts with PartitionName, and also returns its other keys.
func sitePartition(record slurmconf.Params) (spec membership.PartitionSpec, params slurmconf.Params, err error) {
	name := record[0]
	name.Key = "PartitionName"
	if err := CheckPartitionName(name.Value); err != nil {
		return spec, nil, name.Errorf("%v", err)
	}
	nodes, _ := record.Lookup("Nodes")
	nodes.Key = "Nodes"
	if params, err = sitePolicy.clean(record[1:].Without("Nodes")); err != nil {
		return spec, nil, err
	}
	if spec, err = partitionSpec(name.Value, params); err != nil {
		return spec, nil, err
	}
	spec.Site = true
	switch {
	case strings.EqualFold(nodes.Value, "ALL"):
		spec.Selector = "ALL"
	case !isBlank(nodes.Value):
		if spec.Selector, err = hostlistOf(nodes.Value); err == nil {
			_, err = hostlist.Count(spec.Selector)
		}
		if err != nil {
			return spec, nil, nodes.Errorf("is not a list of nodes: %v", err)
		}
	}
	return spec, params, nil
}

func partitionSpec(name string, params slurmconf.Params) (spec membership.PartitionSpec, err error) {
	spec.Name = name
	spec.State = slurm.PartitionState(strings.ToUpper(params.Get("State")))
	spec.Default, _ = boolean(params.Get("Default"))
	spec.Parameters, err = params.Without("State", "Default").Sorted().Line()
	return spec, err
}
