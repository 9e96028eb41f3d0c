package keys

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

var (
	now           = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	errUnreadable = errors.New("cannot run relation-get")
)

// The keys before a rotation, and after each of its three steps.
var (
	oldOnly  = shared.AuthKeys{Key: "old", KeyID: "1"}
	oldSigns = shared.AuthKeys{Key: "old", KeyID: "1", NextKey: "new", NextKeyID: "2"}
	newSigns = shared.AuthKeys{Key: "new", KeyID: "2", OldKey: "old", OldKeyID: "1"}
	newOnly  = shared.AuthKeys{Key: "new", KeyID: "2"}
)

// given is the leader of a cluster with the units c/0 and login/0, and what its primary knows and has announced.
type given struct {
	Facts
	holders   Holders
	announced peers.Announcement
}

type (
	edit  func(*given)
	edits []edit
)

// apply edits a cluster in which every daemon has loaded the keys.
func (e edits) apply(auth shared.AuthKeys) *given {
	relation := func(unit string) []model.Relation {
		return []model.Relation{{Units: []model.RelatedUnit{{Name: unit, Joined: true, Node: slurmd.Node{Keys: auth.State(), SlurmVersion: "24.05.1"}}}}}
	}
	g := &given{
		Facts: Facts{
			Secrets: Secrets{Auth: auth},
			Unit:    model.Unit{Name: "slurmctld/0", App: "slurmctld", Leader: true},
			Model:   &model.Model{Compute: relation("c/0"), Login: relation("login/0")},
		},
		holders:   Holders{Stepmgr: fact.Known(map[uint32]time.Time{}), Spread: Spread{Since: now}},
		announced: peers.Announcement{Keys: auth.State()},
	}
	g.Model.Goal.Endpoints = map[string]juju.EndpointGoal{}
	for _, change := range e {
		change(g)
	}
	return g
}

func (g *given) node() *model.RelatedUnit { return &g.Model.Compute[0].Units[0] }

func notLeader(g *given)           { g.Unit.Leader = false }
func nodeIsLate(g *given)          { g.node().Node.Keys = oldOnly.State() }
func nodeIsUnreadable(g *given)    { g.node().Err = errUnreadable }
func relationsUnreadable(g *given) { g.Model.ClientsErr = errUnreadable }

func TestRotationBeginsOnlyIfEveryDaemonCanHoldTwoKeys(t *testing.T) {
	for _, test := range []struct {
		name, slurm string
		given       edits
		refusal     string
	}{
		{"Slurm 24.05 can", "24.05.1", nil, ""},
		{"only the leader begins it", "23.11.4", edits{notLeader}, "run the action on slurmctld/leader"},
		{"a controller on 23.11 cannot", "23.11.4", nil, "slurmctld/0 runs Slurm 23.11.4"},
		{"a node on 23.11 cannot", "24.05.1", edits{func(g *given) { g.node().Node.SlurmVersion = "23.11.4" }}, "c/0 runs Slurm 23.11.4"},
		{"a node that cannot be read may be on 23.11", "24.05.1", edits{nodeIsUnreadable}, errUnreadable.Error()},
	} {
		t.Run(test.name, func(t *testing.T) {
			answer := BeginRotation(test.given.apply(oldOnly).Facts, test.slurm)
			if test.refusal != "" {
				assert.ErrorContains(t, answer.Err, test.refusal)
				assert.Empty(t, answer.All())
				return
			}
			assert.Equal(t, step.Of(SetAuthKeys{Why: requested, Keys: oldOnly, NewNext: true}), answer.Plan)
		})
	}
}

func TestRotationUnderWayIsNotBegunAgain(t *testing.T) {
	for _, auth := range []shared.AuthKeys{oldSigns, newSigns} {
		answer := BeginRotation(edits{}.apply(auth).Facts, "24.05.1")
		assert.Zero(t, answer.Plan)
		assert.Contains(t, answer.Status, "already under way")
	}
}

func TestEachStepOfARotationWaitsForEveryUnit(t *testing.T) {
	primaryIsLate := func(g *given) { g.announced.Keys = oldOnly.State() }
	loginIsLate := func(g *given) { g.Model.Login[0].Units[0].Node.Keys = oldOnly.State() }
	mustStay := func(g *given) { g.announced.KeysMustStay = "c-1 must finish leaving" }
	const proceeds = "takes its next step"
	for _, test := range []struct {
		name  string
		given edits
		want  string
	}{
		{"it proceeds once all have the keys", nil, proceeds},
		{"it waits for the primary", edits{primaryIsLate}, "waits for slurmctld/1"},
		{"it waits for a node", edits{nodeIsLate, relationsUnreadable}, "waits for c/0"},
		{"it waits for a login unit", edits{loginIsLate}, "waits for login/0"},
		{"it waits for a unit that cannot be read", edits{nodeIsUnreadable}, "waits for c/0"},
		{"it does not wait for a unit without a daemon", edits{func(g *given) { g.node().Node.Keys = "" }}, proceeds},
		{"it waits while units may be hidden", edits{relationsUnreadable, mustStay}, "waits until every relation can be read"},
		{"it waits for what the primary names", edits{mustStay, notLeader}, "waits: c-1 must finish leaving"},
		{"only the leader takes a step", edits{notLeader}, "waits for the leader"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for from, to := range map[shared.AuthKeys]shared.AuthKeys{oldSigns: newSigns, newSigns: newOnly} {
				g := test.given.apply(from)
				plan := AdvanceRotation(g.Facts, "slurmctld/1", g.announced)
				assert.Equal(t, []juju.Status{juju.Waiting("key rotation %s", test.want)}, plan.Problems)
				assert.True(t, plan.Poll)
				next, proceeded := step.Find[SetAuthKeys](plan.All())
				require.Equal(t, test.want == proceeds, proceeded)
				if proceeded {
					assert.Equal(t, to, next.Keys)
				}
			}
		})
	}
}

func TestKeyThatIsNotRotatingIsLeftAlone(t *testing.T) {
	g := edits{nodeIsLate}.apply(newOnly)
	assert.Zero(t, AdvanceRotation(g.Facts, "slurmctld/0", g.announced))
}

func TestKeysHaveSpreadSinceTheLastUnitTookThem(t *testing.T) {
	earlier := Spread{Keys: newSigns.State(), Since: now.Add(-time.Hour)}
	formerStep := Spread{Keys: oldSigns.State(), Since: earlier.Since}
	assert.Equal(t, earlier, FollowSpread(edits{}.apply(newSigns).Facts, earlier, now))
	assert.Equal(t, Spread{Keys: newSigns.State(), Since: now}, FollowSpread(edits{}.apply(newSigns).Facts, formerStep, now))
	assert.Zero(t, FollowSpread(edits{nodeIsLate}.apply(newSigns).Facts, earlier, now), "a unit is late")
	assert.Zero(t, FollowSpread(edits{}.apply(newOnly).Facts, earlier, now), "the rotation has ended")
}
