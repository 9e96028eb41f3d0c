package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/importer"
	"github.com/muster-hpc/muster/internal/bundle"
)

const (
	accountingSite = `ClusterName=orion
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu
AccountingStoreFlags=job_comment
PreemptType=preempt/qos
PriorityWeightQOS=500
PartitionName=p QOS=part AllowAccounts=physics AllowQos=short TRESBillingWeights=gres/gpu=2
`
	siteDump = `Cluster - 'orion':QOS='normal,short'
Parent - 'root'
Account - 'physics':GrpTRESMins=cpu=600:GrpTRES=gres/gpu:a100=2
Parent - 'physics'
User - 'alice':DefaultAccount='physics':Fairshare=1
`
)

func importedWithDump(t *testing.T, conf, dump string) (built bundle.Bundle, notes string) {
	t.Helper()
	result, err := importer.ImportWithAccounts(diskWith(t, map[string]string{"slurm.conf": conf, "orion.cfg": dump}), "/copy/slurm.conf", "/copy/orion.cfg")
	require.NoError(t, err)
	return result.Bundle, strings.Join(result.Notes, "\n")
}

func TestSiteWithItsDumpKeepsItsLimitsEnforced(t *testing.T) {
	built, notes := importedWithDump(t, accountingSite, siteDump+"Name|MaxWall\nnormal|\nshort|00:30:00\npart|1-00:00:00\n")
	assert.Equal(t, bundle.Options{"cluster-name": "orion", "slurm-conf-parameters": `AccountingStorageEnforce=limits,qos
AccountingStoreFlags=job_comment
PreemptType=preempt/qos
PriorityWeightQOS=500
PriorityWeightFairshare=0
PriorityWeightAssoc=0
AccountingStorageTRES=gres/gpu:a100,gres/gpu
PartitionName=p QOS=part AllowAccounts=physics AllowQos=short TRESBillingWeights=gres/gpu=2
`, "accounts": `qos:
  part:
    MaxWall: "1-00:00:00"
  short:
    MaxWall: "00:30:00"
accounts:
  root:
    QOS: "normal,short"
  physics:
    GrpTRESMins: cpu=600
    GrpTRES: "gres/gpu:a100=2"
    users:
      alice:
`}, built.Applications["slurmctld"].Options)
	assert.Equal(t, bundle.Options{"database": "local"}, built.Applications["slurmdbd"].Options)
	assert.Contains(t, built.Relations, [2]string{"slurmctld:slurmdbd", "slurmdbd:slurmctld"})
	assert.Contains(t, notes, "count from zero again for account physics")
	assert.Contains(t, notes, "Muster adds safe")
	for _, absent := range []string{"left out", "stays closed", "does not define"} {
		assert.NotContains(t, notes, absent)
	}
}

func TestDumpWithoutQOSDefinesThoseThatAreUsedAndSaysSo(t *testing.T) {
	built, notes := importedWithDump(t, accountingSite, siteDump)
	assert.Contains(t, built.Applications["slurmctld"].Options["accounts"], "qos:\n  part:\n  short:\naccounts:")
	assert.Contains(t, notes, "orion.cfg does not define the QOS normal, part, short, so each has NO limits")
}

func TestUserWithCapitalsKeepsThemInTheNewDatabase(t *testing.T) {
	const dump = siteDump + "User - 'JSmith':DefaultAccount='physics'\n"
	built, _ := importedWithDump(t, accountingSite, dump)
	assert.Contains(t, built.Applications["slurmctld"].Options["accounts"], "JSmith:")
	assert.Equal(t, "Parameters=PreserveCaseUser", built.Applications["slurmdbd"].Options["slurmdbd-conf-parameters"])

	_, notes, err := importer.ImportAccounts(diskWith(t, map[string]string{"orion.cfg": dump}), "/copy/orion.cfg")
	require.NoError(t, err)
	assert.Contains(t, strings.Join(notes, "\n"), "PreserveCaseUser")
}

func TestSiteThatEnforcesNothingStaysSo(t *testing.T) {
	built, notes := importedWithDump(t, "ClusterName=vega\nPartitionName=p AllowAccounts=physics\n", siteDump)
	assert.Contains(t, built.Applications["slurmctld"].Options["slurm-conf-parameters"], "AccountingStorageEnforce=none\n")
	assert.Contains(t, notes, "the partition p stays closed")
	assert.Contains(t, notes, `is the dump of the cluster "orion", and slurm.conf is for "vega"`)
}

func TestSiteWithoutItsDumpRefusesNoUser(t *testing.T) {
	options, notes := imported(t, map[string]string{"slurm.conf": accountingSite})
	assert.Equal(t, "local", options["database"])
	assert.Equal(t, `AccountingStorageTRES=gres/gpu
AccountingStoreFlags=job_comment
PriorityWeightQOS=500
PartitionName=p AllowAccounts=physics AllowQos=short TRESBillingWeights=gres/gpu=2
`, options["slurm-conf-parameters"])
	assert.Contains(t, notes, "line 3: AccountingStorageEnforce needs the site's accounts; run `sacctmgr dump")
	assert.Contains(t, notes, "the partition p stays closed")
}

func TestDumpAloneGivesTheOptionAndCountsRepeatedNotes(t *testing.T) {
	dump := siteDump
	for i := range 25 {
		dump += fmt.Sprintf("User - u%d:Colour=red\n", i)
	}
	disk := diskWith(t, map[string]string{"orion.cfg": dump, "cut.cfg": siteDump + "User - 'bo", "slurm.conf": accountingSite})
	option, notes, err := importer.ImportAccounts(disk, "/copy/orion.cfg")
	require.NoError(t, err)
	assert.Contains(t, option, "      u24:\n")
	assert.Contains(t, notes, "left out: orion.cfg: Colour on 15 more lines")
	assert.True(t, importer.IsDump(disk, "/copy/orion.cfg"))
	assert.False(t, importer.IsDump(disk, "/copy/slurm.conf"))

	for file, want := range map[string]string{"/copy/cut.cfg": "cannot import /copy/cut.cfg: line 6: ", "/copy/absent": "cannot read /copy/absent"} {
		_, err = importer.ImportWithAccounts(disk, "/copy/slurm.conf", file)
		assert.ErrorContains(t, err, want)
	}
}
