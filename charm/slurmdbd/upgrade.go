package slurmdbd

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/juju"
)

// statefulDaemon is the charm's part in an upgrade of Slurm.
type statefulDaemon struct{ pass }

func newStatefulDaemon(unit *juju.Unit) upgrade.StatefulDaemon { return statefulDaemon{newPass(unit)} }

func (d statefulDaemon) Leads(ctx context.Context) (bool, error) {
	hosts, err := readHosts(ctx, d.unit)
	return hosts.primary.unit == d.unit.Name() && d.daemon.Managed(), err
}

func (d statefulDaemon) Size(ctx context.Context) (int64, error) {
	_, db, err := open(ctx, d.unit)
	if err != nil {
		return 0, err
	}
	answer, err := db.query(ctx, "SELECT COALESCE(SUM(data_length), 0) FROM information_schema.tables WHERE table_schema = DATABASE()")
	if err != nil {
		return 0, fmt.Errorf("cannot read the database: %w", err)
	}
	return strconv.ParseInt(strings.Join(answer, ""), 10, 64)
}

func (d statefulDaemon) CheckSettings(_ context.Context, trial packages.Trial) error {
	text, err := d.unit.Host().ReadFile(confPath)
	if err != nil {
		return err
	}
	return trial.CheckSlurmdbdConf(string(text))
}

func (d statefulDaemon) BackUp(ctx context.Context) (string, error) {
	if err := d.daemon.Stop(ctx); err != nil {
		return "", err
	}
	made, err := createBackup(ctx, d.unit, struct{}{})
	return made.Path, err
}

func (d statefulDaemon) Serves(context.Context) bool { return machine.Listens(d.unit.Host(), port) }

func (d statefulDaemon) Losses(ctx context.Context, path string) (string, error) {
	manifest, err := backup.Check(d.unit.Host(), path)
	if err != nil {
		return "", err
	}
	p, db, err := open(ctx, d.unit)
	if err != nil {
		return "", err
	}
	lost, err := p.weighRestore(ctx, db, manifest)
	return lost.describe(), err
}

// Restore loads the backup at once, since the upgrade has already stopped every slurmdbd.
func (d statefulDaemon) Restore(ctx context.Context, path string) error {
	manifest, err := backup.Check(d.unit.Host(), path)
	if err != nil {
		return err
	}
	p, db, err := open(ctx, d.unit)
	if err != nil {
		return err
	}
	if err := p.daemon.Stop(ctx); err != nil {
		return err
	}
	// The newer records are backed up for whoever wants them. That may fail, since a half-converted database may be unreadable.
	if !p.pendingRestore().Exists() {
		if _, err := p.archive(ctx, db); err != nil {
			d.unit.Log().Warn("cannot back up the converted database", "cause", err)
		}
	}
	p.shared.state.SavedDatabase = db.id
	if err := p.pendingRestore().Begin(path, manifest); err != nil {
		return err
	}
	return p.loadPending(ctx, db)
}
