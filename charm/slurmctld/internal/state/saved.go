package state

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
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

// ReadSaved reports whether the folder holds saved jobs, and which cluster they belong to.
func (s Store) ReadSaved() (Saved, error) {
	return read(s, storageTimeout, func() (Saved, error) {
		data, _ := s.host.ReadFile(s.Dir() + clusterName)
		name, id, _ := strings.Cut(strings.TrimSpace(string(data)), "|")
		// Slurm renames job_state to job_state.old before it puts the new file in place, and can start from either.
		hasJobs := machine.Exists(s.host, s.Dir()+"/job_state") || machine.Exists(s.host, s.Dir()+"/job_state.old")
		return Saved{HasJobs: hasJobs, ClusterName: name, ClusterID: id}, nil
	})
}

// WriteClusterName sets the cluster's name in the state, and drops slurmdbd's id.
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

// jobStateHeader is how every release of Slurm begins job_state, in network byte order.
type jobStateHeader struct {
	NameLength uint32
	Name       [len("PROTOCOL_VERSION\x00")]byte
	Version    uint16
	Time       int64
	NextJobID  uint32
}

// SavedNextJobID returns the next job id according to the saved state, or 0 if there is no state.
func (s Store) SavedNextJobID() (uint32, error) { return s.savedNextJobID(storageTimeout) }

func (s Store) savedNextJobID(timeout time.Duration) (uint32, error) {
	return read(s, timeout, func() (uint32, error) {
		file, err := s.host.FS.Open(s.Dir() + "/job_state")
		if errors.Is(err, fs.ErrNotExist) {
			file, err = s.host.FS.Open(s.Dir() + "/job_state.old")
		}
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		}
		if err != nil {
			return 0, err
		}
		defer file.Close()
		var header jobStateHeader
		err = binary.Read(file, binary.BigEndian, &header)
		isTruncated := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		isMalformed := err == nil && int(header.NameLength) != len(header.Name)
		if isTruncated || isMalformed {
			// An error here would prevent the start, and slurmctld's own message about such a file is more useful.
			return 0, nil
		}
		return header.NextJobID, err
	})
}
