package failover

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

var diskWithJobs = state.Disk{Saved: state.Saved{HasJobs: true}}

func TestPromote(t *testing.T) {
	name := peers.NamePrimary{Why: promoted, App: peers.App{Primary: second.Unit}}
	nameOnStorage := peers.NamePrimary{Why: promoted, App: peers.App{Primary: second.Unit, Term: 4, Directory: sharedDir}}
	claim := Claim{Control: state.Control{Unit: second.Unit, Term: 4}}
	for _, row := range []struct {
		name  string
		facts Facts
		want  []step.Step
	}{
		{"the primary stays as it is", onFirst(), nil},
		{"the leader succeeds a primary that is gone", onSecond(firstGone), []step.Step{name}},
		{"it succeeds a removed primary that has made its last backup", onSecond(firstDying, firstStopped), []step.Step{name}},
		{"on shared storage it first claims control, in a new term", onSecond(shared, firstGone), []step.Step{claim, nameOnStorage}},
		{"the only unit that stays need not lead, once the primary has made way", onSecond(shared, notLeader, firstDying, needsPromotion, firstHasNoReport), []step.Step{claim}},
	} {
		t.Run(row.name, func(t *testing.T) {
			answer := Promote(row.facts, &diskWithJobs, PromoteParams{})

			assert.Equal(t, step.Of(row.want...), answer.Plan)
			assert.Contains(t, answer.Status, "the primary")
		})
	}
}

func TestPromoteRefusesEvenWithoutState(t *testing.T) {
	thirdStays := func(f *Facts) { f.Goal.Units["slurmctld/2"] = "active" }
	unpacking := func(f *Facts) { f.Storage.Unpacking = true }
	for _, row := range []struct {
		name  string
		facts Facts
		disk  state.Disk
		want  string
	}{
		{"a unit that is not the leader", onSecond(notLeader, firstGone), diskWithJobs, "run the action on slurmctld/leader"},
		{"the same on shared storage, if another unit could be promoted too", onSecond(shared, notLeader, firstGone, thirdStays), diskWithJobs, "only the leader"},
		{"while the primary stays, even if it is stopped", onSecond(firstStopped), diskWithJobs, "slurmctld/0 is still the primary"},
		{"while Juju does not say whether the primary stays", onSecond(goalUnread), diskWithJobs, "slurmctld/0 is still the primary"},
		{"while a removed primary runs on", onSecond(firstDying), diskWithJobs, "slurmctld/0 has yet to leave"},
		{"while a removed primary still reports to the storage", onSecond(shared, firstDying, needsPromotion), diskWithJobs, "has yet to leave"},
		{"while a removed primary can hand over by itself", onSecond(shared, firstDying, firstHasNoReport), diskWithJobs, "has yet to leave"},
		{"while the storage cannot show that the primary has stopped", onSecond(shared, firstDying, needsPromotion, storageLost), diskWithJobs, "has yet to leave"},
		{"if the state cannot be read", onSecond(firstGone, unpacking), state.Disk{Err: errUnread}, "no answer"},
		{"while a restore is unpacking the state", onSecond(firstGone, unpacking), diskWithJobs, "a restore has yet to finish"},
	} {
		t.Run(row.name, func(t *testing.T) {
			answer := Promote(row.facts, &row.disk, PromoteParams{WithoutState: true})

			assert.ErrorContains(t, answer.Err, row.want)
			assert.Empty(t, answer.All())
		})
	}
}

func TestPromoteLosesTheJobsOnlyIfTold(t *testing.T) {
	refused := Promote(onSecond(firstGone), &state.Disk{}, PromoteParams{})
	assert.ErrorContains(t, refused.Err, "without-state=true to lose every job")
	assert.Empty(t, refused.All())

	accepted := Promote(onSecond(firstGone), &state.Disk{}, PromoteParams{WithoutState: true})
	assert.NoError(t, accepted.Err)
	assert.Equal(t, []string{"NamePrimary"}, kinds(accepted.Steps))
}
