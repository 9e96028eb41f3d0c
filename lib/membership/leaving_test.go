package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestEveryReferenceKeepsANodeDefined(t *testing.T) {
	job := func(state slurm.JobState, nodes, required string) func(*world) {
		return func(w *world) { w.submit(slurm.Job{State: state, Nodes: nodes, RequiredNodes: required}) }
	}
	for name, test := range map[string]struct {
		refer func(*world)
		phase membership.Phase
	}{
		"running":       {job(slurm.Running, "a-[0-1]", ""), membership.PhaseDraining},
		"suspended":     {job(slurm.Suspended, "a-1", ""), membership.PhaseDraining},
		"completing":    {job(slurm.Completing, "a-1", ""), membership.PhaseDraining},
		"unknown state": {job("HIBERNATING", "a-1", ""), membership.PhaseDraining},
		"unreadable":    {job(slurm.Running, "a-[", ""), membership.PhaseDraining},
		"node is mixed": {func(w *world) { w.node("a-1").State = slurm.NodeMixed }, membership.PhaseDraining},
		"finished":      {job(slurm.Completed, "a-1", ""), membership.PhasePurging},
		"nodelist":      {job(slurm.Pending, "", "a-1"), membership.PhasePurging},
		"reservation": {func(w *world) {
			w.observed.Reservations = []slurm.Reservation{{Name: "r", Nodes: "a-[0-1]"}}
		}, membership.PhasePurging},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a-0", "a-1")
			test.refer(w)
			w.leave("a-1")
			w.wait(time.Hour)
			require.NotNil(t, w.node("a-1"))
			assert.Equal(t, "muster: leaving", w.held("a-1"))
			assert.Equal(t, test.phase, w.status("a-1").Phase)
			assert.Equal(t, 10*time.Second, w.last.LookAgain)

			w.observed.Jobs = nil
			w.observed.Reservations = nil
			w.node("a-1").State = slurm.NodeIdle
			w.settle()
			assert.Nil(t, w.node("a-1"))
			assert.Empty(t, w.held("a-0"))
		})
	}
}

func TestJobThatSlipsInBeforeTheNodeLeavesItsPartitionKeepsIt(t *testing.T) {
	w := newWorld(t, "a-0")
	w.leave("a-0")
	w.pass()
	w.plan()
	w.submit(slurm.Job{State: slurm.Pending, RequiredNodes: "a-0"})
	w.load()
	w.settle()

	require.NotNil(t, w.node("a-0"))
	assert.Equal(t, "1", w.status("a-0").Blockers[0].Job.ID)
}

func TestUnknownIsNotEmpty(t *testing.T) {
	for name, blind := range map[string]func(*world){
		"Slurm": func(w *world) { w.observed.Known = false },
		"Juju":  func(w *world) { w.desired.Complete = false },
		"one unit": func(w *world) {
			w.desired.UndecidedNodes = []string{"a-0"}
			w.desired.UndecidedPartitions = []string{"a"}
		},
	} {
		for _, ledgerLost := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, "a-0")
				before := w.observed.LayoutID
				w.unrelate("a")
				blind(w)
				if ledgerLost {
					w.ledger = membership.Ledger{}
				}
				for range 3 {
					assert.Empty(t, w.plan().Steps)
					assert.Equal(t, before, w.last.Layout.ID())
				}
			})
		}
	}
}

func TestReturningNodeKeepsTheCausesItHad(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	w.submit(running("a", "a-[0-1]"))
	fine := w.leave("a-0")
	sick := w.leave("a-1")
	w.settle()

	sick.Health = membership.Unhealthy
	w.join(fine)
	w.join(sick)
	w.settle()

	assert.Empty(t, w.held("a-0"))
	assert.NotEmpty(t, w.held("a-1"))
}

func TestOperatorsDrainOutlivesTheNode(t *testing.T) {
	w := newWorld(t, "a-0")
	w.drain("a-0", "bad disk")
	gone := w.leave("a-0")
	w.settle()
	require.Nil(t, w.node("a-0"))

	w.join(gone)
	w.settle()
	assert.Equal(t, "bad disk", w.held("a-0"))

	w.node("a-0").Flags = 0
	w.settle()
	assert.Empty(t, w.held("a-0"))
}

func TestReturningNodeEntersNoPartitionBeforeTheOperatorsDrainIsBack(t *testing.T) {
	w := newWorld(t, "a-0")
	w.drain("a-0", "bad disk")
	gone := w.leave("a-0")
	w.settle()
	w.join(gone)
	w.pass()
	node := w.node("a-0")
	node.Flags = slurm.FlagDrain | slurm.FlagInvalidRegistration
	node.Reason = "Low CPUs"
	node.ReasonUser = "slurm"
	w.settle()
	assert.Empty(t, w.node("a-0").Partitions)

	w.node("a-0").Flags = slurm.FlagDrain
	w.settle()
	assert.Equal(t, "bad disk", w.held("a-0"))
	assert.Equal(t, []string{"a"}, w.node("a-0").Partitions)
}

func TestLeavingNodeIsLostAfterAMinuteOfSilence(t *testing.T) {
	silent := func(t *testing.T) *world {
		t.Helper()
		w := newWorld(t, "a-0")
		w.submit(running("a", "a-0"))
		w.leave("a-0")
		w.wait(time.Hour)
		w.node("a-0").Flags |= slurm.FlagNotResponding
		w.settle()
		w.wait(59 * time.Second)
		require.NotEqual(t, slurm.NodeDown, w.node("a-0").State)
		return w
	}
	for name, test := range map[string]struct {
		meanwhile func(*world)
		down      bool
		reason    string
	}{
		"nothing":         {func(*world) {}, true, "muster: lost"},
		"operator drains": {func(w *world) { w.drain("a-0", "mine") }, true, "mine"},
		"reconfigure":     {func(w *world) { w.observed.Started = w.now }, false, "muster: leaving"},
		"scontrol reboot": {func(w *world) { w.node("a-0").Flags |= slurm.FlagRebootIssued }, false, "muster: leaving"},
		"one answer": {func(w *world) {
			w.node("a-0").Flags &^= slurm.FlagNotResponding
			w.settle()
			w.node("a-0").Flags |= slurm.FlagNotResponding
		}, false, "muster: leaving"},
	} {
		t.Run(name, func(t *testing.T) {
			w := silent(t)
			test.meanwhile(w)
			w.wait(time.Second)
			assert.Equal(t, test.down, w.node("a-0").State == slurm.NodeDown)
			assert.Equal(t, test.reason, w.held("a-0"))
		})
	}
}

func TestDrainLiftedAsTheNodeGoesStaysLifted(t *testing.T) {
	for name, lift := range map[string]func(*world){
		"by the action": func(w *world) { w.drain("a-1", membership.CauseLeaving.Reason("")) },
		"with scontrol": func(w *world) { w.node("a-1").Flags = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a-0", "a-1")
			w.drain("a-1", "bad disk")
			gone := w.leave("a-1")
			w.plan()
			w.load()
			require.Len(t, w.plan().Layout.Nodes, 1)

			lift(w)
			w.settle()
			require.Nil(t, w.node("a-1"))
			w.join(gone)
			w.settle()

			assert.Empty(t, w.held("a-1"))
		})
	}
}

// A completing job shows only the nodes that it has yet to leave.
func TestEmptyNodeWaitsForTheJobsThatWereCompleting(t *testing.T) {
	completing := slurm.Job{State: slurm.Completing, Partitions: []string{"a"}, Nodes: "a-0"}
	w := newWorld(t, "a-0", "a-1")
	w.submit(completing)
	w.leave("a-1")
	w.settle()
	require.NotNil(t, w.node("a-1"))
	assert.True(t, w.status("a-1").Blockers[0].Unseen)

	// One that begins to complete later was never there.
	w.submit(completing)
	w.observed.Jobs[0].State = slurm.Completed
	w.settle()
	assert.Nil(t, w.node("a-1"))
}

func TestNothingGoesWhileReservationsAreUnread(t *testing.T) {
	w := newWorld(t, "a-0", "b-0")
	assert.False(t, w.ledger.Shrinking())
	w.desired.Members = w.desired.Members[:1]
	w.desired.Partitions = w.desired.Partitions[:1]
	w.observed.ReservationsUnread = true
	w.settle()
	assert.NotNil(t, w.defined("b-0"))
	assert.Len(t, w.last.Layout.Partitions, 2)
	assert.True(t, w.ledger.Shrinking())

	w.observed.ReservationsUnread = false
	w.settle()
	assert.Nil(t, w.defined("b-0"))
	assert.Len(t, w.last.Layout.Partitions, 1)
	assert.False(t, w.ledger.Shrinking())
}
