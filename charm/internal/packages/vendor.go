package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/host/users"
)

// vendor is who has packaged Slurm. Each has its own names for the packages.
type vendor int

const (
	debian vendor = iota
	schedMD
)

// names lists a set's packages: the daemon's, the clients', and any others.
func (m vendor) names(s Set) []string {
	if m == schedMD {
		return []string{"slurm-smd-" + s.Daemon, "slurm-smd-client"}
	}
	return []string{s.Daemon, "slurm-client", "slurm-wlm-jwt-plugin"}
}

// offered returns SchedMD if apt has its packages. No distribution ships them, so the site must have added them on purpose.
func (s Set) offered(ctx context.Context, h host.Host) vendor {
	// apt-cache prints nothing for a name that other packages only conflict with.
	if out, err := h.Run(ctx, host.Command{Name: "apt-cache", Args: []string{"show", schedMD.names(s)[0]}}); err == nil && len(out) > 0 {
		return schedMD
	}
	return debian
}

// prepare makes the user and the folders that Debian's packages bring and SchedMD's leave to the site.
// The id is Debian's, since it must be the same on every machine.
func (m vendor) prepare(ctx context.Context, h host.Host) error {
	if m != schedMD {
		return nil
	}
	_, err := users.Ensure(ctx, h, users.User{Name: "slurm", ID: 64030})
	if err == nil {
		_, err = h.Run(ctx, host.Command{
			Name: "install", Args: []string{"--directory", "--owner=slurm", "--group=slurm", paths.StateSaveLocation, paths.SlurmdSpoolDir, paths.LogDir},
		})
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the machine for SchedMD's packages: %w", err)
	}
	return nil
}

// inventory gives the version of each package that is installed.
type inventory map[string]string

// query asks dpkg about both vendors' packages.
func (s Set) query(ctx context.Context, h host.Host) (inventory, error) {
	return apt.Versions(ctx, h, slices.Concat(debian.names(s), schedMD.names(s))...)
}

// vendor returns whose packages are installed. begun is unset if nobody's are.
func (i inventory) vendor() (_ vendor, begun bool) {
	for name := range i {
		if strings.HasPrefix(name, "slurm-smd") {
			return schedMD, true
		}
	}
	return debian, len(i) > 0
}

func (i inventory) missing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return i[name] != "" })
}

// version returns the version of the set's daemon, or "".
func (i inventory) version(s Set) string {
	vendor, _ := i.vendor()
	return upstreamVersion(i[vendor.names(s)[0]])
}

// upstreamVersion turns 1:24.11.5-4+deb13u1 into 24.11.5.
func upstreamVersion(debian string) string {
	version := debian[strings.IndexByte(debian, ':')+1:]
	if end := strings.IndexAny(version, "-+~"); end >= 0 {
		return version[:end]
	}
	return version
}
