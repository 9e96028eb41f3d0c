// Package slurmdb describes what Slurm's accounting database holds for one cluster, in sacctmgr's own keys.
// It does no I/O: slurm.Client reads a [Database] and applies each [Change].
//
// Every value has one canonical text, so a value that was written compares equal to what is read back.
package slurmdb

import (
	"cmp"
	"fmt"
	"slices"
)

// Every database has the account Root, the user Root with an association there, and the QOS NormalQOS.
const (
	Root      = "root"
	NormalQOS = "normal"
)

// Entity is a kind of record. The order is that in which records can be added.
type Entity int

// The entities. A user's association is an [Association]. An account's own association is part of the [Account].
const (
	QOS Entity = iota + 1
	Account
	Association
	User
	Coordinator
)

func (e Entity) String() string {
	switch e {
	case QOS:
		return "QOS"
	case Account:
		return "account"
	case Association:
		return "association"
	case User:
		return "user"
	case Coordinator:
		return "coordinator"
	}
	return fmt.Sprintf("entity %d", int(e))
}

// ID names one record, in lower case, since the database ignores case. The fields that its entity does not use are empty.
type ID struct {
	Entity  Entity `json:"entity"`
	QOS     string `json:"qos,omitempty"`
	Account string `json:"account,omitempty"`
	User    string `json:"user,omitempty"`
	// Partition is empty for an association that holds in every partition.
	Partition string `json:"partition,omitempty"`
}

// QOSID names a QOS.
func QOSID(name string) ID { return ID{Entity: QOS, QOS: name} }

// AccountID names an account.
func AccountID(name string) ID { return ID{Entity: Account, Account: name} }

// UserID names a user.
func UserID(name string) ID { return ID{Entity: User, User: name} }

// AssociationID names a user's association with an account. The partition may be empty.
func AssociationID(account, user, partition string) ID {
	return ID{Entity: Association, Account: account, User: user, Partition: partition}
}

// CoordinatorID names a user's role as coordinator of an account.
func CoordinatorID(account, user string) ID {
	return ID{Entity: Coordinator, Account: account, User: user}
}

// String names the record in a sentence, as "user alice in physics".
func (id ID) String() string {
	switch id.Entity {
	case QOS:
		return "QOS " + id.QOS
	case Account:
		return "account " + id.Account
	case User:
		return "user " + id.User
	case Coordinator:
		return fmt.Sprintf("coordinator %s of %s", id.User, id.Account)
	}
	if id.Partition != "" {
		return fmt.Sprintf("user %s in %s on partition %s", id.User, id.Account, id.Partition)
	}
	return fmt.Sprintf("user %s in %s", id.User, id.Account)
}

// Compare orders records by entity, and then by name.
func (id ID) Compare(other ID) int {
	return cmp.Or(
		cmp.Compare(id.Entity, other.Entity),
		cmp.Compare(id.QOS, other.QOS),
		cmp.Compare(id.Account, other.Account),
		cmp.Compare(id.User, other.User),
		cmp.Compare(id.Partition, other.Partition),
	)
}

// Record is what the database holds under one [ID].
type Record struct {
	// Parent is the account above an account. It is empty for [Root], and for every other entity.
	Parent string
	// Values has only what is set on the record itself: nothing inherited, and no value that is Slurm's default.
	// It is nil if there is none. The account [Root] does have its QOS, which every list starts from.
	Values Values
	// Spelling is a user's name as the database holds it, if that has capitals.
	Spelling string
}

// Database is what the accounting database holds for one cluster.
type Database struct {
	Cluster string
	// Records has the cluster's accounts with their coordinators and associations. It also has every QOS and
	// every user, since those belong to no cluster.
	Records map[ID]Record
	// TRES are the resources that a limit may name, as "cpu" and "gres/gpu". slurmctld adds those of its
	// AccountingStorageTRES.
	TRES []string
	// OtherClusters share the database, and so its QOS, its users, and each account's description and coordinators.
	OtherClusters []string
}

// Has reports whether the record exists.
func (d Database) Has(id ID) bool {
	_, found := d.Records[id]
	return found
}

// IDs returns the records of one entity, in order.
func (d Database) IDs(entity Entity) []ID {
	var ids []ID
	for id := range d.Records {
		if id.Entity == entity {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}

// Lineage returns an account and those above it, ending with [Root]. It is empty for an unknown account.
func (d Database) Lineage(account string) []string {
	var names []string
	for d.Has(AccountID(account)) && !slices.Contains(names, account) {
		names = append(names, account)
		account = d.Records[AccountID(account)].Parent
	}
	return names
}
