package packages

import (
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	pinPath = "/etc/apt/preferences.d/00-muster-slurm"
	// usualPriority is apt's own default.
	usualPriority = 500
	// preferredPriority makes a version win over any other.
	preferredPriority = 990
)

// sources names the source packages from which each vendor builds Slurm.
var sources = []string{"slurm-wlm", "slurm-wlm-contrib", "slurm-smd"}

// preferences lets apt install one release of Slurm, with its fixes, and no other. apt uses the first record that fits.
func preferences(release slurm.Version, priority int) string {
	return fmt.Sprintf(`# Written by Muster. Only "juju slurm upgrade" changes the release of Slurm.
Package: src:%[1]s
Pin: version /^([0-9]+:)?%[2]s[.]/
Pin-Priority: %[3]d

Package: src:%[1]s
Pin: version *
Pin-Priority: -1
`, strings.Join(sources, " src:"), strings.Replace(release.Release(), ".", "[.]", 1), priority)
}

// pin keeps apt to the release of a version.
func pin(h host.Host, version string) error {
	release, err := slurm.ParseVersion(version)
	if err == nil {
		_, err = h.WriteFile(host.File{Path: pinPath, Data: []byte(preferences(release, usualPriority))})
	}
	return err
}
