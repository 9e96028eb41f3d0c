package health

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// checkSite runs health-check-command, and returns the breakdowns that there are afterwards.
func checkSite(ctx context.Context, h host.Host, in inputs, before decide.Breakdowns) (decide.Finding, decide.Breakdowns) {
	command := in.settings.Command
	if len(command) == 0 {
		return decide.Found(decide.Passed, "health-check-command is not set"), decide.Breakdowns{}
	}
	if before.Group != 0 && slices.ContainsFunc(machine.Processes(h), func(p machine.Process) bool { return p.Group == before.Group }) {
		return before.StillHung()
	}
	out, err := h.Runner.Run(ctx, host.Command{Name: command[0], Args: command[1:], Env: in.metadata.environment(), Timeout: decide.SiteTimeout, MayBeRemote: true})
	return decide.Site(out, slurm.CleanReason((&host.ExitError{Name: command[0], Output: out}).Error()), err, before)
}
