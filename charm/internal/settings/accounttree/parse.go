package accounttree

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// The option's own keys. The others are sacctmgr's.
const (
	qosKey          = "qos"
	accountsKey     = "accounts"
	usersKey        = "users"
	groupsKey       = "groups"
	coordinatorsKey = "coordinators"
	allocationKey   = "allocation"
	partitionKey    = "Partition"
	// anchorsPrefix starts a key at the top that only holds anchors, as in other tools' YAML.
	anchorsPrefix = "x-"
)

var (
	topKeys     = []string{qosKey, accountsKey, usersKey}
	accountKeys = []string{accountsKey, usersKey, groupsKey, coordinatorsKey, allocationKey}
)

// MaxRecords limits the QOS, accounts, coordinators and associations of the option together.
const MaxRecords = 200_000

// Parse reads the option and checks it whole. Its error is a [Faults].
// Whether a QOS, a partition or a user exists outside the option is for the caller to judge.
func Parse(text string) (Tree, error) {
	p := parser{accountAt: map[string]int{}, userAt: map[string]int{}, doubtful: map[slurmdb.Key]bool{}}
	p.top(p.decode(text))
	p.arrange()
	for _, found := range contradictions(p.tree) {
		// A key that was not understood would make others look contradictory.
		if !p.isDone() && !p.doubtful[found.dependsOn] {
			p.faults.add(found.fault.Line, found.fault.Key, "%s", found.fault.Problem)
		}
	}
	if err := p.faults.err(); err != nil {
		return Tree{}, err
	}
	return p.tree, nil
}

type parser struct {
	document
	tree Tree
	// accountAt and userAt give places in the tree's lists.
	accountAt, userAt map[string]int
	records           int
	// doubtful has the keys that have had a bad value somewhere.
	doubtful map[slurmdb.Key]bool
}

func (p *parser) top(node *yaml.Node) {
	if isEmpty(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		p.faults.add(node.Line, "", "the text must be a YAML map with the keys qos, accounts or users; to read a file, give accounts=@FILE")
		return
	}
	given := map[string]int{}
	for _, e := range p.entries(node, strings.ToLower, 0) {
		name := strings.ToLower(e.key)
		_, isLimit := slurmdb.Lookup(slurmdb.Account, name)
		switch {
		case strings.HasPrefix(name, anchorsPrefix):
		case !slices.Contains(topKeys, name) && (isLimit || name == Root || name == "cluster"):
			p.faults.add(e.line, e.key, "cannot be at the top; the keys of the whole cluster go under accounts: root:")
		case !slices.Contains(topKeys, name):
			p.addUnknown(e, "the option, which has qos, accounts and users", topKeys)
		case !p.isFirst(given, name, e):
		case name == qosKey:
			p.qosList(e)
		case name == accountsKey:
			p.accounts(e, Root, 1)
		default:
			p.ownKeysOfUsers(e)
		}
	}
}

// count notes one more record, and reports whether it is within the limit.
func (p *parser) count(of entry) bool {
	p.records++
	if p.records > MaxRecords {
		p.stop(of.line, "the option is over the limit of %d QOS, accounts, coordinators and associations", MaxRecords)
	}
	return !p.isDone()
}

// isFirst notes the line of a name, and refuses a name that has one.
func (p *parser) isFirst(lines map[string]int, name string, e entry) bool {
	if first, twice := lines[name]; twice {
		p.faults.add(e.line, e.key, "is given twice; the first is on line %d", first)
		return false
	}
	lines[name] = e.line
	return true
}

// isMap refuses a value that is neither a map nor empty.
func (p *parser) isMap(of entry, example string) bool {
	if of.value.Kind == yaml.MappingNode || isEmpty(of.value) {
		return true
	}
	if _, isKey := slurmdb.Lookup(slurmdb.Account, of.key); isKey || slices.Contains(accountKeys, strings.ToLower(of.key)) {
		p.faults.add(of.line, of.key, "must be followed by keys, %s; check its indentation", example)
	} else {
		p.faults.add(of.line, of.key, "must be followed by keys, %s", example)
	}
	return false
}

// name checks a name. The caller reads on after a bad one, to find the faults below it too.
func (p *parser) name(entity slurmdb.Entity, of entry) string {
	name, err := slurmdb.ParseName(entity, of.key)
	if err != nil {
		p.faults.add(of.line, of.key, "cannot be used: %v", err)
	}
	if err == nil && entity == slurmdb.User {
		p.tree.spell(name, of.key)
	}
	return cmp.Or(name, of.key)
}

func (p *parser) qosList(of entry) {
	lines := map[string]int{}
	for _, named := range p.names(of, 0) {
		qos := QOS{Name: p.name(slurmdb.QOS, named), Line: named.line}
		if !p.count(named) || !p.isMap(named, "such as {MaxWall: 30}") {
			continue
		}
		for _, e := range p.entries(named.value, identifier(slurmdb.QOS), 0) {
			p.addKey(&qos.Keys, slurmdb.QOS, e)
		}
		if p.isFirst(lines, qos.Name, named) {
			p.tree.QOS = append(p.tree.QOS, qos)
		}
	}
}

func (p *parser) accounts(of entry, parent string, depth int) {
	for _, named := range p.names(of, 0) {
		account := Account{Name: p.name(slurmdb.Account, named), Parent: parent, Line: named.line}
		at, twice := p.accountAt[account.Name]
		switch {
		case !p.count(named):
		case account.Name == Root && depth > 1:
			p.faults.add(named.line, named.key, "is above all accounts, so it cannot be under %s", shown(parent))
		case twice:
			first := p.tree.Accounts[at]
			p.faults.add(named.line, named.key, "is given twice, under %s and on line %d under %s; an account has one place", shown(parent), first.Line, shown(first.Parent))
		case depth > maxDepth:
			p.faults.add(named.line, named.key, "is over the limit of %d levels of accounts", maxDepth)
		case p.isMap(named, "such as {Fairshare: 10, users: [alice]}"):
			p.account(account, named, depth)
		}
	}
}

func (p *parser) account(account Account, named entry, depth int) {
	var below entry
	given := map[string]int{}
	for _, e := range p.entries(named.value, identifier(slurmdb.Account), 0) {
		name := strings.ToLower(e.key)
		switch {
		case !slices.Contains(accountKeys, name):
			p.addKey(&account.Keys, slurmdb.Account, e)
		case !p.isFirst(given, name, e):
		case name == accountsKey:
			below = e
		case name == usersKey:
			account.Users = p.members(e, false)
		case name == groupsKey:
			account.Groups = p.members(e, true)
		case name == coordinatorsKey:
			account.Coordinators = p.coordinators(e)
		case account.Name == Root:
			p.faults.add(e.line, e.key, "cannot be given to root, where Slurm enforces none; put the accounts under one that has it")
		default:
			account.Allocation = p.allocation(e)
		}
	}
	p.accountAt[account.Name] = len(p.tree.Accounts)
	p.tree.Accounts = append(p.tree.Accounts, account)
	if below.value != nil {
		p.accounts(below, account.Name, depth+1)
	}
}

// arrange puts root first, if it is needed at all, and the users in order.
func (p *parser) arrange() {
	if at, given := p.accountAt[Root]; given {
		root := p.tree.Accounts[at]
		root.Parent = ""
		p.tree.Accounts = slices.Delete(p.tree.Accounts, at, at+1)
		if root.saysSomething() {
			p.tree.Accounts = slices.Insert(p.tree.Accounts, 0, root)
		}
	}
	slices.SortFunc(p.tree.Users, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
}
