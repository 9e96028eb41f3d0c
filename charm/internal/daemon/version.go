package daemon

import (
	"errors"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// CheckVersions returns a blocked status if the controller's release of Slurm does not serve this machine's.
func CheckVersions(own, controllers string) error {
	ours, ourErr := slurm.ParseVersion(own)
	theirs, theirErr := slurm.ParseVersion(controllers)
	switch {
	case errors.Join(ourErr, theirErr) != nil || theirs.Serves(ours):
		return nil
	case ours.CompareRelease(theirs) > 0:
		return juju.Blocked("Slurm %s here is newer than the controller's %s; run `juju slurm upgrade`, or replace this unit", ours, theirs)
	}
	return juju.Blocked("Slurm %s here is too old for the controller's %s; set package-source, and run `juju slurm upgrade`", ours, theirs)
}
