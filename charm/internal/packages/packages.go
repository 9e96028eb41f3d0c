// Package packages installs Slurm with apt.
package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

// Set is the packages that one charm needs.
type Set struct {
	// Daemon is the program in /usr/sbin.
	Daemon string
}

// The packages of each charm.
var (
	Slurmctld  = Set{Daemon: "slurmctld"}
	Slurmd     = Set{Daemon: "slurmd"}
	Sackd      = Set{Daemon: "sackd"}
	Slurmrestd = Set{Daemon: "slurmrestd"}
	Slurmdbd   = Set{Daemon: "slurmdbd"}
)

// record is what was installed, so that a pass with nothing to install need not ask dpkg.
type record struct {
	// Source is the repository that has been added.
	Source   source   `json:"source,omitempty"`
	Packages []string `json:"packages"`
	// Program is the [Set.stamp] at the time when Slurm, the version, was read.
	Program string     `json:"program"`
	Slurm   string     `json:"slurm"`
	PMIx    pmixRecord `json:"pmix,omitzero"`
}

// Ensure installs what is missing, without starting any service, and returns Slurm's version, such
// as "24.11.5". option is package-source. A working Slurm is never upgraded, and apt is
// told to keep its release.
//
// The version is set whenever Slurm can run, even beside an error: a bad package-source does not
// stop a cluster that is already installed. An error's text can serve as a status.
func (s Set) Ensure(ctx context.Context, h host.Host, option string) (version string, err error) {
	file := s.file()
	known, err := file.Load(h)
	if err != nil {
		return "", err
	}
	before := known.Source
	var sourceErr error
	known.Source, sourceErr = s.useSource(ctx, h, known.Source, option)
	// Packages without auth/slurm have never run, so those of a new source may replace them.
	upgrade := known.Source != before && known.Slurm != "" && !hasAuthSlurm(h)

	if upgrade || !s.describedBy(h, known) {
		found, err := s.install(ctx, h, upgrade, sourceErr)
		if err != nil {
			return "", err
		}
		vendor, _ := found.vendor()
		if err := vendor.prepare(ctx, h); err != nil {
			return "", err
		}
		known = record{Source: known.Source, Packages: vendor.names(s), Program: s.stamp(h), Slurm: found.version(s)}
	}
	known.PMIx = s.ensurePMIx(ctx, h, known.PMIx)
	if err := file.Save(h, known); err != nil {
		return "", err
	}
	switch {
	case hasAuthSlurm(h):
		pinErr := pin(h, known.Slurm)
		return known.Slurm, cmp.Or(sourceErr, known.PMIx.problem(), pinErr)
	case sourceErr != nil:
		return "", sourceErr
	}
	return "", fmt.Errorf("the packages of Slurm %s lack auth/slurm; set package-source to a repository whose packages have it", known.Slurm)
}

// Inspect returns what [Set.Ensure] would, if that had nothing to install. It changes nothing.
func (s Set) Inspect(ctx context.Context, h host.Host, option string) (version string, err error) {
	known, err := s.file().Load(h)
	if err == nil && known.Slurm != "" && known.Program != s.stamp(h) {
		// Someone has upgraded or removed the package since the last pass.
		var found inventory
		found, err = s.query(ctx, h)
		known.Slurm = found.version(s)
	}
	if err != nil || known.Slurm == "" || !hasAuthSlurm(h) {
		return "", cmp.Or(err, fmt.Errorf("%s is not installed yet; see the unit's status", s.Daemon))
	}
	wanted, err := parseSource(option)
	if err == nil && wanted != known.Source {
		err = errors.New("package-source is not in use yet; see the unit's status")
	}
	return known.Slurm, err
}

// UpToDate reports whether [Set.Ensure] would return at once, without running apt or dpkg.
func (s Set) UpToDate(h host.Host, option string) bool {
	known, err := s.file().Load(h)
	wanted, badSource := parseSource(option)
	return err == nil && s.describedBy(h, known) && !known.PMIx.due(h) && (badSource != nil || wanted == known.Source) && s.hasLogin(h, known.Source)
}

// Installed reports whether a charm has installed this set on the machine.
func (s Set) Installed(h host.Host) bool {
	known, err := s.file().Load(h)
	return err == nil && known.Program == s.stamp(h)
}

func (s Set) file() stored.File[record] {
	return stored.File[record]{Path: paths.RecordDir + "/packages-" + s.Daemon + ".json", Version: 1}
}

// describedBy reports that nothing has changed since the record was made: neither the daemon's program,
// nor the packages that this release of the charm wants.
func (s Set) describedBy(h host.Host, known record) bool {
	return known.Program == s.stamp(h) && (slices.Equal(known.Packages, debian.names(s)) || slices.Equal(known.Packages, schedMD.names(s)))
}

// stamp returns the size and time of the daemon's program, which change with its package.
func (s Set) stamp(h host.Host) string {
	info, err := h.FS.Stat(paths.DaemonDir + "/" + s.Daemon)
	if err != nil {
		return "missing"
	}
	return fmt.Sprintf("%d bytes at %d", info.Size(), info.ModTime().Unix())
}

// install installs the missing packages, or with upgrade all of them. It installs nothing while the source is
// unusable, since apt would take the wrong packages.
func (s Set) install(ctx context.Context, h host.Host, upgrade bool, sourceErr error) (inventory, error) {
	// A kill during an earlier installation may have left the policy-rc.d that keeps services from starting.
	if err := apt.AllowServices(h); err != nil {
		return nil, err
	}
	found, err := s.query(ctx, h)
	vendor, begun := found.vendor()
	switch {
	case err != nil:
		return nil, err
	case len(found.missing(vendor.names(s))) == 0 && !upgrade:
		return found, nil
	case sourceErr != nil:
		return nil, sourceErr
	}
	if err := apt.Update(ctx, h); err != nil {
		return nil, fmt.Errorf("cannot install %s: %w", s.Daemon, err)
	}
	// The two vendors' packages conflict, so a machine keeps to the one that it has, if that works.
	if !begun || upgrade {
		vendor = s.offered(ctx, h)
	}
	wanted := vendor.names(s)
	if !upgrade {
		wanted = found.missing(wanted)
	}
	if err := apt.Install(ctx, h, wanted...); err != nil {
		return nil, err
	}
	found, err = s.query(ctx, h)
	if err != nil {
		return nil, err
	}
	if missing := found.missing(wanted); len(missing) > 0 {
		return nil, fmt.Errorf("cannot install %s: apt reported success, but dpkg does not list it", missing[0])
	}
	return found, nil
}
