package simulations

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// targetsOf returns the records that one command was about, without those that Slurm has changed as a result.
func targetsOf(before, after slurmtest.Records) []slurmdb.ID {
	var addedOrDeleted, modified []slurmdb.ID
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, id := range idsIn(all) {
		old, existed := before[id]
		now, exists := after[id]
		switch {
		case existed != exists:
			addedOrDeleted = append(addedOrDeleted, id)
		case old.Parent != now.Parent || !maps.Equal(old.Values, now.Values):
			modified = append(modified, id)
		}
	}
	if len(addedOrDeleted) == 0 {
		return modified
	}
	entity := addedOrDeleted[0].Entity
	return slices.DeleteFunc(addedOrDeleted, func(id slurmdb.ID) bool { return id.Entity != entity })
}

// compareAccountsPlan requires that a pass has changed the records that plan has listed for it, and no other.
func (sim *simulation) compareAccountsPlan(planned *report.PlannedAccounts, written []slurmdb.ID) {
	var said []string
	if planned != nil && planned.NextCheck.IsZero() {
		for _, change := range planned.Changes {
			said = append(said, change.What)
		}
	}
	names := func(line string, id slurmdb.ID) bool {
		object, _, _ := strings.Cut(line, " (")
		object, _, _ = strings.Cut(object, " under ")
		// A user comes with the first association, which is then the default.
		return strings.HasSuffix(object, " "+id.String()) || id.Entity == slurmdb.Association && strings.HasSuffix(object, " user "+id.User)
	}
	for _, id := range written {
		if !slices.ContainsFunc(said, func(line string) bool { return names(line, id) }) {
			sim.run.Errorf("broken promise: plan said %q, and the pass changed %s", said, id)
		}
	}
	for _, line := range said {
		if !slices.ContainsFunc(written, func(id slurmdb.ID) bool { return names(line, id) }) {
			sim.run.Errorf("broken promise: plan said %q, and the pass changed only %v", line, written)
		}
		sim.run.reached[accountsPlanned] = true
	}
}
