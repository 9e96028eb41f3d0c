package scenarios

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// unloadable parses, and is refused only by slurmctld itself.
const unloadable = "SchedulerType=sched/nosuch"

func TestListsThatTheCharmNeedsAreMerged(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1), withParameters("slurmctldparameters=idle_on_node_suspend\nAuthInfo=cred_expire=10"))
	assert.Contains(t, slurmConf(cluster), "\nSlurmctldParameters=enable_configless,idle_on_node_suspend,")
	assert.Contains(t, slurmConf(cluster), "\nAuthInfo=use_client_ids,cred_expire=10\n")
	assert.NotContains(t, slurmConf(cluster), "GresTypes")
}

func TestRejectedFileIsRestoredAndNotTriedAgain(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1), withParameters("KillWait=5"))
	job := cluster.Submit()
	before := slurmConf(cluster)

	setParameters(cluster, unloadable)
	cluster.Advance(time.Minute)
	assert.Equal(t, before, slurmConf(cluster))
	assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters: Slurm says: cannot create a context for sched/nosuch")
	assertAtRest(t, cluster)

	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-1")
	assert.Contains(t, slurmConf(cluster), "KillWait=5")

	setParameters(cluster, "")
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 2 nodes", cluster.Status(controller))
	assertUndisturbed(t, cluster, job)
}

func TestOnlyTheBadOneOfSeveralChangesIsKeptOut(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	cluster.Model.SetConfig(controllerApp, values{"slurm-conf-parameters": unloadable, "cgroup-parameters": "ConstrainCores=no"})
	cluster.Model.SetConfig("a", values{"partition-config": "MaxTime=5"})
	cluster.Model.SetConfig("b", values{"partition-config": "MaxTiem=7"})
	cluster.Advance(2 * time.Minute)

	assert.Contains(t, cluster.Machine(controller).ReadFile("/etc/slurm/cgroup.conf"), "ConstrainCores=no")
	assert.Regexp(t, `PartitionName=a .*MaxTime=5`, slurmConf(cluster))
	assert.NotContains(t, slurmConf(cluster), "nosuch")
	assert.Len(t, cluster.Plan().Problems, 2)
	assert.Contains(t, cluster.Plan().Text(), "b's partition-config: line 1: MaxTiem is not a known key; did you mean MaxTime?")
}

func TestClusterStartsDespiteABadOption(t *testing.T) {
	cluster := newCluster(t, withParameters(unloadable), withNodes("compute", 1))
	cluster.UntilIdle("compute-0")
	assert.Contains(t, cluster.Status(controller), "sched/nosuch")
}

func TestKillAtAnyStepOfALoadLeavesAFileThatStarts(t *testing.T) {
	for _, text := range []string{"KillWait=7", unloadable} {
		killed := true
		for step := 1; killed; step++ {
			cluster := newCluster(t, withNodes("compute", 1))
			job := cluster.Submit()
			machine := cluster.Machine(controller)
			cluster.Advance(time.Minute)
			killed = false
			changes := 0
			cluster.BeforeOperation = func(op jujutest.Operation) {
				if op.Unit != controller || op.Name != "rename" && op.Name != "remove" && !strings.Contains(op.String(), "reconfigure") {
					return
				}
				changes++
				if changes == step {
					killed = true
					machine.Juju.PowerOff()
				}
			}
			setParameters(cluster, text)
			cluster.Advance(30 * time.Second)

			// systemd must start slurmctld within a few seconds, with no help from the charm.
			cluster.BeforeOperation = func(op jujutest.Operation) {
				if op.Unit == controller && op.Index == 1 && killed {
					cluster.BeforeOperation = nil
					cluster.Model.Advance(10 * time.Second)
					assert.True(t, machine.System.Running("slurmctld"), "%s, step %d", text, step)
				}
			}
			if killed {
				machine.Juju.PowerOn()
			}
			cluster.Advance(2 * time.Minute)
			assert.Equal(t, text != unloadable, strings.Contains(slurmConf(cluster), text), "%s, step %d", text, step)
			assertUndisturbed(t, cluster, job)
		}
	}
}

func TestChangesThatWouldLoseJobsWait(t *testing.T) {
	for _, text := range []string{"ProctrackType=proctrack/pgid", "SelectType=select/linear"} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit()
		setParameters(cluster, text)
		drainByHand(cluster, "compute-0", "new plugin")
		cluster.Advance(5 * time.Minute)
		assert.Contains(t, cluster.Status(controller), "waits until you have drained every node")
		assert.NotContains(t, slurmConf(cluster), text)

		cluster.Finish(job)
		cluster.Advance(2 * time.Minute)
		assert.Contains(t, slurmConf(cluster), text)
	}
}

func TestMaxJobCountIsNotLoweredBelowTheQueue(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit("--array=1-150", "--hold")
	setParameters(cluster, "MaxJobCount=100")
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters: MaxJobCount=100 waits")
}

func TestClusterNameChangesOnlyWhileNothingCarriesIt(t *testing.T) {
	cluster := newCluster(t)
	cluster.Model.SetConfig(controllerApp, values{"cluster-name": " Orion\n"})
	cluster.Deploy(clustertest.App{Name: "compute", Units: 1})
	cluster.UntilIdle("compute-0")
	assert.Contains(t, slurmConf(cluster), "ClusterName=orion\n")

	cluster.Model.SetConfig(controllerApp, values{"cluster-name": "lyra"})
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status(controller), "set it back to orion")
	assert.Contains(t, slurmConf(cluster), "ClusterName=orion\n")
}

func TestDamagedSlurmConfIsWrittenAgain(t *testing.T) {
	for _, damage := range []string{"", "not key and value\n", "NoSuchKey=1\n"} {
		cluster := newCluster(t, withNodes("compute", 2))
		job := cluster.Submit()
		before := slurmConf(cluster)
		if damage != "" {
			damage = before + damage
		}
		cluster.Machine(controller).WriteFile(confPath, damage)
		cluster.Advance(3 * time.Minute)
		assert.Equal(t, before, slurmConf(cluster))
		assertUndisturbed(t, cluster, job)
	}
}

func TestStoredSettingsOfVersion1StayInForce(t *testing.T) {
	const path = stateDir + "/muster-settings.json"
	fixture, err := os.ReadFile("testdata/settings-v1.json")
	require.NoError(t, err)
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.SetConfig(controllerApp, values{"slurm-conf-parameters": "Bad=1", "cgroup-parameters": "Bad=1"})
	cluster.Model.SetConfig("compute", values{"partition-config": "Bad=1"})
	cluster.Advance(time.Minute)
	cluster.Machine(controller).WriteFile(path, string(fixture))
	cluster.Advance(2 * time.Minute)

	assert.Regexp(t, `(?s)KillWait=7\n.*PartitionName=compute [^\n]*MaxTime=5\nPartitionName=site Nodes=compute-0`, slurmConf(cluster))
	assert.Contains(t, cluster.Machine(controller).ReadFile("/etc/slurm/cgroup.conf"), "ConstrainCores=no")
}

func TestGresTypeOutlivesItsLastNodeWhileJobsWait(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Model.SetConfig("compute", values{"gres-config": "NodeName=compute-1 Name=gpu File=/bin/sh"})
	cluster.Advance(3 * time.Minute)
	job := cluster.Submit("--hold")
	cluster.Machine("compute/1").ForceRemove()
	cluster.UntilGone("compute-1")
	assert.Contains(t, slurmConf(cluster), "GresTypes=gpu")

	cluster.Scontrol("release", job)
	cluster.Advance(2 * time.Minute)
	assert.NotContains(t, slurmConf(cluster), "GresTypes")
}

func TestOnlyAPartitionThatNeverHadAGoodConfigIsClosed(t *testing.T) {
	bad := values{"partition-config": "AllowGroups=staff MaxTiem=5"}
	cluster := newCluster(t, withNodes("old", 1), withApp("new", 1, bad))
	cluster.Model.SetConfig("old", bad)
	cluster.Advance(time.Minute)
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("old").State)
	assert.Equal(t, slurm.PartitionInactive, cluster.Partition("new").State)

	cluster.Model.SetConfig("new", values{"partition-config": "AllowGroups=staff"})
	cluster.Advance(time.Minute)
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("new").State)
}

func TestCgroupsAreNotDisabledUnderPluginsThatUseThem(t *testing.T) {
	cluster := newCluster(t)
	cluster.Model.SetConfig(controllerApp, values{"cgroup-parameters": "CgroupPlugin=disabled"})
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: cgroup-parameters: CgroupPlugin=disabled would stop every node")
}

func TestRollbackRestartsOnlyASlurmctldThatStallsAfterARefusal(t *testing.T) {
	for version, restarts := range map[slurm.Version][]string{
		{Major: 23, Minor: 11, Micro: 4}: {"restart slurmctld"},
		{Major: 23, Minor: 11, Micro: 9}: nil,
	} {
		cluster := newCluster(t, withNodes("compute", 1), func(spec *clustertest.Spec) { spec.Slurm.Version = version })
		running := cluster.Submit()
		system := cluster.Machine(controller).System
		system.Changes = nil
		cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
		queued := cluster.Submit()
		setParameters(cluster, unloadable)
		assertAtRest(t, cluster)
		assert.Equal(t, slurm.Pending, cluster.Job(queued).State, "the restart must keep the operator's state")
		cluster.Scontrol("update", "partitionname=compute", "state=UP")
		assert.Equal(t, restarts, system.Changes, version)
		assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters: ")
		assertUndisturbed(t, cluster, running)
		assertUndisturbed(t, cluster, cluster.Submit())
	}
}
