package slurmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/identity"
	"github.com/muster-hpc/muster/charm/slurmd/internal/joining"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
)

// HealthProgram is the name under which the charm's binary runs [RunHealth].
const HealthProgram = local.HealthProgram

// RunHealth is the program that looks after the node outside any hook.
//
//   - Slurm runs it with no arguments, for the health checks.
//   - systemd runs it with "gate" before each start of slurmd. An error prevents the start.
//   - With "hold" it waits for the jobs of a unit that has left a controller's machine.
//   - With "join" it waits for the node to enter service.
func RunHealth(ctx context.Context, h host.Host, args []string) error {
	switch {
	case len(args) == 0:
		return health.Periodic(ctx, h)
	case slices.Equal(args, []string{local.GateArgument}):
		if err := health.Gate(ctx, h); err != nil {
			return err
		}
		return identity.Confirm(ctx, h)
	case slices.Equal(args, []string{local.HoldArgument}):
		return hold.RunDetached(ctx, h, health.GateClosed, cleanUp)
	case slices.Equal(args, []string{local.JoinArgument}):
		return joining.RunWatcher(ctx, h)
	}
	return fmt.Errorf("%s is for Slurm and systemd to run; use the check-health action", HealthProgram)
}
