package slurmdbd

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/lib/juju"
)

type restoreParams struct {
	Backup string `juju:"backup"`
	Force  bool   `juju:"force"`
	DryRun bool   `juju:"dry-run"`
}

type restoreResult struct {
	losses
	Status string `juju:"status"`
	Undo   string `juju:"undo"`
}

// restore makes every check before it stops slurmdbd. It leaves the loading to the passes that follow, since
// Juju tells other units nothing until an action has ended.
func restore(ctx context.Context, unit *juju.Unit, params restoreParams) (result restoreResult, err error) {
	path := backup.Locate(params.Backup)
	manifest, err := backup.Check(unit.Host(), path)
	if err != nil {
		return result, err
	}
	p, err := newActionPass(ctx, unit)
	if err != nil {
		return result, err
	}
	db, err := p.openForRestore(ctx)
	if err != nil {
		return result, err
	}
	result.losses, err = p.checkRestore(ctx, db, manifest, params.Force || params.DryRun)
	if err != nil {
		return result, err
	}
	if params.DryRun {
		result.Status = "the backup can be restored; nothing was changed"
		return result, nil
	}
	// The pass that follows starts slurmdbd again, however this ends.
	unit.ReconcileAgain()
	if !p.isHalfRestored() {
		if err := p.daemon.Stop(ctx); err != nil {
			return result, err
		}
		undo, err := p.archive(ctx, db)
		if err != nil {
			return result, err
		}
		result.Undo = undo.Result().Backup
		p.shared.state.SavedDatabase = db.id
		// Records came in until slurmdbd stopped, and a unit may have been added during the dump.
		result.losses, err = p.checkRestore(ctx, db, manifest, params.Force)
		if err != nil {
			return result, err
		}
	}
	if err := p.pendingRestore().Begin(path, manifest); err != nil {
		return result, err
	}
	result.Status = "the restore has begun; the unit is active again once the backup is loaded"
	return result, p.shared.save(ctx)
}

// checkRestore returns what a restore would lose. It refuses one that is unsafe, or that loses records unless mayLose is set.
func (p pass) checkRestore(ctx context.Context, db database, manifest backup.Manifest, mayLose bool) (losses, error) {
	if _, err := p.checkAlone(ctx); err != nil {
		return losses{}, err
	}
	if err := p.checkReplacesPending(manifest); err != nil && !mayLose {
		return losses{}, err
	}
	lost, err := p.weighRestore(ctx, db, manifest)
	if err == nil && lost.Records > 0 && !mayLose {
		err = fmt.Errorf("this would %s since the backup; to restore all the same, give force=true", lost.describe())
	}
	return lost, err
}

// checkReplacesPending refuses a backup that may lack records of the one that is being loaded, as by a change of database.
// The tables cannot be counted meanwhile.
func (p pass) checkReplacesPending(manifest backup.Manifest) error {
	// A pending backup that cannot be read has nothing to lose.
	pending, _ := backup.ReadManifest(p.unit.Host(), p.pendingRestore().Path())
	isLater := !manifest.Created.Before(pending.Created) && isBackupOf(manifest, pending.Model, location{source: source(pending.Server), name: pending.Database})
	if pending.Created.IsZero() || isLater {
		return nil
	}
	return fmt.Errorf("a backup of %s is being loaded, and this one may lack its records; to restore all the same, give force=true", pending.Created.Format(time.RFC3339))
}

// checkAlone refuses unless this is the application's only unit now.
func (p pass) checkAlone(ctx context.Context) (hosts, error) {
	// If this fails, readHosts fails too and says why.
	_, _ = p.unit.RefreshGoalState(ctx)
	hosts, err := readHosts(ctx, p.unit)
	if err == nil && len(hosts.others) > 0 {
		err = fmt.Errorf("%s would write to the database meanwhile; remove every other unit first", hosts.others[0])
	}
	return hosts, err
}

// openForRestore returns the database in force. If that has gone, the wanted one takes its place in this pass's record,
// so that slurmdbd never serves it empty.
func (p pass) openForRestore(ctx context.Context) (database, error) {
	hosts, err := p.checkAlone(ctx)
	if err != nil {
		return database{}, err
	}
	if !p.isLost(hosts) {
		return p.openDatabase(ctx)
	}
	target, _, err := p.wanted(hosts)
	if err != nil {
		return database{}, err
	}
	db, err := p.create(ctx, target, hosts)
	if err != nil {
		return database{}, err
	}
	p.shared.record = p.recordOf(db)
	p.shared.Serial++
	return db, nil
}
