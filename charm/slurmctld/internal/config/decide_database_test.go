package config

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAccountingFollowsTheRelationOnceThatIsSafe(t *testing.T) {
	const taken = "blocked: no job is recorded: in the database, the name hpc belongs to the controller at " + otherAddress
	stranger := registeredTo(otherAddress)
	unrelated := func(g *given) {
		g.Model.Accounting = nil
		g.Checks.Database = Database{}
	}
	unreadable := func(g *given) { g.Model.ClientsErr = errors.New("cannot run relation-ids") }
	noAddress := func(g *given) { g.Model.Accounting[0].Slurmdbd.Hostname = "" }
	ownID := func(id string) edit { return func(g *given) { g.Checks.ClusterID = id } }
	isLocal := func(g *given) { g.Checks.Database.Local = []string{otherAddress} }
	inFile := func(g *given) { g.Disk.Conf.Globals = params("AccountingStorageHost=" + dbdAddress) }
	backlog := func(records int) edit { return func(g *given) { g.Checks.Database.Backlog = records } }
	for _, test := range []struct {
		name       string
		given      edits
		want, says string
	}{
		{"it starts once slurmdbd answers", edits{slurmdbdIsRelated}, dbdAddress, ""},
		{"it waits for a slurmdbd that is down", edits{slurmdbdIsRelated, databaseIsDown}, "", "waiting: accounting starts once slurmdbd at 10.0.0.9 answers"},
		{"it does not start under another controller's name", edits{slurmdbdIsRelated, stranger}, "", taken},
		{"another id proves another controller", edits{slurmdbdIsRelated, stranger, ownID("8")}, "", taken},
		{"the same id proves this controller", edits{slurmdbdIsRelated, stranger, ownID("7")}, dbdAddress, ""},
		{"this controller's address is no stranger", edits{slurmdbdIsRelated, registeredTo(ownAddress)}, dbdAddress, ""},
		{"another address of this machine is no stranger", edits{slurmdbdIsRelated, stranger, isLocal}, dbdAddress, ""},
		{"a name whose controller has gone is free", edits{slurmdbdIsRelated, registeredTo("")}, dbdAddress, ""},
		{"in the database in use, an address proves no stranger", edits{accountingIsOn, inFile, stranger}, dbdAddress, ""},
		{"in the database in use, an id does", edits{accountingIsOn, inFile, stranger, ownID("8")}, dbdAddress, taken},
		{"it ends with the relation", edits{accountingIsOn, unrelated}, "", ""},
		{"it stays while the relations cannot be listed", edits{accountingIsOn, unrelated, unreadable}, dbdAddress, ""},
		{"it stays while slurmdbd gives no address", edits{accountingIsOn, noAddress}, dbdAddress, ""},
		{"it stays through an outage, and counts the records", edits{accountingIsOn, databaseIsDown, backlog(5)}, dbdAddress,
			"waiting: slurmdbd at 10.0.0.9 or its database is down; slurmctld holds 5 records for it, and discards those past 200000"},
		{"a short backlog is no problem", edits{accountingIsOn, backlog(9_999)}, dbdAddress, ""},
		{"a long backlog waits", edits{accountingIsOn, backlog(10_000)}, dbdAddress, "waiting: slurmdbd is behind"},
		{"a backlog near the limit blocks", edits{accountingIsOn, backlog(180_000)}, dbdAddress, "blocked: slurmdbd is behind"},
	} {
		t.Run(test.name, func(t *testing.T) {
			resolved := test.given.apply().resolve(t)
			assert.Equal(t, test.want, resolved.Values.Accounting)
			assertSays(t, test.says, resolved.Problems)
		})
	}
}

func TestGPUsAndARestoredDatabaseWaitForItsAnswer(t *testing.T) {
	for _, test := range []struct {
		name  string
		given edits
		want  bool
	}{
		{"neither applies without accounting", nil, false},
		{"both wait while the database is down", edits{accountingIsOn, databaseIsDown}, false},
		{"both apply once the database answers", edits{accountingIsOn}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			g.Compute.HasGPUs = true
			for i := range g.Model.Accounting {
				g.Model.Accounting[i].Slurmdbd.Restored = "yesterday"
			}
			values := g.resolve(t).Values
			assert.Equal(t, test.want, values.CountsGPUs, "GPUs are counted")
			assert.Equal(t, test.want, values.Restored != "", "the restore is followed")
		})
	}
}
