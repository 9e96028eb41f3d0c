package slurmctld

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover/guard"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail/mailer"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics/exporter"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// Program is where the charm puts a copy of its binary, which then runs [RunProgram].
const Program = service.Program

type (
	// Guard is for the simulated cluster to run.
	Guard = guard.Guard
	// GuardMachine is what a Guard runs on.
	GuardMachine = guard.Machine
)

// RunProgram does what a controller needs outside hooks. Its first argument says what:
//
//	gate, starting   systemd, before each start of slurmctld; an error prevents the start
//	stopped          systemd, after each end of slurmctld
//	guard, exporter  systemd, beside slurmctld
//	mail             slurmctld, for each mail
//	backup           an operator, on a unit that is being removed, which no action can reach
func RunProgram(ctx context.Context, args []string, out io.Writer) error {
	local := guard.Local()
	if len(args) == 3 && args[0] == "exporter" {
		return exporter.New(local.Host, args[2]).Serve(ctx, args[1])
	}
	if len(args) > 0 && args[0] == "mail" {
		return mailer.Send(ctx, local.Host, args[1:], os.Getenv)
	}
	switch strings.Join(args, " ") {
	case "gate":
		return local.Gate(ctx)
	case "starting":
		return BeforeStart(local.Host)
	case "stopped":
		return AfterStop(local.Host, os.Getenv)
	case "guard":
		watcher := guard.Guard{Machine: local, Log: slog.New(slog.NewTextHandler(out, nil))}
		return watcher.Run(ctx)
	case "backup":
		archive, err := LastBackup(ctx, local.Host)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(out, archive.Path)
		return err
	}
	return fmt.Errorf("usage: %s backup", Program)
}

// BeforeStart keeps a job id from being given out twice. It also refuses a start that would run a restored
// queue before its jobs are held, or carry on after a last backup.
func BeforeStart(h host.Host) error {
	place, err := state.PlaceFile.Load(h)
	if err != nil {
		return err
	}
	if !state.StartsAsStandby(h, place) {
		if err := cmp.Or(backups.CheckStart(h, place), removal.CheckStart(h, place)); err != nil {
			return err
		}
	}
	return state.BeforeStart(h)
}

// AfterStop records whether slurmctld has saved every job id. getenv gives systemd's account of how it ended.
func AfterStop(h host.Host, getenv func(string) string) error {
	switch getenv("EXIT_CODE") + " " + getenv("EXIT_STATUS") {
	case "exited 0":
		return state.AfterStop(h, state.Stopped)
	case "killed TERM":
		return state.AfterStop(h, state.Terminated)
	case "exited 1":
		return state.AfterStop(h, state.Fatal)
	}
	return state.AfterStop(h, state.Crashed)
}
