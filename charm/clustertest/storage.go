package clustertest

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
)

// SharedStorage is a value for state-directory. Every machine has it mounted until a test says otherwise.
const SharedStorage = "/srv/slurmctld-statefs"

// Storage is how the shared storage behaves on one machine.
type Storage string

// The conditions of the shared storage.
const (
	Mounted   Storage = "mounted"
	Unmounted Storage = "not mounted"
	Hanging   Storage = "hanging"
	Full      Storage = "full"
)

// SetStorage changes how the machine sees [SharedStorage].
func (m *Machine) SetStorage(storage Storage) {
	m.cluster.Slurm.InControl() // This query makes the saves that are due, before the storage changes.
	m.storage = storage
	mounts := "/dev/sda1 / ext4 rw 0 0\n"
	if storage == Unmounted {
		m.Juju.Mount("", nil)
	} else {
		mounts += "files:/slurm " + SharedStorage + " nfs4 rw 0 0\n"
		m.Juju.Mount(SharedStorage, view{Fs: m.cluster.storage, machine: m})
	}
	m.WriteFile("/proc/mounts", mounts)
}

// Storage returns what was last given to [Machine.SetStorage].
func (m *Machine) Storage() Storage { return m.storage }

// view is the shared storage as one machine sees it, with that machine's faults. A hanging call fails at once, with the
// error that its timeout would give.
type view struct {
	afero.Fs
	machine *Machine
}

func (v view) fault(name string, writes bool) error {
	switch storage := v.machine.storage; {
	case storage == Hanging:
		return &fs.PathError{Op: "open", Path: name, Err: machine.ErrHung}
	case storage == Full && writes:
		return &fs.PathError{Op: "write", Path: name, Err: syscall.ENOSPC}
	}
	return nil
}

func (v view) Open(name string) (afero.File, error) { return v.OpenFile(name, os.O_RDONLY, 0) }

func (v view) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	flag &^= machine.OpenDirect
	if err := v.fault(name, flag != os.O_RDONLY); err != nil {
		return nil, err
	}
	return v.Fs.OpenFile(name, flag, mode)
}

func (v view) Stat(name string) (fs.FileInfo, error) {
	if err := v.fault(name, false); err != nil {
		return nil, err
	}
	return v.Fs.Stat(name)
}

func (v view) Remove(name string) error {
	if err := v.fault(name, false); err != nil {
		return err
	}
	return v.Fs.Remove(name)
}
