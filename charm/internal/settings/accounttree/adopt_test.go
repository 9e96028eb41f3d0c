package accounttree_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// fresh is a database as slurmdbd makes it.
const fresh = `QOS - 'normal':Description='Normal QOS default'
Cluster - 'c':QOS='normal':Description='default root account'
User - 'root':DefaultAccount='root':AdminLevel='Administrator'
`

func adopt(t *testing.T, dump, inForce string, members map[string][]string) accounttree.Adopted {
	t.Helper()
	read, err := accounttree.ReadDump(fresh + dump)
	require.NoError(t, err)
	adopted, err := accounttree.Adopt(read.Database, accounttree.InForce{Tree: parsed(t, inForce), Members: members})
	require.NoError(t, err)
	return adopted
}

func TestWhatSlurmMakesByItselfIsAdoptedOnlyIfTheOptionNamesIt(t *testing.T) {
	assert.Equal(t, accounttree.Adopted{}, adopt(t, "", "", nil))

	const named = "qos: {normal: {Priority: 0}}\naccounts: {root: {QOS: normal, MaxJobs: -1, users: [root]}}\nusers: {root: {DefaultAccount: root}}"
	adopted := adopt(t, "", named, nil)
	assert.Equal(t, meaning(t, named), adopted.Text)
	assert.False(t, adopted.Differs)
}

func TestGroupsAndAllocationsAreKept(t *testing.T) {
	const (
		inForce = "accounts: {a: {allocation: {cpu-hours: 5, renew: yearly}, groups: {G: {MaxJobs: 2}}, users: {listed: {MaxJobs: 2}}}}"
		dump    = "Account - a\nParent - a\nUser - member:MaxJobs=2:DefaultAccount=a\nUser - listed:MaxJobs=2\n"
	)
	members := map[string][]string{"G": {"member", "listed", "raised"}}
	adopted := adopt(t, dump, inForce, members)
	assert.Equal(t, meaning(t, inForce), adopted.Text)
	assert.False(t, adopted.Differs)

	adopted = adopt(t, dump+"User - raised:MaxJobs=9\nUser - guest:MaxJobs=2\n", inForce, members)
	assert.Equal(t, meaning(t, `accounts:
  a:
    allocation: {cpu-hours: 5, renew: yearly}
    groups: {G: {MaxJobs: 2}}
    users: {guest: {MaxJobs: 2}, listed: {MaxJobs: 2}, raised: {MaxJobs: 9}}`), adopted.Text)
}

func TestEachKindOfChangeByHandDiffers(t *testing.T) {
	const inForce = "accounts: {a: {Fairshare: 5}, b: {users: [u]}}"
	for _, dump := range []string{
		"Account - a:Fairshare=6\nAccount - b\nParent - b\nUser - u",
		"Account - a:Fairshare=5\nParent - a\nAccount - b\nParent - b\nUser - u",
		"Account - a:Fairshare=5\nAccount - b\nParent - b\nUser - u\nUser - v",
		"Account - a:Fairshare=5\nAccount - b\nParent - b\nUser - u:Coordinator=a",
		"Account - a:Fairshare=5\nAccount - b\nParent - b\nUser - u:AdminLevel=Operator",
		"Account - a:Fairshare=5\nAccount - b\nAccount - c\nParent - b\nUser - u",
		"QOS - q\nAccount - a:Fairshare=5\nAccount - b\nParent - b\nUser - u",
	} {
		assert.True(t, adopt(t, dump, inForce, nil).Differs, dump)
	}
}

func TestDefaultAccountIsGivenOnlyWhereThereIsAChoice(t *testing.T) {
	const (
		inForce = "accounts: {b: {users: [u]}, a: {users: [u]}}"
		dump    = "Account - a\nAccount - b\nParent - a\nUser - u\nParent - b\nUser - u:DefaultAccount="
	)
	first := adopt(t, dump+"b", inForce, nil)
	assert.False(t, first.Differs, "the option's order gives this default")
	assert.Contains(t, first.Text, "u: {DefaultAccount: b}")
	assert.True(t, adopt(t, dump+"a", inForce, nil).Differs)
	assert.NotContains(t, adopt(t, dump+"leaving", inForce, nil).Text, "DefaultAccount")
}

func TestWhatTheTextLacksIsNamed(t *testing.T) {
	adopted := adopt(t, "Account - a:DefaultQOS=x\nParent - a\nUser - u:QOS=y\nUser - 'v\x1bw'", "", nil)
	assert.Equal(t, meaning(t, "accounts: {a: {users: {u: {QOS: y}}}}"), adopted.Text)
	require.Len(t, adopted.LeftOut, 2)
	for i, want := range []string{"user v?w in a: ", "DefaultQOS of account a: it contradicts"} {
		assert.Contains(t, adopted.LeftOut[i], want)
	}
}

func TestWhatTheDatabaseHasYetToGetIsKept(t *testing.T) {
	const inForce = `qos: {q: {MaxWall: 5}}
accounts:
  z: {allocation: {cpu-hours: 5, renew: never}, coordinators: [New], users: {New: {MaxJobs: 1}}}
  a: {GrpTRES: gres/gpu=1, accounts: {b: {QOS: q, users: [New]}}}`
	assert.False(t, adopt(t, "Account - a", inForce, nil).Differs)

	adopted := adopt(t, "Account - a:GrpTRES=cpu=4", inForce, nil)
	assert.Empty(t, adopted.LeftOut)
	assert.Equal(t, accounttree.Format(parsed(t, `qos: {q: {MaxWall: 5}}
accounts:
  a: {GrpTRES: "cpu=4,gres/gpu=1", accounts: {b: {QOS: q, users: [New]}}}
  z: {allocation: {cpu-hours: 5, renew: never}, coordinators: [New], users: {New: {MaxJobs: 1}}}
users: {New: {DefaultAccount: z}}`)), adopted.Text)
}

// databaseOf returns the records that a tree asks for, groups aside.
func databaseOf(tree accounttree.Tree) slurmdb.Database {
	records := map[slurmdb.ID]slurmdb.Record{slurmdb.AccountID(slurmdb.Root): {}}
	set := func(id slurmdb.ID, parent string, keys accounttree.Keys) {
		records[id] = slurmdb.Record{Parent: parent, Values: slurmdb.Differences(id, keys.Values(), nil)}
	}
	for _, qos := range tree.QOS {
		set(slurmdb.QOSID(qos.Name), "", qos.Keys)
	}
	for _, account := range tree.Accounts {
		set(slurmdb.AccountID(account.Name), account.Parent, account.Keys)
		for _, member := range account.Users {
			set(slurmdb.AssociationID(account.Name, member.Name, member.Partition), "", member.Keys)
			set(slurmdb.UserID(member.Name), "", nil)
		}
		for _, coordinator := range account.Coordinators {
			set(slurmdb.CoordinatorID(account.Name, coordinator.Name), "", nil)
		}
	}
	for _, user := range tree.Users {
		if _, exists := records[slurmdb.UserID(user.Name)]; exists {
			set(slurmdb.UserID(user.Name), "", user.Keys)
		}
	}
	return slurmdb.Database{Records: records}
}

func TestAdoptedOptionAsksForTheSameDatabase(t *testing.T) {
	for seed := range uint64(100) {
		db := databaseOf(generator{rand.New(rand.NewPCG(seed, 1))}.tree())
		adopted, err := accounttree.Adopt(db, accounttree.InForce{})
		require.NoError(t, err, "seed %d", seed)
		require.Empty(t, adopted.LeftOut, "seed %d", seed)
		tree := parsed(t, adopted.Text)
		require.Equal(t, db, databaseOf(tree), "seed %d", seed)

		again, err := accounttree.Adopt(db, accounttree.InForce{Tree: tree})
		require.NoError(t, err, "seed %d", seed)
		require.False(t, again.Differs, "seed %d", seed)
		require.Equal(t, adopted.Text, again.Text, "seed %d", seed)
	}
}
