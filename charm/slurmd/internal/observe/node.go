// Package observe reads a compute node's machine, and what Slurm says of it. It decides nothing.
package observe

import (
	"context"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/slurm"
)

const requestTimeout = 15 * time.Second

// Client returns the client through which a node asks Slurm.
func Client(h host.Host) *slurm.Client { return slurm.NewClient(h, slurm.WithTimeout(requestTimeout)) }

// Node reads Slurm's record of this machine's node.
func Node(ctx context.Context, h host.Host, name string) (slurm.Node, error) {
	return claim.Node(ctx, h, Client(h), name)
}

// Daemon returns the slurmd service.
func Daemon(h host.Host) systemd.Service { return health.Slurmd(h) }

// Look reads the jobs of a leaving node. drainErr is why Slurm has not confirmed that it is drained.
func Look(ctx context.Context, h host.Host, node string, drainErr error) (look decide.Look) {
	if look.Err = drainErr; drainErr == nil {
		look.Jobs, look.Err = Client(h).JobsOn(ctx, node)
	}
	if !look.Answered() {
		look.Machine, look.Slurmd = health.LocalJobs(ctx, h, node), Slurmd(ctx, h)
	}
	look.Sessions, look.Now = hold.Sessions(h), h.Clock.Now()
	return look
}

// Slurmd reads the state of the daemon.
func Slurmd(ctx context.Context, h host.Host) decide.Slurmd {
	state, err := Daemon(h).State(ctx)
	checks, checksErr := health.Current(h)
	starting := err == nil && !state.Running() && !state.Stopped()
	return decide.Slurmd{
		Unknown: err != nil, Running: state.Running(), Stopped: state.Stopped(), Masked: state.Masked,
		NeverStarted: checksErr == nil && !checks.Admitted || starting && state.Enabled && neverUp(ctx, h),
		TurnedAway:   starting && slurm.TurnedAway(Daemon(h).Journal(ctx)),
	}
}

// neverUp reports whether slurmd has not been up since the boot. systemd may forget that of a disabled service.
func neverUp(ctx context.Context, h host.Host) bool {
	const property = "ActiveEnterTimestampMonotonic"
	out, _ := h.Run(ctx, host.Command{Name: "systemctl", Args: []string{"show", "--property=" + property, "slurmd"}, Timeout: requestTimeout})
	return strings.Contains(string(out), property+"=0\n")
}
