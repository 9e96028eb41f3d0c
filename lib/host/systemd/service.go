// Package systemd runs a daemon, and restarts it when its files change. [Service.Ensure] makes that
// restart even if the hook is killed between the write and the restart.
//
// The machines of package jujutest have a simulated systemd.
package systemd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	systemctlTimeout = 2 * time.Minute
	journalLines     = "40"
)

// Service is one systemd service.
type Service struct {
	Host host.Host
	Name string
	// Background makes a start return at once. It is for a daemon that is not ready until another answers.
	Background bool
}

// State is what systemd says of a service.
type State struct {
	// Active is systemd's word: active, activating, inactive, failed and so on.
	Active          string
	Enabled, Masked bool
	// PID is the main process, or "0".
	PID string
}

// Running reports whether the daemon is up. One that systemd keeps starting again is not.
func (s State) Running() bool { return s.Active == "active" || s.Active == "reloading" }

// Stopped reports whether the daemon is down and systemd will leave it so.
func (s State) Stopped() bool { return s.Active == "inactive" || s.Active == "failed" }

// State asks systemd about the service.
func (s Service) State(ctx context.Context) (State, error) {
	out, err := s.systemctl(ctx, "show", "--property=LoadState,ActiveState,UnitFileState,MainPID", s.Name)
	if err != nil {
		return State{}, fmt.Errorf("cannot read the state of %s: %w", s.Name, err)
	}
	values := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = value
	}
	return State{
		Active:  values["ActiveState"],
		Enabled: values["UnitFileState"] == "enabled",
		Masked:  values["LoadState"] == "masked",
		PID:     values["MainPID"],
	}, nil
}

// Journal returns the last lines that the daemon has logged to systemd in this boot.
func (s Service) Journal(ctx context.Context) string {
	out, _ := s.Host.Run(ctx, host.Command{
		Name:    "journalctl",
		Args:    []string{"--unit=" + s.Name, "--boot", "--lines=" + journalLines, "--output=cat", "--no-pager"},
		Timeout: systemctlTimeout,
	})
	return strings.ToValidUTF8(string(out), "?")
}

// Complaint returns the daemon's last line from "fatal: " on, or else from "error: " on, or else "".
func (s Service) Complaint(ctx context.Context) string {
	journal := s.Journal(ctx)
	for _, level := range []string{"fatal: ", "error: "} {
		if at := strings.LastIndex(journal, level); at >= 0 {
			line, _, _ := strings.Cut(journal[at:], "\n")
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// Restart starts the daemon afresh. Success does not mean that it stays up: ask the daemon.
func (s Service) Restart(ctx context.Context) error {
	if s.Background {
		return s.do(ctx, "restart", "--no-block")
	}
	return s.do(ctx, "restart")
}

// Reload asks the daemon to read its files again.
func (s Service) Reload(ctx context.Context) error { return s.do(ctx, "reload") }

// Stop stops the daemon and keeps it from starting at boot.
func (s Service) Stop(ctx context.Context) error {
	state, err := s.State(ctx)
	if err != nil {
		return err
	}
	if state.Enabled {
		if err := s.Disable(ctx); err != nil {
			return err
		}
	}
	if state.Stopped() {
		return nil
	}
	return s.do(ctx, "stop")
}

// Signal sends a signal, such as KILL, to every process of the daemon.
func (s Service) Signal(ctx context.Context, name string) error {
	return s.do(ctx, "kill", "--signal="+name)
}

// Disable keeps the daemon from starting at boot, and lets it run on.
func (s Service) Disable(ctx context.Context) error { return s.do(ctx, "disable") }

func (s Service) do(ctx context.Context, verb string, flags ...string) error {
	args := slices.Concat([]string{verb}, flags, []string{s.Name})
	if _, err := s.systemctl(ctx, args...); err != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, s.Name, err)
	}
	return nil
}

func (s Service) systemctl(ctx context.Context, args ...string) ([]byte, error) {
	return s.Host.Run(ctx, host.Command{Name: "systemctl", Args: args, Timeout: systemctlTimeout})
}
