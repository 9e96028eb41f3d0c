package packages

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// CacheDir holds the packages of a release on trial, and those of the release before an upgrade.
	CacheDir = "/var/cache/muster"
	// preferredPath stands in for /etc/apt/preferences, which apt reads before the pin.
	preferredPath = paths.BootDir + "/upgrade.pref"
)

// Version asks dpkg for the version of the set's daemon. It is "" while that is not wholly installed.
func (s Set) Version(ctx context.Context, h host.Host) (string, error) {
	found, err := s.query(ctx, h)
	return found.version(s), err
}

// Offered returns the versions of the daemon that apt has from the vendor of the installed one, the oldest first.
func (s Set) Offered(ctx context.Context, h host.Host) ([]slurm.Version, error) {
	installed, err := s.query(ctx, h)
	if err != nil {
		return nil, err
	}
	if err := apt.Update(ctx, h); err != nil {
		return nil, err
	}
	vendor, _ := installed.vendor()
	name := vendor.names(s)[0]
	versions, err := offers(ctx, h, name)
	slices.SortFunc(versions[name], slurm.Version.Compare)
	return slices.Compact(versions[name]), err
}

// offers gives each package's versions in the repositories, whatever is pinned.
func offers(ctx context.Context, h host.Host, names ...string) (map[string][]slurm.Version, error) {
	out, err := h.Run(ctx, host.Command{Name: "apt-cache", Args: append([]string{"madison"}, names...)})
	versions := map[string][]slurm.Version{}
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) > 2 {
			if version, err := slurm.ParseVersion(fields[2]); err == nil {
				versions[fields[0]] = append(versions[fields[0]], version)
			}
		}
	}
	return versions, err
}

// present lists Slurm's packages on the machine, the half-installed ones too.
func present(ctx context.Context, h host.Host) (names []string, err error) {
	out, err := h.Run(ctx, host.Command{Name: "dpkg-query", Args: []string{"--show", `--showformat=${Package} ${db:Status-Status} ${source:Package}\n`}})
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) == 3 && slices.Contains(sources, f[2]) && f[1] != "not-installed" && f[1] != "config-files" {
			names = append(names, f[0])
		}
	}
	return names, err
}

// Upgrade takes all of Slurm on a machine to another release. Its packages depend on each other's exact version.
type Upgrade struct {
	host host.Host
	to   slurm.Version
	// args is what apt-get install needs.
	args []string
}

// NewUpgrade plans the upgrade to a release. It installs nothing.
func NewUpgrade(ctx context.Context, h host.Host, to slurm.Version) (Upgrade, error) {
	names, err := present(ctx, h)
	if err != nil {
		return Upgrade{}, err
	}
	versions, err := offers(ctx, h, names...)
	if err != nil {
		return Upgrade{}, err
	}
	// A library's package has another name in each release.
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(versions[name], func(v slurm.Version) bool { return v.CompareRelease(to) == 0 })
	})
	if len(names) == 0 {
		return Upgrade{}, fmt.Errorf("apt does not offer Slurm %s; set package-source to a repository that has it", to.Release())
	}
	sites, _ := h.ReadFile("/etc/apt/preferences")
	_, err = h.WriteFile(host.File{Path: preferredPath, Data: []byte(preferences(to, preferredPriority) + "\n" + string(sites))})
	return Upgrade{host: h, to: to, args: append([]string{"--option=Dir::Etc::Preferences=" + preferredPath, "--fix-broken"}, names...)}, err
}

var simulatedInstall = regexp.MustCompile(`(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+) `)

// needed lists what apt would install, as NAME=VERSION.
func (u Upgrade) needed(ctx context.Context) (packages []string, err error) {
	out, err := apt.Run(ctx, u.host, "apt-get", append([]string{"--simulate", "--no-install-recommends", "install"}, u.args...)...)
	if err != nil {
		return nil, fmt.Errorf("apt cannot install Slurm %s: %w", u.to.Release(), err)
	}
	for _, match := range simulatedInstall.FindAllStringSubmatch(out, -1) {
		packages = append(packages, match[1]+"="+match[2])
	}
	return packages, nil
}

// Size returns the bytes that the upgrade downloads.
func (u Upgrade) Size(ctx context.Context) (total int64, err error) {
	packages, err := u.needed(ctx)
	if len(packages) == 0 {
		return 0, err
	}
	out, err := apt.Run(ctx, u.host, "apt-cache", append([]string{"show"}, packages...)...)
	for line := range strings.Lines(out) {
		size, _ := strconv.ParseInt(machine.ProcValue([]byte(line), "Size"), 10, 64)
		total += size
	}
	return total, err
}

// Download fetches the packages, so that no daemon is down while that is done.
func (u Upgrade) Download(ctx context.Context) error {
	return apt.Install(ctx, u.host, append([]string{"--download-only"}, u.args...)...)
}

// Install installs the release and pins it. It restarts no daemon.
func (u Upgrade) Install(ctx context.Context) error {
	if err := apt.Install(ctx, u.host, u.args...); err != nil {
		return err
	}
	return pin(u.host, u.to.String())
}
