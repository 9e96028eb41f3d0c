package accounts

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// groupsOf names each group once, in order.
func groupsOf(tree accounttree.Tree) []string { return slices.Sorted(maps.Keys(groupLines(tree))) }

// groupLines gives a line of the option that names each group.
func groupLines(tree accounttree.Tree) map[string]int {
	lines := map[string]int{}
	for _, account := range slices.Backward(tree.Accounts) {
		for _, group := range account.Groups {
			lines[group.Name] = group.Line
		}
	}
	return lines
}

// resolveGroups settles each group's members. A group that cannot be resolved, or that comes back empty, keeps those that it had.
func (c *comparison) resolveGroups() GroupProgress {
	before := c.Progress.Groups
	progress := GroupProgress{Due: before.Due, Unread: c.Check.Groups.Unread, Failures: map[string]string{}}
	if c.Progress.groupsAreDue(c.Cluster, c.Now) {
		progress.Due = c.Now.Add(checkInterval)
	}
	c.members = map[string][]string{}
	if c.Check.Tree.IsEmpty() {
		c.members = c.Check.Record.Members
	}
	lines := groupLines(c.Check.Tree)
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		members := c.Check.Record.Members[name]
		cause, hasFailed := before.Failures[name]
		if lookup, wasAsked := c.Check.Groups.Members[name]; wasAsked {
			found, err := lookup.Get()
			cause = ""
			hasFailed = len(found) == 0
			if err != nil {
				cause = err.Error()
			}
			if !hasFailed {
				members = found
			}
		}
		if len(members) > 0 {
			c.members[name] = members
		}
		if hasFailed {
			progress.Failures[name] = cause
			c.reportGroup(name, lines[name], cause)
		}
		isEmpty := hasFailed && cause == ""
		c.hasUnknownGroup = c.hasUnknownGroup || len(members) == 0 && !isEmpty
		c.reportBadNames(name, lines[name])
	}
	if retry := c.Now.Add(retryInterval); c.hasUnknownGroup && progress.Due.After(retry) {
		progress.Due = retry
	}
	if len(progress.Unread) > 0 {
		c.checkWithin(soon)
	}
	return progress
}

func (c *comparison) reportGroup(name string, line int, cause string) {
	kept := len(c.members[name])
	switch {
	case cause == "" && kept == 0:
		// A directory may hide a group's members, who then cannot submit.
		c.report(juju.Active("accounts: line %d: group %s has no members, as getent shows it on the controller's machine", line, name))
	case cause == "":
		c.report(juju.Active("accounts: line %d: group %s came back empty, so it keeps its %s; take it out of the option to remove them",
			line, name, words.Count(kept, "member")))
	case kept == 0:
		c.report(juju.Blocked("accounts: line %d: group %s cannot be resolved: %s; try getent group there", line, name, cause))
	default:
		c.report(juju.Waiting("accounts: line %d: group %s cannot be resolved, so it keeps its %s: %s", line, name, words.Count(kept, "member"), cause))
	}
}

func (c *comparison) reportBadNames(group string, line int) {
	var causes []string
	for _, member := range c.members[group] {
		if _, err := slurmdb.ParseName(slurmdb.User, member); err != nil {
			causes = append(causes, err.Error())
		}
	}
	if len(causes) > 0 {
		c.report(juju.Active("accounts: line %d: group %s has %s that Slurm cannot be given: %s",
			line, group, words.Count(len(causes), "member"), words.List(causes, step.MaxNames)))
	}
}
