package accounttree

import (
	"maps"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// InForce is the option that a database follows already. Its zero value stands for an option that is unset.
type InForce struct {
	Tree Tree
	// Members lists the users of each group that the tree names.
	Members map[string][]string
}

// Named returns the records that the option gives, to its groups' members too.
func (f InForce) Named() map[slurmdb.ID]bool {
	named := map[slurmdb.ID]bool{}
	for id := range f.Tree.records() {
		named[id] = true
	}
	for _, id := range f.associations() {
		named[id] = true
	}
	return named
}

// completed adds to a copy of a database the records and values that the option gives and that it has yet to get,
// such as a limit on GPUs in a cluster that has none so far.
func (f InForce) completed(db slurmdb.Database) slurmdb.Database {
	db.Records = maps.Clone(db.Records)
	for _, account := range f.Tree.Accounts {
		if id := slurmdb.AccountID(account.Name); !db.Has(id) {
			db.Records[id] = slurmdb.Record{Parent: account.Parent}
		}
	}
	given := f.Tree.records()
	for user, account := range f.firstAccounts() {
		if id := slurmdb.UserID(user); !db.Has(id) && given[id][slurmdb.DefaultAccount] == "" {
			db.Records[id] = slurmdb.Record{Values: slurmdb.Values{slurmdb.DefaultAccount: account}}
		}
	}
	for id, wanted := range given {
		record := db.Records[id]
		values := slurmdb.Values{}
		maps.Copy(values, slurmdb.Differences(id, wanted, record.Values))
		maps.Copy(values, record.Values)
		record.Values = values
		db.Records[id] = record
	}
	return db
}

// firstAccounts gives each user's first account in the option, which is a new user's default.
func (f InForce) firstAccounts() map[string]string {
	first := map[string]string{}
	for _, id := range f.associations() {
		if first[id.User] == "" {
			first[id.User] = id.Account
		}
	}
	return first
}

func (f InForce) associations() (ids []slurmdb.ID) {
	for _, account := range f.Tree.Accounts {
		for _, user := range account.Users {
			ids = append(ids, slurmdb.AssociationID(account.Name, user.Name, user.Partition))
		}
		for _, group := range account.Groups {
			for _, user := range f.Members[group.Name] {
				ids = append(ids, slurmdb.AssociationID(account.Name, strings.ToLower(user), group.Partition))
			}
		}
	}
	return ids
}

// records gives the values of each record that a tree names. The members of groups are not among them.
func (t Tree) records() map[slurmdb.ID]slurmdb.Values {
	records := map[slurmdb.ID]slurmdb.Values{}
	for _, qos := range t.QOS {
		records[slurmdb.QOSID(qos.Name)] = qos.Keys.Values()
	}
	for _, user := range t.Users {
		records[slurmdb.UserID(user.Name)] = user.Keys.Values()
	}
	for _, account := range t.Accounts {
		records[slurmdb.AccountID(account.Name)] = account.Keys.Values()
		for _, member := range account.Users {
			records[slurmdb.AssociationID(account.Name, member.Name, member.Partition)] = member.Keys.Values()
		}
		for _, coordinator := range account.Coordinators {
			records[slurmdb.CoordinatorID(account.Name, coordinator.Name)] = nil
		}
	}
	return records
}
