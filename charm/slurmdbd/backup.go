package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/juju"
)

const dumpName = slurmsName + ".sql"

// open readies an action to use the database.
func open(ctx context.Context, unit *juju.Unit) (accountant, database, error) {
	a := newAccountant(unit)
	if err := unit.Config(ctx, &a.config); err != nil {
		return a, database{}, err
	}
	var err error
	if a.version, err = packages.Slurmdbd.Inspect(ctx, unit.Host(), a.config.PackageSource); a.version == "" {
		return a, database{}, cmp.Or(err, errors.New("slurmdbd is not installed yet"))
	}
	a.shared, err = readShared(ctx, unit)
	if err != nil {
		return a, database{}, err
	}
	db, err := a.openDatabase(ctx)
	return a, db, err
}

func (a accountant) openDatabase(ctx context.Context) (database, error) {
	relation, err := a.unit.Relation(ctx, databaseEndpoint)
	if err != nil {
		return database{}, fmt.Errorf("no database is related: %w", err)
	}
	store, err := a.readStorage(ctx, relation)
	if err != nil {
		return database{}, err
	}
	return a.connect(ctx, store)
}

func (a accountant) pendingRestore() backup.Pending {
	return backup.Pending{Host: a.unit.Host(), Daemon: daemonName}
}

// isHalfRestored reports whether any unit has a restore unfinished. The tables mean nothing then.
func (a accountant) isHalfRestored() bool {
	return a.pendingRestore().Exists() || a.shared.Work == restoring
}

func createBackup(ctx context.Context, unit *juju.Unit, _ struct{}) (backup.CreateResult, error) {
	a, db, err := open(ctx, unit)
	switch {
	case err != nil:
		return backup.CreateResult{}, err
	case a.isHalfRestored():
		return backup.CreateResult{}, errors.New("a restore has yet to finish; see the unit's status")
	case a.shared.Work == converting:
		return backup.CreateResult{}, errors.New("the tables are half converted; see the unit's status")
	}
	archive, err := a.archive(ctx, db)
	if err != nil {
		return backup.CreateResult{}, err
	}
	return archive.Result(), nil
}

func (a accountant) archive(ctx context.Context, db database) (backup.Archive, error) {
	const scratch = backup.Dir + "/.dump"
	manifest := backup.Manifest{Daemon: daemonName, SlurmVersion: cmp.Or(a.shared.SlurmVersion, a.version), Database: db.name, Created: db.host.Clock.Now()}
	manifest.Model = a.unit.ModelUUID()
	var err error
	if manifest.Clusters, err = db.clusters(ctx); err != nil {
		return backup.Archive{}, fmt.Errorf("cannot read the database: %w", err)
	}
	if err := db.host.FS.MkdirAll(scratch, 0o700); err != nil {
		return backup.Archive{}, err
	}
	defer func() { _ = db.host.FS.RemoveAll(scratch) }()
	if err := db.dump(ctx, scratch+"/"+dumpName); err != nil {
		return backup.Archive{}, fmt.Errorf("cannot dump the database: %w", err)
	}
	return backup.Create(db.host, manifest, scratch, []string{dumpName})
}
