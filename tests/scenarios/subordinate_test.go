package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// addSubordinate gives each compute unit one, and returns how many passes they have made since.
func addSubordinate(t *testing.T, cluster *clustertest.Cluster) (passes *int) {
	passes = new(int)
	code := juju.ReconcileFunc(func(context.Context, *juju.Unit) (juju.Result, error) {
		*passes++
		return juju.Result{}, nil
	})
	cluster.Model.Deploy("homes", jujutest.NewCharm(t, code, "name: homes\nsubordinate: true\nrequires: {juju-info: {interface: juju-info, scope: container}}"))
	cluster.Model.Integrate("homes", "compute")
	cluster.Advance(time.Minute)
	*passes = 0
	return passes
}

func TestSubordinateDoesNotTearDownWhenTheHoldingHookIsKilled(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	passes := addSubordinate(t, cluster)
	job := cluster.Submit()
	cluster.UntilJob(job, slurm.Running)
	cluster.Model.RemoveUnit("compute/0")
	untilStatus(cluster, "compute/0", "waiting for job "+job)
	*passes = 0
	for range 4 {
		cluster.Model.Unit("compute/0").Kill()
		cluster.Advance(10 * time.Minute)
	}
	assert.Zero(t, *passes)
	cluster.Finish(job)
	untilRemoved(cluster, "compute/0")
}

func TestNodeWithASubordinateHoldsInItsHookOnAControllersMachine(t *testing.T) {
	s := shareMachineOf(t, controller)
	unit := s.add("compute")
	addSubordinate(t, s.Cluster)
	job := s.startJobOn(unit)
	s.remove(0, unit)
	assert.Contains(t, s.Status(unit), "waiting for job "+job)
}
