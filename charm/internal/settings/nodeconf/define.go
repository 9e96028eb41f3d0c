package nodeconf

import (
	"fmt"
	"net/netip"
	"regexp"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var hostname = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// Define checks what a unit published and returns its node's definition, in canonical form. It runs
// no program: keys that the charm does not know are kept, for the controller to ask its own Slurm about.
func Define(node slurmd.Node) (membership.Definition, error) { return Definer{}.Define(node) }

// Definer is [Define] for many nodes. It reads each distinct text of parameters once.
type Definer map[[2]string]membership.Definition

// Define is like the function [Define].
func (known Definer) Define(node slurmd.Node) (membership.Definition, error) {
	if len(node.Hostname) > 253 || !hostname.MatchString(node.Hostname) || scalar.IsReserved(node.Hostname) {
		return membership.Definition{}, fmt.Errorf("hostname %s cannot be used in slurm.conf", scalar.Quote(node.Hostname))
	}
	address, err := netip.ParseAddr(node.Address)
	if err != nil || address.Zone() != "" || address.IsUnspecified() {
		return membership.Definition{}, fmt.Errorf("address %s is not a usable IP address", scalar.Quote(node.Address))
	}
	key := [2]string{node.Parameters}
	if len(node.Gres) > 0 {
		key[1] = fmt.Sprintf("%q", node.Gres)
	}
	definition, seen := known[key]
	if !seen {
		definition.Resources, definition.Labels, err = Split(node.Parameters)
		if err != nil {
			return membership.Definition{}, err
		}
		definition.Gres, err = CheckGres(node.Gres)
		if err != nil {
			return membership.Definition{}, err
		}
		known[key] = definition
	}
	definition.Hostname = node.Hostname
	definition.Address = address.Unmap().String()
	return definition, nil
}

// labelKeys can change under a running job. A change to any other key, known or not, is assumed to abort the job.
var labelKeys = []string{"Features", "Weight", "CpuBind", "Topology", switchKey}

// Split checks a node's parameters and parts them into the Resources and Labels of a
// [membership.Definition], both canonical and sorted.
func Split(parameters string) (resources, labels string, err error) {
	params, err := Policy.Flat(parameters)
	if err == nil {
		err = checkNode(params)
	}
	if err != nil {
		return "", "", fmt.Errorf("node parameters: %w", err)
	}
	return SplitParams(params)
}

// SplitParams is [Split] for parameters that have been checked.
func SplitParams(params slurmconf.Params) (resources, labels string, err error) {
	var changeable slurmconf.Params
	for _, param := range params {
		if param.Is(labelKeys...) {
			changeable = append(changeable, param)
		}
	}
	resources, err = params.Without(labelKeys...).Sorted().Line()
	if err != nil {
		return "", "", err
	}
	labels, err = changeable.Sorted().Line()
	return resources, labels, err
}
