package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
)

// The record names the database in force, and the options name the wanted one. The primary changes the record by itself
// only if that leaves no records behind. Otherwise the action change-database does.

// errChanged ends the pass that changes the record. Juju publishes the record only when a hook ends, so a slurmdbd that
// started now could write to a database that a kill then makes every unit forget.
var errChanged error = juju.Maintenance("changing the database")

// followOptions moves towards the wanted database. It returns an error if the pass must end; otherwise the database in
// force is served, and a status says why.
func (p pass) followOptions(ctx context.Context, hosts hosts) error {
	var err error
	if !p.shared.state.Changed {
		err = p.tryChange(ctx, hosts)
	}
	if p.shared.state.Changed {
		p.shared.state.Changed = false
		p.unit.ReconcileAgain()
		return cmp.Or(p.shared.save(ctx), errChanged)
	}
	if p.hasNoDatabase(hosts) {
		return err
	}
	p.statuses.AddError(err)
	return nil
}

// hasNoDatabase reports whether the application has never had a database.
func (p pass) hasNoDatabase(hosts hosts) bool { return p.shared.Name == "" && !p.hasRunBefore(hosts) }

// isUnused reports whether slurmdbd has never written to the database in force.
func (p pass) isUnused(hosts hosts) bool {
	return p.hasNoDatabase(hosts) || p.shared.Empty && !p.daemon.Managed()
}

// wanted returns the database that the options name. differs is unset if that is the one in force.
func (p pass) wanted(hosts hosts) (target location, differs bool, err error) {
	from, err := parseSource(p.config.Database)
	switch {
	case err != nil:
		return target, false, err
	case from == fromRelation && p.shared.Source == fromRelation:
		// The relation brings its own changes: see chooseName.
		return target, false, nil
	case p.shared.peers == nil && !p.unit.KnowsAllRelations():
		return target, false, juju.Waiting("waiting for the peer relation")
	case p.shared.peers == nil:
		return target, false, juju.Blocked("database: it must be relation, since the units have no peer relation in which to agree on another; " +
			"deploy slurmdbd anew, and restore a backup there")
	}
	name, err := p.typedName()
	if err != nil {
		return target, false, err
	}
	target = location{source: from, name: cmp.Or(name, p.shared.Name, p.ownName())}
	if from == fromLocal {
		target.unit = hosts.primary.unit
	}
	return target, target != p.shared.location() || p.isLost(hosts), nil
}

// tryChange makes a change that leaves nothing behind. Its error says why the wanted database is not in force.
func (p pass) tryChange(ctx context.Context, hosts hosts) error {
	target, differs, err := p.wanted(hosts)
	isPrimary := hosts.primary.unit == p.unit.Name()
	switch {
	case !differs:
		return err
	case !isPrimary && p.hasNoDatabase(hosts):
		return juju.Waiting("waiting for %s to set the database up", hosts.primary.unit)
	case !isPrimary:
		return nil
	case hosts.leaving != "" && hosts.leaving == p.shared.LocalUnit:
		// whyNotServed says so.
		return nil
	case hosts.leaving != "":
		return juju.Waiting("database: the change waits for %s to go", hosts.leaving)
	case p.isAtWork(hosts):
		return juju.Waiting("database: the change waits for the %s to end", cmp.Or(p.shared.Work, restoring))
	}
	// A mistyped server shows before anyone is asked to decide. MariaDB is installed only once it is needed.
	if target.source != fromLocal {
		if _, err := p.reach(ctx, target); err != nil {
			return err
		}
	}
	if err := p.checkNothingIsLeft(ctx, hosts); err != nil {
		return err
	}
	db, err := p.create(ctx, target, hosts)
	if err != nil {
		return err
	}
	if p.daemon.Managed() {
		if err := p.daemon.Stop(ctx); err != nil {
			return err
		}
		// Records came in until slurmdbd stopped.
		if err := p.checkNothingIsLeft(ctx, hosts); err != nil {
			return err
		}
	}
	return p.startUsing(ctx, db, hosts)
}

// isAtWork reports whether a unit that is still there has work on the database unfinished.
func (p pass) isAtWork(hosts hosts) bool {
	worker := p.shared.Worker
	return p.pendingRestore().Exists() || worker == p.unit.Name() || slices.Contains(hosts.others, worker)
}

// checkNothingIsLeft returns the status that asks the operator to decide, unless the database in force is known to have no records.
func (p pass) checkNothingIsLeft(ctx context.Context, hosts hosts) error {
	if p.isUnused(hosts) {
		return nil
	}
	inForce := p.shared.location()
	command := "juju run " + p.unit.Name() + " change-database records="
	if p.isLost(hosts) {
		return juju.Blocked("the local database of %s has gone; to restore it: `juju run %s restore backup=PATH`; to go on without it: `%s`",
			inForce.unit, p.unit.Name(), command+leaveRecords)
	}
	left, err := p.contentsInForce(ctx)
	switch {
	case err != nil:
		return daemon.Watch(juju.Blocked("database: records may be left behind; to go on without them: `%s`; to take them, %s must answer: %v",
			command+leaveRecords, inForce, err))
	case left.Records > 0:
		return juju.Blocked("database: %s would be left behind; to take them: `%s`; to go on without them: `%s`; until then %s stays in use, with its %s",
			words.Count(left.Records, "record"), command+copyRecords, command+leaveRecords, inForce, left.list())
	case len(hosts.others) > 0 && inForce.source != fromLocal:
		return daemon.Watch(juju.Blocked("database: %s could write to %s during the change; remove every other unit first", hosts.others[0], inForce))
	}
	return nil
}

func (p pass) contentsInForce(ctx context.Context) (losses, error) {
	if p.shared.Work != "" {
		return losses{}, fmt.Errorf("its %s was left unfinished", p.shared.Work)
	}
	db, err := p.openDatabase(ctx)
	if err != nil {
		return losses{}, err
	}
	return db.contents(ctx)
}

// reach returns a database of a provider or a site's server, if the server admits its user. The database need not exist yet.
func (p pass) reach(ctx context.Context, target location) (database, error) {
	store, err := p.wantedStorage(ctx, target)
	if err != nil {
		return database{}, err
	}
	db, err := p.connect(ctx, store)
	if err != nil {
		return db, err
	}
	if _, err := db.exists(ctx); err != nil {
		return db, daemon.Watch(juju.Blocked("database: cannot use %s: %v", store.location, err))
	}
	return db, nil
}

// create returns the wanted database, which it makes if there is none.
func (p pass) create(ctx context.Context, target location, hosts hosts) (database, error) {
	if target.source == fromLocal {
		return p.createLocal(ctx, target, hosts)
	}
	db, err := p.reach(ctx, target)
	if err != nil {
		return db, err
	}
	if err := db.create(ctx); err != nil {
		return db, daemon.Watch(juju.Blocked("database: cannot create %s: %v", db.location, err))
	}
	return db, nil
}

// recordOf returns the record of a database that takes the place of the one in force. Nothing is known of its tables.
func (p pass) recordOf(db database) record {
	return record{
		Serial: p.shared.Serial, Source: db.source, LocalUnit: db.unit, Name: db.name, Provider: db.provider,
		Since: db.host.Clock.Now().UnixMilli(), Restored: p.timestamp(),
	}
}

// startUsing puts a database in force as it is.
func (p pass) startUsing(ctx context.Context, db database, hosts hosts) error {
	clusters, err := db.clusters(ctx)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", db.location, err)
	}
	next := p.recordOf(db)
	next.Empty = len(clusters) == 0
	if p.hasNoDatabase(hosts) {
		// The controller has no accounts to read again.
		next.Restored = ""
	}
	return p.putInForce(ctx, next)
}

// putInForce changes the record, and has the pass end with [errChanged].
func (p pass) putInForce(ctx context.Context, next record) error {
	// The next start is then a first one, with its checks of the tables' release.
	removeErr := p.daemon.Remove(ctx)
	if err := errors.Join(removeErr, p.removeSettings()); err != nil {
		return err
	}
	p.shared.state.Changed = true
	return p.shared.set(ctx, next)
}
