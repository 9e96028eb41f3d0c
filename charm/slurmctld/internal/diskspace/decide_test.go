package diskspace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
)

const mib = 1 << 20

func TestDecide(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	// given is a disk of 1,000 MiB with both reserves, on which a save needs 2 MiB.
	given := func(freeMiB int64, changes ...func(*Facts)) Facts {
		f := Facts{Now: now, Answers: true, Started: now.Add(-time.Hour), Space: state.DiskSpace{
			Known: true, Free: freeMiB * mib, Total: 1000 * mib, Needed: 2 * mib, SavedAt: now,
			Reserved: map[state.Reserve]int64{state.RunReserve: 8 * mib, state.StopReserve: 8 * mib},
		}}
		for _, apply := range changes {
			apply(&f)
		}
		return f
	}
	noReserves := func(f *Facts) { f.Space.Reserved = nil }
	silent := func(f *Facts) { f.Answers = false }
	overdue := func(f *Facts) { f.Space.SavedAt = now.Add(-11 * time.Minute) }
	release := []step.Step{SetReserve{Reserve: state.RunReserve}}
	reserve := []step.Step{SetReserve{Reserve: state.RunReserve, Size: 8 * mib}, SetReserve{Reserve: state.StopReserve, Size: 8 * mib}}

	for _, row := range []struct {
		name         string
		facts        Facts
		status       juju.StatusKind
		first, later []step.Step
	}{
		{name: "with room, nothing happens", facts: given(500)},
		{name: "under a tenth of the disk is reported", facts: given(99), status: juju.StatusActive},
		{name: "one reserve is released before a save could fail", facts: given(3), status: juju.StatusActive, first: release},
		{name: "a full disk needs an operator, even without slurmctld", facts: given(1, silent), status: juju.StatusBlocked, first: release},
		{name: "room that is unknown is not taken for none", facts: given(0, func(f *Facts) { f.Space.Known = false })},
		{name: "missing reserves are made", facts: given(500, noReserves), later: reserve},
		{name: "not if they would take much of the room", facts: given(31, noReserves), status: juju.StatusActive},
		{name: "not while slurmctld does not answer", facts: given(500, noReserves, silent)},
		{name: "an overdue save is checked", facts: given(500, overdue), later: []step.Step{CheckSave{}}},
		{name: "only once in a hook", facts: given(500, overdue, func(f *Facts) { f.Pass = 1 })},
		{name: "not if slurmctld has just started", facts: given(500, overdue, func(f *Facts) { f.Started = now })},
		{name: "not on a full disk", facts: given(1, overdue, noReserves), status: juju.StatusBlocked},
	} {
		t.Run(row.name, func(t *testing.T) {
			first, later := Decide(row.facts)

			var statuses juju.Statuses
			statuses.Add(first.Problems...)
			assert.Equal(t, row.status, statuses.Gravest().Kind)
			assert.Equal(t, row.first, first.Steps)
			assert.Equal(t, row.first != nil, first.Again, "the room is measured again after a release")
			assert.Equal(t, row.later, later.Steps)
		})
	}
}
