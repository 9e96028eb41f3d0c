// Package accounttree is the text of the controller's option accounts. It parses and checks the option, prints it,
// and makes it from a database or from the output of sacctmgr dump. It does no I/O.
package accounttree

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Root is the account above all others. Its keys are what sacctmgr calls the cluster's limits.
const Root = slurmdb.Root

// Tree is what the option says. Each Line is a line of the option, or 0 in a Tree that was not parsed.
type Tree struct {
	QOS []QOS
	// Accounts lists each parent before its children. It has Root only if the option gives Root something, and then first.
	Accounts []Account
	// Users lists the users who have keys of their own. Which accounts a user is in is said by Accounts.
	Users []User
	// Spellings has each user whose name was first typed with capitals, by its lower case. Only a slurmdbd with
	// PreserveCaseUser keeps them.
	Spellings map[string]string
}

// QOS is a quality of service. Its name is in lower case, as Slurm stores it.
type QOS struct {
	Name string
	Line int
	Keys Keys
}

// Account is an account, with those who may use it. Its name is in lower case, as Slurm stores it.
type Account struct {
	Name string
	// Parent is Root for an account at the top, and empty for Root.
	Parent string
	Line   int
	// Keys are those of the account, such as Description, and those of its association, such as Fairshare.
	Keys Keys
	// Allocation is nil if the account has none of its own.
	Allocation   *Allocation
	Coordinators []Coordinator
	Users        []Member
	// Groups gives an association to each member of a group. A user who is also in Users has only the entries there.
	Groups []Member
}

// Member is one association with an account, of a user or of each user in a group. A name comes once for each partition.
// Only a group's name keeps its letter case.
type Member struct {
	Name string
	// Partition is empty in an association for every partition.
	Partition string
	Line      int
	Keys      Keys
}

// saysSomething reports whether the account has more than a name and a place.
func (a Account) saysSomething() bool {
	return len(a.Keys)+len(a.Coordinators)+len(a.Users)+len(a.Groups) > 0 || a.Allocation != nil
}

// Coordinator is a user who may manage an account and those below it.
type Coordinator struct {
	Name string
	Line int
}

// User has the keys that belong to a user and to no association, such as DefaultAccount and AdminLevel.
type User struct {
	Name string
	Line int
	Keys Keys
}

// Key is one of sacctmgr's keys, as in [slurmdb.Values]: a limit on TRES has a Key for each resource, and an empty Value clears the key.
type Key struct {
	Name  slurmdb.Key
	Value string
	Line  int
}

// Keys are in the order of their names, and no name comes twice.
type Keys []Key

// Get returns the key that has a name.
func (keys Keys) Get(name slurmdb.Key) (Key, bool) {
	at := slices.IndexFunc(keys, func(key Key) bool { return key.Name == name })
	if at < 0 {
		return Key{}, false
	}
	return keys[at], true
}

// Values returns the keys without their lines, or nil if there are none.
func (keys Keys) Values() slurmdb.Values {
	if len(keys) == 0 {
		return nil
	}
	values := make(slurmdb.Values, len(keys))
	for _, key := range keys {
		values[key.Name] = key.Value
	}
	return values
}

// add puts a key in its place. If there is one of that name, it returns that instead.
func (keys *Keys) add(key Key) (first Key, twice bool) {
	at, twice := slices.BinarySearchFunc(*keys, key, func(a, b Key) int { return cmp.Compare(a.Name, b.Name) })
	if twice {
		return (*keys)[at], true
	}
	*keys = slices.Insert(*keys, at, key)
	return key, false
}

// Allocation is a budget that an account shares with the accounts below it.
type Allocation struct {
	// Minutes is the budget for each period, by TRES: CPU, GPU or both. A budget of 0 allows none of that TRES.
	Minutes map[string]int64
	Renew   Renewal
	Line    int
}

// The TRES that an allocation can limit, as Slurm names them.
const (
	CPU = "cpu"
	GPU = "gres/gpu"
)

// Renewal says when an allocation starts afresh.
type Renewal string

// The values of an allocation's renew.
const (
	Monthly   Renewal = "monthly"
	Quarterly Renewal = "quarterly"
	Yearly    Renewal = "yearly"
	// Never is for a grant that is given once.
	Never Renewal = "never"
)

func (t *Tree) spell(user, spelling string) {
	if spelling == "" || spelling == user || t.Spellings[user] != "" {
		return
	}
	if t.Spellings == nil {
		t.Spellings = map[string]string{}
	}
	t.Spellings[user] = spelling
}

// IsEmpty reports whether the option names nothing, as when it is unset or holds only comments.
func (t Tree) IsEmpty() bool { return len(t.QOS) == 0 && len(t.Accounts) == 0 && len(t.Users) == 0 }

// HasAllocation reports whether some account has an allocation.
func (t Tree) HasAllocation() bool {
	for _, account := range t.Accounts {
		if account.Allocation != nil {
			return true
		}
	}
	return false
}
