package scenarios

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// budgeted is a cluster in which science has a monthly allocation, and alice works in physics below it.
type budgeted struct {
	*clustertest.Cluster
	t          *testing.T
	accounting *clustertest.Accounting
}

// newBudgeted starts the cluster some time before the end of January.
func newBudgeted(t *testing.T, cpuHours float64, beforeRenewal time.Duration) budgeted {
	startingLate := func(spec *clustertest.Spec) {
		spec.Juju.Start = time.Date(2030, time.February, 1, 0, 0, 0, 0, time.UTC).Add(-beforeRenewal)
	}
	b := budgeted{Cluster: newCluster(t, withNodes("compute", 2), startingLate), t: t}
	b.accounting = b.DeployAccounting()
	b.allocate(cpuHours)
	b.Until("limits are enforced", func() bool { return b.Slurm.Enforcement().Safe })
	return b
}

func (b budgeted) allocate(cpuHours float64) {
	b.Model.SetConfig(controllerApp, values{"accounts": fmt.Sprintf(`
accounts:
  science:
    allocation: {cpu-hours: %v, gpu-hours: 500, renew: monthly}
    accounts:
      physics:
        users: {alice: }
`, cpuHours)})
}

func (b budgeted) submit(options ...string) string {
	return b.Submit(append([]string{"--uid=alice", "--account=physics"}, options...)...)
}

func (b budgeted) assertHeldBack(id string) {
	b.t.Helper()
	job := b.Job(id)
	assert.Equal(b.t, "PENDING AssocGrpCPUMinutesLimit", fmt.Sprint(job.State, " ", job.Reason), "job %s", id)
}

// assertStartsSoon allows the two minutes that the manual gives.
func (b budgeted) assertStartsSoon(id string) {
	b.t.Helper()
	b.Advance(2 * time.Minute)
	assertUndisturbed(b.t, b.Cluster, id)
}

func (b budgeted) spentMinutes() int64 {
	b.t.Helper()
	var figures struct {
		Cluster struct{ Allocations []struct{ Spent int64 } }
	}
	require.NoError(b.t, json.Unmarshal([]byte(b.Machine(controller).ReadFile(paths.BootDir+"/figures.json")), &figures))
	require.NotEmpty(b.t, figures.Cluster.Allocations)
	return figures.Cluster.Allocations[0].Spent
}

func TestAllocationHoldsAJobBackUntilItIsRenewed(t *testing.T) {
	b := newBudgeted(t, 1, time.Hour)
	b.submit("--time=40", lasting(30*time.Minute))
	tooLong := b.submit("--time=45")
	b.Advance(40 * time.Minute)
	b.assertHeldBack(tooLong)
	assert.EqualValues(t, 30, b.spentMinutes())
	assert.Contains(t, b.ControllerStatus(), "active")

	b.Until("it is nearly February", func() bool { return b.Now().Add(time.Second).Month() == time.February })
	b.assertHeldBack(tooLong)
	b.assertStartsSoon(tooLong)
	assert.Contains(t, b.Run(controller, "history", nil)["json"], "is renewed; it had spent 0.5 CPU-hours")
}

func TestDecayOfFairShareRefundsNoAllocation(t *testing.T) {
	b := newBudgeted(t, 1, 24*time.Hour)
	setParameters(b.Cluster, "PriorityDecayHalfLife=10\n")
	b.submit("--time=40", lasting(30*time.Minute))
	b.Advance(80 * time.Minute)
	tooLong := b.submit("--time=35")
	b.assertStartsSoon(b.submit("--time=30"))
	b.assertHeldBack(tooLong)
}

func TestLoweredAllocationKillsNoJob(t *testing.T) {
	b := newBudgeted(t, 10, 24*time.Hour)
	running := b.submit("--time=300")
	b.Advance(20 * time.Minute)
	b.allocate(0.1)
	setParameters(b.Cluster, "AccountingStorageEnforce=limits\n")
	b.Advance(time.Minute)
	next := b.submit("--time=1000")
	b.Advance(10 * time.Minute)
	assertUndisturbed(t, b.Cluster, running)
	b.assertHeldBack(next)

	b.allocate(100)
	b.assertStartsSoon(next)
}

func TestJobWithNoTimeLimitStartsAndOutlastsItsAllocation(t *testing.T) {
	b := newBudgeted(t, 0.25, 24*time.Hour)
	untimed := b.submit()
	b.assertStartsSoon(untimed)
	tooLong := b.submit("--time=60")
	b.assertStartsSoon(b.submit("--time=3"))
	b.Advance(20 * time.Minute)
	assertUndisturbed(t, b.Cluster, untimed)

	late := b.submit()
	b.Finish(untimed)
	b.Advance(6 * time.Minute)
	b.assertHeldBack(tooLong)
	b.assertHeldBack(late)
}

func TestJobWithNoTimeLimitLetsNoLargerJobIn(t *testing.T) {
	b := newBudgeted(t, 1, 24*time.Hour)
	tooLong := b.submit("--time=61")
	untimed := b.submit()
	b.Advance(6 * time.Minute)
	b.assertHeldBack(tooLong)
	assert.Contains(t, b.ControllerStatus(), "job "+tooLong+" does not fit the allocation of science")

	b.Scontrol("hold", tooLong)
	b.Advance(5 * time.Minute)
	b.assertStartsSoon(untimed)
}

func TestRenewalFollowsAnOutageOfTheDatabase(t *testing.T) {
	b := newBudgeted(t, 0.25, 30*time.Minute)
	b.submit("--time=15", lasting(10*time.Minute))
	next := b.submit("--time=15")
	b.Advance(15 * time.Minute)
	b.accounting.DatabaseDown = true
	b.Advance(25 * time.Minute)
	require.Equal(t, time.February, b.Now().Month())
	b.assertHeldBack(next)

	b.accounting.DatabaseDown = false
	b.assertStartsSoon(next)
}

func TestRemovedAllocationLetsItsJobsStart(t *testing.T) {
	b := newBudgeted(t, 0, 24*time.Hour)
	job := b.submit("--time=10")
	b.Advance(2 * time.Minute)
	b.assertHeldBack(job)
	b.Model.SetConfig(controllerApp, values{"accounts": "accounts: {science: {accounts: {physics: {users: {alice: }}}}}"})
	b.assertStartsSoon(job)

	b.Fault = func(request clustertest.Request) (none slurmtest.Fault) {
		assert.False(t, request.Has("assoc_mgr"), "a cluster without allocations reads no counters")
		return none
	}
	b.Advance(11 * time.Minute)
}

func TestAllocationIsNotReadInEveryPass(t *testing.T) {
	b := newBudgeted(t, 1, 24*time.Hour)
	job := b.submit("--time=61")
	b.Advance(2 * time.Minute)
	readings := 0
	b.Fault = func(request clustertest.Request) (none slurmtest.Fault) {
		if request.Has("assoc_mgr") {
			readings++
		}
		return none
	}
	changes := len(b.Changes())
	b.Advance(20 * time.Minute)
	assert.InDelta(t, 4*2, readings, 2, "each check reads the counters twice")
	assert.Len(t, b.Changes(), changes)
	assert.Equal(t, slurm.Pending, b.Job(job).State)
}

func TestStatusWarnsWhileDenyOnLimitLoosensTheAllocations(t *testing.T) {
	b := newBudgeted(t, 1, 24*time.Hour)
	require.NoError(t, b.ByHand("sacctmgr", "-i", "add", "qos", "strict", "Flags=DenyOnLimit"))
	b.Advance(6 * time.Minute)
	assert.Contains(t, b.ControllerStatus(), "give partition compute a DefaultTime, since QOS strict has DenyOnLimit")
	b.Model.SetConfig("compute", values{"partition-config": "MaxTime=2-00:00:00 DefaultTime=1:00:00"})
	b.Advance(6 * time.Minute)
	assert.NotContains(t, b.ControllerStatus(), "DefaultTime")
}

func TestJobsFromBeforeTheAccountsAreChargedAndStart(t *testing.T) {
	b := budgeted{Cluster: newCluster(t, withNodes("compute", 2)), t: t}
	b.accounting = b.DeployAccounting()
	b.Until("accounting is on", b.accounting.On)
	// Neither job has an account or a time limit.
	running := b.Submit("--uid=alice", onNode("compute-0"))
	drainByHand(b.Cluster, "compute-1", "fan")
	queued := b.Submit("--uid=alice", onNode("compute-1"))
	b.allocate(1)
	b.Until("limits are enforced", func() bool { return b.Slurm.Enforcement().Safe })
	b.Scontrol("update", "nodename=compute-1", "state=resume")
	b.assertStartsSoon(queued)

	b.Advance(time.Minute)
	tooLong := b.submit("--time=61")
	b.Finish(running, queued)
	b.Advance(6 * time.Minute)
	b.assertHeldBack(tooLong)
}

func TestChecksOfAnIdleAllocationWriteNothing(t *testing.T) {
	t.Parallel()
	b := newBudgeted(t, 100, 20*time.Hour)
	job := b.submit("--time=60")
	b.UntilJob(job, slurm.Running)
	b.Advance(10 * time.Minute)
	b.Finish(job)
	b.Advance(10 * time.Minute)
	assertAtRest(t, b.Cluster)
}

func TestPrivateUsageStaysOutOfTheFiguresThatAnyUserCanRead(t *testing.T) {
	t.Parallel()
	b := newBudgeted(t, 100, 20*time.Hour)
	figures := func() string {
		b.Advance(2 * time.Minute)
		return b.Machine(controller).ReadFile(paths.BootDir + "/figures.json")
	}
	assert.Contains(t, figures(), "science")
	for _, hidden := range []string{"Usage", "jobs,accounts", "all"} {
		setParameters(b.Cluster, "PrivateData="+hidden)
		assert.NotContains(t, figures(), "science", hidden)
	}
}
