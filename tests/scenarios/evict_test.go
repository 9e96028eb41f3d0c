package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// crowded returns a cluster whose partition "old" is closing, and is still named by a job of each kind.
func crowded(t *testing.T) *clustertest.Cluster {
	cluster := newCluster(t, withNodes("old", 1), withNodes("new", 2))
	cluster.Submit()
	cluster.Submit("--no-requeue")
	cluster.Submit("--exclusive")
	cluster.Submit("--exclusive", onNode("old-0"))
	cluster.Submit("--exclusive", "--array=1-2")
	cluster.Model.RemoveApplication("old")
	cluster.Advance(time.Minute)
	return cluster
}

func TestEvictPreviews(t *testing.T) {
	cluster := crowded(t)
	jobs := cluster.Slurm.Jobs()
	results := cluster.Run(controller, "evict", values{"partition": "old", "move-to": "new", "cancel": true, "dry-run": true})
	assert.Equal(t, "5 would be evicted, 0 left; nothing was changed", results["summary"])
	assert.Contains(t, results["jobs"], "1 (alice, RUNNING): would be requeued and moved to new")
	assert.Equal(t, jobs, cluster.Slurm.Jobs())
}

func TestEvictCancelsOnlyWhenAsked(t *testing.T) {
	cluster := crowded(t)
	assert.Equal(t, `1 (alice, RUNNING): requeued and moved to new
2 (alice, RUNNING): left: it cannot be requeued; wait for it, or give cancel=true
3 (alice, PENDING): moved to new
4 (alice, PENDING): moved to new
5_[1-2] (alice, PENDING): moved to new`, cluster.Run(controller, "evict", values{"partition": "old", "move-to": "new"})["jobs"])
	assertUndisturbed(t, cluster, "2")
	assertUndisturbed(t, cluster, "3")
	cluster.Advance(time.Second)

	assert.Equal(t, "2 (alice, RUNNING): cancelled\n4 (alice, PENDING): cancelled",
		cluster.Run(controller, "evict", values{"nodes": "old/0", "cancel": true})["jobs"])
	cluster.UntilGone("old-0", "old")
	assertUndisturbed(t, cluster, "3")
}

func TestEvictStillMindsTheTasksThatItDidNotMove(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	job := cluster.Submit(inPartition("a", "b"), "--hold", "--array=1-2", "--exclusive")
	cluster.Model.RemoveApplication("b")
	cluster.UntilGone("b-0")
	cluster.Scontrol("release", job)
	assert.Equal(t, "1_2 (alice, PENDING): moved to a", cluster.Run(controller, "evict", values{"partition": "b", "move-to": "a"})["jobs"])
	cluster.Advance(30 * time.Minute)
	assertUndisturbed(t, cluster, job+"_1")
}

func TestEvictDoesNotTakeAJobThatHasJustStartedForMoved(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	job := cluster.Submit(inPartition("a", "b"), "--hold")
	cluster.Model.RemoveApplication("b")
	cluster.UntilGone("b-0")
	once(t, cluster, saying("partition=a"), func() { cluster.Scontrol("release", job) })
	assert.Equal(t, jujutest.ActionFailed, cluster.Try(controller, "evict", values{"partition": "b", "move-to": "a"}).Status)
	cluster.Advance(10 * time.Minute)
	assertUndisturbed(t, cluster, job)
}

func TestEvictRequeuesAHeterogeneousJobWhole(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 3))
	job := cluster.Submit("--nodes=1", ":", "--uid=alice")
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)
	assert.Equal(t, "1+1 (alice, RUNNING): requeued", cluster.Run(controller, "evict", values{"nodes": "compute-1"})["jobs"])
	assert.Equal(t, "compute-2", cluster.UntilJob(job+"+1", slurm.Running).Nodes)
}

func TestEvictRefusesWhatCannotHelp(t *testing.T) {
	cluster := crowded(t)
	for want, params := range map[string]values{
		"give either":        {},
		"drain it first":     {"nodes": "new-0"},
		"Slurm has no new-7": {"nodes": "new-7"},
		"Slurm has no \"x\"": {"partition": "x"},
		"the partition to":   {"partition": "new", "move-to": "new"},
		"old takes no jobs":  {"partition": "new", "move-to": "old"},
	} {
		assert.Contains(t, cluster.Try(controller, "evict", params).Message, want)
	}
	assertUndisturbed(t, cluster, "1")
}

func TestEvictDoesNotReviveAJobThatHasJustEnded(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit()
	drainByHand(cluster, "compute-0", "work")
	once(t, cluster, saying("requeue "), func() { cluster.Slurm.Finish(job) })
	cluster.Run(controller, "evict", values{"nodes": "compute-0"})
	assert.Equal(t, slurm.Completed, cluster.UntilJob(job, slurm.Completed).State)
}
