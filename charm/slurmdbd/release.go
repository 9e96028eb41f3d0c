package slurmdbd

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// checkRelease keeps a slurmdbd from its first start if its release of Slurm cannot work here.
func (p pass) checkRelease(controllerVersion string, hosts hosts) error {
	own, err := slurm.ParseVersion(p.version)
	if err != nil || p.daemon.Managed() {
		return nil //nolint:nilerr // A version that cannot be read is no proof.
	}
	controller, err := slurm.ParseVersion(controllerVersion)
	if err == nil && !own.Serves(controller) {
		return juju.Blocked("Slurm %s here cannot serve the controller's %s; set package-source to the cluster's, and replace this unit", own, controller)
	}
	if p.primary != "" {
		// A standby of another release would convert the database as it took over, or be unable to read it.
		if slurm.CompareReleases(p.version, hosts.primary.SlurmVersion) != 0 {
			return juju.Blocked("Slurm %s here cannot share a database with the %s of %s; run `juju slurm upgrade`, or remove this unit", own, hosts.primary.SlurmVersion, hosts.primary.unit)
		}
		return nil
	}
	tables, _ := slurm.ParseVersion(p.shared.SlurmVersion)
	switch {
	case slurm.CompareReleases(p.version, p.shared.SlurmVersion) == 0 || p.shared.Worker == p.unit.Name():
		return nil
	case own.CompareRelease(tables) < 0:
		return juju.Blocked("Slurm %s here cannot read the database of %s; set package-source, and replace this unit", own, tables)
	}
	return juju.Blocked("Slurm %s here would convert the database of %s for good; to do that, run create-backup and restore that backup", own, tables)
}

// backUpUnknown backs up a database whose release nobody has recorded, since the first slurmdbd may convert it.
func (p pass) backUpUnknown(ctx context.Context, store storage) error {
	s := p.shared
	alreadyServed := p.daemon.Managed() && store.name == defaultName
	if s.SlurmVersion != "" || s.Empty || s.Work != "" || alreadyServed || p.primary != "" {
		return nil
	}
	db, err := p.connect(ctx, store)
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
	if err := p.unit.SetStatus(ctx, juju.Maintenance("backing up the database before slurmdbd first opens it")); err != nil {
		return err
	}
	if _, err := p.archive(ctx, db); err != nil {
		return fmt.Errorf("slurmdbd may convert the database, so it needs a backup first: %w", err)
	}
	return p.begin(ctx, s.record, converting)
}

// noteServed records that the tables are whole and of this unit's release, now that its slurmdbd listens.
func (p pass) noteServed(ctx context.Context) error {
	next := p.shared.record
	if !p.shared.isDoing(upgrading) {
		next = next.finished()
	}
	next.SlurmVersion = p.version
	next.Empty = false
	return p.shared.set(ctx, next)
}
