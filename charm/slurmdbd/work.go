package slurmdbd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// followRecord keeps the record in step with an upgrade on this unit, and stops slurmdbd for another unit's work.
func (a accountant) followRecord(ctx context.Context) error {
	s := a.shared
	inUpgrade := upgrade.Progress(a.unit.Host(), packages.Slurmdbd).Backup != ""
	switch {
	case inUpgrade && s.Work == "":
		return s.set(ctx, s.begun(upgrading, a.unit.Name()))
	case !inUpgrade && s.isDoing(upgrading):
		return s.set(ctx, s.finished())
	case s.isAnothers() && s.Work != upgrading && a.daemon.Managed():
		if err := a.daemon.Stop(ctx); err != nil {
			return err
		}
	}
	return s.save(ctx)
}

// begin records work and ends the pass. The work itself is left to the next, so that no kill can hide it from other units.
func (a accountant) begin(ctx context.Context, next record, w work) error {
	a.unit.ReconcileAgain()
	return cmp.Or(a.shared.set(ctx, next.begun(w, a.unit.Name())), error(juju.Maintenance("starting the %s of the database", w)))
}

// isConverting reports whether this unit's slurmdbd is converting the tables. It listens only afterwards.
func (a accountant) isConverting(ctx context.Context) (bool, error) {
	progress := upgrade.Progress(a.unit.Host(), packages.Slurmdbd)
	mayConvert := progress.Ran && progress.Backup != "" || a.shared.isDoing(converting)
	if !mayConvert || machine.Listens(a.unit.Host(), port) {
		return false, nil
	}
	state, err := a.daemon.State(ctx)
	return state.Running(), err
}

// whyLeftAlone returns the status of a unit whose slurmdbd the pass must not touch.
func (a accountant) whyLeftAlone(ctx context.Context) error {
	progress := upgrade.Progress(a.unit.Host(), packages.Slurmdbd)
	if progress.Stopped {
		return upgrade.StoppedStatus(progress)
	}
	// A new key or setting would restart it, and a conversion that is cut short can ruin the database.
	busy, err := a.isConverting(ctx)
	switch {
	case !busy:
		return err
	case progress.To != "":
		return juju.Maintenance("slurmdbd is converting the database to Slurm %s, which can take hours", progress.To)
	}
	return juju.Maintenance("slurmdbd is converting the database, which can take hours")
}

// awaitOthersWork returns the status of a unit that may not run slurmdbd because of another's work.
func (a accountant) awaitOthersWork(hosts hosts) error {
	s := a.shared
	isFirstStart := !a.daemon.Managed()
	switch {
	case s.peers == nil && isFirstStart && !a.unit.KnowsAllRelations():
		return juju.Waiting("waiting for the peer relation")
	case s.peers == nil && isFirstStart && hosts.leaving != "":
		return juju.Waiting("waiting for %s to go, since it may be at work on the database", hosts.leaving)
	case !s.isAnothers(), s.Work == upgrading && !isFirstStart:
		return nil
	case slices.Contains(hosts.others, s.Worker):
		return juju.Waiting("waiting for %s to finish the %s of the database", s.Worker, s.Work)
	}
	return juju.Blocked("%s went during its %s of the database, so the tables may not be whole; run the restore action here", s.Worker, s.Work)
}

// checkRelease keeps a slurmdbd from its first start if its release of Slurm cannot work here.
func (a accountant) checkRelease(controllerVersion string, hosts hosts) error {
	own, err := slurm.ParseVersion(a.version)
	if err != nil || a.daemon.Managed() {
		return nil //nolint:nilerr // A version that cannot be read is no proof.
	}
	controller, err := slurm.ParseVersion(controllerVersion)
	if err == nil && !own.Serves(controller) {
		return juju.Blocked("Slurm %s here cannot serve the controller's %s; set package-source to the cluster's, and replace this unit", own, controller)
	}
	if a.primary != "" {
		// It would convert the database as it took over, or be unable to read it.
		if isOtherRelease(a.version, hosts.primary.SlurmVersion) {
			return juju.Blocked("Slurm %s here cannot share a database with the %s of %s; run `juju slurm upgrade`, or remove this unit", own, hosts.primary.SlurmVersion, hosts.primary.unit)
		}
		return nil
	}
	tables, _ := slurm.ParseVersion(a.shared.SlurmVersion)
	switch {
	case !isOtherRelease(a.version, a.shared.SlurmVersion) || a.shared.Worker == a.unit.Name():
		return nil
	case own.CompareRelease(tables) < 0:
		return juju.Blocked("Slurm %s here cannot read the database of %s; set package-source, and replace this unit", own, tables)
	}
	return juju.Blocked("Slurm %s here would convert the database of %s for good; to do that, run create-backup and restore that backup", own, tables)
}

// isOtherRelease is false unless both versions can be read.
func isOtherRelease(one, other string) bool {
	first, firstErr := slurm.ParseVersion(one)
	second, secondErr := slurm.ParseVersion(other)
	return firstErr == nil && secondErr == nil && first.CompareRelease(second) != 0
}

// backUpUnknown backs up a database whose release nobody has recorded, since the first slurmdbd may convert it.
func (a accountant) backUpUnknown(ctx context.Context, store storage) error {
	s := a.shared
	alreadyServed := a.daemon.Managed() && store.name == slurmsName
	if s.SlurmVersion != "" || s.Empty || s.Work != "" || alreadyServed || a.primary != "" {
		return nil
	}
	db, err := a.connect(ctx, store)
	if err != nil {
		return err
	}
	clusters, err := db.clusters(ctx)
	if err != nil {
		return juju.Waiting("cannot tell whether %s needs a backup first: %v", store.name, err)
	}
	if len(clusters) == 0 {
		next := s.record
		next.Empty = true
		return s.set(ctx, next)
	}
	if err := a.unit.SetStatus(ctx, juju.Maintenance("backing up the database before slurmdbd first opens it")); err != nil {
		return err
	}
	if _, err := a.archive(ctx, db); err != nil {
		return fmt.Errorf("slurmdbd may convert the database, so it needs a backup first: %w", err)
	}
	return a.begin(ctx, s.record, converting)
}

// noteServed records that the tables are whole and of this unit's release, now that its slurmdbd listens.
func (a accountant) noteServed(ctx context.Context) error {
	next := a.shared.record
	if !a.shared.isDoing(upgrading) {
		next = next.finished()
	}
	next.SlurmVersion = a.version
	next.Empty = false
	return a.shared.set(ctx, next)
}
