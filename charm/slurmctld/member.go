package slurmctld

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// readMember reports whether the unit has published a usable node. It sets aside one that is bad.
func (c *controller) readMember(ctx context.Context, relation *juju.Relation, unit juju.Member, found *compute) (membership.Member, bool) {
	if !unit.Joined {
		return membership.Member{}, false
	}
	bag, err := relation.UnitData(ctx, unit.Unit)
	if err != nil {
		return membership.Member{}, false
	}
	var node slurmd.Node
	if err := decode(bag, slurmd.Version, &node); err != nil {
		found.putAside(unit.Unit, "its relation data "+err.Error(), "see that unit's status")
		return membership.Member{}, false
	}
	found.problems.add(unit.Unit, node.Problem)
	if node.Version == 0 {
		return membership.Member{}, false
	}
	definition, err := c.define(unit.Unit, node, found.definer)
	if err == nil {
		err = found.verdict(ctx, c.host, definition)
	}
	if err != nil {
		found.putAside(unit.Unit, err.Error(), "see that unit's status")
		return membership.Member{}, false
	}
	found.older = found.older || c.compareRelease(node) < 0
	found.inContainer[node.Name] = node.Container
	return membership.Member{
		Name: node.Name, Unit: unit.Unit, Instance: node.Instance, Partition: relation.App, Definition: definition,
		Configured: node.Configured, Health: healthOf(node.Health), HealthDetail: slurm.CleanReason(node.HealthDetail),
	}, true
}

func (c *controller) define(unit string, node slurmd.Node, definer settings.Definer) (membership.Definition, error) {
	if own := slurmd.NodeName(unit); node.Name != own {
		return membership.Definition{}, fmt.Errorf("it claims the node name %.64q instead of %s", node.Name, own)
	}
	if c.compareRelease(node) > 0 {
		return membership.Definition{}, fmt.Errorf("its Slurm %s is newer than the controller's %s", node.SlurmVersion, c.version)
	}
	return definer.Define(node)
}

// compareRelease is positive if the node's Slurm is of a later release than ours, and 0 if that cannot be told.
func (c *controller) compareRelease(node slurmd.Node) int {
	if node.SlurmVersion == c.version {
		return 0
	}
	theirs, theirErr := slurm.ParseVersion(node.SlurmVersion)
	ours, ourErr := slurm.ParseVersion(c.version)
	if theirErr != nil || ourErr != nil {
		return 0
	}
	return theirs.CompareRelease(ours)
}

// verdict has Slurm parse parameters that it has not seen, so that one node cannot spoil the file.
func (found *compute) verdict(ctx context.Context, h host.Host, definition membership.Definition) error {
	keys := [2]string{definition.Resources, definition.Labels}
	err, known := found.verdicts[keys]
	if !known {
		err = settings.Reader{Host: h}.CheckRecord(ctx, "NodeName=probe "+keys[0]+" "+keys[1])
		found.verdicts[keys] = err
	}
	return err
}

func healthOf(health slurmd.Health) membership.Health {
	switch health {
	case slurmd.Healthy:
		return membership.Healthy
	case slurmd.Unhealthy:
		return membership.Unhealthy
	default:
		return membership.Unchecked
	}
}
