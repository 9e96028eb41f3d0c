package failover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
)

func notJoined(f *Facts) { f.Storage.Place = state.Place{Self: second} }

func TestStandBy(t *testing.T) {
	movedIn := func(term int) change {
		return func(f *Facts) { f.Peers.App = peers.App{Primary: first.Unit, Term: term} }
	}
	runs := []string{"TakePlace", "RunStandby", "OpenPort", "Announce"}
	for _, row := range []struct {
		name        string
		facts       Facts
		diskErr     error
		want        []string
		again, poll bool
	}{
		{name: "without storage it runs no slurmctld", facts: onSecond(), want: []string{"Announce"}},
		{name: "it joins the primary's storage, and looks again before it starts anything", facts: onSecond(shared, secondUnlisted, notJoined), want: []string{"TakePlace", "OpenPort", "Announce"}, again: true, poll: true},
		{name: "on shared storage it runs a slurmctld", facts: onSecond(shared), want: runs},
		{name: "it polls until the primary has listed it", facts: onSecond(shared, secondUnlisted), want: runs, poll: true},
		{name: "it stops once the state has moved away", facts: onSecond(shared, movedIn(4)), want: []string{"Stop"}, again: true},
		{name: "it stops then even if the old storage has gone", facts: onSecond(shared, movedIn(4), storageLost), want: []string{"Stop"}, again: true},
		{name: "peer data that is no newer than its own place does not stop it", facts: onSecond(shared, movedIn(3)), want: runs},
		{name: "it starts nothing without the storage", facts: onSecond(shared, storageLost), poll: true},
		{name: "it starts nothing if it cannot read its machine", facts: onSecond(shared), diskErr: errUnread},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := StandBy(row.facts, StandbyFacts{DiskErr: row.diskErr})

			assert.Equal(t, row.want, kinds(plan.All()))
			assert.Equal(t, row.diskErr, plan.Err)
			assert.Equal(t, row.again, plan.Again, "again")
			assert.Equal(t, row.poll, plan.Poll, "poll")
		})
	}
}

func TestStandByJoinsInThePrimarysTerm(t *testing.T) {
	take, _ := step.Find[service.TakePlace](StandBy(onSecond(shared, notJoined), StandbyFacts{}).Steps)

	assert.Equal(t, state.Place{Directory: sharedDir, Term: 3, Self: second}, take.Place)
}

func TestStandByTellsThePrimaryWhatItHasRestored(t *testing.T) {
	plan := StandBy(onSecond(), StandbyFacts{RestoredState: "digest"})

	announce, _ := step.Find[peers.Announce](plan.Final)
	assert.Equal(t, "digest", announce.Data.RestoredState)
	assert.Equal(t, time.Minute, plan.LookAgain)
}

func TestStandbyStatus(t *testing.T) {
	const restored = "digest"
	notRunning := secondReports(func(r *state.Report) { r.Running = false })
	for _, row := range []struct {
		name     string
		facts    Facts
		restored string
		kind     juju.StatusKind
		want     string
	}{
		{"the primary is gone, and its backup is restored", onSecond(firstGone), restored, juju.StatusBlocked, "once it is the leader, run the promote action"},
		{"the primary is gone with the state", onSecond(firstGone), "", juju.StatusBlocked, "restore its state on the leader"},
		{"the primary has stopped, and its backup is restored", onSecond(firstStopped), restored, juju.StatusBlocked, "do as the status of slurmctld/0 says"},
		{"the primary has stopped for its last backup", onSecond(firstStopped), "", juju.StatusBlocked, "restore its last backup on this unit"},
		{"the primary is being removed", onSecond(firstDying, wantsShared), "", juju.StatusBlocked, "restore its last backup on this unit"},
		{"a primary that Juju does not list for now is not gone", onSecond(goalUnread, wantsShared), "", juju.StatusWaiting, "cannot tell whether"},
		{"the state has yet to move", onSecond(wantsShared), "", juju.StatusWaiting, "failover begins once"},
		{"the model has no shared storage", onSecond(), "", juju.StatusActive, "integrate a filesystem-client or set state-directory"},

		{"the storage is lost", onSecond(shared, storageLost), "", juju.StatusBlocked, "cannot be a backup controller: no answer"},
		{"the primary went before it had listed this unit", onSecond(shared, firstGone, secondUnlisted), "", juju.StatusBlocked, "run the promote action on the leader"},
		{"the primary went during a restore", onSecond(shared, firstGone, needsPromotion), "", juju.StatusBlocked, "run the promote action on the leader"},
		{"a removed primary has stopped during a restore", onSecond(shared, firstDying, needsPromotion, firstHasNoReport), "", juju.StatusBlocked, "has stopped; its state is on the shared storage"},
		{"the storage is full", onSecond(shared, storageFull, secondUnlisted), "", juju.StatusBlocked, "the storage is full"},
		{"the primary has yet to list this unit", onSecond(shared, secondUnlisted, notRunning), "", juju.StatusWaiting, "waiting for slurmctld/0 to add this unit"},
		{"slurmctld has yet to start", onSecond(shared, notRunning), "", juju.StatusWaiting, "not ready: its slurmctld has yet to start"},
		{"a listed standby takes over unaided", onSecond(shared, firstGone), "", juju.StatusActive, "backup controller"},
		{"all is well", onSecond(shared), "", juju.StatusActive, "backup controller; slurmctld/0 is in control"},
	} {
		t.Run(row.name, func(t *testing.T) {
			problems := StandBy(row.facts, StandbyFacts{RestoredState: row.restored}).Problems

			require.Len(t, problems, 1)
			assert.Equal(t, row.kind, problems[0].Kind)
			assert.Contains(t, problems[0].Message, row.want)
		})
	}
}
