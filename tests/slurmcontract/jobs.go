package slurmcontract

import (
	"fmt"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

func number(c *cluster, id string) uint32 {
	n, err := strconv.ParseUint(id, 10, 32)
	require.NoError(c.t, err)
	return uint32(n)
}

func kindsOfJob(c *cluster) {
	held := c.submit("--hold", "--partition=a,b", "--nodelist=n2", "--no-requeue")
	job := c.job(held)
	assert.Equal(c.t, slurm.Job{
		ID: held, Number: number(c, held), Family: number(c, held), User: "root", State: slurm.Pending, Reason: slurm.ReasonHeldByUser,
		Partitions: []string{"a", "b"}, RequiredNodes: "n2", NodeCount: "1", Batch: true,
	}, job)

	het := c.submit("--hold", "--partition=a", ":", "--partition=b")
	assert.Equal(c.t, number(c, het), c.job(het+"+1").HetLeader)
	assert.Equal(c.t, []string{"b"}, c.job(het+"+1").Partitions)
	assert.Error(c.t, c.client.Cancel(c.ctx, het+"+1"))
	assert.NoError(c.t, c.client.Cancel(c.ctx, het))
	c.waitJob(het+"+1", slurm.Cancelled)

	array := c.submit("--array=1-5", "--partition=b")
	c.waitJob(array+"_2", slurm.Running)
	assert.Equal(c.t, number(c, array), c.waitJob(array+"_[3-5]", slurm.Pending).Number)
	assert.Equal(c.t, number(c, array), c.job(array+"_1").Family)

	suspended := c.start("--nodelist=n1")
	c.eventually("the job can be suspended", func() error {
		_, err := c.try("scontrol", "suspend", suspended)
		return err
	})
	assert.Equal(c.t, "n1", c.waitJob(suspended, slurm.Suspended).Nodes)
	c.waitNode("n1", "MIXED")
	onNode, err := c.client.JobsOn(c.ctx, "n1")
	assert.NoError(c.t, err)
	assert.Equal(c.t, []slurm.Job{c.job(suspended)}, onNode)

	finished := c.submit("--nodelist=n1", "--wrap=sleep 1")
	job = c.waitJob(finished, slurm.Completed)
	assert.Equal(c.t, "n1", job.Nodes)
	assert.WithinDuration(c.t, c.Clock.Now(), job.EndTime, timeout)
	c.load(usualLayout("MinJobAge=2")...)
	c.waitJob(finished, "")
	assert.NoError(c.t, c.client.Cancel(c.ctx, finished))
	assert.ErrorIs(c.t, c.client.Requeue(c.ctx, finished), slurm.ErrNoSuchJob)
}

func requeueAndMove(c *cluster) {
	plain := c.start("--partition=b")
	fragile := c.start("--nodelist=n1", "--no-requeue")
	_, err := c.try("salloc", "--no-shell", "--nodelist=n1")
	require.NoError(c.t, err)
	interactive := c.waitJob(fmt.Sprint(number(c, fragile)+1), slurm.Running)
	assert.False(c.t, interactive.Batch)
	assert.Error(c.t, c.client.Requeue(c.ctx, interactive.ID))
	assert.Error(c.t, c.client.Requeue(c.ctx, fragile))
	assert.Error(c.t, c.client.MoveJob(c.ctx, plain, []string{"a"}), "it is running")

	c.outcome(c.client.Drain(c.ctx, both, "test"))
	require.NoError(c.t, c.client.Requeue(c.ctx, plain))
	job := c.waitJob(plain, slurm.Pending)
	assert.Equal(c.t, 1, job.Restarts)
	assert.Empty(c.t, job.Nodes)
	c.eventually("the job moves", func() error { return c.client.MoveJob(c.ctx, plain, []string{"a"}) })
	assert.Equal(c.t, []string{"a"}, c.job(plain).Partitions)
	assert.NoError(c.t, c.client.RestateNodeCount(c.ctx, c.job(plain)))

	require.NoError(c.t, c.client.Cancel(c.ctx, plain))
	c.waitJob(plain, slurm.Cancelled)
	require.NoError(c.t, c.client.Requeue(c.ctx, plain))
	assert.Equal(c.t, slurm.Cancelled, c.job(plain).State, "the client revives nothing")
	_, err = c.try("scontrol", "requeue", plain)
	require.NoError(c.t, err)
	c.waitJob(plain, slurm.Pending)
}

// droppedPartition is the control for every test in which a job survives a removal.
func droppedPartition(c *cluster) {
	bystander := c.start("--partition=a", "--nodelist=n1")
	inside := c.start("--partition=b")
	unseen := c.start("--partition=a,b", "--nodelist=n1")
	assert.Equal(c.t, []string{"a"}, c.job(unseen).Partitions, "nothing shows that it names b")
	queued := c.submit("--partition=a,b", "--hold")
	c.reserve("in-b", "PartitionName=b", "Nodes=ALL", "Flags=IGNORE_JOBS")
	require.Len(c.t, c.reservations(), 1)
	assert.Equal(c.t, "b", c.reservations()[0].Partition)

	c.load(smallNode, largeNode, partitionA)
	doomed := []string{inside, unseen, queued}
	if !c.version().KillsJobsOfOtherPartitions() {
		doomed = doomed[:1]
		assert.Equal(c.t, []slurm.JobState{slurm.Running, slurm.Pending}, []slurm.JobState{c.job(unseen).State, c.job(queued).State})
	}
	for _, id := range doomed {
		c.eventually("job "+id+" is dead", func() error {
			job := c.job(id)
			return expect(job.State.Stage() == slurm.StageFinished && job.State != slurm.Completed, "it is %+v", job)
		})
	}
	assert.Equal(c.t, slurm.Running, c.job(bystander).State)
	assert.Empty(c.t, c.reservations())
}

func droppedNode(c *cluster) {
	running := c.start("--partition=b")
	waiting := c.submit("--nodelist=n2", "--hold")
	c.reserve("on-n2", "Nodes=n2", "Flags=IGNORE_JOBS")
	require.Len(c.t, c.reservations(), 1)
	assert.Equal(c.t, "n2", c.reservations()[0].Nodes)

	c.load(smallNode, "PartitionName=a Nodes=n1 Default=YES", "PartitionName=b")
	assert.Equal(c.t, 1, c.waitJob(running, slurm.Pending).Restarts)
	c.waitJob(waiting, slurm.NodeFail)
	assert.Empty(c.t, c.reservations())
}

func reservedAll(c *cluster) {
	c.reserve("cluster", "Nodes=ALL", "Flags=IGNORE_JOBS,MAINT")
	c.reserve("in-a", "PartitionName=a", "Nodes=ALL", "Flags=IGNORE_JOBS,MAINT")
	c.reserve("named", "Nodes=n[1-2]", "Flags=IGNORE_JOBS,MAINT")
	reserved := func() map[string]string {
		nodes := map[string]string{}
		for _, r := range c.reservations() {
			assert.Equal(c.t, r.Name != "named", r.AllNodes, r.Name)
			nodes[r.Name] = r.Nodes
		}
		return nodes
	}
	assert.Equal(c.t, map[string]string{"cluster": "n[1-2]", "in-a": "n[1-2]", "named": "n[1-2]"}, reserved())

	c.load(smallNode, largeNode, "PartitionName=a Default=YES", partitionB)
	assert.Equal(c.t, map[string]string{"cluster": "n[1-2]", "in-a": "", "named": "n[1-2]"}, reserved())
	c.load(smallNode, "PartitionName=a Nodes=n1 Default=YES", "PartitionName=b")
	assert.Equal(c.t, map[string]string{"cluster": "n1", "in-a": "n1", "named": "n1"}, reserved())
	c.load(usualLayout()...)
	assert.Equal(c.t, map[string]string{"cluster": "n[1-2]", "in-a": "n[1-2]", "named": "n1"}, reserved())

	for name := range reserved() {
		c.scontrol("delete", "ReservationName="+name)
	}
}

func changedHardware(c *cluster) {
	spared := c.start("--nodelist=n1")
	aborted := c.start("--nodelist=n2")
	c.load(smallNode+" Weight=5 Features=new", "NodeName=n2 W2 CPUs=1 RealMemory=2000", partitionA, partitionB)
	c.eventually("the job has been requeued", func() error { return expect(c.job(aborted).Restarts == 1, "it is %+v", c.job(aborted)) })
	assert.Equal(c.t, 0, c.waitJob(spared, slurm.Running).Restarts)
}

func badConstraints(c *cluster) {
	if c.version().Release() == "23.11" {
		c.t.Skip("without accounting, this release's main scheduler passes over each job for an invalid account, and so strands none")
	}
	c.outcome(c.client.Drain(c.ctx, []string{"n2"}, "test"))
	stranded := c.submit("--mem=1500")
	held := c.submit("--mem=1500")
	c.scontrol("update", "partitionname=a", "nodes=n1")
	var read []slurm.Job
	for _, id := range []string{stranded, held} {
		c.eventually("job "+id+" is stranded", func() error {
			job := c.job(id)
			return expect(job.Reason == slurm.ReasonBadConstraints && job.Priority == 0, "it is %+v", job)
		})
		read = append(read, c.job(id))
	}
	c.scontrol("hold", held)
	c.scontrol("update", "partitionname=a", "nodes=n[1-2]")
	c.outcome(c.client.Resume(c.ctx, both))

	for _, job := range read {
		_ = c.client.RetryJob(c.ctx, job) // Slurm may have retried the first by itself.
	}
	c.waitJob(stranded, slurm.Running)
	assert.Equal(c.t, slurm.ReasonHeldByAdmin, c.job(held).Reason)
}
