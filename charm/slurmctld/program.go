package slurmctld

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/exporter"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/guard"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/mailer"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// Program is where the charm puts a copy of its binary, which then runs [RunProgram].
const Program = pass.Program

type (
	// Guard is for the simulated cluster to run.
	Guard = guard.Guard
	// GuardMachine is what it runs on.
	GuardMachine = guard.Machine
)

// RunProgram does what a controller needs outside hooks. systemd runs it with "gate" and "starting" before each
// start of slurmctld, which an error prevents, with "stopped" after each end, and with "guard" or "exporter" beside it.
// slurmctld runs it with "mail".
// An operator runs it with "backup" on a unit that is being removed, which no action can reach.
func RunProgram(ctx context.Context, args []string, out io.Writer) error {
	machine := guard.Local()
	if len(args) == 3 && args[0] == "exporter" {
		return exporter.New(machine.Host, args[2]).Serve(ctx, args[1])
	} else if len(args) > 0 && args[0] == "mail" {
		return mailer.Send(ctx, machine.Host, args[1:], os.Getenv)
	}
	switch strings.Join(args, " ") {
	case "gate":
		return machine.Gate(ctx)
	case "starting":
		return BeforeStart(machine.Host)
	case "stopped":
		return AfterStop(machine.Host, os.Getenv)
	case "guard":
		return (&guard.Guard{Machine: machine, Log: slog.New(slog.NewTextHandler(out, nil))}).Run(ctx)
	case "backup":
		archive, err := LastBackup(ctx, machine.Host)
		if err == nil {
			_, err = fmt.Fprintln(out, archive.Path)
		}
		return err
	}
	return fmt.Errorf("usage: %s backup", Program)
}

// LastBackup makes a backup outside any hook, and leaves slurmctld stopped, so that nothing changes afterwards.
func LastBackup(ctx context.Context, h host.Host) (backup.Archive, error) {
	place, err := state.PlaceFile.Load(h)
	if err != nil {
		return backup.Archive{}, err
	} else if place.Directory != "" {
		return backup.Archive{}, errors.New("the state is on shared storage; add a unit, and this one hands over to it")
	}
	w, err := observe.WithoutJuju(ctx, h, place)
	if err != nil {
		return backup.Archive{}, err
	}
	manifest, err := decide.LastManifest(w)
	if err != nil {
		return backup.Archive{}, err
	}
	return state.Open(h, pass.Store{}).StopAndArchive(ctx, manifest)
}
