package accounttree

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Adopted is the option for a database.
type Adopted struct {
	Tree Tree
	Text string
	// Differs is set if the database has a record or a value that the option in force does not give.
	Differs bool
	// LeftOut has a sentence for each thing that the text lacks.
	LeftOut []string
}

// Adopt makes the option that describes a database as it is. Of the option in force it keeps the groups, the
// allocations and whatever the database has yet to get.
// The caller first takes out of the database what Muster itself keeps there.
func Adopt(db slurmdb.Database, inForce InForce) (Adopted, error) {
	a := newAdopter(inForce.completed(db), inForce)
	a.qosList()
	a.account(Root, "")
	a.users()
	a.resolveContradictions()
	a.Text = Format(a.Tree)
	if _, err := Parse(a.Text); err != nil {
		return Adopted{}, fmt.Errorf("the option accounts cannot hold these accounts: %w", err)
	}
	return a.Adopted, nil
}

type adopter struct {
	Adopted
	db slurmdb.Database
	// given has what the option in force says of each record that it names, and inForce its accounts.
	given         map[slurmdb.ID]slurmdb.Values
	inForce       map[string]Account
	members       map[string][]string
	firstAccounts map[string]string
	// below lists the accounts, associations and coordinators of each account.
	below map[string][]slurmdb.ID
	// accountsOf lists the accounts in which the text gives each user an association.
	accountsOf map[string][]string
}

func newAdopter(db slurmdb.Database, inForce InForce) *adopter {
	a := &adopter{
		db: db, given: inForce.Tree.records(), members: inForce.Members, firstAccounts: inForce.firstAccounts(),
		inForce: map[string]Account{}, below: Below(db), accountsOf: map[string][]string{},
	}
	a.Tree.Spellings = maps.Clone(inForce.Tree.Spellings)
	for _, account := range inForce.Tree.Accounts {
		a.inForce[account.Name] = account
	}
	return a
}

// Below lists the accounts, associations and coordinators of each account, in order.
func Below(db slurmdb.Database) map[string][]slurmdb.ID {
	below := map[string][]slurmdb.ID{}
	for _, id := range slices.SortedFunc(maps.Keys(db.Records), slurmdb.ID.Compare) {
		above := id.Account
		if id.Entity == slurmdb.Account {
			above = db.Records[id].Parent
		}
		// Slurm 24.11 lets an account be moved under itself. No walk from root meets such a loop, unless root is in it.
		if id != slurmdb.AccountID(Root) {
			below[above] = append(below[above], id)
		}
	}
	return below
}

func (a *adopter) leaveOut(format string, args ...any) {
	a.LeftOut = append(a.LeftOut, strings.Map(printable, fmt.Sprintf(format, args...)))
}

// isWritable reports whether the option can name a record, and notes one that it cannot.
func (a *adopter) isWritable(id slurmdb.ID) bool {
	err := id.Check()
	if err != nil && id.Entity == slurmdb.Account {
		a.leaveOut("%s, with all that is in it: %v", id, err)
	} else if err != nil {
		a.leaveOut("%s: %v", id, err)
	}
	return err == nil
}

// keys gives a record's values, without those that go without saying.
func (a *adopter) keys(id slurmdb.ID, implied slurmdb.Values) (keys Keys) {
	have := a.db.Records[id].Values
	values := slurmdb.Values{}
	// Muster clears a key that leaves the option, so each that still holds is kept.
	unmet := slurmdb.Differences(id, a.given[id], have)
	for name, value := range a.given[id] {
		if _, differs := unmet[name]; !differs {
			values[name] = value
		}
	}
	for _, name := range have.Keys() {
		_, kept := values[name]
		_, owned := a.given[id][name]
		isImplied := have[name] == implied[name] || have[name] == id.Default(name)
		if kept || isImplied && !owned {
			continue
		}
		if err := checkValue(id.Entity, name, have[name]); err != nil {
			a.leaveOut("%s of %s: %v", name, id, err)
			continue
		}
		values[name] = have[name]
		a.Differs = true
	}
	for _, name := range values.Keys() {
		keys = append(keys, Key{Name: name, Value: values[name]})
	}
	return keys
}

// checkValue refuses a value that the option cannot give exactly.
func checkValue(entity slurmdb.Entity, name slurmdb.Key, value string) error {
	pair := slurmdb.Values{name: value}.Pairs()[0]
	parsed, err := slurmdb.Parse(entity, string(pair.Key), pair.Value)
	if err == nil && parsed[name] != value {
		return fmt.Errorf("the option would turn %.80q into %.80q", value, parsed[name])
	}
	return err
}

// takes reports whether the text should name a record that has these keys.
func (a *adopter) takes(id slurmdb.ID, keys Keys) bool {
	_, isGiven := a.given[id]
	if id.IsBuiltIn() && !isGiven && len(keys) == 0 {
		return false
	}
	a.Differs = a.Differs || !isGiven
	return true
}

func (a *adopter) qosList() {
	for _, id := range a.db.IDs(slurmdb.QOS) {
		if !a.isWritable(id) {
			continue
		}
		if keys := a.keys(id, nil); a.takes(id, keys) {
			a.Tree.QOS = append(a.Tree.QOS, QOS{Name: id.QOS, Keys: keys})
		}
	}
}

func (a *adopter) account(name, parent string) {
	id := slurmdb.AccountID(name)
	before, isGiven := a.inForce[name]
	account := Account{Name: name, Parent: parent, Keys: a.keys(id, nil), Allocation: before.Allocation, Groups: before.Groups}
	var children []string
	var associations []slurmdb.ID
	for _, below := range a.below[name] {
		switch {
		case !a.isWritable(below):
		case below.Entity == slurmdb.Account:
			children = append(children, below.Account)
		case below.Entity == slurmdb.Association:
			associations = append(associations, below)
		case a.takes(below, nil):
			account.Coordinators = append(account.Coordinators, Coordinator{Name: below.User})
		}
	}
	account.Users = a.listedUsers(associations, before.Groups)
	if name != Root || account.saysSomething() {
		a.Tree.Accounts = append(a.Tree.Accounts, account)
	}
	a.Differs = a.Differs || name != Root && (!isGiven || before.Parent != parent)
	for _, child := range children {
		a.account(child, name)
	}
}

// listedUsers leaves out each user who has exactly what the account's groups give.
func (a *adopter) listedUsers(associations []slurmdb.ID, groups []Member) (users []Member) {
	groupsOf := map[string][]Member{}
	for _, group := range groups {
		for _, user := range a.members[group.Name] {
			groupsOf[strings.ToLower(user)] = append(groupsOf[strings.ToLower(user)], group)
		}
	}
	listed := map[string]bool{}
	for _, id := range associations {
		if _, seen := listed[id.User]; !seen {
			a.accountsOf[id.User] = append(a.accountsOf[id.User], id.Account)
		}
		_, isGiven := a.given[id]
		listed[id.User] = listed[id.User] || isGiven || !explains(groupsOf[id.User], id, a.db.Records[id].Values)
	}
	for _, id := range associations {
		if !listed[id.User] {
			continue
		}
		if keys := a.keys(id, nil); a.takes(id, keys) {
			users = append(users, Member{Name: id.User, Partition: id.Partition, Keys: keys})
		}
	}
	return users
}

// explains reports whether a user's groups give an association and each of its values.
func explains(groups []Member, id slurmdb.ID, values slurmdb.Values) bool {
	unexplained := maps.Clone(values)
	found := false
	for _, group := range groups {
		if group.Partition != id.Partition {
			continue
		}
		found = true
		for _, key := range group.Keys {
			if unexplained[key.Name] == key.Value {
				delete(unexplained, key.Name)
			}
		}
	}
	return found && len(unexplained) == 0
}

func (a *adopter) users() {
	for _, id := range a.db.IDs(slurmdb.User) {
		record := a.db.Records[id]
		accounts := a.accountsOf[id.User]
		if _, isGiven := a.given[id]; len(accounts) == 0 && !isGiven {
			if record.Values[slurmdb.AdminLevel] != "" {
				a.leaveOut("AdminLevel of %s: the user is in none of these accounts", id)
			}
			continue
		}
		a.Tree.spell(id.User, record.Spelling)
		byDefault := record.Values[slurmdb.DefaultAccount]
		hasChoice := len(accounts) > 1 && slices.Contains(accounts, byDefault)
		var implied slurmdb.Values
		if !hasChoice || a.firstAccounts[id.User] == byDefault {
			implied = slurmdb.Values{slurmdb.DefaultAccount: byDefault}
		}
		keys := a.keys(id, implied)
		// The option in force may imply the default by its order, which the new text does not keep.
		if hasChoice {
			keys.add(Key{Name: slurmdb.DefaultAccount, Value: byDefault})
		}
		if len(keys) > 0 {
			a.Tree.Users = append(a.Tree.Users, User{Name: id.User, Keys: keys})
		}
	}
}

// resolveContradictions drops the keys that [Parse] would refuse. An older Slurm has let some of them in.
func (a *adopter) resolveContradictions() {
	for found := contradictions(a.Tree); len(found) > 0; found = contradictions(a.Tree) {
		dropped := map[slurmdb.ID][]slurmdb.Key{}
		for _, next := range found {
			if !slices.Contains(dropped[next.record], next.key) {
				a.leaveOut("%s of %s: it contradicts another key", next.key, next.record)
			}
			dropped[next.record] = append(dropped[next.record], next.key)
		}
		a.Tree.drop(dropped)
	}
}

func (t *Tree) drop(names map[slurmdb.ID][]slurmdb.Key) {
	without := func(id slurmdb.ID, keys Keys) Keys {
		return slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { return slices.Contains(names[id], key.Name) })
	}
	ofMembers := func(account string, members []Member) []Member {
		members = slices.Clone(members)
		for i, member := range members {
			members[i].Keys = without(slurmdb.AssociationID(account, member.Name, member.Partition), member.Keys)
		}
		return members
	}
	for i, qos := range t.QOS {
		t.QOS[i].Keys = without(slurmdb.QOSID(qos.Name), qos.Keys)
	}
	for i, account := range t.Accounts {
		t.Accounts[i].Keys = without(slurmdb.AccountID(account.Name), account.Keys)
		t.Accounts[i].Users = ofMembers(account.Name, account.Users)
		t.Accounts[i].Groups = ofMembers(account.Name, account.Groups)
	}
	for i, user := range t.Users {
		t.Users[i].Keys = without(slurmdb.UserID(user.Name), user.Keys)
	}
	t.Users = slices.DeleteFunc(t.Users, func(user User) bool { return len(user.Keys) == 0 })
}
