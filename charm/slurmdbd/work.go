package slurmdbd

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/juju"
)

// followRecord keeps the record in step with an upgrade on this unit, and stops slurmdbd for another unit's work.
func (p pass) followRecord(ctx context.Context) error {
	s := p.shared
	inUpgrade := upgrade.Progress(p.unit.Host(), packages.Slurmdbd).Backup != ""
	switch {
	case inUpgrade && s.Work == "":
		return s.set(ctx, s.begun(upgrading, p.unit.Name()))
	case !inUpgrade && s.isDoing(upgrading):
		return s.set(ctx, s.finished())
	case s.isAnothers() && s.Work != upgrading && p.daemon.Managed():
		if err := p.daemon.Stop(ctx); err != nil {
			return err
		}
	}
	return s.save(ctx)
}

// begin records work, and returns a status that ends the pass. The next pass does the work: Juju publishes the
// record only when a hook ends, so work done in this one could be killed unseen by other units.
func (p pass) begin(ctx context.Context, next record, w work) error {
	p.unit.ReconcileAgain()
	if err := p.shared.set(ctx, next.begun(w, p.unit.Name())); err != nil {
		return err
	}
	return juju.Maintenance("starting the %s of the database", w)
}

// isConverting reports whether this unit's slurmdbd is converting the tables. It listens only afterwards.
func (p pass) isConverting(ctx context.Context) (bool, error) {
	progress := upgrade.Progress(p.unit.Host(), packages.Slurmdbd)
	mayConvert := progress.Ran && progress.Backup != "" || p.shared.isDoing(converting)
	if !mayConvert || machine.Listens(p.unit.Host(), port) {
		return false, nil
	}
	state, err := p.daemon.State(ctx)
	return state.Running(), err
}

// whyLeftAlone returns the status of a unit whose slurmdbd the pass must not touch.
func (p pass) whyLeftAlone(ctx context.Context) error {
	progress := upgrade.Progress(p.unit.Host(), packages.Slurmdbd)
	if progress.Stopped {
		return upgrade.StoppedStatus(progress)
	}
	// A new key or setting would restart slurmdbd, and a conversion that is cut short can ruin the database.
	busy, err := p.isConverting(ctx)
	switch {
	case !busy:
		return err
	case progress.To != "":
		return juju.Maintenance("slurmdbd is converting the database to Slurm %s, which can take hours", progress.To)
	}
	return juju.Maintenance("slurmdbd is converting the database, which can take hours")
}

// awaitOthersWork returns the status of a unit that may not run slurmdbd because of another's work.
func (p pass) awaitOthersWork(hosts hosts) error {
	s := p.shared
	isFirstStart := !p.daemon.Managed()
	switch {
	case s.peers == nil && isFirstStart && !p.unit.KnowsAllRelations():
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
