package scenarios

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func (m managed) adopted() string {
	return m.Run(controller, "accounts", values{"adopt": true})["option"]
}

func TestSettingWhatWasAdoptedChangesNoRecord(t *testing.T) {
	m := newManaged(t, "")
	for _, command := range []string{
		"add qos short MaxWall=30", "add account science Fairshare=100", "add account physics Parent=science QOS=normal,short",
		"add user alice Account=physics", "add user alice Account=science MaxJobs=3", "add coordinator Account=physics Names=alice",
	} {
		m.sacctmgr(command)
	}
	before := m.Slurm.Database().Records()
	option := m.adopted()
	require.Contains(t, option, "alice: {MaxJobs: 3}")
	m.setAccounts(option)
	m.Advance(nextCheck)
	assert.Equal(t, before, m.Slurm.Database().Records())
	assert.Equal(t, option, m.adopted())
}

func TestAdoptionLeavesOutWhatMusterItselfKeeps(t *testing.T) {
	const physics = "accounts:\n  physics:\n    allocation: {cpu-hours: 100, renew: yearly}\n    users:\n      alice:\n"
	m := newManaged(t, physics+"      bob:\n")
	m.fill("--uid=bob", "--time=600")
	m.setAccounts(physics + "# Bob has left.\n")
	require.Equal(t, "0", m.value(bobInPhysics, slurmdb.GrpSubmitJobs))
	require.NotEmpty(t, m.value(slurmdb.AccountID("physics"), slurmdb.GrpTRESMins.For("cpu")))
	assert.Equal(t, physics+"# Bob has left.\n", m.adopted())

	m.sacctmgr("add user carol Account=physics")
	assert.Equal(t, physics+"      carol:\n", m.adopted())

	var tree report.Accounts
	require.NoError(t, json.Unmarshal([]byte(m.Run(controller, "accounts", values{"account": "physics"})["json"]), &tree))
	shown := tree.Accounts[1]
	assert.Empty(t, tree.Notes)
	assert.Empty(t, shown.Keys)
	require.Len(t, shown.Allocations, 1)
	assert.Positive(t, shown.Allocations[0].Committed)
	require.Len(t, shown.Users, 3)
	assert.Equal(t, []report.Ownership{report.InOption, report.Leaving, report.ByHand},
		[]report.Ownership{shown.Users[0].Ownership, shown.Users[1].Ownership, shown.Users[2].Ownership})
}
