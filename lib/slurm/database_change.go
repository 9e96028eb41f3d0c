package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// changeTimeout allows for a change to an account with many users below it.
const changeTimeout = 2 * time.Minute

// ChangeDatabase makes changes to the database that was read as db. They may come in any order, and one that is
// already true costs nothing. A refusal stops only the changes that depend on it. An error, such as
// [ErrDatabaseDown], ends the work early; the same list can then be given again.
//
// sacctmgr's exit code proves little, so a change is done only once it has been read back.
func (c *Client) ChangeDatabase(ctx context.Context, db slurmdb.Database, changes []slurmdb.Change) (slurmdb.Outcome, error) {
	const what = "change the accounting database"
	if err := checkName("cluster", db.Cluster); err != nil {
		return slurmdb.Outcome{}, cannot(what, err)
	}
	w := &databaseWriter{client: c, db: db, spellings: map[string]string{}, failures: map[subject]error{}}
	var invalid []slurmdb.Refusal
	for _, change := range changes {
		if err := change.Check(); err != nil {
			invalid = append(invalid, slurmdb.Refusal{Change: change, Err: err})
			continue
		}
		w.changes = append(w.changes, change)
		if change.Spelling != "" {
			w.spellings[change.ID.User] = change.Spelling
		}
	}
	invalid = append(invalid, w.dropContradictions()...)
	err := w.work(ctx)
	outcome := w.outcome(err == nil)
	outcome.Refused = append(invalid, outcome.Refused...)
	return outcome, cannot(what, err)
}

// subject is what a command tried to do to a record.
type subject struct {
	op slurmdb.Op
	id slurmdb.ID
	// values tell two modifications of one record apart.
	values string
}

func subjectOf(c slurmdb.Change) subject {
	if c.Op == slurmdb.Modify {
		return subject{op: c.Op, id: c.ID, values: c.Values.String()}
	}
	return subject{op: c.Op, id: c.ID}
}

// databaseWriter makes one list of changes.
type databaseWriter struct {
	client  *Client
	changes []slurmdb.Change
	// db is the database as it was last read, and stale says that a command has run since.
	db    slurmdb.Database
	stale bool
	// reread says that db was read here, and not by the caller some time ago.
	reread bool
	// loadFailed says that "sacctmgr load" has left records out, and would do so again.
	loadFailed bool
	// spellings are those that the changes give, by user.
	spellings map[string]string
	// failures are the latest reasons why changes were not made.
	failures map[subject]error
}

// dropContradictions refuses to delete a record that another change of the list needs.
func (w *databaseWriter) dropContradictions() []slurmdb.Refusal {
	added := map[slurmdb.ID]bool{}
	for _, change := range w.changes {
		added[change.ID] = added[change.ID] || change.Op != slurmdb.Delete
	}
	var refused []slurmdb.Refusal
	w.changes = slices.DeleteFunc(w.changes, func(change slurmdb.Change) bool {
		contradicts := change.Op == slurmdb.Delete && added[change.ID]
		if contradicts {
			refused = append(refused, slurmdb.Refusal{Change: change, Err: errors.New("the same list also adds or changes it")})
		}
		return contradicts
	})
	return refused
}

// work leaves deletions to the end, so that what replaces a record is there before the record goes.
func (w *databaseWriter) work(ctx context.Context) error {
	if err := w.grow(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(w.pending(slurmdb.Modify, slurmdb.Account, slurmdb.Association), changesQOS) {
		if err := w.runPhases(ctx, untanglingPhases); err != nil {
			return err
		}
		if err := w.grow(ctx); err != nil {
			return err
		}
	}
	return w.runPhases(ctx, deletingPhases)
}

// grow makes all changes but deletions. It goes through the phases until nothing remains or a round achieves
// nothing, since one change can make way for another of an earlier phase.
func (w *databaseWriter) grow(ctx context.Context) error {
	for before := w.remaining(); before > 0; {
		if err := w.runPhases(ctx, growingPhases); err != nil {
			return err
		}
		after := w.remaining()
		if after >= before {
			return nil
		}
		before = after
	}
	return nil
}

// remaining measures the work that is left. A record that has yet to be added counts for more than one that lacks a key.
func (w *databaseWriter) remaining() int {
	return 3*len(w.pending(slurmdb.Add)) + 2*len(w.pending(slurmdb.Move)) + len(w.pending(slurmdb.Modify))
}

// pending returns what remains of the changes, where that is the operation. With entities, it returns only theirs.
func (w *databaseWriter) pending(op slurmdb.Op, entities ...slurmdb.Entity) []slurmdb.Change {
	var changes []slurmdb.Change
	for _, change := range w.changes {
		if len(entities) > 0 && !slices.Contains(entities, change.ID.Entity) {
			continue
		}
		if rest, remains := w.db.Remaining(change); remains && rest.Op == op {
			rest.Spelling = w.spelling(rest.ID.User)
			changes = append(changes, rest)
		}
	}
	return changes
}

// spelling returns a user's name with its capitals, if it has any. slurmdbd stores each association under the name
// that it is given, and slurmctld looks that name up as it is, so all of a user's records must have the same.
func (w *databaseWriter) spelling(user string) string {
	if record, exists := w.db.Records[slurmdb.UserID(user)]; exists {
		return record.Spelling
	}
	return w.spellings[user]
}

func (w *databaseWriter) runPhases(ctx context.Context, phases []phase) error {
	for _, run := range phases {
		if err := run(ctx, w); err != nil {
			return err
		}
		if w.stale {
			if err := w.read(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *databaseWriter) read(ctx context.Context) error {
	db, err := w.client.ReadDatabase(ctx, w.db.Cluster)
	if err != nil {
		return err
	}
	w.db = db
	w.stale = false
	w.reread = true
	return nil
}

// admit returns the changes that pass a check, and notes why the others do not.
func (w *databaseWriter) admit(changes []slurmdb.Change, check func(slurmdb.Change) error) []slurmdb.Change {
	var admitted []slurmdb.Change
	for _, change := range changes {
		err := check(change)
		w.failures[subjectOf(change)] = err
		if err == nil {
			admitted = append(admitted, change)
		}
	}
	return admitted
}

// apply makes changes with as few commands as their scripts allow.
func (w *databaseWriter) apply(ctx context.Context, changes []slurmdb.Change, scriptOf func(slurmdb.Database, slurmdb.Change) script) error {
	for _, b := range batches(changes, func(change slurmdb.Change) script { return scriptOf(w.db, change) }) {
		if err := w.runBatch(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// runBatch halves a batch that is refused, until the refusal has its own change.
func (w *databaseWriter) runBatch(ctx context.Context, b batch) error {
	w.stale = true
	for _, command := range b.prepare {
		if _, err := w.client.askDatabase(ctx, changeTimeout, b.fill(command)...); err != nil {
			return err
		}
	}
	out, err := w.client.askDatabase(ctx, changeTimeout, b.fill(b.main)...)
	if err != nil || out.ExitCode == 0 {
		return err
	}
	if b.restore != nil {
		if _, err := w.client.askDatabase(ctx, changeTimeout, b.fill(b.restore)...); err != nil {
			return err
		}
	}
	if len(b.changes) == 1 {
		w.failures[subjectOf(b.changes[0])] = refusalOf(out)
		return nil
	}
	half := len(b.changes) / 2
	if err := w.runBatch(ctx, batch{b.script, b.changes[:half]}); err != nil {
		return err
	}
	return w.runBatch(ctx, batch{b.script, b.changes[half:]})
}

// outcome compares each change with the database as it was last read. Until the work has finished, no refusal is final.
func (w *databaseWriter) outcome(finished bool) slurmdb.Outcome {
	var outcome slurmdb.Outcome
	for _, change := range w.changes {
		rest, remains := w.db.Remaining(change)
		switch {
		case !remains:
			outcome.Done = append(outcome.Done, change)
		case finished:
			outcome.Refused = append(outcome.Refused, slurmdb.Refusal{Change: change, Err: w.whyNot(rest)})
		}
	}
	return outcome
}

func (w *databaseWriter) whyNot(rest slurmdb.Change) error {
	if err := w.failures[subjectOf(rest)]; err != nil {
		return err
	}
	if rest.Op != slurmdb.Modify {
		return errors.New("sacctmgr reported no error, but the database has not changed")
	}
	held := slurmdb.Values{}
	for key := range rest.Values {
		held[key] = w.db.Records[rest.ID].Values[key]
	}
	return fmt.Errorf("sacctmgr reported no error, but the database has %s", CleanReason(held.String()))
}
