package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/internal/words"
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

// losses is what the database has and a backup lacks.
type losses struct {
	// Records counts the jobs and the AccountChanges.
	Records        int    `juju:"records-lost"`
	AccountChanges int    `juju:"account-changes-lost"`
	Running        string `juju:"running-jobs-lost"`
}

// describe completes "this would", or returns "".
func (l losses) describe() string {
	var parts []string
	if l.AccountChanges > 0 {
		parts = append(parts, words.Count(l.AccountChanges, "change")+" to accounts, users or limits")
	}
	if l.Records > l.AccountChanges {
		parts = append(parts, "what the database has learnt of "+words.Count(l.Records-l.AccountChanges, "job"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "lose " + strings.Join(parts, ", and ")
}

// restore makes every check before it stops slurmdbd. It leaves the loading to the passes that follow, since
// Juju tells other units nothing until an action has ended.
func restore(ctx context.Context, unit *juju.Unit, params restoreParams) (result restoreResult, err error) {
	path := backup.Locate(params.Backup)
	manifest, err := backup.Check(unit.Host(), path)
	if err != nil {
		return result, err
	}
	a, db, err := open(ctx, unit)
	if err != nil {
		return result, err
	}
	result.losses, err = a.checkRestore(ctx, db, manifest, params.Force || params.DryRun)
	if err != nil {
		return result, err
	}
	if params.DryRun {
		result.Status = "the backup can be restored; nothing was changed"
		return result, nil
	}
	// The pass that follows starts slurmdbd again, however this ends.
	unit.ReconcileAgain()
	if !a.isHalfRestored() {
		if err := a.daemon.Stop(ctx); err != nil {
			return result, err
		}
		undo, err := a.archive(ctx, db)
		if err != nil {
			return result, err
		}
		result.Undo = undo.Result().Backup
		a.shared.state.SavedRelation = db.relation
		// Records came in until slurmdbd stopped, and a unit may have been added during the dump.
		result.losses, err = a.checkRestore(ctx, db, manifest, params.Force)
		if err != nil {
			return result, err
		}
	}
	if err := a.pendingRestore().Begin(path, manifest); err != nil {
		return result, err
	}
	result.Status = "the restore has begun; the unit is active again once the backup is loaded"
	return result, a.shared.save(ctx)
}

func (a accountant) checkRestore(ctx context.Context, db database, manifest backup.Manifest, mayLose bool) (losses, error) {
	// readHosts reports a failure.
	_, _ = a.unit.RefreshGoalState(ctx)
	hosts, err := readHosts(ctx, a.unit)
	if err != nil {
		return losses{}, err
	}
	if len(hosts.others) > 0 {
		return losses{}, fmt.Errorf("%s would write to the database meanwhile; remove every other unit first", hosts.others[0])
	}
	lost, err := a.weighRestore(ctx, db, manifest)
	if err == nil && lost.Records > 0 && !mayLose {
		err = fmt.Errorf("this would %s since the backup; to restore all the same, give force=true", lost.describe())
	}
	return lost, err
}

// weighRestore checks that the backup fits, and counts what it lacks.
func (a accountant) weighRestore(ctx context.Context, db database, manifest backup.Manifest) (lost losses, err error) {
	var clusters []string
	if !a.isHalfRestored() {
		clusters, err = db.clusters(ctx)
		if err != nil {
			return lost, fmt.Errorf("cannot read the database: %w", err)
		}
	}
	if err := manifest.Fits(daemonName, a.version, clusters); err != nil {
		return lost, fmt.Errorf("cannot restore this backup: %w", err)
	}
	if len(clusters) == 0 {
		return lost, nil
	}
	since := manifest.Created
	// The backup of another database has nothing of this one, however late it was made.
	if !isBackupOf(manifest, a.unit.ModelUUID(), db.name) {
		since = time.Unix(0, 0)
	}
	lost.AccountChanges, err = db.accountChangesSince(ctx, clusters, since)
	if err != nil {
		return lost, fmt.Errorf("cannot read the database: %w", err)
	}
	lost.Records = lost.AccountChanges
	for _, cluster := range clusters {
		records, running, err := db.changedSince(ctx, cluster, since)
		if err != nil {
			return lost, fmt.Errorf("cannot read the database: %w", err)
		}
		lost.Records += records
		lost.Running = strings.TrimSpace(lost.Running + " " + strings.Join(running, " "))
	}
	return lost, nil
}

// isBackupOf reports whether a backup is of that model's database. Early backups name neither.
func isBackupOf(manifest backup.Manifest, model, database string) bool {
	return cmp.Or(manifest.Model, model) == model && cmp.Or(manifest.Database, slurmsName) == database
}

// finishRestore takes a restore that has begun one step further. It returns nil once slurmdbd may start.
func (a accountant) finishRestore(ctx context.Context, store storage, hosts hosts) error {
	s := a.shared
	pending := a.pendingRestore().Exists()
	switch {
	case !pending && !s.isDoing(restoring):
		return nil
	case !pending:
		// The pass that loaded the backup was killed before it could say so.
		return a.noteRestored(ctx, "")
	case !s.isDoing(restoring):
		return errors.Join(a.daemon.Stop(ctx), a.begin(ctx, s.record, restoring))
	}
	if other := hosts.stillRunning(ctx, s.record); other != "" {
		return juju.Waiting("the restore waits for %s to stop slurmdbd", other)
	}
	db, err := a.connect(ctx, store)
	if err != nil {
		return err
	}
	if err := a.unit.SetStatus(ctx, juju.Maintenance("restoring the database")); err != nil {
		return err
	}
	if err := a.loadPending(ctx, db); err != nil {
		return err
	}
	if isOtherRelease(a.version, s.SlurmVersion) {
		return a.begin(ctx, s.record, converting)
	}
	return nil
}

// loadPending replaces the tables with those of the restore that has begun.
func (a accountant) loadPending(ctx context.Context, db database) error {
	pending := a.pendingRestore()
	if err := a.daemon.Stop(ctx); err != nil {
		return err
	}
	// Another database may have been related since the restore began.
	if a.shared.state.SavedRelation != db.relation {
		if _, err := a.archive(ctx, db); err != nil {
			return fmt.Errorf("cannot finish the restore: %w", err)
		}
		a.shared.state.SavedRelation = db.relation
		if err := a.shared.save(ctx); err != nil {
			return err
		}
	}
	manifest, err := backup.Unpack(db.host, pending.Path(), func(file backup.File) error { return db.load(ctx, file.Content) })
	if err != nil {
		return fmt.Errorf("cannot finish the restore: %w", err)
	}
	if err := pending.End(); err != nil {
		return err
	}
	return a.noteRestored(ctx, manifest.SlurmVersion)
}

func (a accountant) noteRestored(ctx context.Context, slurmVersion string) error {
	next := a.shared.record
	if next.Work != upgrading {
		next = next.finished()
	}
	next.SlurmVersion = slurmVersion
	next.Empty = false
	next.Restored = a.timestamp()
	return a.shared.set(ctx, next)
}

func (a accountant) timestamp() string {
	return a.unit.Host().Clock.Now().UTC().Format(time.RFC3339Nano)
}
