package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestPartitionClosesAtOnceAndOutlivesItsRecords(t *testing.T) {
	w := newWorld(t, "a-0", "b-0")
	require.True(t, w.partition("a").Default)
	w.submit(slurm.Job{State: slurm.Completed, Partitions: []string{"a"}})
	w.unrelate("a")

	w.plan()
	w.runSteps()
	assert.Equal(t, slurm.PartitionDrain, w.partition("a").State)

	w.settle()
	assert.Equal(t, slurm.Partition{Name: "a", State: slurm.PartitionDrain}, *w.partition("a"))
	assert.True(t, w.partition("b").Default)

	w.observed.Jobs = nil
	w.observed.Reservations = []slurm.Reservation{{Name: "r", Partition: "a"}}
	w.settle()
	require.NotNil(t, w.partition("a"))

	w.observed.Reservations = nil
	w.settle()
	assert.Nil(t, w.partition("a"))
	assert.Len(t, w.last.Partitions, 1)
}

func TestJobThatMayNameAClosedPartitionKeepsIt(t *testing.T) {
	both := slurm.Job{State: slurm.Pending, Partitions: []string{"a", "b"}}
	for name, history := range map[string]func(*world){
		"running when it closed": func(w *world) {
			w.submit(running("a", "a-0"))
			w.unrelate("b")
		},
		"started afterwards": func(w *world) {
			w.submit(both)
			w.unrelate("b")
			w.settle()
			w.observed.Jobs[0].State = slurm.Running
			w.observed.Jobs[0].Partitions = []string{"a"}
		},
		"task of an array": func(w *world) {
			w.submit(both)
			w.unrelate("b")
			w.settle()
			task := running("a", "a-0")
			task.Family = 1
			w.submit(task)
			w.observed.Jobs = w.observed.Jobs[1:]
		},
		"ledger lost": func(w *world) {
			w.submit(running("a", "a-0"))
			w.unrelate("b")
			w.settle()
			w.ledger = membership.Ledger{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a-0", "b-0")
			history(w)
			w.settle()
			require.NotNil(t, w.partition("b"))
			assert.True(t, w.last.Partitions[1].Blockers[0].Unseen)

			// A job that comes later cannot name it, and so does not hold it up.
			w.observed.Jobs[0].State = slurm.Completed
			later := running("a", "a-0")
			later.Family = 99
			w.submit(later)
			w.settle()
			assert.Nil(t, w.partition("b"))
		})
	}
}

func TestJobKeepsNoPartitionThatItCannotDieWith(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world)
		kept   bool
	}{
		"it ran before the partition existed": {func(*world) {}, false},
		"it has been requeued since":          {func(w *world) { w.observed.Jobs[0].Restarts = 1 }, true},
		"the ledger was lost":                 {func(w *world) { w.ledger = membership.Ledger{} }, true},
		"another started later":               {func(w *world) { w.submit(running("a", "a-0")) }, true},
		"another started later, on 25.11": {func(w *world) {
			w.observed.Version = slurm.Version{Major: 25, Minor: 11}
			w.submit(running("a", "a-0"))
		}, false},
		"another names it, on 25.11": {func(w *world) {
			w.observed.Version = slurm.Version{Major: 25, Minor: 11}
			w.submit(slurm.Job{State: slurm.Pending, Partitions: []string{"a", "b"}})
		}, true},
	} {
		w := newWorld(t, "a-0")
		w.submit(running("a", "a-0"))
		w.join(member("b-0", 1))
		w.settle()
		test.change(w)
		w.unrelate("b")
		w.settle()
		assert.Equal(t, test.kept, w.partition("b") != nil, name)
	}
}

func TestJobThatWasOnlyQueuedBeforeAPartitionExistedKeepsIt(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(slurm.Job{State: slurm.Pending, Partitions: []string{"a"}})
	w.submit(running("a", "a-0"))
	w.join(member("b-0", 1))
	w.plan()
	w.observed.Jobs[0].State = slurm.Running
	w.observed.Jobs[0].Nodes = "a-0"
	w.settle()
	w.unrelate("b")
	w.settle()
	assert.NotNil(t, w.partition("b"))
}

func TestOperatorsPartitionStateWaitsAYearForItsPartition(t *testing.T) {
	const day = 24 * time.Hour
	for absence, want := range map[time.Duration]slurm.PartitionState{364 * day: slurm.PartitionDown, 366 * day: slurm.PartitionUp} {
		w := newWorld(t, "a-0")
		w.partition("a").State = slurm.PartitionDown
		w.unrelate("a")
		w.settle()
		require.Empty(t, w.last.Partitions)
		w.wait(absence)

		w.join(member("a-0", 0))
		w.pass()
		assert.Equal(t, want, w.partition("a").State, "as it is first loaded")
		w.settle()
		assert.Equal(t, want, w.partition("a").State)
	}
}

func TestOperatorsPartitionStateIsCarried(t *testing.T) {
	w := newWorld(t, "a-0")
	w.partition("a").State = slurm.PartitionDown
	w.join(member("a-1", 1))
	w.settle()
	assert.Equal(t, slurm.PartitionDown, w.partition("a").State)

	w.submit(slurm.Job{State: slurm.Pending, Partitions: []string{"a"}})
	w.unrelate("a")
	w.settle()
	assert.Equal(t, slurm.PartitionInactive, w.partition("a").State)

	w.join(member("a-0", 0))
	w.settle()
	assert.Equal(t, slurm.PartitionDown, w.partition("a").State)

	w.partition("a").State = slurm.PartitionUp
	w.settle()
	assert.Equal(t, slurm.PartitionUp, w.observed.Defined.Partitions[0].State)
}

func TestPartitionReopensThoughItsClosingWasNeverLoaded(t *testing.T) {
	w := newWorld(t, "a-0")
	w.unrelate("a")
	w.plan()
	w.runSteps()

	w.join(member("a-0", 0))
	w.settle()

	assert.Equal(t, slurm.PartitionUp, w.partition("a").State)
}

func TestRestartFromTheOldFileKeepsTheOperatorsPartitionState(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(slurm.Job{State: slurm.Pending, Partitions: []string{"a"}})
	w.unrelate("a")
	w.settle()
	w.join(member("a-0", 0))
	w.plan()
	w.runSteps()
	w.partition("a").State = slurm.PartitionDown
	w.plan()

	require.Equal(t, slurm.PartitionDrain, w.observed.Defined.Partitions[0].State)
	w.partition("a").State = slurm.PartitionDrain
	w.observed.Started = w.observed.Started.Add(time.Second)
	w.settle()

	assert.Equal(t, slurm.PartitionDown, w.partition("a").State)
}

func TestOperatorOpensAPartitionJustAfterItsStateWasLoaded(t *testing.T) {
	w := newWorld(t, "a-0")
	w.partition("a").State = slurm.PartitionDown
	w.now = w.now.Add(time.Minute)
	w.plan()
	w.load()
	w.partition("a").State = slurm.PartitionUp
	w.settle()
	assert.Equal(t, slurm.PartitionUp, w.partition("a").State)
}

func TestSitePartitionNeverNamesARemovedNode(t *testing.T) {
	w := newWorld(t, "a-0", "a-1", "a-2")
	w.desired.Partitions = append(w.desired.Partitions, membership.PartitionSpec{Name: "site", Site: true, Selector: "a-[1-9]"})
	w.desired.DefaultPartition = "site"
	w.leave("a-2")
	w.settle()

	assert.Equal(t, slurm.Partition{Name: "site", State: slurm.PartitionUp, Default: true, Nodes: "a-1"}, *w.partition("site"))
}
