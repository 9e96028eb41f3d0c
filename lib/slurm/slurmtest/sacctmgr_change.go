package slurmtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// transaction is one command at work on a copy of the tables. An error discards the copy.
type transaction struct {
	statement
	cluster *Cluster
	tables  tables
}

var changes = map[string]func(*transaction) error{
	"add qos":            (*transaction).addQOS,
	"add account":        (*transaction).addAccounts,
	"add user":           (*transaction).addUsers,
	"add coordinator":    (*transaction).addCoordinators,
	"modify qos":         (*transaction).modifyQOS,
	"modify account":     (*transaction).modifyAccounts,
	"modify user":        (*transaction).modifyUsers,
	"delete qos":         (*transaction).deleteQOS,
	"delete account":     (*transaction).deleteAccounts,
	"delete user":        (*transaction).deleteUsers,
	"delete coordinator": (*transaction).deleteCoordinators,
}

//nolint:staticcheck // Slurm's words.
var (
	errNothingChanged = errors.New("Request didn't affect anything")
	errJobsActive     = errors.New("Error with request: Job(s) active, cancel job(s) before remove")
	errDefaultAccount = errors.New("Error with request: You can not remove the default account of a user")
	errDefaultQOS     = errors.New("Associations listed below have these as their Default QOS")
	errNoAccess       = errors.New("Error with request: This request would make it so some associations would not have access to their default qos")
	errNotAssociated  = errors.New("Can't modify because these users aren't associated with new default account")
)

// update sets keys of a row. A value that is Slurm's default is the same as none.
func (t *transaction) update(r *row, values slurmdb.Values) {
	values = maps.Clone(values)
	for key, value := range values {
		switch {
		case key == slurmdb.QOSLevel && isRelative(value):
			values[key] = mergeQOS(r.Values[key], value)
		case value == r.ID.Default(key):
			values[key] = ""
		}
	}
	t.tables.put(r.with(values))
}

// mergeQOS applies a list such as +a,-b to a row's own list.
func mergeQOS(own, edits string) string {
	list := itemsOf(own)
	absolute := own != "" && !isRelative(own)
	for _, edit := range itemsOf(edits) {
		list = slices.DeleteFunc(list, func(item string) bool { return strings.TrimLeft(item, "+-") == edit[1:] })
		switch {
		case !absolute:
			list = append(list, edit)
		case edit[0] == '+':
			list = append(list, edit[1:])
		}
	}
	slices.Sort(list)
	return strings.Join(list, ",")
}

// addEach adds the rows that are new. It is an error if none is.
func (t *transaction) addEach(ids []slurmdb.ID, parent string, values slurmdb.Values) error {
	err := errNothingChanged
	for _, id := range ids {
		if t.tables[id] == nil {
			t.update(&row{ID: id, Number: t.cluster.database.numberFor(id), Parent: parent}, values)
			err = nil
		}
	}
	return err
}

func (t *transaction) named(id func(string) slurmdb.ID) (ids []slurmdb.ID) {
	for _, name := range t.list("name") {
		ids = append(ids, id(name))
	}
	return ids
}

// existing returns the rows that the statement names. It is an error if there is none.
func (t *transaction) existing(id func(string) slurmdb.ID) (rows []*row, err error) {
	for _, id := range t.named(id) {
		if t.tables[id] != nil {
			rows = append(rows, t.tables[id])
		}
	}
	if rows == nil {
		return nil, errNothingChanged
	}
	return rows, nil
}

func (t *transaction) addQOS() error {
	values, err := t.values(slurmdb.QOS, 0)
	if err != nil {
		return err
	}
	return t.addEach(t.named(slurmdb.QOSID), "", values)
}

func (t *transaction) addAccounts() error {
	values, err := t.values(slurmdb.Account, 0)
	parent := cmp.Or(strings.ToLower(t.where["parent"]), slurmdb.Root)
	switch {
	case err != nil:
		return err
	case t.tables[slurmdb.AccountID(parent)] == nil:
		return fmt.Errorf("error: No parent account '%s' on cluster '%s'", parent, t.cluster.name())
	case parent != slurmdb.Root:
		values[slurmdb.Organization] = cmp.Or(values[slurmdb.Organization], parent)
	}
	return t.addEach(t.named(slurmdb.AccountID), parent, values)
}

func (t *transaction) addUsers() error {
	if _, given := t.where["wckey"]; given {
		return nil
	}
	values, badValue := t.values(slurmdb.Association, slurmdb.User)
	own, badOwn := t.values(slurmdb.User, slurmdb.Association)
	account := strings.ToLower(t.where["account"])
	if err := cmp.Or(badValue, badOwn); err != nil {
		return err
	}
	if t.tables[slurmdb.AccountID(account)] == nil {
		return fmt.Errorf("No account %s on cluster %s, skipping", account, t.cluster.name()) //nolint:staticcheck // Slurm's words.
	}
	for _, id := range t.named(slurmdb.UserID) {
		if t.tables[id] == nil {
			t.update(&row{ID: id}, own)
		}
		if t.tables[id].Values[slurmdb.DefaultAccount] == "" {
			t.update(t.tables[id], slurmdb.Values{slurmdb.DefaultAccount: account})
		}
	}
	association := func(user string) slurmdb.ID { return slurmdb.AssociationID(account, user, t.where["partition"]) }
	return t.addEach(t.named(association), "", values)
}

func (t *transaction) addCoordinators() error {
	account := strings.ToLower(t.where["account"])
	if t.tables[slurmdb.AccountID(account)] == nil {
		return fmt.Errorf("You specified a non-existent account '%s'", account) //nolint:staticcheck // Slurm's words.
	}
	for _, user := range t.list("name") {
		if t.tables[slurmdb.UserID(user)] == nil {
			return fmt.Errorf("You specified a non-existent user '%s'", user) //nolint:staticcheck // Slurm's words.
		}
		t.tables.put(&row{ID: slurmdb.CoordinatorID(account, user)})
	}
	return nil
}

func (t *transaction) modifyQOS() error {
	values, badValue := t.values(slurmdb.QOS, 0)
	rows, missing := t.existing(slurmdb.QOSID)
	for _, r := range rows {
		t.update(r, values)
	}
	return cmp.Or(badValue, missing)
}

func (t *transaction) modifyAccounts() error {
	values, badValue := t.values(slurmdb.Account, 0)
	rows, missing := t.existing(slurmdb.AccountID)
	if err := cmp.Or(badValue, missing); err != nil {
		return err
	}
	if name, moves := t.where["parent"]; moves {
		return t.move(rows, t.tables[slurmdb.AccountID(strings.ToLower(name))])
	}
	return t.modifyAssociations(rows, values)
}

// move gives accounts another parent. Before 26.05, Slurm lets that make a cycle.
func (t *transaction) move(accounts []*row, parent *row) error {
	if parent == nil || slices.Contains(accounts, parent) {
		return errNothingChanged
	}
	for _, r := range accounts {
		if t.cluster.since(26, 5) && t.tables.isUnder(parent, r) {
			continue
		}
		moved := *r
		moved.Parent = parent.ID.Account
		t.tables.put(&moved)
	}
	return nil
}

func (t *transaction) modifyAssociations(rows []*row, values slurmdb.Values) error {
	for _, r := range rows {
		t.update(r, values)
	}
	_, setsList := values[slurmdb.QOSLevel]
	_, setsDefault := values[slurmdb.DefaultQOS]
	if !setsList && !setsDefault {
		return nil
	}
	for _, below := range t.tables.associations() {
		name := t.tables.inherited(below, slurmdb.DefaultQOS)
		affected := slices.ContainsFunc(rows, func(r *row) bool { return t.tables.isUnder(below, t.tables[r.ID]) })
		if affected && name != "" && !slices.Contains(t.tables.allowedQOS(below), name) {
			return errNoAccess
		}
	}
	return nil
}

// chosenAssociations returns the users' associations that the statement matches.
func (t *transaction) chosenAssociations() []*row {
	return slices.DeleteFunc(t.tables.rows(slurmdb.Association), func(r *row) bool {
		return !t.matches("name", r.ID.User) || !t.matches("account", r.ID.Account) || !t.matches("partition", r.ID.Partition)
	})
}

func (t *transaction) modifyUsers() error {
	values, badValue := t.values(slurmdb.Association, slurmdb.User)
	own, badOwn := t.values(slurmdb.User, slurmdb.Association)
	users, missing := t.existing(slurmdb.UserID)
	if err := cmp.Or(badValue, badOwn, missing); err != nil {
		return err
	}
	for _, user := range users {
		if account, given := own[slurmdb.DefaultAccount]; given && !slices.Contains(t.accountsOf(user), account) {
			return errNotAssociated
		}
		t.update(user, own)
	}
	rows := t.chosenAssociations()
	if len(values) > 0 && len(rows) == 0 {
		return errNothingChanged
	}
	return t.modifyAssociations(rows, values)
}

func (t *transaction) accountsOf(user *row) (accounts []string) {
	for id := range t.tables {
		if id.Entity == slurmdb.Association && id.User == user.ID.User {
			accounts = append(accounts, id.Account)
		}
	}
	return accounts
}

// hasActiveJob reports whether the database has an unfinished job that matches. It lacks one whose record is still on
// its way, and the association of one that was submitted without any.
func (t *transaction) hasActiveJob(matches func(*job) bool) bool {
	c := t.cluster
	return slices.ContainsFunc(c.jobs, func(j *job) bool {
		return !j.finished() && !j.recordedAt.IsZero() && !j.recordedAt.After(c.now) && matches(j)
	})
}

func (t *transaction) deleteQOS() error {
	rows, err := t.existing(slurmdb.QOSID)
	for _, qos := range rows {
		name := qos.ID.QOS
		if t.cluster.since(26, 5) && t.hasActiveJob(func(j *job) bool { return j.QOS == name }) {
			return errJobsActive
		}
		delete(t.tables, qos.ID)
		for _, r := range t.tables.rows(slurmdb.QOS, slurmdb.Account, slurmdb.Association) {
			if r.Values[slurmdb.DefaultQOS] == name {
				return errDefaultQOS
			}
			t.unlist(r.ID, slurmdb.QOSLevel, name)
			t.unlist(r.ID, slurmdb.Preempt, name)
		}
	}
	return err
}

func (t *transaction) unlist(id slurmdb.ID, key slurmdb.Key, qos string) {
	r := t.tables[id]
	rest := slices.DeleteFunc(itemsOf(r.Values[key]), func(item string) bool { return strings.TrimLeft(item, "+-") == qos })
	if list := strings.Join(rest, ","); list != r.Values[key] {
		t.tables.put(r.with(slurmdb.Values{key: list}))
	}
}

// deleteAccounts takes all that lies below them too. Their users stay, without a default account.
func (t *transaction) deleteAccounts() error {
	accounts, err := t.existing(slurmdb.AccountID)
	if err != nil {
		return err
	}
	rows := slices.DeleteFunc(t.tables.associations(), func(r *row) bool {
		return !slices.ContainsFunc(accounts, func(account *row) bool { return t.tables.isUnder(r, account) })
	})
	if err := t.deleteAssociations(rows); err != nil {
		return err
	}
	for _, r := range t.tables.rows(slurmdb.User, slurmdb.Coordinator) {
		switch {
		case r.ID.Entity == slurmdb.Coordinator && t.tables[slurmdb.AccountID(r.ID.Account)] == nil:
			delete(t.tables, r.ID)
		case r.ID.Entity == slurmdb.User && len(t.accountsOf(r)) == 0:
			t.update(r, slurmdb.Values{slurmdb.DefaultAccount: ""})
		}
	}
	return nil
}

// deleteUsers deletes associations, and then each of their users who has no other.
func (t *transaction) deleteUsers() error {
	rows := t.chosenAssociations()
	if len(rows) == 0 {
		return errNothingChanged
	}
	if err := t.deleteAssociations(rows); err != nil {
		return err
	}
	for _, r := range t.tables.rows(slurmdb.User, slurmdb.Coordinator) {
		if t.matches("name", r.ID.User) && len(t.accountsOf(r)) == 0 {
			delete(t.tables, r.ID)
		}
	}
	return nil
}

func (t *transaction) deleteAssociations(rows []*row) error {
	for _, r := range rows {
		if t.hasActiveJob(func(j *job) bool { return j.association == r.Number }) {
			return errJobsActive
		}
		delete(t.tables, r.ID)
	}
	for _, user := range t.tables.rows(slurmdb.User) {
		if accounts := t.accountsOf(user); len(accounts) > 0 && !slices.Contains(accounts, user.Values[slurmdb.DefaultAccount]) {
			return errDefaultAccount
		}
	}
	return nil
}

func (t *transaction) deleteCoordinators() error {
	rows, err := t.existing(func(user string) slurmdb.ID { return slurmdb.CoordinatorID(strings.ToLower(t.where["account"]), user) })
	for _, r := range rows {
		delete(t.tables, r.ID)
	}
	return err
}
