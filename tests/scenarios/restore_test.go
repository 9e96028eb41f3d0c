package scenarios

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// acceptLosses tolerates what restore force=true does to jobs. Each test checks for itself which jobs run again.
func acceptLosses(cluster *clustertest.Cluster) {
	for _, cause := range []slurmtest.Cause{slurmtest.StateLost, slurmtest.Requested, slurmtest.ProcessLost} {
		cluster.Tolerate(cause)
	}
}

func forceRestore(cluster *clustertest.Cluster, unit, archive string) map[string]string {
	acceptLosses(cluster)
	return cluster.Run(unit, "restore", values{"backup": archive, "force": true})
}

func startsOf(cluster *clustertest.Cluster, id string) (n int) {
	for _, event := range cluster.Events() {
		if event.Kind == slurmtest.Started && event.Subject == id {
			n++
		}
	}
	return n
}

func assertHeldAfterOneRun(t *testing.T, cluster *clustertest.Cluster, ids ...string) {
	t.Helper()
	for _, id := range ids {
		assert.Equal(t, slurm.Pending, cluster.Job(id).State, "job %s", id)
		assert.Equal(t, slurm.ReasonHeldByUser, cluster.Job(id).Reason, "job %s", id)
		assert.Equal(t, 1, startsOf(cluster, id), "starts of job %s", id)
	}
}

// replaceController gives the standby a copy of an archive, and makes it the only unit.
func replaceController(cluster *clustertest.Cluster, archive string) (copied string) {
	copied = "/root/" + path.Base(archive)
	cluster.Model.AddUnit(controllerApp)
	cluster.Advance(time.Minute)
	cluster.Machine(standby).WriteFile(copied, cluster.Machine(controller).ReadFile(archive))
	cluster.Machine(controller).Juju.PowerOff()
	cluster.Model.ForceRemoveUnit(controller)
	cluster.Advance(5 * time.Minute)
	return copied
}

func TestRestoreHoldsTheJobsThatHaveRunSince(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	kept := cluster.Submit(onNode("compute-0"), "--exclusive")
	ended := cluster.Submit(onNode("compute-1"), "--exclusive")
	ranSince := cluster.Submit(onNode("compute-1"), "--exclusive")
	untouched := cluster.Submit(onNode("compute-0"), "--exclusive")
	heldSince := cluster.Submit(onNode("compute-0"), "--exclusive")
	archive := backUp(cluster, nil)
	cluster.Finish(ended)
	cluster.UntilJob(ranSince, slurm.Running)
	cluster.Finish(ranSince)
	cluster.Scontrol("hold", heldSince)
	lost := cluster.Submit(onNode("compute-1"))

	result := forceRestore(cluster, controller, archive)
	assert.Equal(t, ended+" "+ranSince, result["jobs-held"])
	assert.Equal(t, "alice: "+lost, result["owners"])
	cluster.Advance(time.Hour)
	assertHeldAfterOneRun(t, cluster, ended, ranSince)
	assertUndisturbed(t, cluster, kept)
	assert.Equal(t, slurm.ReasonHeldByAdmin, cluster.Job(heldSince).Reason)
	assert.NotZero(t, cluster.Job(untouched).Priority)
	assert.Subset(t, history(t, cluster, controller, nil), []string{
		"lost job 6: a restore killed or forgot it; owner: alice",
		"hold jobs 2, 3, 5: a restore held it, as it may have run or been held since the backup; owner: alice",
	})

	assert.Greater(t, cluster.Job(cluster.Submit("--hold")).Number, uint32(6))
	cluster.Scontrol("release", ranSince)
	cluster.UntilJob(ranSince, slurm.Running)
	assert.Equal(t, "active: 2 nodes", cluster.Status(controller))
}

func TestRestoreHoldsOnlyTheTasksOfAnArrayThatHaveRun(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	first := cluster.Submit("--exclusive")
	cluster.Submit("--array=1-4", "--exclusive")
	archive := backUp(cluster, nil)
	cluster.Finish(first)
	cluster.UntilJob("2_1", slurm.Running)
	cluster.Finish("2_1")
	cluster.UntilJob("2_2", slurm.Running)

	result := forceRestore(cluster, controller, archive)
	assert.Equal(t, "1 2_[1-2]", result["jobs-held"])
	assert.Equal(t, "2_2", result["running-jobs-lost"])
	assert.Empty(t, result["queued-jobs-lost"])
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, 1, countRequests(cluster.Changes(), "uhold 1,2_[1-2]"))
	assert.Equal(t, []int{1, 1}, []int{startsOf(cluster, "2_1"), startsOf(cluster, "2_2")})
}

func TestRestoreNamesAJobThatWasRequeuedElsewhere(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit()
	archive := backUp(cluster, nil)
	drainByHand(cluster, cluster.Job(job).Nodes, "fan")
	cluster.Scontrol("requeue", job)
	cluster.Advance(10 * time.Second)
	cluster.UntilJob(job, slurm.Running)
	assert.Contains(t, cluster.Try(controller, "restore", values{"backup": archive}).Message, "this would kill the running job "+job)
}

func TestRestoreOnAStoppedUnitComparesWithItsLastBackup(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	older := backUp(cluster, nil)
	job := cluster.Submit()
	last := backUp(cluster, values{"stop": true})
	assert.Contains(t, cluster.Try(controller, "restore", values{"backup": older}).Message, "this would kill the running job "+job)

	cluster.Run(controller, "restore", values{"backup": last})
	untilStatus(cluster, controller, "active: 1 node")
	assertUndisturbed(t, cluster, job)
	assert.NotZero(t, cluster.Job(job).Priority)
}

func TestNewUnitTakesTheLastBackupAsItIs(t *testing.T) {
	for name, lastBackup := range map[string]func(*clustertest.Cluster) string{
		"the action": func(cluster *clustertest.Cluster) string { return backUp(cluster, values{"stop": true}) },
		"the command": func(cluster *clustertest.Cluster) (path string) {
			cluster.Machine(controller).Juju.Go(func(ctx context.Context, h host.Host) {
				archive, err := slurmctld.LastBackup(ctx, h)
				assert.NoError(t, err)
				path = archive.Path
			})
			cluster.Advance(3 * time.Minute)
			return path
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 1))
			running := cluster.Submit("--exclusive")
			queued := cluster.Submit("--exclusive")
			archive := lastBackup(cluster)
			assert.Contains(t, cluster.Status(controller), "slurmctld was stopped for its last backup")
			cluster.Run(standby, "restore", values{"backup": replaceController(cluster, archive)})
			cluster.Run(standby, "promote", nil)
			untilStatus(cluster, standby, "active: 1 node")
			assertUndisturbed(t, cluster, running)
			cluster.Finish(running)
			cluster.UntilJob(queued, slurm.Running)
		})
	}
}

func TestNewUnitHoldsEveryJobOfABackupThatTheClusterHasOutlived(t *testing.T) {
	for name, outlived := range map[string]func(*clustertest.Cluster) string{
		"an ordinary backup": func(cluster *clustertest.Cluster) string { return backUp(cluster, nil) },
		"a last backup that was restored before": func(cluster *clustertest.Cluster) string {
			archive := backUp(cluster, values{"stop": true})
			cluster.Run(controller, "restore", values{"backup": archive})
			untilStatus(cluster, controller, "active: 2 nodes")
			return archive
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 2))
			runsOn := cluster.Submit(onNode("compute-0"))
			ended := cluster.Submit(onNode("compute-1"), "--exclusive")
			ranSince := cluster.Submit(onNode("compute-1"), "--exclusive")
			archive := outlived(cluster)
			cluster.Finish(ended)
			cluster.UntilJob(ranSince, slurm.Running)
			cluster.Finish(ranSince)
			copied := replaceController(cluster, archive)

			refused := cluster.Try(standby, "restore", values{"backup": copied})
			assert.Equal(t, "slurmctld/0 may have run on after this backup, so the jobs that this would lose cannot be named; "+
				"this would hold jobs 1, 2, 3; to restore all the same, give force=true", refused.Message)
			forceRestore(cluster, standby, copied)
			cluster.Run(standby, "promote", nil)
			cluster.Advance(2 * time.Hour)
			assertUndisturbed(t, cluster, runsOn)
			assertHeldAfterOneRun(t, cluster, ended, ranSince)
		})
	}
}

func TestRestoreOfAnotherClustersBackupNeedsForce(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	archive := backUp(cluster, nil)
	for message, change := range map[string]func(*clustertest.Manifest){
		`the backup is of another model, "other"; this would kill the running job 1`:     func(m *clustertest.Manifest) { m.Model = "other" },
		`the backup is of another application, "other"; this would kill the running job`: func(m *clustertest.Manifest) { m.Unit = "other/0" },
		"the backup does not name its model, so it may be another cluster's; to restore": clustertest.AsReleased,
	} {
		assert.Contains(t, cluster.Try(controller, "restore", values{"backup": cluster.Machine(controller).CopyBackup(archive, change)}).Message, message)
	}

	asReleased := cluster.Machine(controller).CopyBackup(archive, clustertest.AsReleased)
	cluster.Run(controller, "restore", values{"backup": asReleased, "force": true})
	untilStatus(cluster, controller, "active: 1 node")
	assertUndisturbed(t, cluster, job)
	assert.NotZero(t, cluster.Job(job).Priority)
}

func TestRestoreCarriesOverWhatOperatorsHaveSetSince(t *testing.T) {
	for _, answers := range []bool{true, false} {
		cluster := newCluster(t, withNodes("compute", 2), withNodes("gpu", 1))
		archive := backUp(cluster, nil)
		cluster.Model.AddUnit("compute")
		cluster.UntilIdle("compute-2")
		drainByHand(cluster, "compute-0", "fan")
		drainByHand(cluster, "compute-2", "cable")
		cluster.Run(controller, "set-maintenance", values{"nodes": "compute-1", "drain": true})
		cluster.Scontrol("update", "partitionname=gpu", "state=DOWN")
		cluster.Advance(2 * time.Minute)
		if !answers {
			cluster.Machine(controller).System.Mask("slurmctld", true)
		}

		result := cluster.Run(controller, "restore", values{"backup": archive, "force": !answers})
		assert.Equal(t, "compute-[0-2]", result["drains-kept"])
		cluster.Machine(controller).System.Mask("slurmctld", false)
		var job string
		cluster.Until("Slurm takes a job", func() bool {
			job, _ = cluster.TrySubmit(inPartition("compute"))
			return job != ""
		})
		cluster.Advance(10 * time.Minute)
		assert.Zero(t, startsOf(cluster, job))
		assert.Equal(t, "fan", cluster.Node("compute-0").Reason)
		assert.Equal(t, "muster: maintenance", cluster.Node("compute-1").Reason)
		assert.Equal(t, "cable", cluster.Node("compute-2").Reason)
		assert.Equal(t, slurm.PartitionDown, cluster.Partition("gpu").State)
	}
}

func TestRestoreNamesTheReservationsThatItDrops(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	reserve(cluster, "old", "Nodes=compute-0")
	archive := backUp(cluster, nil)
	reserve(cluster, "course", "Nodes=compute-1")
	assert.Equal(t, "this would drop or set back the reservation course; to restore all the same, give force=true",
		cluster.Try(controller, "restore", values{"backup": archive}).Message)
	assert.Equal(t, "course", forceRestore(cluster, controller, archive)["reservations-lost"])
	cluster.Advance(time.Minute)
	assert.Contains(t, strings.Join(history(t, cluster, controller, nil), "\n"), "it dropped or set back these reservations: course")
}

func TestRestoreRefusesAJobThatComesWhileItLooks(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	archive := backUp(cluster, nil)
	var job string
	once(t, cluster, saying("state=INACTIVE"), func() { job = cluster.Submit() })
	assert.Contains(t, cluster.Try(controller, "restore", values{"backup": archive}).Message, "this would kill the running job 1")
	cluster.Advance(time.Minute)
	assert.Equal(t, slurm.PartitionUp, cluster.Partition("compute").State)
	assertUndisturbed(t, cluster, job)
}

func TestRestoreHoldsAJobThatEndsWhileSlurmctldStops(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	archive := backUp(cluster, nil)
	acceptLosses(cluster)
	once(t, cluster, saying("4000000000"), func() {
		const log = paths.LogDir + "/slurmctld.log"
		machine := cluster.Machine(controller)
		cluster.Slurm.Finish(job)
		machine.WriteFile(log, machine.ReadFile(log)+"[2027-01-02T12:00:00.000] _job_complete: JobId=1 done\n")
	})
	cluster.Run(controller, "restore", values{"backup": archive})
	cluster.Advance(2 * time.Hour)
	assertHeldAfterOneRun(t, cluster, job)
}

func TestNoKillLetsARestoredJobRunAgain(t *testing.T) {
	struck := true
	for step := 1; struck; step++ {
		cluster := newCluster(t, withNodes("compute", 1))
		ended := cluster.Submit("--exclusive")
		ranSince := cluster.Submit("--exclusive")
		archive := backUp(cluster, nil)
		cluster.Finish(ended)
		cluster.UntilJob(ranSince, slurm.Running)
		cluster.Finish(ranSince)
		acceptLosses(cluster)
		cluster.Model.Unit(controller).KillAt(step)
		cluster.Try(controller, "restore", values{"backup": archive, "force": true})
		struck = slices.ContainsFunc(cluster.Model.History(), func(run jujutest.HookRun) bool { return errors.Is(run.Err, jujutest.ErrKilled) })
		cluster.Advance(5 * time.Minute)
		require.Equal(t, []int{1, 1}, []int{startsOf(cluster, ended), startsOf(cluster, ranSince)}, "killed at step %d", step)
		require.Equal(t, slurm.PartitionUp, cluster.Partition("compute").State, "killed at step %d", step)
		require.Equal(t, "active: 1 node", cluster.Status(controller), "killed at step %d", step)
	}
}

func TestNewUnitHoldsTheJobsIfTheOldOneRunsAgainBeforeItIsPromoted(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.AddUnit(controllerApp)
	ended := cluster.Submit("--exclusive")
	ranSince := cluster.Submit("--exclusive")
	archive := backUp(cluster, values{"stop": true})
	cluster.Machine(standby).WriteFile("/root/backup", cluster.Machine(controller).ReadFile(archive))
	cluster.Run(standby, "restore", values{"backup": "/root/backup"})

	cluster.Run(controller, "restore", values{"backup": archive})
	cluster.Advance(time.Minute)
	cluster.Finish(ended)
	cluster.UntilJob(ranSince, slurm.Running)
	cluster.Finish(ranSince)
	acceptLosses(cluster)
	cluster.Machine(controller).Juju.PowerOff()
	cluster.Model.ForceRemoveUnit(controller)
	cluster.Advance(5 * time.Minute)
	cluster.Run(standby, "promote", nil)
	cluster.Advance(2 * time.Hour)
	assertHeldAfterOneRun(t, cluster, ended, ranSince)
}

func TestNewUnitKeepsTheDrainsAndGivesNoJobIDTwice(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	archive := backUp(cluster, nil)
	drainByHand(cluster, "compute-1", "fan")
	lost := cluster.Job(cluster.Submit("--hold"))
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, "compute-1", forceRestore(cluster, standby, replaceController(cluster, archive))["drains-kept"])
	cluster.Run(standby, "promote", nil)
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, "fan", cluster.Node("compute-1").Reason)
	assert.Greater(t, cluster.Job(cluster.Submit()).Number, lost.Number)
}

func TestRestoredQueueCannotBeStartedByHand(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	archive := backUp(cluster, nil)
	machine := cluster.Machine(controller)
	h := host.Host{FS: machine.Juju.FS(), Clock: cluster.Model.Clock()}
	machine.System.Mask("slurmctld", true)
	forceRestore(cluster, controller, archive)
	assert.ErrorContains(t, slurmctld.BeforeStart(h), "a restore has yet to finish")
	machine.System.Mask("slurmctld", false)
	untilStatus(cluster, controller, "active: 1 node")
}

func TestRestoreGoesByWhetherAJobIsHeldAndNotBySlurmsComplaint(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	archive := backUp(cluster, nil)
	cluster.Finish(job)
	holds := false
	cluster.Machine(controller).Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if !slices.Contains(cmd.Args, "uhold") {
				return next.Run(ctx, cmd)
			}
			if holds {
				_, _ = next.Run(ctx, cmd)
			}
			return host.Output{Stderr: []byte("Requested partition configuration not available now for job 1\n"), ExitCode: 1}, nil
		})
	})
	forceRestore(cluster, controller, archive)
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "the partitions stay closed after the restore: cannot hold jobs: job 1 is not held")
	holds = true
	untilStatus(cluster, controller, "active: 1 node")
	cluster.Advance(10 * time.Minute)
	assertHeldAfterOneRun(t, cluster, job)
}

func TestRestoreFinishesTheRemovalOfWhatCameAfterTheBackup(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	archive := backUp(cluster, nil)
	cluster.Deploy(clustertest.App{Name: "gpu", Units: 1})
	cluster.UntilIdle("gpu-0")
	cluster.Finish(cluster.Submit(inPartition("gpu")))
	cluster.Model.RemoveRelation(controllerApp, "gpu")
	cluster.Advance(time.Minute)
	require.NotEmpty(t, cluster.Node("gpu-0").Name)
	forceRestore(cluster, controller, archive)
	untilStatus(cluster, controller, "active: 1 node")
	cluster.UntilGone("gpu-0", "gpu")
}

func TestRestoreOfABackupFromBeforeAccountingLeavesItOn(t *testing.T) {
	a := newAccounted(t)
	archive := backUp(a.Cluster, nil)
	a.clusters = "other|1"
	a.Advance(2 * time.Minute)
	require.Contains(t, slurmConf(a.Cluster), "AccountingStorageHost=10.9.9.9\n")
	a.clusters = ""
	forceRestore(a.Cluster, controller, archive)
	a.Advance(10 * time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), "AccountingStorageHost=10.9.9.9\n")
}

// The plugin retries a plan action that fails, but gives up on one that succeeds without JSON.
func TestPlanFailsUntilARestoreHasSettled(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	archive := backUp(cluster, nil)
	forceRestore(cluster, controller, archive)
	refusals := 0
	for range 30 {
		result := cluster.Try(controller, "plan", nil)
		if result.Status == jujutest.ActionFailed {
			refusals++
		} else {
			require.NotEmpty(t, result.Results["json"])
		}
		cluster.Advance(time.Second)
	}
	assert.NotZero(t, refusals)
	assert.Len(t, cluster.Plan().Nodes, 1)
}
