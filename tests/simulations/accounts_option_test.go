package simulations

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// The names that the operator chooses from.
var (
	accountNames = []string{"science", "physics", "chemistry", "biology"}
	userNames    = []string{"alice", "bob", "carol", "dave", "erin"}
	qosNames     = []string{"short", "long"}
	groupNames   = []string{"lab", "staff"}
)

// option is the option accounts as the operator thinks of it. The checker shares no code with the charm's reading of it.
// Each value is written as sacctmgr shows it.
type option struct {
	qos      map[string]slurmdb.Values
	accounts map[string]*account
}

type account struct {
	parent       string
	keys         slurmdb.Values
	users        map[string]slurmdb.Values
	groups       []string
	coordinators []string
	// cpuHours is the allocation for each month, or 0 for none.
	cpuHours int
}

func newAccount(parent string) *account {
	return &account{parent: parent, keys: slurmdb.Values{}, users: map[string]slurmdb.Values{}}
}

func namesIn[Value any](m map[string]Value) []string { return slices.Sorted(maps.Keys(m)) }

// lineage lists an account and those above it, without root.
func (o option) lineage(name string) (names []string) {
	for o.accounts[name] != nil {
		names = append(names, name)
		name = o.accounts[name].parent
	}
	return names
}

// inherited returns the value of the nearest account that has a key.
func (o option) inherited(name string, key slurmdb.Key) string {
	for _, above := range o.lineage(name) {
		if value := o.accounts[above].keys[key]; value != "" {
			return value
		}
	}
	return ""
}

// mend removes the contradictions that an edit has left, as a careful operator would.
func (o option) mend() {
	for _, a := range o.accounts {
		a.coordinators = slices.DeleteFunc(a.coordinators, func(user string) bool { return a.users[user] == nil })
		list := slices.DeleteFunc(strings.Split(a.keys[slurmdb.QOSLevel], ","), func(name string) bool { return name != slurmdb.NormalQOS && o.qos[name] == nil })
		a.keys[slurmdb.QOSLevel] = strings.Join(list, ",")
		if !slices.Contains(list, a.keys[slurmdb.DefaultQOS]) {
			a.keys[slurmdb.DefaultQOS] = ""
		}
		maps.DeleteFunc(a.keys, func(_ slurmdb.Key, value string) bool { return value == "" })
	}
	// A new default can in turn be wrong for an account below.
	for range o.accounts {
		for _, name := range namesIn(o.accounts) {
			list := strings.Split(o.accounts[name].keys[slurmdb.QOSLevel], ",")
			if given := o.inherited(name, slurmdb.DefaultQOS); list[0] != "" && given != "" && !slices.Contains(list, given) {
				o.accounts[name].keys[slurmdb.DefaultQOS] = list[0]
			}
		}
	}
}

func (o option) text() string {
	var text strings.Builder
	text.WriteString("qos:\n")
	for _, name := range namesIn(o.qos) {
		fmt.Fprintf(&text, "  %s: {%s}\n", name, strings.Join(keyLines(o.qos[name]), ", "))
	}
	o.writeAccounts(&text, slurmdb.Root, "")
	return text.String()
}

func (o option) writeAccounts(text *strings.Builder, parent, indent string) {
	children := slices.DeleteFunc(namesIn(o.accounts), func(name string) bool { return o.accounts[name].parent != parent })
	if len(children) > 0 {
		text.WriteString(indent + "accounts:\n")
	}
	for _, name := range children {
		text.WriteString(indent + "  " + name + ":\n")
		for _, line := range o.accounts[name].lines() {
			text.WriteString(indent + "    " + line + "\n")
		}
		o.writeAccounts(text, name, indent+"    ")
	}
}

func (a *account) lines() []string {
	lines := keyLines(a.keys)
	if a.cpuHours > 0 {
		lines = append(lines, fmt.Sprintf("allocation: {cpu-hours: %d, renew: monthly}", a.cpuHours))
	}
	if len(a.coordinators) > 0 {
		lines = append(lines, "coordinators: ["+strings.Join(a.coordinators, ", ")+"]")
	}
	if len(a.groups) > 0 {
		lines = append(lines, "groups: ["+strings.Join(a.groups, ", ")+"]")
	}
	var users []string
	for _, name := range namesIn(a.users) {
		users = append(users, name+": {"+strings.Join(keyLines(a.users[name]), ", ")+"}")
	}
	if len(users) > 0 {
		lines = append(lines, "users: {"+strings.Join(users, ", ")+"}")
	}
	return lines
}

func keyLines(values slurmdb.Values) (lines []string) {
	for _, key := range values.Keys() {
		lines = append(lines, fmt.Sprintf("%s: %q", key, values[key]))
	}
	return lines
}

// records returns what the database should have, if the groups have these members.
func (o option) records(members map[string][]string) slurmtest.Records {
	records := slurmtest.Records{}
	for name, keys := range o.qos {
		records[slurmdb.QOSID(name)] = slurmdb.Record{Values: maps.Clone(keys)}
	}
	for name, a := range o.accounts {
		records[slurmdb.AccountID(name)] = slurmdb.Record{Parent: a.parent, Values: maps.Clone(a.keys)}
		users := namesIn(a.users)
		for _, group := range a.groups {
			users = append(users, members[group]...)
		}
		for _, user := range users {
			records[slurmdb.UserID(user)] = slurmdb.Record{}
			records[slurmdb.AssociationID(name, user, "")] = slurmdb.Record{Values: maps.Clone(a.users[user])}
		}
		for _, user := range a.coordinators {
			records[slurmdb.CoordinatorID(name, user)] = slurmdb.Record{}
		}
	}
	return records
}

func idsIn[Value any](records map[slurmdb.ID]Value, entities ...slurmdb.Entity) []slurmdb.ID {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(records), slurmdb.ID.Compare), func(id slurmdb.ID) bool {
		return len(entities) > 0 && !slices.Contains(entities, id.Entity)
	})
}
