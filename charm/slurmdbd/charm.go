// Package slurmdbd is the charm of the accounting daemon.
package slurmdbd

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	daemonName = "slurmdbd"
	port       = 6819
)

type config struct {
	Parameters    string `juju:"slurmdbd-conf-parameters"`
	Database      string `juju:"database"`
	Credentials   string `juju:"database-credentials"`
	DatabaseName  string `juju:"database-name"`
	PackageSource string `juju:"package-source"`
}

type charm struct{}

// New returns the charm.
func New() juju.ActionProvider { return charm{} }

func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("create-backup", createBackup).ReadOnly(), backup.ListAction(daemonName), juju.NewAction("restore", restore),
		juju.NewAction("change-database", changeDatabase), upgrade.Action(packages.Slurmdbd, newStatefulDaemon),
	}
}

// pass is one pass, or one action, on one unit.
type pass struct {
	unit   *juju.Unit
	daemon systemd.Service
	config config
	shared *shared
	// statuses collects what the pass has to report.
	statuses *juju.Statuses
	// version is that of the installed Slurm.
	version string
	// address is where the controller reaches this unit.
	address string
	// primary is the address of the primary slurmdbd. It is set only on the standby.
	primary string
}

func newPass(unit *juju.Unit) pass {
	return pass{unit: unit, daemon: systemd.Service{Host: unit.Host(), Name: daemonName}, statuses: new(juju.Statuses)}
}

func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	p := newPass(unit)
	var unread error
	p.shared, unread = readShared(ctx, unit)
	if daemon.TearingDown(ctx, unit) {
		return p.leave(ctx)
	}
	p.statuses.AddError(unread)
	if unread == nil {
		p.setUp(ctx)
	}
	return p.conclude(ctx)
}

// conclude ends the pass of a unit that stays.
func (p pass) conclude(ctx context.Context) (juju.Result, error) {
	result, err := daemon.Conclude(ctx, p.unit, p.statuses)
	// Juju 4 fires no hook when another unit goes, and this unit may have to take its place.
	if goal, _ := p.unit.GoalState(ctx); len(goal.Units) > 1 && result.RequeueAfter == 0 {
		result.RequeueAfter = time.Minute
	}
	var problem string
	if p.mayHold() {
		result.Status = daemon.NeverBlocked(result.Status)
		problem = daemon.FirstProblem(p.statuses)
	}
	daemon.Report(ctx, p.unit, juju.Bag{"muster-problem": problem})
	return result, err
}
