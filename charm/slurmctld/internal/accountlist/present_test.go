package accountlist

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	site = `QOS - normal
QOS - short:MaxWall=30
Cluster - c
User - root:DefaultAccount=root:Fairshare=0
Account - arts
Account - science:Fairshare=3
Parent - science
Account - labs:Fairshare=parent
Account - physics:QOS=+short
Parent - labs
User - carol:Fairshare=2
Parent - physics
User - alice:DefaultAccount=physics:Coordinator=physics
User - bob:Fairshare=parent:MaxJobs=4
Parent - arts
User - alice:DefaultAccount=physics:Partition=gpu
`
	option = `qos: {short: {MaxWall: 30}} # all of it
accounts:
  root: {users: {root: {Fairshare: 0}}}
  arts: {users: {alice: {Partition: gpu, DefaultAccount: physics}}}
  science:
    Fairshare: 3
    accounts:
      labs: {Fairshare: parent, groups: {lab: {Fairshare: 2}}}
      physics: {QOS: +short, coordinators: [alice], users: {alice: , bob: {Fairshare: parent, MaxJobs: 4}}}
`
)

func factsOf(t *testing.T, dump, text string) Facts {
	t.Helper()
	read, err := accounttree.ReadDump(dump)
	require.NoError(t, err)
	tree, err := accounttree.Parse(text)
	require.NoError(t, err)
	return Facts{Database: read.Database, Text: text, InForce: accounttree.InForce{Tree: tree, Members: map[string][]string{"lab": {"carol"}}}}
}

var someFigures = Figures{
	Used:     fact.Known(map[string]slurm.TRESSeconds{"physics": {"cpu": 5400, "gres/gpu": 60}}),
	Balances: fact.Known(map[string][]report.AllocationBalance{"physics": {{TRES: "cpu", Budget: 10, Left: 4}}}),
}

func show(t *testing.T, params Params, f Facts, figures Figures) (shown report.Accounts) {
	t.Helper()
	params, _, err := params.Check(f.Database)
	require.NoError(t, err)
	result, err := Show(params, f, figures)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(result.JSON), &shown))
	return shown
}

// rows words each account and user as "name part ownership".
func rows(shown report.Accounts) (lines []string) {
	for _, account := range shown.Accounts {
		lines = append(lines, fmt.Sprint(account.Name, " ", account.OfCluster, " ", account.Ownership))
		for _, user := range account.Users {
			lines = append(lines, fmt.Sprint("- ", user.Name, " ", user.OfCluster, " ", user.Ownership))
		}
	}
	return lines
}

func TestTreeHasSharesOwnersAndFigures(t *testing.T) {
	f := factsOf(t, site+"User - dave\nUser - erin:Fairshare=0\n", option)
	f.Leaving = map[slurmdb.ID]bool{slurmdb.AssociationID("arts", "erin", ""): true}
	shown := show(t, Params{}, f, someFigures)
	assert.Equal(t, []string{
		"root 1 option", "- root 0 option",
		"arts 0.25 option", "- alice 0.125 option", "- dave 0.125 by-hand", "- erin 0 leaving",
		"science 0.75 option", "labs 0.75 option", "- carol 0.5 option",
		"physics 0.25 option", "- alice 0.25 option", "- bob 0.25 option",
	}, rows(shown))
	assert.Equal(t, 6, shown.Accounts[0].UserCount, "a user in two accounts counts once")
	physics := shown.Accounts[4]
	assert.Equal(t, &report.AccountHours{CPU: 1.5, GPU: 0.02}, physics.Used)
	assert.Equal(t, []report.AllocationBalance{{TRES: "cpu", Budget: 10, Left: 4}}, physics.Allocations)
	assert.Equal(t, []string{"alice"}, physics.Coordinators)
	assert.Equal(t, map[string]string{"MaxJobs": "4"}, physics.Users[1].Keys)
	assert.Len(t, shown.QOS, 2)
}

func TestFiguresThatCannotBeReadAreNotZero(t *testing.T) {
	shown := show(t, Params{}, factsOf(t, site, ""), Figures{Used: fact.Failed[map[string]slurm.TRESSeconds](errors.New("no sreport"))})
	assert.Nil(t, shown.Accounts[0].Used)
	assert.Contains(t, shown.Notes, "Usage cannot be read: no sreport.")
	assert.Len(t, shown.Notes, 2)
}

func TestOneAccountOrUserComesWithThoseAboveIt(t *testing.T) {
	f := factsOf(t, site, "")
	assert.Equal(t, []string{"root 1 built-in", "science 0.75 by-hand", "labs 0.75 by-hand", "- carol 0.5 by-hand"}, rows(show(t, Params{Account: " Labs"}, f, someFigures)))
	shown := show(t, Params{User: "Bob"}, f, someFigures)
	assert.Equal(t, []string{"root 1 built-in", "science 0.75 by-hand", "physics 0.25 by-hand", "- bob 0.25 by-hand"}, rows(shown))
	assert.Equal(t, []report.AccountQOS{{Name: "short", Ownership: report.ByHand, Keys: map[string]string{"MaxWall": "00:30:00"}}}, shown.QOS)

	for want, params := range map[string]Params{
		`account: the database has no account "physcs"; did you mean physics?`: {Account: "physcs"},
		`account: the database has no account "bob"; that is a user`:           {Account: "bob"},
		`user: the database has no user "zachary"`:                             {User: "zachary"},
		"adopt: it takes the whole database, so give no account or user":       {Adopt: true, User: "bob"},
	} {
		_, _, err := params.Check(f.Database)
		require.EqualError(t, err, want)
	}
	_, err := Show(Params{Account: "arts", User: "bob"}, f, someFigures)
	assert.EqualError(t, err, "user: bob has no association under arts")
}

func TestManyUsersAreListedOnlyIfAsked(t *testing.T) {
	dump := site
	for i := range fewUsers {
		dump += fmt.Sprintf("User - u%d\n", i)
	}
	f := factsOf(t, dump, "")
	shown := show(t, Params{}, f, someFigures)
	assert.True(t, shown.UsersOmitted)
	assert.Len(t, rows(shown), 5)
	assert.Len(t, rows(show(t, Params{Users: true}, f, someFigures)), 5+5+fewUsers)
	assert.Len(t, rows(show(t, Params{Account: "arts"}, f, someFigures)), 2+1+fewUsers)
}

func adoptionOf(t *testing.T, f Facts) (adoption report.Adoption) {
	t.Helper()
	result, err := Adopt(f)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(result.JSON), &adoption))
	adoption.Option = result.Option
	return adoption
}

func TestOptionThatSaysItAllIsAdoptedAsTyped(t *testing.T) {
	f := factsOf(t, site+"Account - old\nParent - old\nUser - erin\n", option)
	f.Leaving = map[slurmdb.ID]bool{slurmdb.AccountID("old"): true, slurmdb.AssociationID("old", "erin", ""): true}
	assert.Equal(t, report.Adoption{Version: 1, Option: option}, adoptionOf(t, f))

	delete(f.Leaving, slurmdb.AssociationID("old", "erin", ""))
	adoption := adoptionOf(t, f)
	assert.Contains(t, adoption.Option, "      old:\n        users:\n          erin:\n", "a user who was added by hand keeps the account")
	assert.Equal(t, new(option), adoption.InForce)
	assert.Empty(t, adoption.SlurmConf)
}

func TestFirstAdoptionSaysWhatKeepsSlurmAsItIs(t *testing.T) {
	f := factsOf(t, site, "")
	f.Globals = slurmconf.Params{{Key: "PriorityWeightFairshare", Value: "5"}}
	assert.Equal(t, []string{"AccountingStorageEnforce=none", "PriorityWeightQOS=0", "PriorityWeightAssoc=0"}, adoptionOf(t, f).SlurmConf)
}

func TestAdoptionWarnsIfItBringsSafe(t *testing.T) {
	warning := func(dump, enforce string) string {
		f := factsOf(t, dump, "")
		f.Globals = slurmconf.Params{{Key: "AccountingStorageEnforce", Value: enforce}}
		return adoptionOf(t, f).Warning
	}
	const budget = site + "User - dave:GrpTRESMins=cpu=60\n"
	assert.Contains(t, warning(budget, "limits"), "adds safe")
	assert.Empty(t, warning(budget, "limits,safe"))
	assert.Empty(t, warning(site, "limits"))
}
