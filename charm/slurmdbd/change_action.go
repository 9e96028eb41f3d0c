package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/juju"
)

// The values of the parameter records.
const (
	copyRecords  = "copy"
	leaveRecords = "leave"
)

type changeParams struct {
	Records string `juju:"records"`
	Force   bool   `juju:"force"`
}

type changeResult struct {
	Status string `juju:"status"`
	Backup string `juju:"backup"`
	Undo   string `juju:"undo"`
}

// changeDatabase puts the wanted database in force although the present one has records. It never changes the present one.
func changeDatabase(ctx context.Context, unit *juju.Unit, params changeParams) (changeResult, error) {
	records := strings.ToLower(typed.Trim(params.Records))
	if records != copyRecords && records != leaveRecords {
		return changeResult{}, fmt.Errorf("records must be %s or %s, not %.20q", copyRecords, leaveRecords, params.Records)
	}
	p, err := newActionPass(ctx, unit)
	if err != nil {
		return changeResult{}, err
	}
	hosts, err := p.checkAlone(ctx)
	if err != nil {
		return changeResult{}, err
	}
	target, differs, err := p.wanted(hosts)
	if err != nil {
		return changeResult{}, err
	}
	if !differs {
		return changeResult{}, fmt.Errorf("%s is in use, as the options say; first set database or database-name", p.shared.location())
	}
	// The pass that follows starts slurmdbd again, however this ends.
	unit.ReconcileAgain()
	if records == leaveRecords {
		return p.changeAndLeave(ctx, target, hosts)
	}
	return p.changeAndCopy(ctx, target, hosts, params.Force)
}

func (p pass) changeAndLeave(ctx context.Context, target location, hosts hosts) (changeResult, error) {
	if p.isAtWork(hosts) {
		return changeResult{}, errors.New("a restore, a conversion or an upgrade has yet to finish; see the unit's status")
	}
	db, err := p.create(ctx, target, hosts)
	if err != nil {
		return changeResult{}, err
	}
	if err := p.startUsing(ctx, db, hosts); err != nil {
		return changeResult{}, err
	}
	status := fmt.Sprintf("slurmdbd goes on with %s as it is", db.location)
	if has, err := db.contents(ctx); err == nil && has.AccountChanges == 0 {
		status += "; it has no accounts, so a cluster that enforces them takes and starts no job until the controller's option accounts, or you, have added them"
	}
	return changeResult{Status: status}, nil
}

// changeAndCopy begins a restore into the wanted database, of a backup that it makes once slurmdbd has stopped.
// A restore that has begun already goes on there instead, which is the way out of a server that cannot load it.
func (p pass) changeAndCopy(ctx context.Context, target location, hosts hosts, force bool) (result changeResult, err error) {
	isRestoring := p.pendingRestore().Exists()
	switch {
	case p.shared.Work == upgrading, !isRestoring && p.shared.Work != "":
		return result, fmt.Errorf("the %s of the database is unfinished; see the unit's status", p.shared.Work)
	case !isRestoring && p.isLost(hosts):
		return result, errors.New("the local database has gone, so nothing can be copied; use the restore action")
	}
	db, err := p.create(ctx, target, hosts)
	if err != nil {
		return result, err
	}
	result.Undo, err = p.saveBeforeReplacing(ctx, db, force)
	if err != nil {
		return result, err
	}
	if !isRestoring {
		result.Backup, err = p.beginCopy(ctx)
		if err != nil {
			return result, err
		}
	}
	p.shared.state.SavedDatabase = db.id
	result.Status = fmt.Sprintf("the copy to %s has begun; the unit is active again once it is loaded", db.location)
	return result, p.putInForce(ctx, p.recordOf(db).begun(restoring, p.unit.Name()))
}

// saveBeforeReplacing backs up a database that a copy is about to replace, unless it has no tables.
func (p pass) saveBeforeReplacing(ctx context.Context, db database, force bool) (name string, err error) {
	tables, tablesErr := db.tables(ctx)
	has, contentsErr := db.contents(ctx)
	if err := cmp.Or(tablesErr, contentsErr); err != nil {
		return "", fmt.Errorf("cannot read %s: %w", db.location, err)
	}
	other := slices.IndexFunc(tables, isOthersTable)
	switch {
	case len(tables) == 0:
		return "", nil
	case has.Records > 0 && !force:
		return "", fmt.Errorf("%s already has %s; to use it as it is, give records=%s; to replace its tables, give force=true", db.location, has.list(), leaveRecords)
	case other >= 0 && !force:
		return "", fmt.Errorf("%s has tables that slurmdbd does not use, such as %s; set another database-name, or give force=true, "+
			"which replaces only those whose names end in _table", db.location, tables[other])
	}
	undo, err := p.archive(ctx, db)
	return undo.Result().Backup, err
}

// beginCopy stops slurmdbd, and makes a backup of the database in force the pending restore. If the action is killed
// after that, the backup is loaded into the database that it came from, which changes nothing.
func (p pass) beginCopy(ctx context.Context) (name string, err error) {
	present, err := p.openDatabase(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", p.shared.location(), err)
	}
	if err := p.daemon.Stop(ctx); err != nil {
		return "", err
	}
	made, err := p.archive(ctx, present)
	if err != nil {
		return "", err
	}
	// The dump can take hours.
	if _, err := p.checkAlone(ctx); err != nil {
		return "", err
	}
	if err := p.pendingRestore().Begin(made.Path, made.Manifest); err != nil {
		return "", err
	}
	if p.hostsDatabase() {
		// If this fails, the unit's removal only waits without need.
		_ = p.setExpendable(true, present.name)
	}
	return made.Result().Backup, nil
}
