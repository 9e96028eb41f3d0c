package accounttree

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// contradiction is a fault of keys that are each good by themselves.
type contradiction struct {
	fault Fault
	// The contradiction ends if the record loses the key.
	record slurmdb.ID
	key    slurmdb.Key
	// dependsOn is a key whose absence may be the whole cause.
	dependsOn slurmdb.Key
}

func contradict(record slurmdb.ID, key Key, format string, args ...any) contradiction {
	name, _ := key.Name.Split()
	return contradiction{fault: newFault(key.Line, string(name), format, args...), record: record, key: key.Name}
}

// contradictions finds what Slurm would refuse, whatever else its database holds.
func contradictions(tree Tree) []contradiction {
	return slices.Concat(preemptionLoops(tree), forbiddenDefaultQOS(tree), doubleBudgets(tree), foreignDefaultAccounts(tree))
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func preemptionLoops(tree Tree) (found []contradiction) {
	preempts := map[string]Key{}
	for _, qos := range tree.QOS {
		preempts[qos.Name], _ = qos.Keys.Get(slurmdb.Preempt)
	}
	var path []string
	onPath := map[string]int{}
	visited := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		visited[name] = true
		onPath[name] = len(path)
		path = append(path, name)
		for _, victim := range split(preempts[name].Value) {
			at, loops := onPath[victim]
			switch {
			case len(found) >= MaxFaults:
			case victim == name:
				found = append(found, contradict(slurmdb.QOSID(name), preempts[name], "has %s preempt itself", name))
			case loops:
				through := words.List(path[at:len(path)-1], 5)
				found = append(found, contradict(slurmdb.QOSID(name), preempts[name], "has %s preempt itself, through %s", name, through))
			case !visited[victim]:
				visit(victim)
			}
		}
		path = path[:len(path)-1]
		delete(onPath, name)
	}
	for _, qos := range tree.QOS {
		if !visited[qos.Name] {
			visit(qos.Name)
		}
	}
	return found
}

// qosAccess is what the option says of the QOS of one association, with what the association inherits.
type qosAccess struct {
	// lists are the QOS keys from the top down.
	lists []Key
	// byDefault is the DefaultQOS, and owner the record that has that key.
	byDefault Key
	owner     slurmdb.ID
}

// below returns the access of a record that inherits this one, and whether the record changes it.
func (a qosAccess) below(id slurmdb.ID, keys Keys) (_ qosAccess, changed bool) {
	if list, given := keys.Get(slurmdb.QOSLevel); given && list.Value != "" {
		a.lists = append(slices.Clip(a.lists), list)
		changed = true
	}
	if byDefault, given := keys.Get(slurmdb.DefaultQOS); given && byDefault.Value != "" {
		a.byDefault = byDefault
		a.owner = id
		changed = true
	}
	return a, changed
}

// forbidding returns the list that rules the default out. Above the option's lists, anything may be allowed.
func (a qosAccess) forbidding() (_ Key, found bool) {
	name := a.byDefault.Value
	if name == "" {
		return Key{}, false
	}
	for _, list := range slices.Backward(a.lists) {
		has := func(item string) bool { return strings.Contains(","+list.Value+",", ","+item+",") }
		isRelative := list.Value[0] == '+' || list.Value[0] == '-'
		switch {
		case has(name) || has("+"+name):
			return Key{}, false
		case !isRelative || has("-"+name):
			return list, true
		}
	}
	return Key{}, false
}

func forbiddenDefaultQOS(tree Tree) (found []contradiction) {
	check := func(parent qosAccess, id slurmdb.ID, keys Keys, who string) qosAccess {
		access, changed := parent.below(id, keys)
		if !changed {
			return access
		}
		list, forbidden := access.forbidding()
		if !forbidden {
			return access
		}
		next := contradict(access.owner, access.byDefault, "is %s, which the QOS list on line %d does not allow %s", access.byDefault.Value, list.Line, who)
		next.dependsOn = slurmdb.QOSLevel
		if access.owner != id {
			next.fault = newFault(list.Line, string(slurmdb.QOSLevel),
				"does not allow %s the DefaultQOS %s of line %d; allow it, or give another DefaultQOS here", who, access.byDefault.Value, access.byDefault.Line)
			next.dependsOn = slurmdb.DefaultQOS
		}
		found = append(found, next)
		return access
	}
	accesses := map[string]qosAccess{}
	for _, account := range tree.Accounts {
		access := check(accesses[account.Parent], slurmdb.AccountID(account.Name), account.Keys, account.Name)
		accesses[account.Name] = access
		for _, member := range slices.Concat(account.Users, account.Groups) {
			check(access, slurmdb.AssociationID(account.Name, member.Name, member.Partition), member.Keys, member.Name)
		}
	}
	return found
}

func doubleBudgets(tree Tree) (found []contradiction) {
	for _, account := range tree.Accounts {
		if account.Allocation == nil {
			continue
		}
		for _, tres := range slices.Sorted(maps.Keys(account.Allocation.Minutes)) {
			if limit, given := account.Keys.Get(slurmdb.GrpTRESMins.For(tres)); given {
				found = append(found, contradict(slurmdb.AccountID(account.Name), limit,
					"limits %s, and so does the allocation on line %d; keep one", tres, account.Allocation.Line))
			}
		}
	}
	return found
}

// foreignDefaultAccounts cannot judge an account that has a group, or that the option does not name.
func foreignDefaultAccounts(tree Tree) (found []contradiction) {
	if len(tree.Users) == 0 {
		return nil
	}
	listsAll := map[string]bool{}
	listed := map[slurmdb.ID]bool{}
	for _, account := range tree.Accounts {
		listsAll[account.Name] = len(account.Groups) == 0
		for _, member := range account.Users {
			listed[slurmdb.AssociationID(account.Name, member.Name, "")] = true
		}
	}
	listed[slurmdb.AssociationID(Root, Root, "")] = true
	for _, user := range tree.Users {
		key, _ := user.Keys.Get(slurmdb.DefaultAccount)
		if listsAll[key.Value] && !listed[slurmdb.AssociationID(key.Value, user.Name, "")] {
			found = append(found, contradict(slurmdb.UserID(user.Name), key, "is %s, which does not list %s among its users", key.Value, shown(user.Name)))
		}
	}
	return found
}
