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

const dumpName = defaultName + ".sql"

// newActionPass reads what every action needs.
func newActionPass(ctx context.Context, unit *juju.Unit) (pass, error) {
	p := newPass(unit)
	if err := unit.Config(ctx, &p.config); err != nil {
		return p, err
	}
	var err error
	p.version, err = packages.Slurmdbd.Inspect(ctx, unit.Host(), p.config.PackageSource)
	if p.version == "" {
		return p, cmp.Or(err, errors.New("slurmdbd is not installed yet"))
	}
	p.shared, err = readShared(ctx, unit)
	return p, err
}

// open readies an action to use the database.
func open(ctx context.Context, unit *juju.Unit) (pass, database, error) {
	p, err := newActionPass(ctx, unit)
	if err != nil {
		return p, database{}, err
	}
	db, err := p.openDatabase(ctx)
	return p, db, err
}

func (p pass) openDatabase(ctx context.Context) (database, error) {
	store, err := p.storageInForce(ctx)
	if err != nil {
		return database{}, err
	}
	if p.hostsDatabase() {
		if err := p.localServer().Start(ctx); err != nil {
			return database{}, err
		}
	}
	return p.connect(ctx, store)
}

func (p pass) pendingRestore() backup.Pending {
	return backup.Pending{Host: p.unit.Host(), Daemon: daemonName}
}

// isHalfRestored reports whether any unit has a restore unfinished. The tables mean nothing then.
func (p pass) isHalfRestored() bool {
	return p.pendingRestore().Exists() || p.shared.Work == restoring
}

func createBackup(ctx context.Context, unit *juju.Unit, _ struct{}) (backup.CreateResult, error) {
	p, db, err := open(ctx, unit)
	switch {
	case err != nil:
		return backup.CreateResult{}, err
	case p.isHalfRestored():
		return backup.CreateResult{}, errors.New("a restore has yet to finish; see the unit's status")
	case p.shared.Work == converting:
		return backup.CreateResult{}, errors.New("the tables are half converted; see the unit's status")
	}
	archive, err := p.archive(ctx, db)
	if err != nil {
		return backup.CreateResult{}, err
	}
	return archive.Result(), nil
}

func (p pass) archive(ctx context.Context, db database) (backup.Archive, error) {
	const scratch = backup.Dir + "/.dump"
	manifest := backup.Manifest{Daemon: daemonName, SlurmVersion: cmp.Or(p.shared.SlurmVersion, p.version), Database: db.name, Created: db.host.Clock.Now()}
	manifest.Model = p.unit.ModelUUID()
	manifest.Server = string(db.source)
	var err error
	manifest.Clusters, err = db.clusters(ctx)
	if err != nil {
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
