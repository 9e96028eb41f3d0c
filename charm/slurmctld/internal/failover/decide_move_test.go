package failover

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestMove(t *testing.T) {
	known := membership.Observed{Known: true, Partitions: []slurm.Partition{{Name: "batch", State: slurm.PartitionUp}}}
	answers := &live.Slurm{Observed: known}
	runsOlderFiles := &live.Slurm{Observed: known, Loaded: conffile.IDs{Layout: "older"}}
	usual := MoveFacts{Slurm: answers}

	toShared := state.Place{Directory: sharedDir, Term: 1, Former: paths.StateSaveLocation, Self: first}
	toOwnDisk := state.Place{Term: 4, Former: sharedDir, Self: first}
	moves := func(to state.Place, partitions []slurm.Partition) step.Plan {
		return step.Plan{Steps: []step.Step{&MoveState{Place: to, Partitions: partitions}}, Again: true, Poll: true}
	}
	stays := step.Plan{}
	waits := step.Plan{Poll: true}

	for _, row := range []struct {
		name  string
		facts Facts
		move  MoveFacts
		want  step.Plan
	}{
		{"the state moves to shared storage, in a new term", onFirst(wantsShared), usual, moves(toShared, known.Partitions)},
		{"the state returns to the disk of the unit in control", onFirst(shared, secondUnlisted, wantsOwnDisk), usual, moves(toOwnDisk, known.Partitions)},
		{"the state of a stopped slurmctld moves", onFirst(wantsShared), MoveFacts{Slurm: &live.Slurm{}}, moves(toShared, nil)},

		{"a state that lies where it should stays", onFirst(shared), usual, stays},
		{"the state stays off storage that is refused", onFirst(wantsShared, func(f *Facts) { f.Target.Err = errUnread }), usual, stays},
		{"a removed unit, which loses its mount first, leaves the state on the storage", onFirst(shared, secondUnlisted, wantsOwnDisk, func(f *Facts) { f.Goal.Dying = true }), usual, stays},
		{"so does a unit that cannot tell whether it is being removed", onFirst(shared, secondUnlisted, wantsOwnDisk, goalUnread), usual, stays},
		{"a move that has failed is not tried again in the same hook", onFirst(wantsShared), MoveFacts{Slurm: answers, Failed: true}, stays},

		{"the commands of an early pass come first", onFirst(wantsShared), MoveFacts{Slurm: answers, HasCommands: true, Pass: 1}, waits},
		{"commands do not put the move off for ever", onFirst(wantsShared), MoveFacts{Slurm: answers, HasCommands: true, Pass: 2}, moves(toShared, known.Partitions)},
		{"slurmctld is not stopped too late in a hook to be started", onFirst(wantsShared), MoveFacts{Slurm: answers, Pass: step.MaxPasses - 2}, waits},
		{"a standby in slurm.conf could take over on the old copy", onFirst(shared, wantsOwnDisk), usual, waits},
		{"so could one in the files that slurmctld still runs", onFirst(shared, secondUnlisted, wantsOwnDisk), MoveFacts{Slurm: runsOlderFiles}, waits},
		{"the peer data must name this unit before it leaves the storage", onFirst(shared, secondUnlisted, wantsOwnDisk, func(f *Facts) { f.Peers.Primary = second.Unit }), usual, waits},
		{"the peer data must have this unit's term too", onFirst(shared, secondUnlisted, wantsOwnDisk, func(f *Facts) { f.Peers.Term = 2 }), usual, waits},
		{"a slurmctld that runs and does not answer cannot save", onFirst(wantsShared), MoveFacts{Slurm: &live.Slurm{Running: true}}, waits},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan, isMoving := Move(row.facts, row.move)

			assert.Equal(t, row.want, plan)
			assert.Equal(t, row.want.Steps != nil, isMoving)
		})
	}
}
