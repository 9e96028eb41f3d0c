package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/internal/version"
)

// refreshOrder has the controller first. A controller can read the relation data of older units, but not
// that of newer ones.
var refreshOrder = []string{controllerCharm, "muster-slurmdbd", computeCharm, "muster-sackd", "muster-slurmrestd"}

// IsMusterCharm reports whether a bundle's charm, which is a name or a path, is one of Muster's.
func IsMusterCharm(charm string) bool {
	return slices.ContainsFunc(refreshOrder, func(name string) bool { return charm == name || charm == bundle.LocalCharm(name) })
}

// MusterApplications returns the applications that run Muster's charms, in the order in which to refresh them. If
// [Options.Application] is set, they are that controller and what is related to it.
func (c *Cluster) MusterApplications(ctx context.Context) ([]Application, error) {
	applications, err := c.applications(ctx)
	if err != nil {
		return nil, err
	}
	if c.options.Application != "" {
		controller, err := c.findController(applications)
		if err != nil {
			return nil, err
		}
		applications = slices.DeleteFunc(applications, func(a Application) bool { return !controller.isOrRelatesTo(a) })
	}
	applications = slices.DeleteFunc(applications, func(a Application) bool { return !slices.Contains(refreshOrder, a.Charm) })
	if len(applications) == 0 {
		return nil, fmt.Errorf("no application in model %s runs a charm of Muster", c.Name())
	}
	slices.SortFunc(applications, func(a, b Application) int {
		return cmp.Or(cmp.Compare(slices.Index(refreshOrder, a.Charm), slices.Index(refreshOrder, b.Charm)), strings.Compare(a.Name, b.Name))
	})
	return applications, nil
}

func (a Application) isOrRelatesTo(other Application) bool {
	return a.Name == other.Name || slices.Contains(slices.Concat(slices.Collect(maps.Values(a.Related))...), other.Name)
}

// Stateful reports whether the application keeps the queue or the database.
func (a Application) Stateful() bool {
	role, ours := roles[a.Charm]
	return ours && role <= Controller
}

// Holding reports whether the unit waits inside a hook for its jobs or sessions. No other hook runs on its machine meanwhile.
func (u Unit) Holding() bool {
	return u.Status == "maintenance" && (strings.HasSuffix(u.Hook, "-relation-departed") || strings.HasSuffix(u.Hook, "-relation-broken"))
}

// Number returns the number of the charm's release.
func (d DeployedCharm) Number() int {
	return version.Number(d.Tags, slices.Contains(d.Actions, UpgradeAction))
}

// Charm describes an application's charm.
func (c *Cluster) Charm(ctx context.Context, application string) (DeployedCharm, error) {
	return retry(ctx, c, func() (DeployedCharm, error) { return c.model.Charm(ctx, application) })
}

// SetCharm refreshes an application, unless it has that archive already. It returns the charm that it then has.
func (c *Cluster) SetCharm(ctx context.Context, application string, archive []byte, digest string) (DeployedCharm, error) {
	return retry(ctx, c, func() (DeployedCharm, error) {
		deployed, err := c.model.Charm(ctx, application)
		if err != nil || deployed.Digest == digest {
			return deployed, err
		}
		if err := c.model.SetCharm(ctx, application, archive, digest); err != nil {
			return deployed, err
		}
		return c.model.Charm(ctx, application)
	})
}
