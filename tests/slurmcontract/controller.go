package slurmcontract

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

func refusedFiles(c *cluster) {
	defer c.write(c.loaded...)
	parse := func() error {
		_, err := c.try("scontrol", "show", "hostnames", "x")
		return err
	}
	for _, unreadable := range []string{"NoSuchKey=1", "MinJobAge=soon"} {
		c.write(usualLayout(unreadable)...)
		assert.ErrorContains(c.t, parse(), "Unable to process configuration file", unreadable)
		_, err := c.client.Nodes(c.ctx)
		assert.ErrorIs(c.t, err, slurm.ErrBadConfig, "every client reads the file")
	}
	for _, unusable := range []string{"PartitionName=c Nodes=n9", "PartitionName=b Nodes=n1", "SchedulerType=sched/none-such"} {
		c.write(usualLayout(unusable)...)
		assert.NoError(c.t, parse(), unusable)
		assert.ErrorIs(c.t, c.client.Reconfigure(c.ctx), slurm.ErrBadConfig, unusable)
		partitions, err := clientOn(c.Workers[0]).Partitions(c.ctx)
		assert.NoError(c.t, err)
		assert.Len(c.t, partitions, 2)
		c.recoverFromRefusal()
	}
}

// recoverFromRefusal restarts slurmctld on the releases that a refused reconfigure harms. On 23.11.4 and 25.11.2 the
// refused process takes away the socket through which the controller's own commands are signed.
func (c *cluster) recoverFromRefusal() {
	config, err := clientOn(c.Workers[0]).Config(c.ctx)
	require.NoError(c.t, err)
	_, err = c.client.Partitions(c.ctx)
	if err == nil && !config.Version.StallsAfterRefusal() {
		return
	}
	if err != nil {
		require.ErrorIs(c.t, err, slurm.ErrNotAuthenticated)
		require.NotContains(c.t, []string{"24.11", "26.05"}, config.Version.Release(), "that release keeps the socket")
	}
	c.write(c.loaded...)
	c.restartController()
}

func (c *cluster) restartController() {
	c.t.Helper()
	require.NoError(c.t, c.Controller.Start("slurmctld"))
	c.eventually("slurmctld answers", func() error { return c.client.Ping(c.ctx) })
}

func closedPartition(c *cluster) {
	queued := c.submit("--partition=b", "--hold")
	require.NoError(c.t, c.client.SetPartitionState(c.ctx, "b", slurm.PartitionDrain))
	assert.ErrorIs(c.t, c.client.SetPartitionState(c.ctx, "c", slurm.PartitionDrain), slurm.ErrNoSuchPartition)

	_, err := c.trySubmit("--partition=b")
	assert.ErrorContains(c.t, err, "Required partition not available")
	either := c.submit("--partition=a,b", "--hold")
	assert.Equal(c.t, []string{"a"}, c.job(either).Partitions)
	assert.Error(c.t, c.client.MoveJob(c.ctx, either, []string{"b"}))
	c.scontrol("release", queued)
	c.waitJob(queued, slurm.Running)

	c.load(smallNode, largeNode, "PartitionName=a Nodes=n[1-2] State=DRAIN", partitionB)
	assert.Equal(c.t, []slurm.Partition{
		{Name: "a", State: slurm.PartitionDrain, Nodes: "n[1-2]"},
		{Name: "b", State: slurm.PartitionUp, Nodes: "n2"},
	}, c.partitions())
	_, err = c.trySubmit()
	assert.ErrorContains(c.t, err, "No partition specified or system default partition")
}

func stoppedController(c *cluster) {
	id := c.start("--nodelist=n1")
	worker := clientOn(c.Workers[0])
	number := c.job(id).Number
	c.eventually("the job has reached its node", func() error {
		ids, _ := worker.LocalJobs(c.ctx, "n1")
		return expect(len(ids) == 1 && ids[0] == number, "it has %v", ids)
	})
	require.NoError(c.t, c.Controller.Stop("slurmctld"))
	assert.ErrorIs(c.t, c.client.Ping(c.ctx), slurm.ErrUnreachable)
	_, err := c.client.Jobs(c.ctx)
	assert.ErrorIs(c.t, err, slurm.ErrUnreachable)

	require.NoError(c.t, c.Workers[0].Stop("slurmd"))
	_, err = worker.LocalJobs(c.ctx, "n1")
	assert.Error(c.t, err, "without slurmd there is no slurm.conf")
	cached := clientOn(c.Workers[0], slurm.WithConfigFile("/var/lib/slurm/slurmd/conf-cache/slurm.conf"))
	ids, err := cached.LocalJobs(c.ctx, "n1")
	assert.NoError(c.t, err)
	assert.Equal(c.t, []uint32{number}, ids)
	ids, err = clientOn(c.Workers[1]).LocalJobs(c.ctx, "n2")
	assert.NoError(c.t, err)
	assert.Empty(c.t, ids)

	c.restartController()
	require.NoError(c.t, c.Workers[0].Start("slurmd"))
	c.waitNode("n1", "MIXED")
	assert.Equal(c.t, 0, c.waitJob(id, slurm.Running).Restarts)
}
