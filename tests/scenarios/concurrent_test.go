package scenarios

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// overlap lets the controller read Slurm beside the rest of its pass, as it does on a real machine. Only the
// simulated Slurm is locked. One lock for all would put the two goroutines in order, and hide their
// races from the detector.
type overlap struct {
	juju.Tools
	slurm sync.Mutex
	// reading is closed once the pass has begun to read Slurm.
	reading chan struct{}
	seen    *atomic.Int64
}

// Call holds up the pass's next question to Juju until Slurm is being read.
func (o *overlap) Call(ctx context.Context, call juju.ToolCall) (host.Output, error) {
	if call.Name == "relation-ids" && slices.Contains(call.Args, "slurmctld-peer") {
		select {
		case <-o.reading:
			o.seen.Add(1)
		case <-time.After(time.Minute):
			panic("the pass does not read Slurm ahead")
		}
	}
	return o.Tools.Call(ctx, call)
}

// catchingUp has the simulated Slurm do what is due as soon as time has passed. It would otherwise write its
// files during the next reading, and the simulated disk, unlike a real one, is not safe for two goroutines.
type catchingUp struct {
	host.Clock
	slurm *slurmtest.Cluster
}

func (c catchingUp) Sleep(ctx context.Context, d time.Duration) error {
	defer c.slurm.CatchUp()
	return c.Clock.Sleep(ctx, d)
}

func TestPassThatReadsSlurmAheadKeepsThePromises(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2), withParameters(shortTimers))
	var overlaps atomic.Int64
	charm := clustertest.ControllerCharm()
	dispatch := charm.Dispatch
	machine := cluster.Machine(controller)
	charm.Dispatch = func(ctx context.Context, env juju.Environment) error {
		o := &overlap{Tools: env.Tools, reading: make(chan struct{}), seen: &overlaps}
		begin := sync.OnceFunc(func() { close(o.reading) })
		others := env.Host.Runner
		env.Tools = o
		env.Host.Concurrent = true
		cluster.Slurm.CatchUp()
		env.Host.Clock = catchingUp{Clock: env.Host.Clock, slurm: cluster.Slurm}
		env.Host.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if cmd.Name != "squeue" && cmd.Name != "scontrol" {
				return others.Run(ctx, cmd)
			}
			begin()
			o.slurm.Lock()
			defer o.slurm.Unlock()
			return machine.Slurm.Run(ctx, cmd)
		})
		return dispatch(ctx, env)
	}
	cluster.Model.Refresh(controllerApp, charm)

	job := cluster.Submit(onNode("compute-1"))
	cluster.Model.RemoveUnit("compute/1")
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-2")
	assertUndisturbed(t, cluster, job)
	cluster.Finish(job)
	cluster.UntilGone("compute-1")
	assert.Greater(t, overlaps.Load(), int64(5))
}
