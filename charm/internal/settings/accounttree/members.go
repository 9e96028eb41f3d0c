package accounttree

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// maxGroupName is the longest name that a directory gives a group.
const maxGroupName = 256

// members reads an account's users, or its groups. Each name is followed by its keys, or by a list of them
// if the name has several associations.
func (p *parser) members(of entry, areGroups bool) (members []Member) {
	lines := map[string]int{}
	for _, named := range p.names(of, 0) {
		member := Member{Name: p.memberName(named, areGroups), Line: named.line}
		items := p.items(named.value)
		if len(items) == 0 {
			items = []*yaml.Node{nothing}
		}
		for _, item := range items {
			keys := entry{key: named.key, line: named.line, value: item}
			if !p.isMap(keys, "such as {MaxJobs: 10}") {
				continue
			}
			for _, association := range p.associations(member, keys, areGroups) {
				if p.count(named) && p.isFirst(lines, strings.ToLower(member.Name)+"\n"+association.Partition, named) {
					members = append(members, association)
				}
			}
		}
	}
	return members
}

func (p *parser) memberName(named entry, isGroup bool) string {
	if !isGroup {
		return p.name(slurmdb.User, named)
	}
	if err := checkGroupName(named.key); err != nil {
		p.faults.add(named.line, named.key, "cannot be used: %v", err)
	}
	return named.key
}

// checkGroupName allows the spaces and backslashes of a directory's groups, since no group's name reaches Slurm.
func checkGroupName(name string) error {
	isOdd := func(r rune) bool { return !unicode.IsPrint(r) || r == ':' || r == ',' }
	switch {
	case name == "" || len(name) > maxGroupName:
		return fmt.Errorf("a group's name has from 1 to %d characters", maxGroupName)
	case strings.HasPrefix(name, "-") || strings.ContainsFunc(name, isOdd):
		return errors.New("a group's name has no colon, comma or control character, and does not start with -")
	}
	return nil
}

// associations reads one map of keys. It gives an association for each partition that the map names.
func (p *parser) associations(member Member, of entry, isGroup bool) (found []Member) {
	if isEmpty(of.value) {
		return []Member{member}
	}
	partitions := []string{""}
	given := map[string]int{}
	for _, e := range p.entries(of.value, identifier(slurmdb.Association), 0) {
		_, isUsersOwn := slurmdb.Lookup(slurmdb.User, e.key)
		switch {
		case isPartitionKey(e.key):
			if p.isFirst(given, partitionKey, e) {
				partitions = p.partitions(e)
			}
		case isUsersOwn && isGroup:
			p.faults.add(e.line, e.key, "belongs to one user, not to a group; give it under users: at the top")
		case isUsersOwn:
			p.addOwnKey(member.Name, member.Line, e)
		default:
			p.addKey(&member.Keys, slurmdb.Association, e)
		}
	}
	for _, partition := range partitions {
		member.Partition = partition
		found = append(found, member)
	}
	return found
}

func isPartitionKey(name string) bool {
	return strings.EqualFold(name, partitionKey) || strings.EqualFold(name, partitionKey+"s")
}

func (p *parser) partitions(of entry) (names []string) {
	text, ok := p.text(of)
	if !ok {
		return nil
	}
	for item := range strings.SplitSeq(text, ",") {
		name, err := slurmdb.ParsePartition(item)
		if err != nil {
			p.faults.add(of.line, of.key, "has a bad value: %v", err)
			return nil
		}
		names = append(names, name)
	}
	return names
}

func (p *parser) coordinators(of entry) (coordinators []Coordinator) {
	lines := map[string]int{}
	for _, named := range p.names(of, 0) {
		name := p.name(slurmdb.User, named)
		if !isEmpty(named.value) {
			p.faults.add(named.line, named.key, "is a coordinator, and so takes no keys; give them under users")
		}
		if p.count(named) && p.isFirst(lines, name, named) {
			coordinators = append(coordinators, Coordinator{Name: name, Line: named.line})
		}
	}
	return coordinators
}

// ownKeysOfUsers reads the users at the top of the option.
func (p *parser) ownKeysOfUsers(of entry) {
	lines := map[string]int{}
	for _, named := range p.names(of, 0) {
		name := p.name(slurmdb.User, named)
		if !p.isFirst(lines, name, named) || !p.isMap(named, "such as {DefaultAccount: physics}") {
			continue
		}
		if len(named.value.Content) == 0 {
			p.faults.add(named.line, named.key, "has no keys, such as DefaultAccount; to let a user submit jobs, list the user under an account")
		}
		given := map[string]int{}
		for _, e := range p.entries(named.value, identifier(slurmdb.User), 0) {
			if p.isFirst(given, identifier(slurmdb.User)(e.key), e) {
				p.addOwnKey(name, named.line, e)
			}
		}
	}
}

// addOwnKey adds a key of a user. It may be repeated in each of the user's accounts, but only with one value.
func (p *parser) addOwnKey(name string, line int, e entry) {
	var read Keys
	p.addKey(&read, slurmdb.User, e)
	if len(read) == 0 {
		return
	}
	if _, known := p.userAt[name]; !known {
		p.userAt[name] = len(p.tree.Users)
		p.tree.Users = append(p.tree.Users, User{Name: name, Line: line})
	}
	user := &p.tree.Users[p.userAt[name]]
	first, _ := user.Keys.add(read[0])
	if first.Value != read[0].Value {
		p.faults.add(e.line, e.key, "of %s is %s here and %s on line %d; a user has one",
			shown(name), scalar.Quote(cmp.Or(read[0].Value, "-1")), scalar.Quote(cmp.Or(first.Value, "-1")), first.Line)
	}
}
