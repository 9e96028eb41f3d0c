package slurmdbd

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// finishRestore takes a restore that has begun one step further. It returns nil once slurmdbd may start.
func (p pass) finishRestore(ctx context.Context, store storage, hosts hosts) error {
	s := p.shared
	pending := p.pendingRestore().Exists()
	switch {
	case !pending && !s.isDoing(restoring):
		return nil
	case !pending:
		// The pass that loaded the backup was killed before it could say so.
		return p.noteRestored(ctx, "")
	case !s.isDoing(restoring):
		stopErr := p.daemon.Stop(ctx)
		begun := p.begin(ctx, s.record, restoring)
		return errors.Join(stopErr, begun)
	}
	if other := hosts.stillRunning(ctx, s.record); other != "" {
		return juju.Waiting("the restore waits for %s to stop slurmdbd", other)
	}
	db, err := p.connect(ctx, store)
	if err != nil {
		return err
	}
	if err := p.unit.SetStatus(ctx, juju.Maintenance("restoring the database")); err != nil {
		return err
	}
	if err := p.loadPending(ctx, db); err != nil {
		return err
	}
	if slurm.CompareReleases(p.version, s.SlurmVersion) != 0 {
		return p.begin(ctx, s.record, converting)
	}
	return nil
}

// loadPending replaces the tables with those of the restore that has begun.
func (p pass) loadPending(ctx context.Context, db database) error {
	pending := p.pendingRestore()
	if err := p.daemon.Stop(ctx); err != nil {
		return err
	}
	// Another database may have been related since the restore began.
	if p.shared.state.SavedDatabase != db.id {
		if _, err := p.archive(ctx, db); err != nil {
			return fmt.Errorf("cannot finish the restore: %w", err)
		}
		p.shared.state.SavedDatabase = db.id
		if err := p.shared.save(ctx); err != nil {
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
	return p.noteRestored(ctx, manifest.SlurmVersion)
}

// noteRestored records that the tables are whole again. slurmVersion is theirs, or "" if it is not known.
func (p pass) noteRestored(ctx context.Context, slurmVersion string) error {
	next := p.shared.record
	if next.Work != upgrading {
		next = next.finished()
	}
	next.SlurmVersion = slurmVersion
	next.Empty = false
	next.Restored = p.timestamp()
	return p.shared.set(ctx, next)
}
