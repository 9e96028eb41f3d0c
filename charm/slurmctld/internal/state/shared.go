package state

import (
	"errors"
	"fmt"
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

// spareSpace is how much the storage must have free beyond what Slurm is about to write.
const spareSpace = 1 << 20

// sizeTimeout limits the guard's reads of job_state's size and header.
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
	value, err := file.Load(s.host)
	if errors.Is(err, syscall.ESTALE) {
		return file.Load(s.host)
	}
	return value, err
}

func (s Store) readControl() (Control, error) {
	control, err := load(s, sharedFile[Control](s, "control"))
	if err == nil && control.Unit == "" {
		err = fmt.Errorf("the shared storage at %s %w, or has lost the cluster's state", path.Dir(s.Directory), ErrNotMounted)
	}
	return control, err
}

// ReadShared returns the control record, the published files and every controller's report.
func (s Store) ReadShared(timeout time.Duration) Shared {
	shared, err := read(s, timeout, s.readShared)
	if err != nil {
		return Shared{Err: err}
	}
	return shared
}

func (s Store) readShared() (Shared, error) {
	control, err := s.readControl()
	if err != nil {
		return Shared{}, err
	}
	published, err := load(s, sharedFile[Published](s, "files"))
	if err != nil {
		return Shared{}, err
	}
	reports, err := s.readReports()
	return Shared{Control: control, Published: published, Reports: reports}, err
}

func (s Store) readReports() ([]Report, error) {
	entries, err := afero.ReadDir(s.host.FS, s.Directory+"/"+failoverDir)
	if err != nil {
		return nil, err
	}
	var reports []Report
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".json")
		if !strings.HasPrefix(name, "unit-") {
			continue
		}
		report, err := load(s, sharedFile[Report](s, name))
		if err != nil {
			return nil, err
		}
		if report.Unit != "" {
			reports = append(reports, report)
		}
	}
	return reports, nil
}

// Claim replaces the control record, unless another unit has replaced it since the store was opened.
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
	isFull := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if err == nil {
		isFull = s.lacksSpace()
	}
	if isFull {
		return fmt.Errorf("the shared storage at %s is full", path.Dir(s.Directory))
	}
	return err
}

// lacksSpace reports whether another job_state would not fit. It does not open that file, which the slurmctld in
// control keeps replacing. It ignores errors: after that slurmctld's machine has died, NFS can block even a stat of
// the file for a while, although the storage works.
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

// RemoveReport deletes a unit's report.
func (s Store) RemoveReport(unit string) error {
	return s.do(storageTimeout, func() error {
		_, err := s.host.RemoveFile(s.reportFile(unit).Path)
		return err
	})
}
