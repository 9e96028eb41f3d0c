package health

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// handoverPause gives a reconfigure that is under way the time to reach this node.
const handoverPause = 5 * time.Second

// Slurmd returns the slurmd service.
func Slurmd(h host.Host) systemd.Service {
	return systemd.Service{Host: h, Name: "slurmd", Background: true}
}

// lookAtDaemon believes a fault only if it sees that twice in one process.
func lookAtDaemon(ctx context.Context, h host.Host, node string) decide.DaemonLook {
	first := sampleDaemon(ctx, h)
	if !first.CannotSign && !first.Stale {
		return first
	}
	if h.Clock.Sleep(ctx, handoverPause) != nil {
		return decide.DaemonLook{}
	}
	second := sampleDaemon(ctx, h)
	if second.PID != first.PID {
		return decide.DaemonLook{}
	}
	if !second.Stale {
		return second
	}
	seen, err := claim.Node(ctx, h, slurm.NewClient(h, slurm.WithTimeout(requestTimeout)), node)
	if err != nil || isLeaving(seen) {
		return decide.DaemonLook{}
	}
	second.Busy = seen.State == slurm.NodeMixed || seen.State == slurm.NodeAllocated || seen.Flags.HasAny(slurm.FlagCompleting)
	return second
}

// isLeaving spares a node that takes no more jobs. Started afresh, its slurmd may find its name or its
// controller gone.
func isLeaving(node slurm.Node) bool {
	cause, _ := membership.CauseOf(node.Reason)
	return node.OutOfService() && cause == membership.CauseLeaving
}

// sampleDaemon makes one request, as a job step would. slurmctld sends a node each configuration once, and
// keeps a node in service that has missed one.
func sampleDaemon(ctx context.Context, h host.Host) decide.DaemonLook {
	state, err := Slurmd(h).State(ctx)
	if err != nil || !state.Running() {
		return decide.DaemonLook{}
	}
	look := decide.DaemonLook{PID: state.PID, Refusal: slurm.RefusedReconfigure(Slurmd(h).Journal(ctx))}
	config, err := slurm.NewClient(h, slurm.WithTimeout(requestTimeout), slurm.WithConfigFile(claim.CachedConfPath)).Config(ctx)
	look.Answered = err == nil
	look.Stale = strings.HasPrefix(config.Get("HASH_VAL"), "Different") && !hasSameIDs(h, config)
	look.CannotSign = errors.Is(err, slurm.ErrCannotSign)
	return look
}

// fileIDs matches what the controller's charm writes into SlurmctldParameters to identify its files.
var fileIDs = regexp.MustCompile(`muster_layout=\w+,muster_conf=\w+`)

// hasSameIDs overlooks a difference that no node needs, such as the FirstJobId of a controller that has crashed.
func hasSameIDs(h host.Host, config slurm.Config) bool {
	cached, _ := h.ReadFile(claim.CachedConfPath)
	loaded := fileIDs.FindString(config.Get("SlurmctldParameters"))
	return loaded != "" && loaded == string(fileIDs.Find(cached))
}

// checkDaemon returns what is known of slurmd afterwards, and restarts it if that may cure it.
func checkDaemon(ctx context.Context, h host.Host, node string, state decide.Health) (decide.Daemon, error) {
	if !state.Admitted {
		return state.Daemon, nil
	}
	look := lookAtDaemon(ctx, h, node)
	next, restart := state.Daemon.After(look, h.Clock.Now().UTC())
	if !restart {
		return next, nil
	}
	// slurmd kills its health check as it stops, so the restart is recorded first.
	state.Daemon.RepairedAt = next.RepairedAt
	if err := stateFile.Save(h, state); err != nil {
		return next, err
	}
	// If this fails, the next run finds the fault again and fails the node.
	_ = Slurmd(h).Restart(ctx)
	return next, nil
}
