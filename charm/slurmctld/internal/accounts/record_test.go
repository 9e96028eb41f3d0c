package accounts

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func TestStoredRecord(t *testing.T) {
	noon := time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	want := Record{
		Good: "accounts: {physics: {groups: [phys]}}",
		Entries: Entries{
			slurmdb.QOSID("short"):                         {Keys: slurmdb.Values{"MaxWall": "00:30:00"}, Settled: true},
			slurmdb.AccountID("physics"):                   {Parent: "root", Allocated: slurmdb.Values{"GrpTRESMins[cpu]": "60"}, Allocation: "cpu-hours 1, renew never"},
			user("physics", "alice"):                       {Awaits: "phys", WasDefault: true, Mirrors: true},
			slurmdb.AssociationID("physics", "bob", "gpu"): {Former: slurmdb.Values{"MaxSubmitJobs": "7"}, Leaving: true, Closed: noon},
			slurmdb.CoordinatorID("physics", "alice"):      {},
			slurmdb.UserID("alice"):                        {Keys: slurmdb.Values{"AdminLevel": ""}, KeysOnly: true},
		},
		Members: map[string][]string{"phys": {"Carol"}},
		Removed: []Removal{{ID: user("physics", "dave"), Undone: noon}, {ID: slurmdb.AccountID("physics"), Key: "MaxJobs", Value: "3"}},
		Pending: []Change{
			{Verb: Add, ID: user("physics", "carol"), Values: slurmdb.Values{"MaxJobs": "1"}, Spelling: "Carol", KeepsDefault: "short", Why: "because", Line: 1, Attempts: 1},
			{Verb: Move, ID: slurmdb.AccountID("physics"), Parent: "root", Why: "because"},
		},
		Events:   []Event{{Number: 4, Event: report.Event{Time: noon, Kind: report.AccountChange, Cause: "because"}}},
		Database: "ab", Refilling: true, Reloaded: "1", OnTrial: true, Lifted: true,
	}
	machinetest.CheckStored(t, Stored.File(state.Store{}), want)

	text, err := json.Marshal(want)
	require.NoError(t, err)
	var again Record
	require.NoError(t, json.Unmarshal(text, &again))
	assert.Equal(t, want, again)
}

// A field that equal missed would not be saved.
func TestEntriesAreComparedInEveryField(t *testing.T) {
	some := slurmdb.Values{"MaxJobs": "1"}
	full := reflect.ValueOf(Entry{
		Parent: "a", Keys: some, Allocated: some, Allocation: "a", Former: some, Settled: true, KeysOnly: true, Awaits: "a", Leaving: true, Closed: time.Unix(1, 0),
		WasDefault: true, Mirrors: true,
	})
	for i := range full.NumField() {
		var one Entry
		reflect.ValueOf(&one).Elem().Field(i).Set(full.Field(i))
		assert.False(t, one.equal(Entry{}), full.Type().Field(i).Name)
	}
}
