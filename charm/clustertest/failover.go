package clustertest

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
)

// SharedStorage is a value for state-directory. Every machine has it mounted until a test says otherwise.
const SharedStorage = "/srv/slurmctld-statefs"

const (
	guardService     = "muster-guard"
	controllerDropIn = "/etc/systemd/system/slurmctld.service.d/50-muster.conf"
)

// Storage is how the shared storage behaves on one machine.
type Storage string

// The ways.
const (
	Mounted   Storage = "mounted"
	Unmounted Storage = "not mounted"
	Hanging   Storage = "hanging"
	Full      Storage = "full"
)

// SetStorage changes how the machine sees [SharedStorage].
func (m *Machine) SetStorage(storage Storage) {
	m.cluster.Slurm.InControl() // What was due until now met the storage as it was.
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

// view is the shared storage with one machine's faults. A hang fails at once, with the error that waiting would end in.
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

// InControl returns the controller unit whose slurmctld is in control, or "".
func (c *Cluster) InControl() string {
	for _, unit := range c.Model.Units(ControllerApp) {
		if c.machines[unit.Machine()].Slurm == c.Slurm.InControl() {
			return unit.Name()
		}
	}
	return ""
}

// StateDir returns the StateSaveLocation in the machine's slurm.conf.
func (m *Machine) StateDir() string {
	_, rest, _ := strings.Cut(m.ReadFile("/etc/slurm/slurm.conf"), "\nStateSaveLocation=")
	dir, _, _ := strings.Cut(rest, "\n")
	return dir
}

func (m *Machine) guardMachine(h host.Host) slurmctld.GuardMachine {
	return slurmctld.GuardMachine{Host: h, Connect: func(_ context.Context, address string) error {
		err := os.ErrDeadlineExceeded
		for _, other := range m.cluster.all {
			switch {
			case other.Juju.Address() != address:
			case other.Slurm.Listens(m.Slurm):
				return nil
			case other.Juju.IsOn() && m.Slurm.Reaches(other.Slurm):
				err = syscall.ECONNREFUSED
			}
		}
		return err
	}}
}

// TakeOver is scontrol takeover, for the standby on this machine.
func (m *Machine) TakeOver() {
	const shutdownPath = "/run/muster/shutdown"
	primary := m.cluster.bySlurm[m.cluster.Slurm.InControl()]
	if strings.Contains(primary.ReadFile(controllerDropIn), shutdownPath) {
		primary.WriteFile(shutdownPath, fmt.Sprintln(m.cluster.Now().Unix()))
	}
	primary.System.Crash("slurmctld")
	// The standby gives the primary 2 seconds to save, and pings it a second later.
	m.cluster.Model.Clock().AfterFunc(3*time.Second, m.Slurm.FinishTakeover)
}

// startController is systemd's start of slurmctld, with the gate if its settings have one.
func (m *Machine) startController() error {
	if !m.System.Running("slurmctld") && strings.Contains(m.ReadFile(controllerDropIn), " gate\n") {
		h := host.Host{FS: m.Juju.FS(), Clock: m.cluster.Model.Clock()}
		if err := m.guardMachine(h).Gate(context.Background()); err != nil {
			return err
		}
	}
	if err := m.beforeControllerStarts(); err != nil {
		return err
	}
	err := m.Slurm.StartSlurmctld()
	if err != nil && !m.System.Running("slurmctld") {
		m.afterControllerEnds(endedFatally)
	}
	if err != nil {
		m.restoreFallback()
	}
	return err
}

func (m *Machine) onSignal(signal string) {
	if signal != "CONT" && m.cluster.BeforeFencing != nil {
		m.cluster.BeforeFencing()
	}
	if signal != "KILL" {
		m.Slurm.PauseSlurmctld(signal == "STOP")
	}
}

// startGuard runs the guard until its service stops.
func (m *Machine) startGuard() {
	m.guards++
	run := m.guards
	m.cluster.Model.Clock().AfterFunc(0, func() {
		m.Juju.Go(func(ctx context.Context, h host.Host) {
			guard := slurmctld.Guard{Machine: m.guardMachine(h), Log: slog.New(slog.DiscardHandler)}
			for err := error(nil); err == nil && m.guards == run; err = h.Clock.Sleep(ctx, 3*time.Second) {
				m.cluster.Slurm.InControl() // The heartbeat is written only when Slurm is used.
				_ = guard.Look(ctx)
			}
		})
	})
}
