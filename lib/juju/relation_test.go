package juju_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

func TestRelationsLeaveOutTheBrokenAndTheGone(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-ids db"] = `["db:10","db:3","db:4","db:9"]`
	a.answers["relation-list -r db:10 --app"] = `"ten"`
	a.answers["relation-list -r db:9 --app"] = `"nine"`
	a.answers["relation-list -r db:4 --app"] = "ERROR relation not found"
	a.answers["relation-ids web"] = `[]`
	a.hook("db-relation-broken", vars{"JUJU_RELATION_ID": "db:3"}, func(ctx context.Context, unit *juju.Unit) {
		var apps []string
		for _, relation := range must(unit.Relations(ctx, "db")) {
			apps = append(apps, relation.App)
		}
		assert.Equal(t, []string{"nine", "ten"}, apps)
		_, err := unit.Relation(ctx, "web")
		assert.ErrorIs(t, err, juju.ErrRelationNotFound)
	})
}

func TestBreakingRelationIsKnownOnlyInItsOwnHook(t *testing.T) {
	a := newAgent(t)
	relation := vars{"JUJU_RELATION_ID": "db:3", "JUJU_REMOTE_APP": "pg"}
	a.hook("db-relation-departed", relation, func(_ context.Context, unit *juju.Unit) {
		assert.Nil(t, unit.BreakingRelation("db"))
	})
	a.hook("db-relation-broken", relation, func(ctx context.Context, unit *juju.Unit) {
		assert.Nil(t, unit.BreakingRelation("d"))
		breaking := unit.BreakingRelation("db")
		require.NotNil(t, breaking)
		assert.Equal(t, "db:3 pg", breaking.String()+" "+breaking.App)

		for _, step := range []struct {
			answer  string
			deleted bool
		}{{`{"ingress-addresses":["192.0.2.1"]}`, false}, {"ERROR connection is shut down", false}, {"ERROR relation 3 not found", true}} {
			a.answers["network-get db -r db:3"] = step.answer
			assert.Equal(t, step.deleted, breaking.Deleted(ctx), step.answer)
		}
	})
}

func TestOnlyChangedKeysAreWritten(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-get -r db:3 - web/0"] = `{"same":"1","gone":"1","foreign":"1","back":"1"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		require.NoError(t, a.db(ctx, unit).SetUnitData(ctx, juju.Bag{"same": "1", "gone": "", "new": "1", "back": "2"}))
		require.NoError(t, a.db(ctx, unit).SetUnitData(ctx, juju.Bag{"back": "1"}))
		bag := must(a.db(ctx, unit).UnitData(ctx, "web/0"))
		assert.Equal(t, juju.Bag{"same": "1", "foreign": "1", "new": "1", "back": "1"}, bag)
		assert.Equal(t, 22, bag.Size())
		bag["stray"] = "1"
	})
	assert.Equal(t, []string{`relation-set -r db:3 <{"gone":"","new":"1"}`}, a.writes())
}

func TestWriteToAVanishedRelationIsDropped(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-set -r db:3"] = "ERROR relation not found"
	a.answers["relation-get -r db:3 --app - web"] = "ERROR relation not found"
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		assert.NoError(t, a.db(ctx, unit).SetUnitData(ctx, counter{1}))
		assert.NoError(t, a.db(ctx, unit).SetAppData(ctx, counter{1}))
	})
}

func TestRefusedDatabagMeansThatTheRelationHasGone(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-get -r db:3 - web/0"] = "ERROR permission denied"
	a.answers["relation-get -r db:3 --app - pg"] = "ERROR permission denied"
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		assert.NoError(t, a.db(ctx, unit).SetUnitData(ctx, counter{1}))
		_, err := a.db(ctx, unit).AppData(ctx)
		assert.ErrorIs(t, err, juju.ErrRelationNotFound)
	})
	assert.Empty(t, a.writes())
}

func TestAppDataOfAFollower(t *testing.T) {
	a := newAgent(t)
	a.answers["is-leader"] = "false"
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		assert.ErrorIs(t, a.db(ctx, unit).SetAppData(ctx, counter{1}), juju.ErrNotLeader)
		_, err := a.db(ctx, unit).OwnAppData(ctx)
		assert.ErrorIs(t, err, juju.ErrNotLeader)
	})

	a.answers["relation-list -r db:3 --app"] = `"web"`
	a.answers["relation-get -r db:3 --app - web"] = `{"count":"1"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		assert.Equal(t, juju.Bag{"count": "1"}, must(a.db(ctx, unit).AppData(ctx)), "peers can read it")
	})
}

func TestOneUnitsBadDataIsItsOwn(t *testing.T) {
	a := newAgent(t)
	a.answers["relation-list -r db:3"] = `["pg/10","pg/2","pg/9"]`
	a.answers["relation-get -r db:3 - pg/2"] = `{"count":"many"}`
	a.answers["relation-get -r db:3 - pg/9"] = "ERROR relation unit not found"
	a.answers["relation-get -r db:3 - pg/10"] = `{"count":"1"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		records := must(juju.ReadUnits[counter](ctx, a.db(ctx, unit)))
		require.Len(t, records, 3)
		assert.EqualError(t, records[0].Err, `cannot decode "count": "many" is not a whole number`)
		assert.ErrorIs(t, records[1].Err, juju.ErrUnitNotFound)
		assert.Equal(t, juju.UnitRecord[counter]{Unit: "pg/10", Data: counter{1}}, records[2])

		a.answers["relation-get -r db:3 - pg/9"] = "ERROR connection is shut down"
		_, err := juju.ReadUnits[counter](ctx, a.db(ctx, unit))
		assert.Error(t, err, "an outage is not one unit's fault")
	})
}
