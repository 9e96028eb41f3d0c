// Package service runs slurmctld and the charm's own program under systemd, for the subjects that start or stop them.
package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

// What the charm puts on a controller's machine.
const (
	// Program is a copy of the charm's binary. It runs as the gate, the guard, the exporter and the mailer.
	Program = paths.LibexecDir + "/muster-controller"
	// GuardName is the guard's name in systemd.
	GuardName = "muster-guard"
	// ExporterName is the exporter's name in systemd, and the name of its user.
	ExporterName = "muster-exporter"
	// MailServerPath holds the mailer's settings, for the user slurm alone.
	MailServerPath = paths.ConfDir + "/muster-mail.json"
	// DropQueuePath is the file that ends the wait of a controller that is being removed.
	DropQueuePath = paths.BootDir + "/drop-queue"
	// ShutdownPath holds the time, in Unix seconds, at which slurmctld last ended at Slurm's own request.
	ShutdownPath = paths.BootDir + "/shutdown"
)

// ProgramFile returns [Program] as it should be. It is a copy, since Juju replaces the charm's folder at a refresh.
func ProgramFile(env *step.Env) (host.File, error) {
	binary, err := env.Host.ReadFile(env.Unit.CharmDir() + "/dispatch")
	return host.File{Path: Program, Data: binary, Mode: 0o755}, err
}

// WriteProgram installs [Program].
func WriteProgram(env *step.Env) error {
	program, err := ProgramFile(env)
	if err != nil {
		return err
	}
	_, err = env.Host.WriteFile(program)
	return err
}

// Remove stops slurmctld, the guard and the exporter, and takes them out of systemd.
func Remove(ctx context.Context, env *step.Env) error {
	// A daemon that the guard has paused would save its stale state as it stopped.
	if guard, _ := state.GuardFile.Load(env.Host); guard.Paused {
		_ = env.Daemon.Signal(ctx, "KILL")
	}
	daemonErr := env.Daemon.Remove(ctx)
	guardErr := removeGuard(ctx, env.Host)
	exporterErr := systemd.Service{Host: env.Host, Name: ExporterName}.Remove(ctx)
	if err := cmp.Or(daemonErr, guardErr, exporterErr); err != nil {
		return err
	}
	if env.Store.Directory != "" {
		// The other units ignore a report that stays behind, once it is old.
		_ = env.Store.RemoveReport(env.Unit.Name())
	}
	return machine.RemoveFiles(env.Host, Program, DropQueuePath, MailServerPath)
}

// EmptyPlugstack empties the packages' own plugstack.conf, whose include of nothing logs an error for each job.
func EmptyPlugstack(h host.Host) error {
	const plugstack = paths.ConfDir + "/plugstack.conf"
	const includes = plugstack + ".d/*.conf"
	data, _ := h.ReadFile(plugstack)
	included, _ := afero.Glob(h.FS, includes)
	if len(included) > 0 || strings.TrimSpace(string(data)) != "include "+includes {
		return nil
	}
	_, err := h.WriteFile(host.File{Path: plugstack})
	return err
}
