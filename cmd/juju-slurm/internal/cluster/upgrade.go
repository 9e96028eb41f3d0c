package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// UpgradeAction is the action that each of Muster's charms has for an upgrade of Slurm.
const UpgradeAction = "upgrade-slurm"

// Role is a unit's part in the cluster. Slurm must be upgraded in the order of the roles.
type Role int

// The roles.
const (
	Accounting Role = iota
	Controller
	Compute
	Client
)

var roles = map[string]Role{
	"muster-slurmdbd": Accounting, controllerCharm: Controller, computeCharm: Compute, "muster-sackd": Client, "muster-slurmrestd": Client,
}

// Member is a unit that runs one of Slurm's daemons.
type Member struct {
	Unit
	Role Role
	// Foreign is set if its charm is not Muster's.
	Foreign bool
	// Upgrade is what it last answered.
	report.Upgrade
}

// Members returns the units of the controller and of what is related to it, in the order of their roles. It asks only Juju.
func (c *Cluster) Members(ctx context.Context) (members []*Member, err error) {
	applications, err := c.applications(ctx)
	if err != nil {
		return nil, err
	}
	controller, err := c.findController(applications)
	if err != nil {
		return nil, err
	}
	for _, application := range applications {
		role, ours := roles[application.Charm]
		// Another charm's slurmdbd is a member too, and gets the zero role, Accounting.
		accounts := slices.Contains(controller.Related["slurmdbd"], application.Name)
		if !accounts && !ours || !controller.isOrRelatesTo(application) {
			continue
		}
		for _, unit := range application.Units {
			members = append(members, &Member{Unit: unit, Role: role, Foreign: !ours, Upgrade: report.Upgrade{Installed: unit.Version}})
		}
	}
	slices.SortFunc(members, func(a, b *Member) int { return cmp.Or(cmp.Compare(a.Role, b.Role), hostlist.Compare(a.Name, b.Name)) })
	return members, nil
}

// Step runs one step of an upgrade on all the members at once, and stores each answer in its member. It waits
// for as long as their agents are connected, since a backup can take hours. It returns the first failure.
func (c *Cluster) Step(ctx context.Context, params UpgradeParams, members ...*Member) error {
	ids := make([]string, len(members))
	for i, member := range members {
		var err error
		ids[i], err = c.queue(ctx, member.Name, UpgradeAction, Params{Upgrade: &params})
		if err != nil {
			return err
		}
	}
	var first error
	for i, member := range members {
		task, err := c.await(ctx, member.Name, UpgradeAction, ids[i], time.Time{})
		if err != nil {
			return err
		}
		if task.Failure != "" {
			first = cmp.Or(first, fmt.Errorf("the step %q failed on %s: %s", params.Step, member.Name, task.Failure))
			continue
		}
		member.Upgrade = report.Upgrade{}
		err = json.Unmarshal([]byte(task.Results["json"]), &member.Upgrade)
		if err != nil || member.Upgrade.Version > report.UpgradeVersion {
			return fmt.Errorf("cannot read the answer of %s; use the plugin of its charm's release", member.Name)
		}
	}
	return first
}

// CreateBackup runs the action of that name, and returns the backup's path.
func (c *Cluster) CreateBackup(ctx context.Context, unit string) (string, error) {
	task, err := c.run(ctx, unit, "create-backup", Params{})
	if err == nil && task.Failure != "" {
		err = fmt.Errorf("cannot back up %s: %s", unit, task.Failure)
	}
	return task.Results["path"], err
}

// AnyOnMachine reports whether one of the members is on the machine.
func AnyOnMachine(members []*Member, machine string) bool {
	return slices.ContainsFunc(members, func(m *Member) bool { return m.Machine == machine })
}

// Gets returns the newest version of a release that the member has been offered, or "".
func (m *Member) Gets(release string) string {
	for _, version := range slices.Backward(m.Offered) {
		if strings.HasPrefix(version, release+".") {
			return version
		}
	}
	return ""
}
