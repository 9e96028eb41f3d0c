package accounts

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func TestListingHasNoneOfMustersOwnLimits(t *testing.T) {
	physics := slurmdb.AccountID("physics")
	bob := slurmdb.AssociationID("physics", "bob", "")
	cpu := slurmdb.GrpTRESMins.For("cpu")
	db := slurmdb.Database{Records: map[slurmdb.ID]slurmdb.Record{
		physics: {Parent: slurmdb.Root, Values: slurmdb.Values{cpu: "77", slurmdb.GrpTRESMins.For("mem"): "1G"}},
		bob:     {Values: slurmdb.Values{slurmdb.GrpSubmitJobs: "0", slurmdb.MaxSubmitJobs: "0"}},
	}}
	record := Record{Good: "accounts: [physics]", Entries: Entries{
		physics:                   {Allocated: slurmdb.Values{cpu: "60"}},
		bob:                       {Leaving: true, Former: slurmdb.Values{slurmdb.GrpSubmitJobs: "", slurmdb.MaxSubmitJobs: "5"}},
		slurmdb.AccountID("gone"): {Leaving: true},
	}}
	listing := record.List("accounts: [", db)
	assert.Equal(t, map[slurmdb.ID]slurmdb.Record{
		physics: {Parent: slurmdb.Root, Values: slurmdb.Values{slurmdb.GrpTRESMins.For("mem"): "1G"}},
		bob:     {Values: slurmdb.Values{slurmdb.MaxSubmitJobs: "5"}},
	}, listing.Database.Records)
	assert.Equal(t, map[slurmdb.ID]bool{physics: false, bob: true}, listing.Leaving)
	assert.Equal(t, record.Good, listing.Text)
	assert.Equal(t, "77", db.Records[physics].Values[cpu], "the caller's database has changed")
}
