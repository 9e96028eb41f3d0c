package accounts

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// newDefaultAccounts gives another default account to each user who is leaving theirs and stays in another: the first in
// the option, or else one that was made by hand. It leaves out the users whose default the option gives.
func (c *comparison) newDefaultAccounts() map[string]string {
	staying := map[string][]string{}
	for _, g := range c.leavers() {
		leavesDefault := g.id.Entity == slurmdb.Association && g.id.Account == c.before.defaultAccount(g.id.User)
		if leavesDefault && !c.givesDefaultAccount(slurmdb.UserID(g.id.User)) {
			staying[g.id.User] = nil
		}
	}
	if len(staying) == 0 {
		return nil
	}
	note := func(id slurmdb.ID) {
		if accounts, mustChoose := staying[id.User]; mustChoose && id.Entity == slurmdb.Association && !c.isLeaving(id) {
			staying[id.User] = append(accounts, id.Account)
		}
	}
	for _, g := range c.goals {
		if g.exists {
			note(g.id)
		}
	}
	for _, id := range c.before.IDs(slurmdb.Association) {
		note(id)
	}

	chosen := map[string]string{}
	for user, accounts := range staying {
		if len(accounts) > 0 && !slices.Contains(accounts, c.before.defaultAccount(user)) {
			chosen[user] = accounts[0]
		}
	}
	return chosen
}

func (c *comparison) givesDefaultAccount(user slurmdb.ID) bool {
	g := c.goalOf[user]
	if g == nil {
		return false
	}
	_, isGiven := g.keys.Get(slurmdb.DefaultAccount)
	return isGiven
}

// moveDefaultAccounts sends a user's new jobs to the new account.
func (c *comparison) moveDefaultAccounts() {
	move := func(user, account, why string) {
		c.changes = append(c.changes, Change{Verb: Set, ID: slurmdb.UserID(user), Values: slurmdb.Values{slurmdb.DefaultAccount: account}, Why: why})
	}
	chosen := c.newDefaultAccounts()
	for _, g := range c.goals {
		if g.standing == named && g.wasDefault {
			move(g.id.User, g.id.Account, "that was the default before the user left it")
			delete(chosen, g.id.User)
		}
	}
	for _, user := range slices.Sorted(maps.Keys(chosen)) {
		move(user, chosen[user], "the user is leaving "+c.before.defaultAccount(user))
	}
}

// followFormerDefaults marks each leaving association in a default account, and gives that back to a user for whom the
// option names it again. A line that was lost by mistake would otherwise send the user's jobs to another account for good.
func (c *comparison) followFormerDefaults() {
	isReturning := map[string]bool{}
	for _, g := range c.goals {
		if g.id.Entity != slurmdb.Association {
			continue
		}
		user := slurmdb.UserID(g.id.User)
		isDefault := c.before.defaultAccount(user.User) == g.id.Account
		switch {
		case g.standing == leaving:
			g.wasDefault = g.was.WasDefault || isDefault
		case g.standing == named && g.was.WasDefault && !isDefault && !isReturning[user.User] && !c.givesDefaultAccount(user):
			g.wasDefault = true
			isReturning[user.User] = true
		}
	}
}

// generalAssociation returns, for an association on a partition, the one for every partition, if the option names that.
func (c *comparison) generalAssociation(id slurmdb.ID) *goal {
	general := c.goalOf[slurmdb.AssociationID(id.Account, id.User, "")]
	if id.Partition == "" || general == nil || general.standing != named {
		return nil
	}
	return general
}

// mirrorIfUndeletable opens a leaving association on a partition that Slurm has refused to delete as a default. Slurm
// prefers it to the one for every partition, so it would keep the user out of that partition for good.
func (c *comparison) mirrorIfUndeletable(g *goal) {
	general := c.generalAssociation(g.id)
	if general == nil || !g.exists || c.before.defaultAccount(g.id.User) != g.id.Account {
		return
	}
	wasRefused := func(refusal Refusal) bool { return refusal.ID == g.id && refusal.IsDefault }
	if !g.was.Mirrors && !slices.ContainsFunc(c.Progress.Refused, wasRefused) {
		return
	}
	g.standing = named
	g.mirrors = true
	g.keys = general.keys
	g.line = general.line
	c.notes = append(c.notes, fmt.Sprintf("%s stays with the keys of %s, since Slurm will not delete a user's default association", g.id, general.id))
}

// deleteDefaultsTogether puts off the deletion of an association in a default account while another of the user's there is
// leaving and cannot go yet. Slurm may count each as the default, and then deletes them only all at once.
func (c *comparison) deleteDefaultsTogether() {
	anyPartition := func(id slurmdb.ID) slurmdb.ID { return slurmdb.AssociationID(id.Account, id.User, "") }
	isDefault := func(id slurmdb.ID) bool {
		return id.Entity == slurmdb.Association && c.before.defaultAccount(id.User) == id.Account
	}
	unready := map[slurmdb.ID]int{}
	for _, g := range c.leavers() {
		if isDefault(g.id) {
			unready[anyPartition(g.id)]++
		}
	}
	for _, change := range c.changes {
		if change.Verb == Delete && isDefault(change.ID) {
			unready[anyPartition(change.ID)]--
		}
	}
	c.changes = slices.DeleteFunc(c.changes, func(change Change) bool {
		return change.Verb == Delete && isDefault(change.ID) && unready[anyPartition(change.ID)] > 0
	})
}
