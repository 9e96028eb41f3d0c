package slurmcontract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const confPath = "/etc/slurm/slurm.conf"

const settings = `ClusterName=contract
SlurmctldHost=%s(%s)
SlurmUser=slurm
AuthType=auth/slurm
CredType=cred/slurm
AuthInfo=cred_expire=10
SlurmctldParameters=enable_configless
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld/slurmctld.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
DefMemPerCPU=100
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
`

// The usual layout. W1 and W2 stand for the workers' names and addresses.
const (
	smallNode  = "NodeName=n1 W1 CPUs=2 RealMemory=1000"
	largeNode  = "NodeName=n2 W2 CPUs=2 RealMemory=2000"
	partitionA = "PartitionName=a Nodes=n[1-2] Default=YES"
	partitionB = "PartitionName=b Nodes=n2"
)

func usualLayout(more ...string) []string {
	return append([]string{smallNode, largeNode, partitionA, partitionB}, more...)
}

// cluster is a site that one test uses.
type cluster struct {
	Site
	t      *testing.T
	ctx    context.Context
	client *slurm.Client
	loaded []string
	// usual is what each case starts with.
	usual []string
}

func (c *cluster) bind(t *testing.T) {
	c.t = t
	c.ctx = t.Context()
	c.client = clientOn(c.Controller)
}

func clientOn(m Machine, options ...slurm.Option) *slurm.Client {
	return slurm.NewClient(host.Host{Runner: m}, options...)
}

func (c *cluster) boot() {
	c.loaded = c.usual
	c.write(c.loaded...)
	c.restartController()
	for _, worker := range c.Workers {
		require.NoError(c.t, worker.Start("slurmd"))
	}
}

// reset leaves the usual layout, with both nodes idle.
func (c *cluster) reset() {
	for _, job := range c.jobs() {
		if job.State.Stage() != slurm.StageFinished && (job.HetLeader == 0 || job.HetLeader == job.Number) {
			require.NoError(c.t, c.client.Cancel(c.ctx, fmt.Sprint(job.Family)))
		}
	}
	if !slices.Equal(c.loaded, c.usual) {
		c.load(c.usual...)
	}
	c.eventually("both nodes are idle", func() error {
		_, err := c.client.Resume(c.ctx, both)
		return errors.Join(err, c.nodeIs("n1", "IDLE"), c.nodeIs("n2", "IDLE"))
	})
}

func (c *cluster) settings() string {
	return fmt.Sprintf(settings, c.Controller.Hostname(), c.Controller.Address())
}

func (c *cluster) write(lines ...string) {
	text := c.settings() + strings.Join(lines, "\n") + "\n"
	for i, worker := range c.Workers {
		text = strings.ReplaceAll(text, fmt.Sprintf(" W%d ", i+1), " NodeHostname="+worker.Hostname()+" NodeAddr="+worker.Address()+" ")
	}
	require.NoError(c.t, c.Controller.WriteFile(confPath, text))
}

// load reconfigures, and waits for each slurmd to restart: real ones can miss a reconfigure that
// follows another closely.
func (c *cluster) load(lines ...string) {
	c.t.Helper()
	c.eventually("a second has passed since slurmctld started", func() error {
		config, err := c.client.Config(c.ctx)
		return errors.Join(err, expect(c.Clock.Now().Sub(config.BootTime) > 2*time.Second, "it has not"))
	})
	c.write(lines...)
	began := c.Clock.Now().Truncate(time.Second)
	require.NoError(c.t, c.client.Reconfigure(c.ctx))
	before := strings.Join(c.loaded, "\n")
	c.loaded = lines
	for _, name := range both {
		if !strings.Contains(strings.Join(lines, "\n"), "NodeName="+name) {
			continue
		}
		returns := !strings.Contains(before, "NodeName="+name)
		c.eventually(name+" has registered again", func() error {
			node, err := c.client.Node(c.ctx, name)
			started := node.SlurmdStartTime
			return errors.Join(err, expect(!started.Before(began) || returns && !started.IsZero(), "slurmd started at %v", started))
		})
	}
}

func (c *cluster) eventually(what string, check func() error) {
	c.t.Helper()
	var last error
	met, err := host.Poll{Interval: pollInterval, Timeout: timeout}.Until(c.ctx, c.Clock, func() (bool, error) {
		last = check()
		return last == nil, nil
	})
	require.NoError(c.t, err)
	require.True(c.t, met, "waited in vain until %s: %v", what, last)
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// try runs a program on the controller.
func (c *cluster) try(name string, args ...string) (string, error) {
	out, err := host.Host{Runner: c.Controller}.Run(c.ctx, host.Command{Name: name, Args: args})
	return strings.TrimSpace(string(out)), err
}

func (c *cluster) scontrol(args ...string) {
	c.t.Helper()
	_, err := c.try("scontrol", args...)
	require.NoError(c.t, err)
}

func (c *cluster) trySubmit(options ...string) (string, error) {
	return c.try("sbatch", append([]string{"--parsable", "--output=/dev/null", "--wrap=sleep infinity"}, options...)...)
}

func (c *cluster) submit(options ...string) string {
	c.t.Helper()
	id, err := c.trySubmit(options...)
	require.NoError(c.t, err)
	return id
}

// start submits a job and waits until it runs.
func (c *cluster) start(options ...string) string {
	c.t.Helper()
	id := c.submit(options...)
	c.waitJob(id, slurm.Running)
	return id
}

func (c *cluster) jobs() []slurm.Job {
	c.t.Helper()
	jobs, err := c.client.Jobs(c.ctx)
	require.NoError(c.t, err)
	return jobs
}

// job returns the zero job if there is no such record.
func (c *cluster) job(id string) slurm.Job {
	c.t.Helper()
	for _, job := range c.jobs() {
		if job.ID == id {
			return job
		}
	}
	return slurm.Job{}
}

func (c *cluster) waitJob(id string, state slurm.JobState) (job slurm.Job) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("job %s is %q", id, state), func() error {
		job = c.job(id)
		return expect(job.State == state, "it is %+v", job)
	})
	return job
}

func (c *cluster) node(name string) slurm.Node {
	c.t.Helper()
	node, err := c.client.Node(c.ctx, name)
	require.NoError(c.t, err)
	return node
}

func (c *cluster) nodeIs(name, state string) error {
	node, err := c.client.Node(c.ctx, name)
	return errors.Join(err, expect(node.StateText == state, "%s is %s (%s)", name, node.StateText, node.Reason))
}

func (c *cluster) waitNode(name, state string) slurm.Node {
	c.t.Helper()
	c.eventually(name+" is "+state, func() error { return c.nodeIs(name, state) })
	return c.node(name)
}

// outcome unwraps the result of a node update.
func (c *cluster) outcome(outcome slurm.Outcome, err error) slurm.Outcome {
	c.t.Helper()
	require.NoError(c.t, err)
	return outcome
}

func (c *cluster) partitions() []slurm.Partition {
	c.t.Helper()
	partitions, err := c.client.Partitions(c.ctx)
	require.NoError(c.t, err)
	return partitions
}

func (c *cluster) reserve(name string, where ...string) {
	c.t.Helper()
	c.scontrol(append([]string{"create", "reservation", "ReservationName=" + name, "StartTime=now+3600", "Duration=10", "Users=root"}, where...)...)
}

func (c *cluster) reservations() []slurm.Reservation {
	c.t.Helper()
	reservations, err := c.client.Reservations(c.ctx)
	require.NoError(c.t, err)
	return reservations
}

func (c *cluster) config() slurm.Config {
	c.t.Helper()
	config, err := c.client.Config(c.ctx)
	require.NoError(c.t, err)
	return config
}

func (c *cluster) version() slurm.Version { return c.config().Version }
