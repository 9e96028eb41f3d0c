package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestOnlySlurmsOwnHoldsEndByThemselves(t *testing.T) {
	for _, test := range []struct {
		reason, user string
		flags        slurm.NodeFlags
		returns      bool
	}{
		{"Not responding", "slurm", 0, true},
		{"Node unexpectedly rebooted", "slurm", 0, true},
		{"Low RealMemory (reported:1 < 100.00% of configured:2)", "slurm", slurm.FlagDrain, true},
		{"muster: new : Not responding", "slurm", 0, true},
		{"Not responding", "root", 0, false},
		{"bad disk", "root", 0, false},
		{"bad disk : Not responding", "slurm", slurm.FlagDrain, false},
		{"Prolog error", "slurm", slurm.FlagDrain, false},
		{"muster: my own words", "root", slurm.FlagDrain, false},
	} {
		t.Run(test.reason+" by "+test.user, func(t *testing.T) {
			w := newWorld(t, "a-0")
			n := w.node("a-0")
			n.State = slurm.NodeDown
			n.Reason = test.reason
			n.ReasonUser = test.user
			n.Flags = test.flags | slurm.FlagNotResponding
			w.settle()
			require.Equal(t, test.reason, w.held("a-0"))

			n.Flags = test.flags
			w.settle()
			assert.Equal(t, test.returns, w.held("a-0") == "")
		})
	}
}

func TestReasonLeftOverFromAResumeIsNobodysDrain(t *testing.T) {
	w := newWorld(t, "a-0")
	w.drain("a-0", "bad disk")
	n := w.node("a-0")
	n.Flags = 0
	w.wait(time.Minute)

	n.State = slurm.NodeDown
	n.Reason = "bad disk : Not responding"
	w.settle()
	assert.Empty(t, w.held("a-0"))

	w.wait(time.Minute)
	w.drain("a-0", n.Reason)
	w.settle()
	assert.NotEmpty(t, w.held("a-0"))
}

func TestOperatorsDrainSurvivesEveryCause(t *testing.T) {
	w := newWorld(t, "a-0")
	w.drain("a-0", "bad disk")
	for _, change := range []func(){
		func() { w.member("a-0").Health = membership.Unhealthy },
		func() { w.member("a-0").Health = membership.Healthy },
		func() { w.member("a-0").Resources = "CPUs=1" },
		func() { w.ledger.SetMaintenance("a-0", true, "") },
		func() { w.ledger.SetMaintenance("a-0", false, "") },
		func() { w.member("a-0").Instance = "second" },
	} {
		change()
		w.settle()
		require.Equal(t, "bad disk", w.held("a-0"))
	}
	assert.Equal(t, "CPUs=1", w.defined("a-0").Resources)
}

func TestHealthLimitSparesTheNodesThatFailedLast(t *testing.T) {
	w := newWorld(t, "a-0", "a-1", "a-2")
	w.desired.HealthLimits = map[string]int{"a": 0}
	w.drain("a-2", "muster: health: low memory")
	w.wait(time.Minute)
	require.Equal(t, "low memory", w.status("a-2").Unhealthy)

	w.drain("a-0", "muster: health: low memory")
	for i := range w.desired.Members {
		w.desired.Members[i].Health = membership.Unhealthy
	}
	w.settle()
	assert.Empty(t, w.held("a-0")+w.held("a-1"))
	assert.True(t, w.status("a-0").Spared)
	assert.NotEmpty(t, w.held("a-2"))

	w.member("a-2").Health = membership.Healthy
	w.settle()
	assert.Empty(t, w.held("a-2"))
	assert.Equal(t, "muster: health: a check failed", w.held("a-0"))
}

func TestNewMachineUnderAnOldNameIsCheckedAfresh(t *testing.T) {
	w := newWorld(t, "a-0")
	w.drain("a-0", "muster: health: low memory")
	w.member("a-0").Instance = "second"
	w.member("a-0").Health = membership.Unchecked
	w.settle()
	assert.Equal(t, "muster: new", w.held("a-0"))

	w.member("a-0").Health = membership.Healthy
	w.settle()
	assert.Empty(t, w.held("a-0"))
}

func TestMaintenanceOutlivesTheLedger(t *testing.T) {
	w := newWorld(t, "a-0")
	require.True(t, w.ledger.SetMaintenance("a-0", true, "roll 1"))
	require.False(t, w.ledger.SetMaintenance("a-9", true, ""))
	w.settle()
	w.ledger = membership.Ledger{}
	w.settle()
	assert.Equal(t, "muster: maintenance: roll 1", w.held("a-0"))

	w.ledger.SetMaintenance("a-0", false, "")
	w.settle()
	assert.Empty(t, w.held("a-0"))
}

func TestStrandedJobIsRetriedOncePerCapacityUpToTheCap(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	for _, reason := range []string{slurm.ReasonBadConstraints, slurm.ReasonHeldByAdmin, slurm.ReasonHeldByUser} {
		w.submit(slurm.Job{State: slurm.Pending, Reason: reason, Partitions: []string{"a"}, Restarts: 1})
	}
	var actions []membership.Action
	for change := range 5 {
		for range 4 {
			w.pass()
			for _, step := range w.last.Steps {
				assert.Equal(t, "1", step.Job.ID)
				actions = append(actions, step.Action)
			}
		}
		require.Len(t, w.last.Stranded, 1)
		w.node("a-1").CPUs = change + 1
	}
	retry := membership.RetryJob
	restate := membership.RestateJob
	assert.Equal(t, []membership.Action{retry, restate, retry, restate, retry, restate}, actions)
}

func TestJobThatRanUnseenAndIsStrandedAgainIsRetriedAgain(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(slurm.Job{State: slurm.Pending, Reason: slurm.ReasonBadConstraints, Partitions: []string{"a"}, Restarts: 1})
	w.settle()
	require.Len(t, w.last.Stranded, 1)
	w.observed.Jobs[0].Restarts++
	w.pass()
	require.Len(t, w.last.Steps, 1)
	assert.Equal(t, membership.RetryJob, w.last.Steps[0].Action)
}

func TestNodeThatWasSlowToRebootReturns(t *testing.T) {
	w := newWorld(t, "a-0")
	n := w.node("a-0")
	n.State = slurm.NodeDown
	n.Reason = "reboot timed out"
	n.ReasonUser = "slurm"
	w.settle()
	assert.Empty(t, w.held("a-0"))
}

func TestPartitionWithoutAHealthLimitSparesNoNode(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	w.member("a-0").Health = membership.Unhealthy
	w.member("a-1").Health = membership.Unhealthy
	w.settle()
	assert.NotEmpty(t, w.held("a-0"))
	assert.NotEmpty(t, w.held("a-1"))
}

func TestCausesOutliveALedgerThatIsLostWhileSlurmIsDown(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	w.ledger.SetMaintenance("a-0", true, "roll 1")
	w.member("a-1").Health = membership.Unhealthy
	w.settle()
	w.ledger = membership.Ledger{}
	w.observed.Known = false
	w.pass()

	w.observed.Known = true
	w.member("a-1").Health = membership.Healthy
	w.settle()
	assert.Equal(t, "muster: maintenance: roll 1", w.held("a-0"))
	assert.Empty(t, w.held("a-1"))
}
