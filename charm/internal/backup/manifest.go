// Package backup makes, checks and unpacks the archives of slurmctld's state and of slurmdbd's database.
//
// An archive is a gzipped tar file: manifest.json, the files under data/, and last SHA256SUMS.
package backup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Version is that of the format.
const Version = 1

// Manifest says what an archive holds.
type Manifest struct {
	Version int `json:"version"`
	// Daemon is slurmctld or slurmdbd.
	Daemon string `json:"daemon"`
	// Clusters names the cluster of a controller, or each one in a database.
	Clusters     []string  `json:"clusters"`
	SlurmVersion string    `json:"slurm-version"`
	Created      time.Time `json:"created"`
	// Database is the name of the accounting database that slurmdbd's backup was dumped from.
	Database string `json:"database,omitempty"`
	// Jobs gives the state of each job that had not ended, by its id.
	Jobs map[string]slurm.JobState `json:"jobs,omitempty"`
}

// Fits returns why a daemon of that release, which now holds those clusters, cannot take the backup.
func (m Manifest) Fits(daemon, slurmVersion string, clusters []string) error {
	if m.Daemon != daemon {
		return fmt.Errorf("it is a backup of %.20q, not of %s", m.Daemon, daemon)
	}
	for _, cluster := range clusters {
		if !slices.Contains(m.Clusters, cluster) {
			return fmt.Errorf("it is a backup of the cluster %.100q, and this is %s", strings.Join(m.Clusters, ","), cluster)
		}
	}
	saved, savedErr := slurm.ParseVersion(m.SlurmVersion)
	installed, installedErr := slurm.ParseVersion(slurmVersion)
	switch err := cmp.Or(savedErr, installedErr); {
	case err != nil:
		return err
	case saved.CompareRelease(installed) > 0:
		return fmt.Errorf("it is from Slurm %s, which the installed %s cannot read; upgrade Slurm first", saved, installed)
	case !installed.Serves(saved):
		return fmt.Errorf("it is from Slurm %s, and the installed %s reads only the three releases before its own", saved, installed)
	}
	return nil
}
