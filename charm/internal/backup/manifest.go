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
	// Server is where that database was: "local", a site's HOST:PORT, or empty for a related one.
	Server string `json:"server,omitempty"`
	Controller
}

// Controller is what a backup of slurmctld says of its cluster. Version 1 has only Jobs.
type Controller struct {
	// Model is the UUID of the model. Unit made the backup, as the primary controller of that Term.
	Model string `json:"model,omitempty"`
	Unit  string `json:"unit,omitempty"`
	Term  int    `json:"term,omitempty"`
	// Stopped is set only in the backup that the last controller makes as it leaves. It says when slurmctld was stopped for good.
	Stopped time.Time `json:"stopped,omitzero"`
	// Unlisted is set if slurmctld did not answer. The manifest then lacks its jobs and reservations.
	Unlisted bool `json:"unlisted,omitempty"`
	// NextJobID is the id that slurmctld would have given next, or 0 if that is not known.
	NextJobID uint32 `json:"next-job-id,omitempty"`
	// Jobs gives the state of each job that had not ended, by its id. Details has the same keys.
	Jobs    map[string]slurm.JobState `json:"jobs,omitempty"`
	Details map[string]Job            `json:"job-details,omitempty"`
	// Reservations gives the nodes and the end of each, as text to compare.
	Reservations map[string]string `json:"reservations,omitempty"`
	// Drains gives the reason of each node that an operator or Muster had taken out of service.
	Drains map[string]string `json:"drains,omitempty"`
}

// Job holds enough of a job to tell whether it has been restarted, moved or held since the backup.
type Job struct {
	User     string `json:"user"`
	Restarts int    `json:"restarts,omitempty"`
	// Nodes is a hostlist, and is empty while the job is queued.
	Nodes string `json:"nodes,omitempty"`
	// Hold is [slurm.ReasonHeldByUser] or [slurm.ReasonHeldByAdmin] if the job is held.
	Hold string `json:"hold,omitempty"`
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
	err := cmp.Or(savedErr, installedErr)
	switch {
	case err != nil:
		return err
	case saved.CompareRelease(installed) > 0:
		return fmt.Errorf("it is from Slurm %s, which the installed %s cannot read; upgrade Slurm first", saved, installed)
	case !installed.Serves(saved):
		return fmt.Errorf("it is from Slurm %s, and the installed %s reads only the three releases before its own", saved, installed)
	}
	return nil
}
