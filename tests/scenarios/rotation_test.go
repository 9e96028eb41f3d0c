package scenarios

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// stepmgrJobs has slurmctld show that some jobs manage their own steps. The function returned submits one.
func stepmgrJobs(cluster *clustertest.Cluster) (submit func() string) {
	var shown string
	cluster.Machine(controller).Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if cmd.Name == "scontrol" && slices.Contains(cmd.Args, "jobs") {
				return host.Output{Stdout: []byte(shown)}, nil
			}
			return next.Run(ctx, cmd)
		})
	})
	return func() string {
		id := cluster.Submit("--mem=100")
		shown += fmt.Sprintf("JobId=%s JobName=wrap StartTime=%d StepMgrEnabled=Yes \n", id, cluster.Now().Unix())
		return id
	}
}

func TestRotationKeepsTheKeyThatAStepmgrHasLoaded(t *testing.T) {
	cluster := newCluster(t, withSlurm(26, 5), withParameters("PrologFlags=Contain"), withNodes("compute", 1))
	submit := stepmgrJobs(cluster)
	keys := func() string { return cluster.Machine(controller).ReadFile(keysPath) }
	oldKeys := keys()
	oldSigns := strings.TrimSuffix(oldKeys, "]}\n")
	plain := cluster.Submit("--mem=100")
	knowsOld := submit()
	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(time.Hour)
	assert.Contains(t, cluster.Status(controller), "key rotation waits: job "+knowsOld+" must end, since stepmgr")
	assert.Contains(t, keys(), oldSigns)

	signsWithOld := submit()
	cluster.Finish(knowsOld)
	cluster.Advance(time.Hour)
	assert.Contains(t, cluster.Status(controller), "key rotation waits: job "+signsWithOld+" must end")
	assert.NotContains(t, keys(), oldSigns)
	assert.Equal(t, 2, strings.Count(keys(), `"kid"`))

	signsWithNew := submit()
	cluster.Finish(signsWithOld)
	untilRotated(cluster, oldKeys)
	assertUndisturbed(t, cluster, plain)
	assertUndisturbed(t, cluster, signsWithNew)
}

func TestRotationIgnoresStepmgrWhereItReadsTheKeysAgain(t *testing.T) {
	cluster := newCluster(t, withSlurm(25, 11), withParameters("PrologFlags=Contain"), withNodes("compute", 1))
	oldKeys := cluster.Machine(controller).ReadFile(keysPath)
	job := stepmgrJobs(cluster)()
	cluster.Run(controller, "rotate-auth-key", nil)
	untilRotated(cluster, oldKeys)
	assertUndisturbed(t, cluster, job)
}

func TestRotationDoesNotWaitForTheNodesOfUnitsThatHaveGone(t *testing.T) {
	for name, remove := range map[string]func(*clustertest.Cluster){
		"removed":            func(cluster *clustertest.Cluster) { cluster.Model.RemoveUnit("compute/1") },
		"whose slurmd stays": func(cluster *clustertest.Cluster) { cluster.Model.ForceRemoveUnit("compute/1") },
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, keepingMachines, withParameters("MinJobAge=7200"), withNodes("compute", 2))
			oldKeys := cluster.Machine(controller).ReadFile(keysPath)
			cluster.Finish(cluster.Submit(onNode("compute-1")))
			remove(cluster)
			cluster.Advance(30 * time.Second)
			began := cluster.Now()
			cluster.Run(controller, "rotate-auth-key", nil)
			untilRotated(cluster, oldKeys)
			assert.Less(t, cluster.Now().Sub(began), 2*time.Minute)
			assert.NotEmpty(t, cluster.Node("compute-1").Name, "a job's record still names the node")
		})
	}
}

func TestRotationWaitsForAControllerThatIsLeaving(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	oldKeys := cluster.Machine(controller).ReadFile(keysPath)
	cluster.Model.AddUnit(controllerApp)
	cluster.Advance(time.Minute)
	cluster.Machine(standby).Juju.PowerOff()
	cluster.Model.RemoveUnit(standby)
	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "key rotation waits: slurmctld/1 must finish")

	cluster.Machine(standby).Juju.PowerOn()
	untilRotated(cluster, oldKeys)
}

const keysPath = "/etc/slurm/slurm.jwks"

func untilRotated(cluster *clustertest.Cluster, oldKeys string) {
	cluster.Until("the rotation has ended", func() bool {
		keys := cluster.Machine(controller).ReadFile(keysPath)
		return keys != oldKeys && strings.Count(keys, `"kid"`) == 1 && strings.HasPrefix(cluster.Status(controller), "active")
	})
}

func TestRotationCutsNoNodeOff(t *testing.T) {
	for seed := range uint64(6) {
		cluster := newCluster(t, withNodes("compute", 3), func(spec *clustertest.Spec) { spec.Juju.Seed = seed })
		leader := controller
		if seed%2 == 1 {
			leader = cluster.Model.AddUnit(controllerApp).Name()
			cluster.Model.SetLeader(leader)
		}
		cluster.Advance(time.Minute)
		job := cluster.Submit("--nodes=3")
		oldKeys := cluster.Machine(controller).ReadFile(keysPath)
		cluster.BeforeOperation = func(jujutest.Operation) {
			for _, unit := range cluster.Model.Units("compute") {
				assert.NoError(t, cluster.Machine(unit.Name()).Ping(), unit.Name())
			}
		}
		cluster.Run(leader, "rotate-auth-key", nil)
		assert.Contains(t, cluster.Run(leader, "rotate-auth-key", nil)["status"], "already under way")
		untilRotated(cluster, oldKeys)
		cluster.BeforeOperation = nil

		assertAtRest(t, cluster)
		assertUndisturbed(t, cluster, job)
		assert.Equal(t, cluster.Machine(controller).ReadFile(keysPath), cluster.Machine("compute/2").ReadFile(keysPath))
	}
}

func TestRotationWaitsForANodeThatIsDown(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	oldKeys := cluster.Machine(controller).ReadFile(keysPath)
	cluster.Machine("compute/1").PowerOff()
	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(20 * time.Minute)
	require.Contains(t, cluster.Status(controller), "key rotation waits for compute/1")

	cluster.Machine("compute/1").Juju.PowerOn()
	untilRotated(cluster, oldKeys)
	cluster.UntilIdle("compute-0", "compute-1")
}

func TestRotationIsRefusedWhereSlurmHoldsOneKey(t *testing.T) {
	cluster := newCluster(t, withSlurm(23, 11), withNodes("compute", 1))
	assert.Contains(t, cluster.Try(controller, "rotate-auth-key", nil).Message, "holds one key at a time")
	assert.Equal(t, slurm.Running, cluster.Job(cluster.Submit()).State)
}
