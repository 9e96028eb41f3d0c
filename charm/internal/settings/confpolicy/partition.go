package confpolicy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var partitionRules = map[string]keyrules.Rule{
	"State":       keyrules.OneOf("UP", "DOWN", "DRAIN", "INACTIVE"),
	"Default":     keyrules.YesOrNo,
	"SuspendTime": neverSuspends,
}

var applicationPolicy = keyrules.Policy{
	Kind: slurmconf.Partition,
	Refused: map[string]string{
		"PartitionName": "is always the application's name; remove it",
		"Nodes":         "is always the application's nodes; remove it",
	},
	Rules: partitionRules,
}

var sitePolicy = keyrules.Policy{
	Kind:    slurmconf.Partition,
	Refused: map[string]string{"PartitionName": "must start its line"},
	Rules:   partitionRules,
}

// ReadPartition reads an application's partition-config option. It also refuses an application whose
// name cannot be a partition's.
func ReadPartition(installed keyrules.Slurm, application, text string) (membership.PartitionSpec, error) {
	if err := scalar.CheckPartitionName(application); err != nil {
		return membership.PartitionSpec{}, fmt.Errorf("application name %w; deploy it under another name", err)
	}
	params, err := applicationPolicy.Read(installed, "partition-config", text)
	if err != nil {
		return membership.PartitionSpec{}, err
	}
	return partitionSpec(application, params)
}

// nodeSet is a NodeSet line: a hostlist, and a list of features of which a node needs any one.
type nodeSet struct{ selector, features string }

func readNodeSet(record slurmconf.Params) (set nodeSet, err error) {
	if err := scalar.CheckPartitionName(record[0].Value); err != nil {
		return set, record[0].Errorf("%v", err)
	}
	for _, param := range record[1:] {
		switch {
		case param.Is("Nodes"):
			set.selector, err = selectorOf(param)
		case !param.Is("Feature", "Features"):
			err = param.Errorf("does not belong in a NodeSet, which takes Nodes and Feature")
		case nodeconf.Policy.Rules["Features"](param.Value) != "":
			err = param.Errorf("%s", nodeconf.Policy.Rules["Features"](param.Value))
		default:
			set.features = param.Value
		}
		if err != nil {
			return set, err
		}
	}
	return set, nil
}

// selectorOf returns the value of a Nodes key as a hostlist, "ALL" or "".
func selectorOf(nodes slurmconf.Param) (string, error) {
	if scalar.IsBlank(nodes.Value) {
		return "", nil
	}
	if slices.Contains(strings.Split(strings.ToUpper(nodes.Value), ","), "ALL") {
		return "ALL", nil
	}
	selector, err := scalar.Hostlist(nodes.Value)
	if err == nil {
		_, err = hostlist.Count(selector)
	}
	if err != nil {
		nodes.Key = "Nodes"
		return "", nodes.Errorf("is not a list of nodes: %v", err)
	}
	return selector, nil
}

// sitePartition reads the name and keys of a PartitionName line. sets has the NodeSets by their names in lower case.
func sitePartition(name slurmconf.Param, keys slurmconf.Params, sets map[string]nodeSet) (spec membership.PartitionSpec, err error) {
	name.Key = "PartitionName"
	// Slurm reserves "all" only among nodes.
	if err := scalar.CheckPartitionName(name.Value); err != nil && !strings.EqualFold(name.Value, "all") {
		return spec, name.Errorf("%v", err)
	}
	params, err := sitePolicy.Clean(keys.Without("Nodes"))
	if err != nil {
		return spec, err
	}
	spec, err = partitionSpec(name.Value, params)
	if err != nil {
		return spec, err
	}
	nodes, _ := keys.Lookup("Nodes")
	selector, err := selectorOf(nodes)
	var terms []string
	for _, term := range hostlist.Split(selector) {
		if set, isSet := sets[term]; isSet {
			terms = append(terms, hostlist.Split(set.selector)...)
			spec.Features = scalar.MergeLists(spec.Features, set.features)
		} else {
			terms = append(terms, term)
		}
	}
	spec.Site = true
	spec.Selector = strings.Join(terms, ",")
	if slices.Contains(terms, "ALL") {
		spec.Selector = "ALL"
		spec.Features = ""
	}
	return spec, err
}

func partitionSpec(name string, params slurmconf.Params) (spec membership.PartitionSpec, err error) {
	spec.Name = name
	spec.State = slurm.PartitionState(strings.ToUpper(params.Get("State")))
	spec.Default, _ = keyrules.Boolean(params.Get("Default"))
	spec.Parameters, err = params.Without("State", "Default").Sorted().Line()
	return spec, err
}
