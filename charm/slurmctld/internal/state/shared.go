package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
)

// failoverDir holds what the controllers tell each other. It is no part of a backup or of a move.
const failoverDir = "muster-failover"

// heartbeatName is the file that the slurmctld in control rewrites, if there is a standby. Without the file, no standby takes over.
const heartbeatName = "heartbeat"

// spareSpace is how much the storage must have free beside what Slurm is about to write.
const spareSpace = 1 << 20

// sizeTimeout limits the look at the size of Slurm's jobs.
const sizeTimeout = 2 * time.Second

// ErrNotMounted means that the shared directory does not show the cluster's state.
var ErrNotMounted = errors.New("is not mounted")

func sharedFile[T any](s Store, name string) stored.File[T] {
	return stored.File[T]{Path: s.Directory + "/" + failoverDir + "/" + name + ".json", Version: 1}
}

func (s Store) reportFile(unit string) stored.File[Report] {
	return sharedFile[Report](s, "unit-"+strings.ReplaceAll(unit, "/", "-"))
}

// load tries twice, since NFS fails the read of a file that another machine has just replaced.
func load[T any](s Store, file stored.File[T]) (T, error) {
	if value, err := file.Load(s.host); !errors.Is(err, syscall.ESTALE) {
		return value, err
	}
	return file.Load(s.host)
}

func (s Store) readControl() (Control, error) {
	control, err := load(s, sharedFile[Control](s, "control"))
	if err == nil && control.Unit == "" {
		err = fmt.Errorf("the shared storage at %s %w, or has lost the cluster's state", path.Dir(s.Directory), ErrNotMounted)
	}
	return control, err
}

// ReadShared returns all that the controllers have told each other.
func (s Store) ReadShared(timeout time.Duration) Shared {
	shared, err := read(s, timeout, func() (shared Shared, err error) {
		shared.Control, err = s.readControl()
		if err != nil {
			return shared, err
		}
		shared.Published, err = load(s, sharedFile[Published](s, "files"))
		if err != nil {
			return shared, err
		}
		entries, err := afero.ReadDir(s.host.FS, s.Directory+"/"+failoverDir)
		for _, entry := range entries {
			if name := strings.TrimSuffix(entry.Name(), ".json"); strings.HasPrefix(name, "unit-") {
				report, err := load(s, sharedFile[Report](s, name))
				if err != nil {
					return shared, err
				} else if report.Unit != "" {
					shared.Reports = append(shared.Reports, report)
				}
			}
		}
		return shared, err
	})
	if err != nil {
		return Shared{Err: err}
	}
	return shared
}

// Claim records who is in control, unless another has done so since the store was opened.
func (s Store) Claim(control Control) error {
	file := sharedFile[Control](s, "control")
	file.Fence = s.fence
	return s.write(func() error { return file.Save(s.host, control) })
}

// Publish gives every controller the files to start from. It does nothing for a store that is not shared.
func (s Store) Publish(files Published) error {
	if !s.isShared() {
		return nil
	}
	file := sharedFile[Published](s, "files")
	file.Fence = s.fence
	return s.write(func() error { return file.Save(s.host, files) })
}

// WriteReport replaces a unit's report. It also fails if Slurm would have no space to save its jobs.
func (s Store) WriteReport(report Report, timeout time.Duration) error {
	err := s.do(timeout, func() error { return s.reportFile(report.Unit).Save(s.host, report) })
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || err == nil && s.lacksSpace() {
		return fmt.Errorf("the shared storage at %s is full", path.Dir(s.Directory))
	}
	return err
}

// lacksSpace does not open job_state, which the slurmctld in control keeps replacing. Even its size can be
// out of reach for a while after that machine has died, and the storage is not at fault for that.
func (s Store) lacksSpace() bool {
	full, _ := read(s, sizeTimeout, func() (bool, error) {
		jobs, err := s.host.FS.Stat(s.Directory + "/job_state")
		if err != nil {
			return false, err
		}
		folder, err := s.host.FS.Open(s.Directory)
		if err != nil {
			return false, err
		}
		defer folder.Close()
		free, known := machine.FreeBytes(folder)
		return known && free < jobs.Size()+spareSpace, nil
	})
	return full
}

// RemoveReport withdraws a unit.
func (s Store) RemoveReport(unit string) error {
	return s.do(storageTimeout, func() error { _, err := s.host.RemoveFile(s.reportFile(unit).Path); return err })
}

// Heartbeat is Slurm's own sign of life. The zero value means that there is none.
type Heartbeat struct {
	Time time.Time
	// Index is the writer's place among the controllers in slurm.conf.
	Index int
}

// ReadHeartbeat returns the latest one.
func (s Store) ReadHeartbeat(timeout time.Duration) (Heartbeat, error) {
	return read(s, timeout, func() (Heartbeat, error) {
		data, err := s.host.ReadFile(s.Directory + "/" + heartbeatName)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
			return Heartbeat{}, nil
		} else if len(data) < 16 {
			return Heartbeat{}, err
		}
		return Heartbeat{Time: time.Unix(int64(binary.BigEndian.Uint64(data)), 0), Index: int(binary.BigEndian.Uint64(data[8:]))}, nil
	})
}

// PreventTakeover keeps the standbys from taking over until this unit's slurmctld, which is stopped, runs again.
func (s Store) PreventTakeover() error {
	return s.write(func() error { _, err := s.host.RemoveFile(s.Dir() + "/" + heartbeatName); return err })
}
