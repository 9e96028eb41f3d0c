package failover

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

func TestIsPrimary(t *testing.T) {
	forgotPlace := func(f *Facts) { f.Storage.Place = state.Place{Self: first} }
	for _, row := range []struct {
		name  string
		facts Facts
		want  bool
	}{
		{"the unit that the peer data names is", onFirst(), true},
		{"another unit is not, even as the leader", onSecond(), false},
		{"a standby that has taken control is, before Juju knows", onSecond(shared, secondTookOver), true},
		{"the unit that has lost control is not, before Juju knows", onFirst(shared, secondTookOver), false},
		{"the peer data decides while the storage is lost", onFirst(shared, storageLost), true},
		{"a unit that has lost its record of the shared storage is not", onFirst(shared, forgotPlace), false},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, row.facts.IsPrimary()) })
	}
}

func TestIsListed(t *testing.T) {
	assert.True(t, onSecond(shared).IsListed())
	assert.False(t, onSecond(shared, secondUnlisted).IsListed())
}

func TestWhyNoStorage(t *testing.T) {
	stopped := func(f *Facts) { f.Storage.Place.StoppedForGood = true }
	for _, row := range []struct {
		name      string
		facts     Facts
		successor string
		want      string
	}{
		{"a unit whose last backup has been restored is to be removed", onFirst(stopped), second.Unit, "slurmctld/1 has restored the last backup; remove this unit"},
		{"slurmctld stays stopped after its last backup", onFirst(shared, stopped, storageLost), "", "stopped for its last backup"},
		{"nothing changes without the storage", onFirst(shared, storageLost, storageFull), "", "no answer; nothing changes"},
		{"nothing changes on a full storage", onFirst(shared, storageFull), "", "the storage is full; nothing changes"},
	} {
		t.Run(row.name, func(t *testing.T) { assert.ErrorContains(t, WhyNoStorage(row.facts.Storage, row.successor), row.want) })
	}
	assert.NoError(t, WhyNoStorage(onFirst(shared).Storage, ""))
}
