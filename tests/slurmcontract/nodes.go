package slurmcontract

import (
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

var (
	first = []string{"n1"}
	both  = []string{"n1", "n2"}
)

func readsBack(c *cluster) {
	node := c.node("n2")
	assert.WithinDuration(c.t, c.Clock.Now(), node.SlurmdStartTime, 2*timeout)
	assert.False(c.t, node.BootTime.IsZero())
	assert.Equal(c.t, c.version().String(), node.SlurmdVersion)
	node.BootTime = time.Time{}
	node.SlurmdStartTime = time.Time{}
	node.SlurmdVersion = ""
	assert.Equal(c.t, slurm.Node{
		Name: "n2", Hostname: c.Workers[1].Hostname(), Address: c.Workers[1].Address(), State: slurm.NodeIdle, StateText: "IDLE",
		Partitions: []string{"a", "b"}, CPUs: 2, RealMemory: 2000,
	}, node)
	_, err := c.client.Node(c.ctx, "n9")
	assert.ErrorIs(c.t, err, slurm.ErrNoSuchNode)
	_, err = c.client.JobsOn(c.ctx, "n9")
	assert.ErrorIs(c.t, err, slurm.ErrNoSuchNode)

	assert.Equal(c.t, []slurm.Partition{
		{Name: "a", State: slurm.PartitionUp, Default: true, Nodes: "n[1-2]"},
		{Name: "b", State: slurm.PartitionUp, Nodes: "n2"},
	}, c.partitions())
	assert.Empty(c.t, c.jobs())
	assert.Empty(c.t, c.reservations())

	config, err := c.client.Config(c.ctx)
	require.NoError(c.t, err)
	assert.Equal(c.t, []string{"enable_configless", "300 sec"}, []string{config.Get("slurmctldparameters"), config.Get("MinJobAge")})
}

func batches(c *cluster) {
	_, err := c.try("scontrol", "update", "nodename=n2,n0", "state=drain", "reason=test")
	assert.ErrorContains(c.t, err, "Invalid node name specified")
	assert.NoError(c.t, c.nodeIs("n2", "IDLE"))
	_, err = c.try("scontrol", "update", "nodename=n9,n1", "state=drain", "reason=test")
	assert.ErrorContains(c.t, err, "Invalid node name specified")
	assert.NoError(c.t, c.nodeIs("n1", "IDLE+DRAIN"), "the names are sorted first")
	assert.Equal(c.t, slurm.Outcome{Done: first, Skipped: []slurm.Skip{{Name: "n9", Why: slurm.SkipNoSuchNode}}},
		c.outcome(c.client.Drain(c.ctx, []string{"n1", "n9"}, "test")))

	_, err = c.try("scontrol", "update", "nodename=n2,n1", "state=resume")
	assert.ErrorContains(c.t, err, "Invalid node state")
	assert.False(c.t, c.node("n1").Flags.HasAny(slurm.FlagDrain))

	c.outcome(c.client.Down(c.ctx, first, "test"))
	c.outcome(c.client.Drain(c.ctx, first, "test"))
	assert.Equal(c.t, slurm.Outcome{Done: first, Skipped: []slurm.Skip{{Name: "n2", Why: slurm.SkipAlready}}},
		c.outcome(c.client.Undrain(c.ctx, both)))
	c.waitNode("n1", "DOWN")

	c.outcome(c.client.Fail(c.ctx, []string{"n2"}, "test"))
	c.waitNode("n2", "IDLE+FAIL")
	assert.Equal(c.t, both, c.outcome(c.client.Resume(c.ctx, both)).Done)
}

func reasons(c *cluster) {
	c.outcome(c.client.Drain(c.ctx, first, "the operator's"))
	const awkward = `a=b [x@1] $(id); "quoted"`
	c.outcome(c.client.Drain(c.ctx, first, awkward))
	c.load(usualLayout("# again")...)
	node := c.waitNode("n1", "IDLE+DRAIN")
	assert.Equal(c.t, []string{slurm.CleanReason(awkward), "root"}, []string{node.Reason, node.ReasonUser})
	assert.WithinDuration(c.t, c.Clock.Now(), node.ReasonTime, timeout)

	c.outcome(c.client.Resume(c.ctx, first))
	assert.Empty(c.t, c.waitNode("n1", "IDLE").Reason)

	c.outcome(c.client.Drain(c.ctx, first, "by hand"))
	node = c.waitNode("n1", "IDLE+DRAIN")
	c.scontrol("update", "nodename=n1", "state=resume")
	if stale := c.waitNode("n1", "IDLE"); c.version().Major >= 26 {
		assert.Empty(c.t, stale.Reason)
	} else {
		assert.Equal(c.t, node.Reason, stale.Reason)
		assert.Equal(c.t, node.ReasonTime, stale.ReasonTime)
	}
	c.start("--nodelist=n1")
	assert.Empty(c.t, c.node("n1").Reason, "a job clears it")
}

func forgery(c *cluster) {
	const forged = "x\n\nNodeName=n9 \n   State=IDLE \n   BootTime=None SlurmdStartTime=None"
	c.scontrol("update", "nodename=n1", "comment="+forged)
	defer c.scontrol("update", "nodename=n1", "comment=")
	c.scontrol("update", "nodename=n2", "state=drain", "reason="+forged)
	nodes, err := c.client.Nodes(c.ctx)
	require.NoError(c.t, err)
	require.Len(c.t, nodes, 2)
	assert.Equal(c.t, "IDLE+DRAIN", nodes[1].StateText)
	assert.Equal(c.t, nodes[1], c.node("n2"), "text and JSON agree")
	overview, err := c.client.Overview(c.ctx)
	require.NoError(c.t, err)
	assert.Equal(c.t, nodes, overview.Nodes)

	before := len(c.jobs())
	c.submit("--hold", "--job-name=x\n999|RUNNING|", "--comment=x\n998|")
	assert.Len(c.t, c.jobs(), before+1)
}

func unattachedNode(c *cluster) {
	c.outcome(c.client.Drain(c.ctx, first, "test"))
	waiting := c.submit("--nodelist=n1")
	assert.Equal(c.t, "n1", c.job(waiting).RequiredNodes, "a drained node can still be asked for")

	c.load(smallNode, largeNode, "NodeName=n3 NodeAddr=127.0.0.1", "PartitionName=a Nodes=n2 Default=YES", "PartitionName=b")
	assert.Empty(c.t, c.node("n1").Partitions)
	assert.Equal(c.t, slurm.Pending, c.job(waiting).State)
	for _, options := range [][]string{{"--nodelist=n1"}, {"--nodelist=n1", "--partition=a,b"}} {
		_, err := c.trySubmit(options...)
		assert.Error(c.t, err, options)
	}
	_, err := c.trySubmit("--partition=b")
	assert.Equal(c.t, c.version().TakesJobsForEmptyPartitions(), err == nil, "a job for an empty partition: %v", err)
	unchecked := c.submit("--nodelist=n1", "--hold")
	refusal := c.job(fmt.Sprint(number(c, unchecked) - 3))
	assert.Equal(c.t, []string{"FAILED", "n1"}, []string{string(refusal.State), refusal.RequiredNodes}, "a refusal leaves a record")

	c.outcome(c.client.Drain(c.ctx, []string{"n3"}, "test"))
	unheard := c.node("n3")
	assert.True(c.t, unheard.Flags.HasAny(slurm.FlagDrain))
	assert.Equal(c.t, slurm.NodeUnknown, unheard.State)
	assert.Zero(c.t, unheard.SlurmdStartTime)
}

func invalidRegistration(c *cluster) {
	c.start("--nodelist=n1") // It clears any old reason.
	c.reset()
	c.load("NodeName=n1 W1 CPUs=2 RealMemory=99999999", largeNode, partitionA, partitionB)
	node := c.waitNode("n1", "IDLE+DRAIN+INVALID_REG")
	assert.Contains(c.t, node.Reason, "Low RealMemory")
	assert.Equal(c.t, "slurm", node.ReasonUser)

	refusal := slurm.Outcome{Skipped: []slurm.Skip{{Name: "n1", Why: slurm.SkipRefused}}}
	assert.Equal(c.t, refusal, c.outcome(c.client.Resume(c.ctx, first)))
	assert.Equal(c.t, refusal, c.outcome(c.client.Undrain(c.ctx, first)))
	c.scontrol("update", "nodename=n1", "state=drain", "reason=drained")
	assert.Equal(c.t, "drained", c.node("n1").Reason)
	c.scontrol("update", "nodename=n1", "state=down", "reason=downed")
	c.waitNode("n1", "DOWN+DRAIN+INVALID_REG")

	c.load(usualLayout()...)
	assert.Equal(c.t, "downed", c.waitNode("n1", "DOWN+DRAIN").Reason)
}

func deadMachine(c *cluster) {
	c.load(usualLayout("SlurmdTimeout=15")...)
	job := c.start("--nodelist=n2")
	c.outcome(c.client.Drain(c.ctx, []string{"n2"}, "leaving"))
	require.NoError(c.t, c.Workers[1].PowerOff())
	assert.Equal(c.t, slurm.Running, c.job(job).State)

	node := c.waitNode("n2", "DOWN+DRAIN+NOT_RESPONDING")
	assert.Equal(c.t, []string{"leaving : Not responding", "slurm"}, []string{node.Reason, node.ReasonUser})
	assert.Equal(c.t, 1, c.waitJob(job, slurm.Pending).Restarts)

	c.eventually("n1 is idle", func() error {
		_, err := c.client.Resume(c.ctx, first) // A loaded machine can miss so short a timeout.
		return errors.Join(err, c.nodeIs("n1", "IDLE"))
	})
	fragile := c.start("--nodelist=n1", "--no-requeue")
	require.NoError(c.t, c.Workers[0].PowerOff())
	c.outcome(c.client.Down(c.ctx, first, "lost"))
	c.waitJob(fragile, slurm.NodeFail)
}
