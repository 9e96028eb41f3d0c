package nodes

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// MaintenanceParams is the parameters of the set-maintenance action.
type MaintenanceParams struct {
	Nodes string `juju:"nodes"`
	Drain bool   `juju:"drain"`
	Tag   string `juju:"tag"`
}

// Maintenance is a decided start or end of some nodes' maintenance.
type Maintenance struct {
	step.Plan
	names []string
}

var validTag = regexp.MustCompile(`^[A-Za-z0-9 _.:=/+-]{0,128}$`)

// SetMaintenance changes only the ledger. The next pass drains or resumes the nodes.
func SetMaintenance(params MaintenanceParams, disk *state.Disk, cluster fact.Of[*Planned]) (Maintenance, error) {
	names, err := disk.NodeNames("nodes", params.Nodes)
	if err != nil {
		return Maintenance{}, err
	}
	if !validTag.MatchString(params.Tag) {
		return Maintenance{}, errors.New("tag: use at most 128 letters, digits, spaces and _.:=/+-")
	}
	planned, err := cluster.Get()
	if err != nil {
		return Maintenance{}, err
	}
	var unknown []string
	for _, name := range names {
		found := planned.Ledger.SetMaintenance(name, params.Drain, strings.TrimSpace(params.Tag))
		if !found {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		return Maintenance{}, fmt.Errorf("nodes: the cluster has no %s", hostlist.Compress(unknown))
	}
	_, plan := planned.Save(disk.Ledger.OnDisk, "the next pass drains the nodes that the ledger shows in maintenance")
	return Maintenance{Plan: plan, names: names}, plan.Err
}
