package scenarios

import (
	"context"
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
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// leaveTooLittleRoom leaves room for the charm's small files, and none for slurmctld's jobs.
func leaveTooLittleRoom(t *testing.T, cluster *clustertest.Cluster) {
	machine := cluster.Machine(controller)
	size := func() int { return len(machine.ReadFile(stateDir + "/job_state")) }
	for range 100 {
		cluster.Submit("--hold")
	}
	cluster.Advance(10 * time.Second)
	require.Greater(t, size(), 40_000)
	machine.SetFreeBytes(int64(size() / 2))
}

func TestNothingLoadsOrStopsWhileSlurmctldHasNoRoomToSave(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *clustertest.Cluster){
		"a setting": func(_ *testing.T, c *clustertest.Cluster) { setParameters(c, "KillWait=41") },
		"a restart": func(_ *testing.T, c *clustertest.Cluster) {
			setParameters(c, "CommunicationParameters=keepalivetime=60")
		},
		"an idle node goes": func(_ *testing.T, c *clustertest.Cluster) { c.Model.RemoveUnit("compute/1") },
		"a backup": func(t *testing.T, c *clustertest.Cluster) {
			assert.Contains(t, c.Try(controller, "create-backup", values{"stop": true}).Message, "is full")
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 2))
			leaveTooLittleRoom(t, cluster)
			running := cluster.Submit(onNode("compute-0"))
			queued := cluster.Submit("--hold")
			before := slurmConf(cluster)

			change(t, cluster)
			cluster.Advance(15 * time.Minute)
			assert.Contains(t, cluster.ControllerStatus(), "blocked: the disk of "+stateDir+" is full")
			assert.Equal(t, before, slurmConf(cluster))

			cluster.Machine(controller).SetFreeBytes(clustertest.PlentyOfRoom)
			cluster.Advance(5 * time.Minute)
			assert.Equal(t, name == "a backup", before == slurmConf(cluster))
			assert.Contains(t, cluster.ControllerStatus(), "active: ")
			assertUndisturbed(t, cluster, running)
			assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
		})
	}
}

func TestDiskThatFillsDuringAPassStopsItsLoad(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	leaveTooLittleRoom(t, cluster)
	machine := cluster.Machine(controller)
	machine.SetFreeBytes(clustertest.PlentyOfRoom)
	cluster.Advance(time.Minute)
	var job string
	once(t, cluster, saying("requeue"), func() {
		machine.SetFreeBytes(20_000)
		job = cluster.Submit("--hold")
	})
	setParameters(cluster, "KillWait=41")
	untilStatus(cluster, controller, "slurmctld cannot save its jobs")
	assert.NotContains(t, slurmConf(cluster), "KillWait")
	assert.Equal(t, slurm.Pending, cluster.Job(job).State)
}

func TestDiskIsNamedBeforeItIsFull(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Machine(controller).SetFreeBytes(3 << 20)
	setParameters(cluster, "KillWait=41")
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, "active: the disk of "+stateDir+" is nearly full: 3.0 MiB is free; 1 node", cluster.ControllerStatus())
	assert.Contains(t, slurmConf(cluster), "KillWait=41")
}

func TestStopOnAReleaseThatDiesOnSIGTERMKeepsTheLatestJob(t *testing.T) {
	cluster := newCluster(t, withSlurm(23, 11), withNodes("compute", 1))
	cluster.Machine(controller).System.Crash("slurmctld")
	assertAtRest(t, cluster)
	cluster.Submit("--hold")
	cluster.Advance(time.Second)
	latest := cluster.Submit("--hold")
	restart := host.Command{Name: "systemctl", Args: []string{"restart", "slurmctld"}}
	cluster.Machine(controller).Juju.Go(func(ctx context.Context, h host.Host) { _, _ = h.Run(ctx, restart) })
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, slurm.Pending, cluster.Job(latest).State)
	cluster.Run(controller, "create-backup", values{"stop": true})
}

func TestStopJustAfterAStartSavesOnThatReleaseAndOpensNoPartition(t *testing.T) {
	cluster := newCluster(t, withSlurm(23, 11), withNodes("compute", 1))
	cluster.Run(controller, "create-backup", nil)
	cluster.Until("slurmctld answers", func() bool { return cluster.Machine(controller).Ping() == nil })
	cluster.Scontrol("update", "partitionname=compute", "state=DOWN")
	queued := cluster.Submit()
	before := slurmConf(cluster)
	stopped := false
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "systemctl stop slurmctld" {
			stopped = true
			assert.Equal(t, slurm.Pending, cluster.Job(queued).State)
			assert.NotEqual(t, slurm.PartitionUp, cluster.Partition("compute").State)
			assert.Equal(t, before, slurmConf(cluster))
		}
	}
	cluster.Run(controller, "create-backup", values{"stop": true})
	assert.True(t, stopped)
}

func TestStopThatDidNotSaveMakesNoBackup(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	machine := cluster.Machine(controller)
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "systemctl stop slurmctld" {
			machine.Slurm.KillSlurmctld()
		}
	}
	assert.Contains(t, cluster.Try(controller, "create-backup", nil).Message, "slurmctld stopped without saving its jobs")
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 1 node", cluster.ControllerStatus())
	assertUndisturbed(t, cluster, job)
}

func TestSlurmctldThatCannotBeAskedIsRestarted(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	machine := cluster.Machine(controller)
	machine.Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			out, err := next.Run(ctx, cmd)
			// These are the words of Slurm 25.11.2.
			if slices.Contains(cmd.Args, "requeue") && strings.Contains(string(out.Stderr), "authentication") {
				out.Stderr = []byte("auth_g_create: REQUEST_JOB_REQUEUE has authentication error\nUnexpected message received for job 4000000000\n")
			}
			return out, err
		})
	})
	machine.Slurm.RemoveSackSocket()
	require.Error(t, machine.Ping())
	cluster.Advance(90 * time.Second)
	require.NoError(t, machine.Ping())
	assert.Equal(t, "active: 1 node", cluster.ControllerStatus())
	assertUndisturbed(t, cluster, job)
}

func TestRepairThatDoesNotHelpIsNotRepeatedAtEveryPass(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	load := machine.System.Load
	machine.System.Load = func(daemon string) error {
		defer machine.Slurm.RemoveSackSocket()
		return load(daemon)
	}
	machine.Slurm.RemoveSackSocket()
	machine.System.Changes = nil
	cluster.Advance(9 * time.Minute)
	assert.Equal(t, 2, strings.Count(strings.Join(machine.System.Changes, "\n"), "restart slurmctld"))
}

func TestCommandsWorkWithinSecondsOfALoadThatTakesTheSocket(t *testing.T) {
	for name, lostAtRequest := range map[string]int{"with the reply": 1, "after the refusal": 2} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 1))
			job := cluster.Submit()
			machine := cluster.Machine(controller)
			cluster.Advance(time.Minute)
			requests := 0
			cluster.Fault = func(request clustertest.Request) slurmtest.Fault {
				if requests > 0 || request.Has("reconfigure") {
					requests++
				}
				if requests == lostAtRequest {
					machine.Slurm.RemoveSackSocket()
				}
				return slurmtest.NoFault
			}
			setParameters(cluster, unloadable)
			cluster.Until("the socket is lost", func() bool { return requests >= lostAtRequest })
			cluster.Advance(20 * time.Second)
			assert.NoError(t, machine.Ping())
			assert.Contains(t, cluster.ControllerStatus(), "its last good value stays in force")
			assertUndisturbed(t, cluster, job)
		})
	}
}
