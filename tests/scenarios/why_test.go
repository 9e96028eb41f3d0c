package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// These tests are about what the controller adds to Slurm's own facts. The rules are held against real Slurm in their package.

func why(cluster *clustertest.Cluster, job string) string {
	return cluster.Run(controller, "why", values{"job": job})["text"]
}

func TestWhyNamesWhatKeepsTheNodesOut(t *testing.T) {
	cluster := newCluster(t, withNewNodes("compute", 1))
	job := cluster.Submit()
	assert.Regexp(t, "will never start(.*\n)* +juju run compute/0 node-configured", why(cluster, job))
	cluster.Run("compute/0", "node-configured", nil)
	cluster.Advance(2 * time.Minute)
	assert.Contains(t, why(cluster, job), "runs on compute-0")

	cluster.Run(controller, "set-maintenance", values{"nodes": "compute-0", "tag": "roll draining reboot-1"})
	cluster.Run(controller, "evict", values{"nodes": "compute-0"})
	cluster.Advance(5 * time.Minute)
	assert.Regexp(t, "nobody has to do anything(.*\n)*.*in a roll(.*\n)*.*Requeued: an operator ran the evict action", why(cluster, job))

	cluster.Run(controller, "drain", values{"nodename": "compute-0", "reason": "bad fan"})
	assert.Regexp(t, "will never start.*\n.*bad fan(.*\n)* +juju run "+controller+" resume nodename=compute-0", why(cluster, job))

	for _, id := range []string{"999", "mine"} {
		assert.Equal(t, "job", cluster.Model.RunAction(controller, "why", values{"job": id}).Results["bad-parameter"], id)
	}
}

func TestWhyDoesNotOpenAPartitionWhoseRestrictionNothingEnforces(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit("--hold")
	cluster.Model.SetConfig("compute", values{"partition-config": "AllowAccounts=physics"})
	cluster.Advance(2 * time.Minute)
	answer := why(cluster, job)
	assert.Contains(t, answer, "Partition compute is INACTIVE, so it starts no job. Its settings keep it closed.")
	assert.NotContains(t, answer, "state=up")
}

func TestWhyGivesTheFiguresOfAnAllocation(t *testing.T) {
	b := newBudgeted(t, 1, 2*time.Hour)
	b.submit("--time=40", lasting(30*time.Minute))
	tooLong := b.submit("--time=45")
	huge := b.submit("--time=61")
	b.Advance(40 * time.Minute)
	assert.Regexp(t, `nobody has to do anything.\n  - science has 30 CPU-minutes left, and this asks for 45 CPU-minutes\..* That passes at 2030-02-01T00:00:00Z`, why(b.Cluster, tooLong))
	assert.Regexp(t, "will never start(.*\n)*.*raise cpu-hours of science to 2 or more, in line 4 of the option accounts", why(b.Cluster, huge))

	b.allocate(2)
	b.assertStartsSoon(tooLong)
	b.Finish(tooLong)
	b.assertStartsSoon(huge)
}
