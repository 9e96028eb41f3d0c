package state

import (
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
)

// clusterName is the file with the cluster's name. From Slurm 24.11 it holds "name|id", with slurmdbd's id.
const clusterName = "/clustername"

// Saved is what slurmctld has left in its folder.
type Saved struct {
	HasJobs                bool
	ClusterName, ClusterID string
}

// ReadSaved looks at Slurm's own state.
func (s Store) ReadSaved() (Saved, error) {
	return read(s, storageTimeout, func() (Saved, error) {
		data, _ := s.host.ReadFile(s.Dir() + clusterName)
		name, id, _ := strings.Cut(strings.TrimSpace(string(data)), "|")
		// Slurm replaces the file in two steps, and falls back on the old one.
		hasJobs := machine.Exists(s.host, s.Dir()+"/job_state") || machine.Exists(s.host, s.Dir()+"/job_state.old")
		return Saved{HasJobs: hasJobs, ClusterName: name, ClusterID: id}, nil
	})
}

// WriteClusterName gives the state a name, and no id.
func (s Store) WriteClusterName(name string, owner *host.Owner) error {
	return s.write(func() error {
		_, err := s.host.WriteFile(host.File{Path: s.Dir() + clusterName, Data: []byte(name), Owner: owner})
		return err
	})
}

// WriteTokenKey puts the JWT key, unless it is empty, in the state's folder.
func (s Store) WriteTokenKey(key string, owner *host.Owner) error {
	if key == "" {
		return nil
	}
	return s.write(func() error {
		_, err := s.host.WriteFile(host.File{Path: s.Dir() + "/" + conffile.TokenKeyFile, Data: []byte(key), Mode: 0o600, Owner: owner, Fence: s.fence})
		return err
	})
}

// SavedAt returns when slurmctld last saved its jobs.
func (s Store) SavedAt() (time.Time, error) {
	return read(s, storageTimeout, func() (time.Time, error) {
		info, err := s.host.FS.Stat(s.Dir() + "/job_state")
		if err != nil {
			return time.Time{}, err
		}
		return info.ModTime(), nil
	})
}
