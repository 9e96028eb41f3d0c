package accounttree

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Format prints a tree as the option, so that [Parse] gives it back. An empty tree gives no text.
func Format(tree Tree) string {
	p := printer{spellings: tree.Spellings, children: map[string][]Account{}}
	for _, account := range tree.Accounts {
		// Root is printed beside the accounts at the top, which saves them a level.
		parent := account.Parent
		if account.Name == Root {
			parent = Root
		}
		p.children[parent] = append(p.children[parent], account)
	}
	if len(tree.QOS) > 0 {
		p.line(0, qosKey, "")
	}
	for _, qos := range tree.QOS {
		p.line(1, quoted(qos.Name), "")
		p.keys(2, qos.Keys)
	}
	p.accounts(0, Root)
	if len(tree.Users) > 0 {
		p.line(0, usersKey, "")
	}
	for _, user := range tree.Users {
		p.line(1, p.user(user.Name), braced("", user.Keys))
	}
	return p.text.String()
}

type printer struct {
	text      strings.Builder
	children  map[string][]Account
	spellings map[string]string
}

func (p *printer) user(name string) string { return quoted(cmp.Or(p.spellings[name], name)) }

func (p *printer) line(depth int, key, value string) {
	p.text.WriteString(strings.Repeat("  ", depth) + key + ":")
	if value != "" {
		p.text.WriteString(" " + value)
	}
	p.text.WriteByte('\n')
}

func (p *printer) keys(depth int, keys Keys) {
	for _, pair := range keys.Values().Pairs() {
		p.line(depth, string(pair.Key), quoted(pair.Value))
	}
}

func (p *printer) accounts(depth int, parent string) {
	if len(p.children[parent]) > 0 {
		p.line(depth, accountsKey, "")
	}
	for _, account := range p.children[parent] {
		p.line(depth+1, quoted(account.Name), "")
		p.account(depth+2, account)
	}
}

func (p *printer) account(depth int, account Account) {
	p.keys(depth, account.Keys)
	if account.Allocation != nil {
		p.line(depth, allocationKey, formatAllocation(*account.Allocation))
	}
	if len(account.Coordinators) > 0 {
		var names []string
		for _, coordinator := range account.Coordinators {
			names = append(names, p.user(coordinator.Name))
		}
		p.line(depth, coordinatorsKey, "["+strings.Join(names, ", ")+"]")
	}
	p.members(depth, groupsKey, account.Groups, quoted)
	p.members(depth, usersKey, account.Users, p.user)
	if account.Name != Root {
		p.accounts(depth, account.Name)
	}
}

// members gives each name one line, with a list if the name has several associations.
func (p *printer) members(depth int, key string, members []Member, write func(name string) string) {
	if len(members) > 0 {
		p.line(depth, key, "")
	}
	var names []string
	entries := map[string][]string{}
	for _, member := range members {
		if entries[member.Name] == nil {
			names = append(names, member.Name)
		}
		entries[member.Name] = append(entries[member.Name], braced(member.Partition, member.Keys))
	}
	for _, name := range names {
		value := strings.Join(entries[name], ", ")
		if len(entries[name]) > 1 {
			value = "[" + value + "]"
		} else if value == "{}" {
			value = ""
		}
		p.line(depth+1, write(name), value)
	}
}

func braced(partition string, keys Keys) string {
	var pairs []string
	if partition != "" {
		pairs = append(pairs, partitionKey+": "+quoted(partition))
	}
	for _, pair := range keys.Values().Pairs() {
		pairs = append(pairs, string(pair.Key)+": "+quoted(pair.Value))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

var (
	plainScalar = regexp.MustCompile(`^([A-Za-z_][\w./=+-]*( [\w./=+-]+)*|0|-?[1-9]\d{0,14})$`)
	typedWord   = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// quoted quotes whatever a YAML tool could take for something other than this text, such as no, 007 or 1:00:00.
// Go's escapes are all YAML's too.
func quoted(text string) string {
	if plainScalar.MatchString(text) && !typedWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
