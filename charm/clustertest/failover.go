package clustertest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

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
	_, rest, _ := strings.Cut(m.ReadFile(paths.SlurmConf), "\nStateSaveLocation=")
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

// TakeOver simulates scontrol takeover by the standby on this machine.
func (m *Machine) TakeOver() {
	const shutdownPath = paths.BootDir + "/shutdown"
	primary := m.cluster.bySlurm[m.cluster.Slurm.InControl()]
	if strings.Contains(primary.ReadFile(controllerDropIn), shutdownPath) {
		primary.WriteFile(shutdownPath, fmt.Sprintln(m.cluster.Now().Unix()))
	}
	primary.System.Crash("slurmctld")
	// The standby gives the primary 2 seconds to save, and pings it a second later.
	m.cluster.Model.Clock().AfterFunc(3*time.Second, m.Slurm.FinishTakeover)
}

// startController simulates systemd's start of slurmctld. The guard's gate runs first, if the drop-in has it.
func (m *Machine) startController() error {
	if !m.System.Running("slurmctld") && strings.Contains(m.ReadFile(controllerDropIn), " gate\n") {
		if err := m.guardMachine(m.systemHost()).Gate(context.Background()); err != nil {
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
			for m.guards == run {
				m.cluster.Slurm.InControl() // The simulated Slurm writes its heartbeat only when it is queried.
				_ = guard.Look(ctx)
				if err := h.Clock.Sleep(ctx, 3*time.Second); err != nil {
					return
				}
			}
		})
	})
}
