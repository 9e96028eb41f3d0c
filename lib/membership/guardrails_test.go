package membership_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestContradictionIsSetAsideAndTheRestCarriesOn(t *testing.T) {
	editLedger := func(replacement string) func(*world) {
		return func(w *world) {
			w.ledger = decode(w.t, bytes.Replace(encode(w.t, w.ledger), []byte(`"phase":"active"`), []byte(replacement), 1))
		}
	}
	for name, test := range map[string]struct {
		cause   func(*world)
		subject string
	}{
		"one name twice":    {func(w *world) { w.join(member("a-0", 7)) }, "a/0"},
		"one address twice": {func(w *world) { w.join(member("a-7", 0)) }, "a-7"},
		"no such partition": {func(w *world) { w.desired.Members = append(w.desired.Members, member("z-0", 7)) }, "z-0"},
		"invalid phase":     {editLedger(`"phase":"limbo"`), "a-0"},
		"future time":       {editLedger(`"phase":"draining","silent-since":"2099-01-01T00:00:00Z"`), "a-0"},
		"unknown node state": {func(w *world) {
			w.node("a-0").Unrecognised = true
			w.leave("a-0")
		}, "a-0"},
		"unknown job state": {func(w *world) { w.submit(slurm.Job{State: "HIBERNATING"}) }, "job 1"},
		"leaving and joining": {func(w *world) {
			w.submit(running("a", "a-0"))
			w.member("a-0").Instance = "second"
		}, "a-0"},
		"node never defined": {func(w *world) {
			w.observed.Nodes = append(w.observed.Nodes, slurm.Node{Name: "stray", Address: "10.9.9.9", State: slurm.NodeIdle})
		}, "stray"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a-0", "a-1")
			test.cause(w)
			w.leave("a-1")
			w.join(member("a-2", 2))
			w.settle()

			require.Len(t, w.last.SetAside, 1)
			assert.Equal(t, test.subject, w.last.SetAside[0].Subject)
			assert.NotNil(t, w.node("a-0"))
			assert.Nil(t, w.node("a-1"))
			assert.Empty(t, w.held("a-2"))
			w.now = w.now.Add(time.Hour)
			assert.Empty(t, w.plan().Steps)
		})
	}
}

func TestForeignNodeStaysUntilItsOwnerRemovesIt(t *testing.T) {
	w := newWorld(t, "a-0")
	w.observed.Nodes = append(w.observed.Nodes, slurm.Node{Name: "stray", State: slurm.NodeIdle, Partitions: []string{"a"}})
	w.settle()
	require.NotNil(t, w.defined("stray"))
	assert.Equal(t, []string{"a"}, w.node("stray").Partitions)

	w.observed.Nodes = w.observed.Nodes[:1]
	w.settle()
	assert.Nil(t, w.defined("stray"))
	assert.Empty(t, w.last.SetAside)
}

func TestReleasedLedgerOpensWhole(t *testing.T) {
	for _, name := range []string{"ledger-v1.json", "ledger-v1-references.json", "ledger-v1-rebuilt.json", "ledger-v2.json"} {
		fixture, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		assert.JSONEq(t, string(fixture), string(encode(t, decode(t, fixture))), name)
	}
}

func TestKeysOfALaterReleaseOutliveAPlan(t *testing.T) {
	ledger := decode(t, []byte(`{"version": 1, "writer": {"epoch": 7},
		"nodes": {"a-0": {"phase": "active", "partition": "a", "rack": "r1", "definition": {}}},
		"partitions": {"a": {"spec": {"name": "a"}, "written": "UP", "quota": [1, 2]}}}`))
	planned := string(encode(t, membership.Plan(membership.Desired{}, membership.Observed{}, ledger, time.Time{}).Ledger))
	for _, kept := range []string{`"writer":{"epoch":7}`, `"rack":"r1"`, `"quota":[1,2]`} {
		assert.Contains(t, planned, kept)
	}
}

func TestLedgerThatCannotBeRead(t *testing.T) {
	for _, corrupt := range []string{"", "null", "{}", `{"version":1`, `{"version":1,"nodes":[]}`, `{"version":1,"nodes":{"a":null},"partitions":{}}`} {
		_, err := membership.DecodeLedger([]byte(corrupt))
		require.Error(t, err, corrupt)
		require.NotErrorIs(t, err, membership.ErrNewerLedger)
	}
	_, err := membership.DecodeLedger([]byte(`{"nodes":["another shape"],"version":3}`))
	assert.ErrorIs(t, err, membership.ErrNewerLedger)
}

func TestAddressOfAMemberThatIsKeptBackGoesToNoOther(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(running("a", "a-0"))
	w.member("a-0").Instance = "second"
	w.member("a-0").Address = "10.9.9.9"
	w.join(member("a-1", 0))
	w.settle()
	assert.Equal(t, member("a-1", 0).Address, w.defined("a-0").Address)
	assert.Nil(t, w.defined("a-1"))
}

func TestHostnamesStayDistinctThoughOneIsAnotherNodesName(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	w.member("a-0").Hostname = "a-1"
	w.member("a-1").Hostname = "a-1"
	w.settle()
	assert.Equal(t, []string{"a-1", "node-a-1"}, []string{w.defined("a-0").Hostname, w.defined("a-1").Hostname})
}
