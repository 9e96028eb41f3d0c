// Package packages installs Slurm with apt.
package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// ErrBusy means that another program holds apt's lock. It clears by itself: wait, and try again.
var ErrBusy = errors.New("another program holds apt's lock")

// Set is the packages that one charm needs.
type Set struct {
	// Daemon names both the main package and its program in /usr/sbin.
	Daemon string
	Extra  []string
}

// The packages of each charm.
var (
	Slurmctld = Set{Daemon: "slurmctld", Extra: []string{"slurm-client", "slurm-wlm-jwt-plugin"}}
	Slurmd    = Set{Daemon: "slurmd", Extra: []string{"slurm-client", "slurm-wlm-jwt-plugin"}}
	Sackd     = Set{Daemon: "sackd", Extra: []string{"slurm-client", "slurm-wlm-jwt-plugin"}}
	Slurmdbd  = Set{Daemon: "slurmdbd", Extra: []string{"slurm-client", "slurm-wlm-jwt-plugin"}}
)

// record is what was installed, so that a pass with nothing to install need not ask dpkg.
type record struct {
	// Source is the repository that has been added.
	Source   string   `json:"source,omitempty"`
	Packages []string `json:"packages"`
	// Program is the size and time of the daemon's program when Slurm was read.
	Program string `json:"program"`
	Slurm   string `json:"slurm"`
}

// Ensure installs what is missing, without starting any service, and returns Slurm's version, such
// as "24.11.5". source is the package-source option. A working Slurm is never upgraded.
//
// The version is set whenever Slurm can run, even beside an error: a bad package-source does not
// stop a cluster that is already installed. An error's text can serve as a status.
func (s Set) Ensure(ctx context.Context, h host.Host, source string) (version string, err error) {
	file := s.file()
	known, err := file.Load(h)
	if err != nil {
		return "", err
	}
	before := known.Source
	known.Source, err = s.useSource(ctx, h, known.Source, source)
	sourceErr := err
	// Packages without auth/slurm have never run, so those of a new source may replace them.
	upgrade := known.Source != before && known.Slurm != "" && !hasAuthSlurm(h)

	stale := upgrade || known.Program != s.stamp(h) || !slices.Equal(known.Packages, s.names())
	if stale {
		if known.Slurm, err = s.install(ctx, h, upgrade, sourceErr); err != nil {
			return "", err
		}
		known.Packages, known.Program = s.names(), s.stamp(h)
	}
	if stale || known.Source != before {
		if err := file.Save(h, known); err != nil {
			return "", err
		}
	}
	switch {
	case hasAuthSlurm(h):
		return known.Slurm, sourceErr
	case sourceErr != nil:
		return "", sourceErr
	}
	return "", fmt.Errorf("the packages of Slurm %s lack auth/slurm; set package-source to a repository whose packages have it", known.Slurm)
}

// Inspect returns what [Set.Ensure] would, if that had nothing to install. It changes nothing.
func (s Set) Inspect(ctx context.Context, h host.Host, source string) (version string, err error) {
	known, err := s.file().Load(h)
	if err == nil && known.Slurm != "" && known.Program != s.stamp(h) {
		// Someone has upgraded or removed the package since the last pass.
		known.Slurm, _, err = s.query(ctx, h)
	}
	if err != nil || known.Slurm == "" || !hasAuthSlurm(h) {
		return "", cmp.Or(err, fmt.Errorf("%s is not installed yet; see the unit's status", s.Daemon))
	}
	wanted, err := parseSource(source)
	if err == nil && wanted != known.Source {
		err = errors.New("package-source is not in use yet; see the unit's status")
	}
	return known.Slurm, err
}

// UpToDate reports whether [Set.Ensure] would return at once, without running apt or dpkg.
func (s Set) UpToDate(h host.Host, source string) bool {
	known, err := s.file().Load(h)
	wanted, badSource := parseSource(source)
	return err == nil && known.Program == s.stamp(h) && slices.Equal(known.Packages, s.names()) && (badSource != nil || wanted == known.Source)
}

// Installed reports whether a charm has installed this set on the machine.
func (s Set) Installed(h host.Host) bool {
	known, err := s.file().Load(h)
	return err == nil && known.Program == s.stamp(h)
}

func (s Set) file() stored.File[record] {
	return stored.File[record]{Path: stored.Dir + "/packages-" + s.Daemon + ".json", Version: 1}
}

func (s Set) names() []string { return append([]string{s.Daemon}, s.Extra...) }

func (s Set) stamp(h host.Host) string {
	info, err := h.FS.Stat("/usr/sbin/" + s.Daemon)
	if err != nil {
		return "missing"
	}
	return fmt.Sprintf("%d bytes at %d", info.Size(), info.ModTime().Unix())
}

// install installs nothing while the source is unusable, since apt would take the wrong packages.
func (s Set) install(ctx context.Context, h host.Host, upgrade bool, sourceErr error) (version string, err error) {
	// A kill during an earlier installation may have left the policy in place.
	if err := allowServices(h); err != nil {
		return "", err
	}
	version, missing, err := s.query(ctx, h)
	switch {
	case err != nil:
		return "", err
	case len(missing) == 0 && !upgrade:
		return version, nil
	case sourceErr != nil:
		return "", sourceErr
	case upgrade:
		missing = s.names()
	}
	if err := Install(ctx, h, missing...); err != nil {
		return "", err
	}
	version, missing, err = s.query(ctx, h)
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("cannot install %s: apt reported success, but dpkg does not list it", missing[0])
	}
	return version, err
}

func (s Set) query(ctx context.Context, h host.Host) (version string, missing []string, err error) {
	// It exits with 1 if it does not know a package, and still lists the others.
	out, err := h.Runner.Run(ctx, host.Command{
		Name: "dpkg-query",
		Args: append([]string{"--show", `--showformat=${Package} ${db:Status-Status} ${Version}\n`}, s.names()...),
	})
	if err != nil {
		return "", nil, fmt.Errorf("cannot list the installed packages: %w", err)
	}
	installed := map[string]string{}
	for line := range strings.Lines(string(out.Stdout)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "installed" {
			installed[fields[0]] = fields[2]
		}
	}
	missing = slices.DeleteFunc(s.names(), func(name string) bool { return installed[name] != "" })
	return upstreamVersion(installed[s.Daemon]), missing, nil
}

// upstreamVersion turns 1:24.11.5-4+deb13u1 into 24.11.5.
func upstreamVersion(debian string) string {
	version := debian[strings.IndexByte(debian, ':')+1:]
	if end := strings.IndexAny(version, "-+~"); end >= 0 {
		return version[:end]
	}
	return version
}

func hasAuthSlurm(h host.Host) bool {
	for _, pattern := range []string{"/usr/lib/*-linux-gnu/slurm*/auth_slurm.so", "/usr/lib/slurm*/auth_slurm.so"} {
		if found, _ := afero.Glob(h.FS, pattern); len(found) > 0 {
			return true
		}
	}
	return false
}
