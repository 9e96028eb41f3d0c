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

// keeper is the charm's part in an upgrade of Slurm.
type keeper struct{ accountant }

func newKeeper(unit *juju.Unit) upgrade.Keeper { return keeper{newAccountant(unit)} }

func (k keeper) Leads(ctx context.Context) (bool, error) {
	hosts, err := readHosts(ctx, k.unit)
	return hosts.primary.unit == k.unit.Name() && k.daemon.Managed(), err
}

func (k keeper) Size(ctx context.Context) (int64, error) {
	_, db, err := open(ctx, k.unit)
	if err != nil {
		return 0, err
	}
	answer, err := db.query(ctx, "SELECT COALESCE(SUM(data_length), 0) FROM information_schema.tables WHERE table_schema = DATABASE()")
	if err != nil {
		return 0, fmt.Errorf("cannot read the database: %w", err)
	}
	return strconv.ParseInt(strings.Join(answer, ""), 10, 64)
}

func (k keeper) CheckSettings(_ context.Context, trial packages.Trial) error {
	text, err := k.unit.Host().ReadFile(confPath)
	if err != nil {
		return err
	}
	return trial.CheckSlurmdbdConf(string(text))
}

func (k keeper) BackUp(ctx context.Context) (string, error) {
	if err := k.daemon.Stop(ctx); err != nil {
		return "", err
	}
	made, err := createBackup(ctx, k.unit, struct{}{})
	return made.Path, err
}

func (k keeper) Serves(context.Context) bool { return machine.Listens(k.unit.Host(), port) }

func (k keeper) Losses(ctx context.Context, path string) (string, error) {
	manifest, err := backup.Check(k.unit.Host(), path)
	if err != nil {
		return "", err
	}
	a, db, err := open(ctx, k.unit)
	if err != nil {
		return "", err
	}
	lost, err := a.weighRestore(ctx, db, manifest)
	return lost.describe(), err
}

// Restore is for when the upgrade has stopped every slurmdbd.
func (k keeper) Restore(ctx context.Context, path string) error {
	manifest, err := backup.Check(k.unit.Host(), path)
	if err != nil {
		return err
	}
	a, db, err := open(ctx, k.unit)
	if err != nil {
		return err
	}
	if err := a.daemon.Stop(ctx); err != nil {
		return err
	}
	// This keeps the newer records for whoever wants them. A half-converted database may not be readable.
	if !a.pendingRestore().Exists() {
		if _, err := a.archive(ctx, db); err != nil {
			k.unit.Log().Warn("cannot back up the converted database", "cause", err)
		}
	}
	a.shared.state.SavedRelation = db.relation
	if err := a.pendingRestore().Begin(path, manifest); err != nil {
		return err
	}
	return a.loadPending(ctx, db)
}
