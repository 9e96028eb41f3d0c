package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// phase makes one kind of change. The database is read again after each phase that ran a command.
type phase func(context.Context, *databaseWriter) error

var (
	growingPhases = []phase{
		addQOS,
		modify(slurmdb.QOS),
		loadInBulk,
		addAccounts,
		moveAccounts,
		modify(slurmdb.Account),
		addAssociations,
		modify(slurmdb.Association, slurmdb.User),
		addCoordinators,
	}
	// Slurm refuses any step after which an association cannot use its default QOS. When a list and a default change
	// on different levels of the tree, each waits for the other, unless the lists first hold both the old and the new.
	untanglingPhases = []phase{widenQOSLists, setDefaultQOS}
	deletingPhases   = []phase{readBeforeDeleting, deleteCoordinators, deleteAssociations, deleteAccounts, deleteQOS}
)

// addQOS leaves Preempt for later, since two new QOS may name each other.
func addQOS(ctx context.Context, w *databaseWriter) error {
	changes := w.pending(slurmdb.Add, slurmdb.QOS)
	for i := range changes {
		changes[i].Values = maps.Clone(changes[i].Values)
		delete(changes[i].Values, slurmdb.Preempt)
	}
	return w.apply(ctx, w.admit(changes, w.db.CheckReferences), addScript)
}

func modify(entities ...slurmdb.Entity) phase {
	return func(ctx context.Context, w *databaseWriter) error {
		return w.apply(ctx, w.admit(w.pending(slurmdb.Modify, entities...), w.db.CheckReferences), modifyScript)
	}
}

// newAccounts returns the accounts that can be added, each after its parent, and the database as it will then be.
func (w *databaseWriter) newAccounts(fits func(slurmdb.Change) bool) ([]slurmdb.Change, slurmdb.Database) {
	waiting := w.pending(slurmdb.Add, slurmdb.Account)
	if len(waiting) == 0 {
		return nil, w.db
	}
	future := w.db
	future.Records = maps.Clone(w.db.Records)
	var ordered []slurmdb.Change
	for {
		before := len(ordered)
		for _, change := range w.admit(waiting, future.CheckReferences) {
			if fits(change) && !future.Has(change.ID) {
				ordered = append(ordered, change)
				future.Records[change.ID] = slurmdb.Record{Parent: change.Parent}
			}
		}
		if len(ordered) == before {
			return ordered, future
		}
		waiting = slices.DeleteFunc(waiting, func(change slurmdb.Change) bool { return future.Has(change.ID) })
	}
}

func addAccounts(ctx context.Context, w *databaseWriter) error {
	changes, _ := w.newAccounts(func(slurmdb.Change) bool { return true })
	return w.apply(ctx, changes, addScript)
}

// moveAccounts makes one move at a time, and reads its effect. Slurm 24.11 accepts a move that makes a cycle, and loses the accounts in it.
func moveAccounts(ctx context.Context, w *databaseWriter) error {
	for _, change := range w.pending(slurmdb.Move) {
		if w.stale || !w.reread {
			if err := w.read(ctx); err != nil {
				return err
			}
		}
		if err := w.apply(ctx, w.admit([]slurmdb.Change{change}, w.checkMove), moveScript); err != nil {
			return err
		}
	}
	return nil
}

func (w *databaseWriter) checkMove(change slurmdb.Change) error {
	if slices.Contains(w.db.Lineage(change.Parent), change.ID.Account) {
		return fmt.Errorf("%s is below %s", change.Parent, change.ID.Account)
	}
	return w.db.CheckReferences(change)
}

// newAssociations returns the associations that can be added to db. The first of a user who has no default account
// becomes the default, so those are returned apart from the others.
func (w *databaseWriter) newAssociations(db slurmdb.Database) (firsts, others []slurmdb.Change) {
	changes := w.admit(w.pending(slurmdb.Add, slurmdb.Association), db.CheckReferences)
	wanted := map[string]string{}
	for _, change := range w.changes {
		if account := change.Values[slurmdb.DefaultAccount]; account != "" {
			wanted[change.ID.User] = account
		}
	}
	first := map[string]slurmdb.ID{}
	for _, change := range changes {
		id := change.ID
		chosen, found := first[id.User]
		switch {
		case db.Records[slurmdb.UserID(id.User)].Values[slurmdb.DefaultAccount] != "":
		case !found, id.Account == wanted[id.User] && chosen.Account != id.Account, id.Account == chosen.Account && id.Partition == "":
			first[id.User] = id
		}
	}
	for _, change := range changes {
		if first[change.ID.User] == change.ID {
			firsts = append(firsts, change)
		} else {
			others = append(others, change)
		}
	}
	return firsts, others
}

func addAssociations(ctx context.Context, w *databaseWriter) error {
	firsts, others := w.newAssociations(w.db)
	if err := w.apply(ctx, firsts, addScript); err != nil {
		return err
	}
	return w.apply(ctx, others, addScript)
}

func addCoordinators(ctx context.Context, w *databaseWriter) error {
	return w.apply(ctx, w.admit(w.pending(slurmdb.Add, slurmdb.Coordinator), w.db.CheckReferences), addScript)
}

func changesQOS(change slurmdb.Change) bool {
	_, list := change.Values[slurmdb.QOSLevel]
	_, choice := change.Values[slurmdb.DefaultQOS]
	return list || choice
}

// stuckOnQOS returns the part of each refused modification that has the key.
func (w *databaseWriter) stuckOnQOS(key slurmdb.Key) []slurmdb.Change {
	var parts []slurmdb.Change
	for _, change := range w.pending(slurmdb.Modify, slurmdb.Account, slurmdb.Association) {
		if value, found := change.Values[key]; found && w.db.CheckReferences(change) == nil {
			change.Values = slurmdb.Values{key: value}
			parts = append(parts, change)
		}
	}
	return parts
}

func widenQOSLists(ctx context.Context, w *databaseWriter) error {
	var wider []slurmdb.Change
	for _, change := range w.stuckOnQOS(slurmdb.QOSLevel) {
		want := change.Values[slurmdb.QOSLevel]
		held := strings.Split(w.db.Records[change.ID].Values[slurmdb.QOSLevel], ",")
		var additions []string
		for name := range strings.SplitSeq(want, ",") {
			addition := "+" + strings.TrimPrefix(name, "+")
			if name != "" && name[0] != '-' && !slices.Contains(held, addition) && !slices.Contains(held, addition[1:]) {
				additions = append(additions, addition)
			}
		}
		if len(additions) > 0 {
			change.Values[slurmdb.QOSLevel] = strings.Join(additions, ",")
			wider = append(wider, change)
		}
	}
	return w.apply(ctx, wider, func(db slurmdb.Database, change slurmdb.Change) script {
		return script{main: modifyCommand(db, change.ID, settings(change.ID, change.Values)...)}
	})
}

func setDefaultQOS(ctx context.Context, w *databaseWriter) error {
	return w.apply(ctx, w.stuckOnQOS(slurmdb.DefaultQOS), modifyScript)
}

// readBeforeDeleting makes sure that a deletion takes nothing with it that someone has added since the caller's reading.
func readBeforeDeleting(ctx context.Context, w *databaseWriter) error {
	if w.reread || len(w.pending(slurmdb.Delete)) == 0 {
		return nil
	}
	return w.read(ctx)
}

func deleteOne(db slurmdb.Database, change slurmdb.Change) script {
	return deleteScript(db, change.ID, false)
}

func deleteCoordinators(ctx context.Context, w *databaseWriter) error {
	return w.apply(ctx, w.pending(slurmdb.Delete, slurmdb.Coordinator), deleteOne)
}

// deleteAssociations deletes a user's default account last, which Slurm allows only once nothing else is left, and only whole.
func deleteAssociations(ctx context.Context, w *databaseWriter) error {
	unplaced := map[string]slurmdb.ID{}
	for _, change := range w.pending(slurmdb.Add, slurmdb.Association) {
		unplaced[change.ID.User] = change.ID
	}
	changes := w.admit(w.pending(slurmdb.Delete, slurmdb.Association), func(change slurmdb.Change) error {
		if id, found := unplaced[change.ID.User]; found {
			return fmt.Errorf("%w: it stays until %s has been added", slurmdb.ErrInUse, id)
		}
		return nil
	})
	if len(changes) == 0 {
		return nil
	}
	going := map[slurmdb.ID]bool{}
	var defaults, others []slurmdb.Change
	for _, change := range changes {
		going[change.ID] = true
		if w.db.Records[slurmdb.UserID(change.ID.User)].Values[slurmdb.DefaultAccount] == change.ID.Account {
			defaults = append(defaults, change)
		} else {
			others = append(others, change)
		}
	}
	if err := w.apply(ctx, others, deleteOne); err != nil {
		return err
	}
	partitions := map[slurmdb.ID][]slurmdb.ID{}
	anyPartition := func(id slurmdb.ID) slurmdb.ID { return slurmdb.AssociationID(id.Account, id.User, "") }
	for _, id := range w.db.IDs(slurmdb.Association) {
		partitions[anyPartition(id)] = append(partitions[anyPartition(id)], id)
	}
	return w.apply(ctx, defaults, func(db slurmdb.Database, change slurmdb.Change) script {
		siblings := partitions[anyPartition(change.ID)]
		allGo := !slices.ContainsFunc(siblings, func(id slurmdb.ID) bool { return !going[id] })
		return deleteScript(db, change.ID, allGo && len(siblings) > 1)
	})
}

// deleteAccounts deletes the accounts that hold nothing, level by level. Slurm would delete all that is below an account with it.
func deleteAccounts(ctx context.Context, w *databaseWriter) error {
	for before := len(w.changes) + 1; ; {
		changes := w.pending(slurmdb.Delete, slurmdb.Account)
		if len(changes) == 0 || len(changes) >= before {
			return nil
		}
		before = len(changes)
		holds := map[string]slurmdb.ID{}
		for _, id := range slices.Concat(w.db.IDs(slurmdb.Association), w.db.IDs(slurmdb.Account)) {
			if id != slurmdb.AccountID(slurmdb.Root) {
				holds[cmp.Or(w.db.Records[id].Parent, id.Account)] = id
			}
		}
		empty := w.admit(changes, func(change slurmdb.Change) error {
			if id, found := holds[change.ID.Account]; found {
				return fmt.Errorf("%w: it still has %s", slurmdb.ErrInUse, CleanReason(id.String()))
			}
			return nil
		})
		if len(empty) == 0 {
			return nil
		}
		if err := w.apply(ctx, empty, deleteOne); err != nil {
			return err
		}
		if err := w.read(ctx); err != nil {
			return err
		}
	}
}

func deleteQOS(ctx context.Context, w *databaseWriter) error {
	changes := w.admit(w.pending(slurmdb.Delete, slurmdb.QOS), func(slurmdb.Change) error {
		if len(w.db.OtherClusters) > 0 {
			return fmt.Errorf("%w: the cluster %s shares every QOS", slurmdb.ErrInUse, w.db.OtherClusters[0])
		}
		return nil
	})
	return w.apply(ctx, changes, deleteOne)
}
