package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// HealthProgram is the name of the copy of the charm's binary that runs outside hooks.
const HealthProgram = "muster-health"

// The arguments of [HealthProgram]. With none, it runs the health checks.
const (
	// GateArgument decides whether slurmd may start.
	GateArgument = "gate"
	// HoldArgument waits for the jobs of a unit that has left a controller's machine.
	HoldArgument = "hold"
	// JoinArgument waits for the node to enter service.
	JoinArgument = "join"
)

// InstallProgram copies the charm's binary, since Juju replaces the charm's folder at a refresh.
func InstallProgram(h host.Host, charmDir string) error {
	program, err := h.ReadFile(charmDir + "/dispatch")
	if err != nil {
		return fmt.Errorf("cannot install %s: %w", HealthProgram, err)
	}
	_, err = h.WriteFile(host.File{Path: paths.HealthCheckProgram, Data: program, Mode: 0o755})
	return err
}

// RemoveProgram undoes [InstallProgram].
func RemoveProgram(h host.Host) error {
	_, err := h.RemoveFile(paths.HealthCheckProgram)
	return err
}

// StartProgram starts [HealthProgram] in a service of its own, which outlives the hook. flags are for systemd-run.
func StartProgram(ctx context.Context, h host.Host, argument, description string, flags ...string) error {
	args := slices.Concat([]string{"--collect", "--description=" + description}, flags, []string{paths.HealthCheckProgram, argument})
	_, err := h.Run(ctx, host.Command{Name: "systemd-run", Args: args, Timeout: time.Minute})
	return err
}
