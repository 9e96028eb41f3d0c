package accounts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// standing is why Muster cares about a record.
type standing int

const (
	// named records are made to match the option.
	named standing = iota
	// leaving records were named once. They are closed, and then deleted.
	leaving
	// kept records were named once, and stay as they are: the option is empty, or a group may yet turn out to name them.
	kept
	// keysOnly records are not Muster's to delete, but have had keys from it.
	keysOnly
)

// goal is what one record of the database should be.
type goal struct {
	id       slurmdb.ID
	standing standing
	// was is the record's entry so far, and exists is set if the database should have the record.
	was    Entry
	exists bool
	parent string
	// isClosed is set if the database shows a leaving record closed.
	isClosed bool

	// line is the record's in the option. group is set if the record is named only as its member.
	line  int
	keys  accounttree.Keys
	group string
	// These are as in [Entry].
	awaits              string
	wasDefault, mirrors bool

	allocation string
	allocated  slurmdb.Values
	// temporary has the keys of a closing and of a loan. loan says what that is for.
	temporary slurmdb.Values
	loan      string
}

// lasting returns the values that Muster wants of the record, apart from the temporary ones. The empty value clears a key.
func (g *goal) lasting() slurmdb.Values {
	if len(g.was.Former)+len(g.was.Keys)+len(g.was.Allocated)+len(g.keys)+len(g.allocated) == 0 {
		return nil
	}
	values := slurmdb.Values{}
	maps.Copy(values, g.was.Former)
	if g.standing == named || g.standing == keysOnly {
		g.clear(values, g.was.Keys)
	}
	// Nothing renews the allocation of an account that has left, so its queued jobs would wait for ever.
	if g.standing != leaving || g.isClosed {
		g.clear(values, g.was.Allocated)
	}
	for _, key := range g.keys {
		values[key.Name] = key.Value
	}
	maps.Copy(values, g.allocated)
	return values
}

func (g *goal) clear(values, owned slurmdb.Values) {
	for key := range owned {
		values[key] = ""
		// Root has no list to inherit, and an empty one would refuse every job.
		if key == slurmdb.QOSLevel && g.id == slurmdb.AccountID(slurmdb.Root) {
			values[key] = slurmdb.NormalQOS
		}
	}
}

func (g *goal) setTemporary(key slurmdb.Key, value string) {
	if g.temporary == nil {
		g.temporary = slurmdb.Values{}
	}
	g.temporary[key] = value
}

// addGoal returns the record's goal, and makes one if it has none.
func (c *comparison) addGoal(g goal) *goal {
	if first := c.goalOf[g.id]; first != nil {
		return first
	}
	g.was = c.owned[g.id]
	c.goals = append(c.goals, &g)
	c.goalOf[g.id] = &g
	return &g
}

// setGoals gives a goal to each record that the option names, and to each that Muster owns from before.
func (c *comparison) setGoals() {
	tree := c.Check.Tree
	c.spellings = map[string]string{}
	maps.Copy(c.spellings, tree.Spellings)
	for _, qos := range tree.QOS {
		c.addGoal(goal{id: slurmdb.QOSID(qos.Name), exists: true, line: qos.Line, keys: qos.Keys})
	}
	for _, account := range tree.Accounts {
		c.nameAccount(account)
	}
	hasAssociation := map[string]bool{}
	for _, g := range c.goals {
		hasAssociation[g.id.User] = hasAssociation[g.id.User] || g.id.Entity == slurmdb.Association
	}
	for _, user := range tree.Users {
		id := slurmdb.UserID(user.Name)
		exists := hasAssociation[user.Name] || c.before.Has(id)
		c.addGoal(goal{id: id, exists: exists, line: user.Line, keys: user.Keys})
		if !exists {
			c.notes = append(c.notes, fmt.Sprintf("line %d: user %s is in no account, so the keys there wait", user.Line, user.Name))
		}
	}
	c.followFormer()
}

func (c *comparison) nameAccount(account accounttree.Account) {
	g := c.addGoal(goal{id: slurmdb.AccountID(account.Name), exists: true, parent: account.Parent, line: account.Line, keys: account.Keys})
	if allocation := account.Allocation; allocation != nil {
		limits, isKnown := c.Allocations.Limits[account.Name]
		g.allocation = describeAllocation(allocation)
		g.allocated = limits
		if !isKnown {
			g.allocated = g.was.Allocated
			c.isIncomplete = c.isIncomplete || len(g.allocated) == 0
		}
	}
	for _, coordinator := range account.Coordinators {
		c.addGoal(goal{id: slurmdb.CoordinatorID(account.Name, coordinator.Name), exists: true, line: coordinator.Line})
	}
	isListed := map[string]bool{}
	for _, user := range account.Users {
		isListed[user.Name] = true
		c.addGoal(goal{id: slurmdb.AssociationID(account.Name, user.Name, user.Partition), exists: true, line: user.Line, keys: user.Keys})
	}
	for _, group := range account.Groups {
		for _, member := range c.members[group.Name] {
			user, err := slurmdb.ParseName(slurmdb.User, member)
			if err != nil || isListed[user] {
				continue
			}
			if user != member {
				c.spellings[user] = member
			}
			id := slurmdb.AssociationID(account.Name, user, group.Partition)
			c.addGoal(goal{id: id, exists: true, line: group.Line, keys: group.Keys, group: group.Name})
		}
	}
}

// followFormer gives a goal to each record that Muster owns and the option does not name.
func (c *comparison) followFormer() {
	var former []slurmdb.ID
	for id := range c.owned {
		if c.goalOf[id] == nil {
			former = append(former, id)
		}
	}
	slices.SortFunc(former, slurmdb.ID.Compare)
	silent := c.silentGroups()
	for _, id := range former {
		g := c.addGoal(goal{id: id, exists: c.before.Has(id), parent: c.owned[id].Parent, isClosed: c.isClosed(id)})
		g.standing, g.awaits = c.standingOf(g, silent[id.Account])
		if g.standing == leaving {
			c.mirrorIfUndeletable(g)
		}
	}
}

// silentGroups gives each account's groups that have never had a member, each with whether the option has only just named it.
func (c *comparison) silentGroups() map[string]map[string]bool {
	silent := map[string]map[string]bool{}
	for _, account := range c.Check.Tree.Accounts {
		for _, group := range account.Groups {
			if len(c.members[group.Name]) > 0 {
				continue
			}
			if silent[account.Name] == nil {
				silent[account.Name] = map[string]bool{}
			}
			_, hasFailedBefore := c.Progress.Groups.Failures[group.Name]
			silent[account.Name][group.Name] = !hasFailedBefore
		}
	}
	return silent
}

// standingOf judges a record that the option does not name. The first case that matches decides.
func (c *comparison) standingOf(g *goal, silent map[string]bool) (_ standing, awaits string) {
	_, stillAwaits := silent[g.was.Awaits]
	switch {
	case g.was.Leaving:
		return leaving, ""
	case c.Check.Tree.IsEmpty():
		return kept, g.was.Awaits
	case g.was.KeysOnly, g.id.IsBuiltIn(), g.id.Entity == slurmdb.User:
		return keysOnly, ""
	case g.id.Entity == slurmdb.QOS && len(c.before.OtherClusters) > 0:
		// Every cluster in a database shares its QOS, and Muster cannot see the others' jobs.
		return keysOnly, ""
	case stillAwaits:
		return kept, g.was.Awaits
	}
	// One edit may have replaced some users by a group that does not resolve yet.
	for _, group := range slices.Sorted(maps.Keys(silent)) {
		if silent[group] && g.id.Entity == slurmdb.Association {
			return kept, group
		}
	}
	return leaving, ""
}

// project works out the database as it will be once every record has its lasting values.
func (c *comparison) project() {
	c.after = c.before
	c.after.Records = maps.Clone(c.before.Records)
	for _, g := range c.goals {
		if g.exists {
			c.projectGoal(g)
		}
		if g.awaits != "" {
			c.waiting = append(c.waiting, fmt.Sprintf("%s stays until group %s has members, or is taken out of the option", g.id, g.awaits))
		}
	}
}

func (c *comparison) projectGoal(g *goal) {
	record, found := c.before.Records[g.id]
	if g.standing == named || !found {
		record.Parent = g.parent
	}
	record.Values = overlay(record.Values, g.lasting(), g.temporary)
	c.after.Records[g.id] = record
}

// overlay returns base with the layers over it. It changes none of them.
func overlay(base slurmdb.Values, layers ...slurmdb.Values) slurmdb.Values {
	for _, layer := range layers {
		if len(layer) == 0 {
			continue
		}
		merged := make(slurmdb.Values, len(base)+len(layer))
		maps.Copy(merged, base)
		maps.Copy(merged, layer)
		base = merged
	}
	return base
}

// budgetsOf gives each allocation's minutes, by account and by TRES.
func budgetsOf(tree accounttree.Tree) map[string]map[string]int64 {
	budgets := map[string]map[string]int64{}
	for _, account := range tree.Accounts {
		if account.Allocation != nil {
			budgets[account.Name] = account.Allocation.Minutes
		}
	}
	return budgets
}

func describeAllocation(allocation *accounttree.Allocation) string {
	var parts []string
	for _, tres := range slices.Sorted(maps.Keys(allocation.Minutes)) {
		hours := float64(allocation.Minutes[tres]) / 60
		parts = append(parts, fmt.Sprintf("%s-hours %.10g", strings.TrimPrefix(tres, "gres/"), hours))
	}
	return strings.Join(append(parts, "renew "+string(allocation.Renew)), ", ")
}
