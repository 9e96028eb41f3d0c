// Package accounttree is the text of the controller's option accounts. It parses and checks the option, prints it,
// and makes it from a database or from the output of sacctmgr dump. It does no I/O.
package accounttree

// Root is the account above all others. Its keys are what sacctmgr calls the cluster's limits.
const Root = "root"

// Tree is what the option says. Each Line is a line of the option, or 0 in a Tree that was not parsed.
type Tree struct {
	QOS []QOS
	// Accounts lists each parent before its children. It has Root only if the option gives Root something, and then first.
	Accounts []Account
	// Users lists the users who have keys of their own. Which accounts a user is in is said by Accounts.
	Users []User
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
type Member struct {
	Name string
	// Partition is empty in an association for every partition.
	Partition string
	Line      int
	Keys      Keys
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

// Key is one of sacctmgr's keys. Name and Value are in the canonical forms of package slurmdb.
type Key struct {
	Name  string
	Value string
	Line  int
}

// Keys are in the option's order, and no name comes twice.
type Keys []Key

// Get returns the key that has a canonical name.
func (keys Keys) Get(name string) (Key, bool) {
	for _, key := range keys {
		if key.Name == name {
			return key, true
		}
	}
	return Key{}, false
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

// IsEmpty reports whether the option names nothing, as when it is unset or holds only comments.
func (t Tree) IsEmpty() bool { return len(t.QOS) == 0 && len(t.Accounts) == 0 && len(t.Users) == 0 }
