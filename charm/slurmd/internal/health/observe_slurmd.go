package health

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// handoverPause gives a reconfigure that is under way the time to reach this node.
const handoverPause = 5 * time.Second

// observeSlurmd believes a fault only if it sees the fault twice in one slurmd process.
func observeSlurmd(ctx context.Context, h host.Host, node string) slurmdObservation {
	first := sampleSlurmd(ctx, h)
	if !first.cannotSign && !first.stale {
		return first
	}
	if err := h.Clock.Sleep(ctx, handoverPause); err != nil {
		return slurmdObservation{}
	}
	second := sampleSlurmd(ctx, h)
	if second.pid != first.pid {
		return slurmdObservation{}
	}
	if !second.stale {
		return second
	}
	seen, err := local.NodeThrough(ctx, h, quickClient(h), node)
	if err != nil || isLeaving(seen) {
		return slurmdObservation{}
	}
	second.busy = hasJob(seen)
	return second
}

// sampleSlurmd makes one request, by the path that a job step's requests take. Slurm would not notice the fault:
// slurmctld sends each configuration once, and keeps a node in service that has missed one.
func sampleSlurmd(ctx context.Context, h host.Host) slurmdObservation {
	service := local.Slurmd(h)
	state, err := service.State(ctx)
	if err != nil || !state.Running() {
		return slurmdObservation{}
	}
	seen := slurmdObservation{pid: state.PID}
	seen.refusal = slurm.RefusedReconfigure(service.Journal(ctx))
	client := slurm.NewClient(h, slurm.WithTimeout(requestTimeout), slurm.WithConfigFile(paths.CachedConf))
	config, err := client.Config(ctx)
	seen.answered = err == nil
	seen.stale = strings.HasPrefix(config.Get("HASH_VAL"), "Different") && !hasSameIDs(h, config)
	seen.cannotSign = errors.Is(err, slurm.ErrCannotSign)
	return seen
}

// fileIDs matches what the controller's charm writes into SlurmctldParameters to identify its files.
var fileIDs = regexp.MustCompile(`muster_layout=\w+,muster_conf=\w+`)

// hasSameIDs overlooks a difference that no node needs, such as the FirstJobId of a controller that has crashed.
func hasSameIDs(h host.Host, config slurm.Config) bool {
	cached, _ := h.ReadFile(paths.CachedConf)
	loaded := fileIDs.FindString(config.Get("SlurmctldParameters"))
	return loaded != "" && loaded == string(fileIDs.Find(cached))
}
