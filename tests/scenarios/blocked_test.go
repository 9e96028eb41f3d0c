package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// removeWhileBusy removes an application whose unit is slow to start its next hook, so that the
// controller leaves the relation first. Juju 4 then deletes the unit if it is blocked.
func removeWhileBusy(t *testing.T, cluster *clustertest.Cluster, app string) {
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == app+"/0" {
			cluster.BeforeOperation = nil
			cluster.Model.Advance(time.Minute)
		}
	}
	cluster.Model.RemoveApplication(app)
	cluster.Advance(10 * time.Minute)
	require.Nil(t, cluster.BeforeOperation)
}

func TestUnitThatNeedsAnOperatorKeepsItsJobWhenItsApplicationIsRemoved(t *testing.T) {
	configure := func(config values) func(*clustertest.Cluster) {
		return func(c *clustertest.Cluster) { c.Model.SetConfig("compute", config) }
	}
	for name, test := range map[string]struct {
		cause            func(*clustertest.Cluster)
		unit, controller string
	}{
		"a mistyped option": {configure(values{"drain-timeout": "soon"}), `drain-timeout: "soon"`, `compute/0: drain-timeout: "soon"`},
		"a mistyped partition": {
			configure(values{"partition-config": "MaxTiem=5"}), "partition-config: line 1", "compute's partition-config: line 1",
		},
		"a failed check": {
			func(c *clustertest.Cluster) { c.Machine("compute/0").Check = clustertest.Fails }, "unhealthy: ", "1 node; compute-0 unhealthy",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withCheckedNodes("compute", 1))
			job := cluster.Submit("--no-requeue")
			test.cause(cluster)
			cluster.Advance(3 * time.Minute)
			assertAtRest(t, cluster)
			assert.Contains(t, cluster.Status("compute/0"), "waiting: "+test.unit)
			assert.Contains(t, cluster.ControllerStatus(), "blocked: "+test.controller)
			assert.NotContains(t, cluster.Status(controller), "more; run plan", "the problem is told once")

			removeWhileBusy(t, cluster, "compute")
			assertUndisturbed(t, cluster, job)
			assert.Contains(t, cluster.Status("compute/0"), "maintenance: waiting for job 1")
			cluster.Finish(job)
			cluster.UntilGone("compute", "compute-0")
		})
	}
}

func TestControllerBlocksForItsUnitsUntilTheyAreMended(t *testing.T) {
	cluster := newCluster(t, withNewNodes("compute", 2))
	cluster.Run("compute/0", "node-configured", nil)
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status("compute/1"), "waiting: new node")
	assert.Equal(t, "blocked: 2 nodes; compute-1 new (run node-configured)", cluster.ControllerStatus())

	cluster.Run("compute/1", "node-configured", nil)
	cluster.Model.SetConfig("compute", values{"idle-memory-check": "of"})
	cluster.Advance(time.Minute)
	assert.Equal(t, `blocked: compute/0, compute/1: idle-memory-check: "of" must be one of auto, on, off; 2 nodes`, cluster.ControllerStatus())

	cluster.Model.SetConfig("compute", values{"idle-memory-check": "off"})
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 2 nodes", cluster.Status(controller))
}

func TestUnitThatNeverRanItsDaemonBlocks(t *testing.T) {
	cluster := newCluster(t)
	cluster.Model.Deploy("compute", clustertest.ComputeCharm())
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status("compute/0"), "blocked: needs a relation")
}
