package slurmd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
)

// HealthProgram is the name under which the charm's binary runs [RunHealth].
const HealthProgram = decide.HealthProgram

const (
	gateArgument = "gate"
	holdArgument = "hold"
	joinArgument = "join"
)

// RunHealth is the program that checks the node outside any hook. Slurm runs it with no arguments.
// systemd runs it with the argument "gate" before each start of slurmd, which an error prevents.
// With "hold" it waits for the jobs of a unit that has left the controller's machine, and with
// "join" for the node to enter service.
func RunHealth(ctx context.Context, h host.Host, args []string) error {
	switch {
	case len(args) == 0:
		return health.Periodic(ctx, h)
	case slices.Equal(args, []string{gateArgument}):
		if err := health.Gate(ctx, h); err != nil {
			return err
		}
		return claim.Confirm(ctx, h)
	case slices.Equal(args, []string{holdArgument}):
		return holdDetached(ctx, h)
	case slices.Equal(args, []string{joinArgument}):
		return watchJoining(ctx, h)
	}
	return fmt.Errorf("%s is for Slurm and systemd to run; use the check-health action", HealthProgram)
}

// runOutside starts [RunHealth] in a service of its own, which outlives the hook.
func runOutside(ctx context.Context, h host.Host, argument, description string, flags ...string) error {
	args := slices.Concat([]string{"--collect", "--description=" + description}, flags, []string{settings.HealthCheckProgram, argument})
	_, err := h.Run(ctx, host.Command{Name: "systemd-run", Args: args, Timeout: time.Minute})
	return err
}

// installChecks copies the binary, since Juju replaces the charm's folder at a refresh.
func (w *worker) installChecks(defined decide.Definition) error {
	h := w.unit.Host()
	program, err := h.ReadFile(w.unit.CharmDir() + "/dispatch")
	if err != nil {
		return fmt.Errorf("cannot install %s: %w", HealthProgram, err)
	}
	if _, err := h.WriteFile(host.File{Path: settings.HealthCheckProgram, Data: program, Mode: 0o755}); err != nil {
		return err
	}
	figure := func(n int64) string { return strconv.FormatInt(n, 10) }
	return health.Configure(h, w.options.checks, slices.Concat(health.Metadata{
		{Name: health.NodeNameVariable, Value: w.name},
		{Name: "MUSTER_PARTITION", Value: w.unit.App()},
		{Name: health.RealMemoryVariable, Value: figure(decide.Number(defined.Params, "RealMemory"))},
		{Name: health.MemSpecLimitVariable, Value: figure(decide.Number(defined.Params, "MemSpecLimit"))},
		{Name: "MUSTER_CPUS", Value: strconv.FormatUint(settings.CPUs(defined.Params), 10)},
		{Name: health.UnitVariable, Value: w.unit.Name()},
		{Name: "MUSTER_MACHINE", Value: w.unit.MachineID()},
		{Name: "MUSTER_ZONE", Value: w.unit.Zone()},
		{Name: "MUSTER_FORMAT_VERSION", Value: "1"},
	}, w.options.metadata))
}

func removeChecks(h host.Host) error {
	if _, err := h.RemoveFile(settings.HealthCheckProgram); err != nil {
		return err
	}
	return health.Forget(h)
}
