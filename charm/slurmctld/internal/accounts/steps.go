package accounts

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// No step here returns an error, since accounts must not keep the rest of the cluster from being looked after.

// SaveRecord replaces the record. The steps after it do nothing unless it has succeeded.
type SaveRecord struct {
	Record    Record
	Unchanged bool

	isSaved bool
}

func (s *SaveRecord) Describe() step.Description {
	return step.Routine("record what the option accounts owns", "the record must describe a change before the change is made")
}

func (s *SaveRecord) Do(_ context.Context, env *step.Env) error {
	var err error
	if !s.Unchanged {
		err = Stored.Save(env.Store, s.Record)
	}
	s.isSaved = err == nil
	if err != nil {
		env.Note(juju.Waiting("accounts: nothing changes, since Muster's record cannot be saved: %v", err))
	}
	return nil
}

const (
	// changeBudget is how long one pass goes on with further batches. The rest waits, so that no drain waits for it.
	changeBudget = 10 * time.Second
	// The client loads many new records at once, which takes 20 seconds for 10,000 users and far longer in parts.
	addsPerBatch = 20_000
	// It needs a command for each run of other changes that are alike, so that a batch of those takes a few seconds.
	changesPerBatch  = 1000
	commandsPerBatch = 25
)

// ChangeDatabase makes changes in their order, for as long as a pass can spare.
type ChangeDatabase struct {
	After    *SaveRecord
	Database slurmdb.Database
	Changes  []Change

	// tried counts the changes that sacctmgr has answered for.
	tried   int
	refused []Refusal
	err     error
}

func (s *ChangeDatabase) Describe() step.Description {
	what := "make " + words.Count(len(s.Changes), "change") + " to the accounting database"
	const why = "it differs from the option accounts"
	if s.onlyAdjusts() {
		return step.Routine(what, "its limits follow what is left of the allocations")
	}
	return step.Change(what, why)
}

func (s *ChangeDatabase) onlyAdjusts() bool {
	return !slices.ContainsFunc(s.Changes, func(change Change) bool { return change.Verb != Adjust })
}

func (s *ChangeDatabase) Do(ctx context.Context, env *step.Env) error {
	if !s.After.isSaved {
		return nil
	}
	db := s.Database
	db.Records = maps.Clone(db.Records)
	deadline := env.Host.Clock.Now().Add(changeBudget)
	for s.tried < len(s.Changes) && s.err == nil && env.Host.Clock.Now().Before(deadline) {
		s.err = s.apply(ctx, env, db, nextBatch(s.Changes[s.tried:]))
	}
	env.Warn("cannot change the accounting database", s.err)
	return nil
}

// nextBatch returns the first changes, which the client may make in any order.
func nextBatch(changes []Change) []Change {
	limit := changesPerBatch
	if changes[0].Verb == Add {
		limit = addsPerBatch
	}
	commands := 1
	for i := 1; i < len(changes); i++ {
		change := changes[i]
		last := changes[i-1]
		isAlike := change.Verb == last.Verb && change.ID.Account == last.ID.Account && maps.Equal(change.Values, last.Values)
		if change.Verb != Add && !isAlike {
			commands++
		}
		if change.rank() != last.rank() || i == limit || commands > commandsPerBatch {
			return changes[:i]
		}
	}
	return changes
}

// apply makes one batch of changes, and brings db up to date for the next.
func (s *ChangeDatabase) apply(ctx context.Context, env *step.Env, db slurmdb.Database, batch []Change) error {
	changes := make([]slurmdb.Change, len(batch))
	for i, change := range batch {
		changes[i] = change.inDatabase()
	}
	outcome, err := env.Slurm.ChangeDatabase(ctx, db, changes)
	for _, done := range outcome.Done {
		follow(db, done)
	}
	for _, refusal := range outcome.Refused {
		at := slices.IndexFunc(changes, func(change slurmdb.Change) bool {
			return change.ID == refusal.Change.ID && change.Op == refusal.Change.Op && maps.Equal(change.Values, refusal.Change.Values)
		})
		if at >= 0 {
			s.refused = append(s.refused, batch[at].refusal(refusal.Err, env.Host.Clock.Now().UTC()))
		}
	}
	if err == nil {
		s.tried += len(batch)
	}
	return err
}

// follow makes a change in a reading of the database.
func follow(db slurmdb.Database, change slurmdb.Change) {
	if change.Op == slurmdb.Delete {
		delete(db.Records, change.ID)
		return
	}
	record := db.Records[change.ID]
	if change.Parent != "" {
		record.Parent = change.Parent
	}
	record.Values = overlay(nil, record.Values, change.Values)
	maps.DeleteFunc(record.Values, func(_ slurmdb.Key, value string) bool { return value == "" })
	db.Records[change.ID] = record

	user := slurmdb.UserID(change.ID.User)
	if change.ID.Entity == slurmdb.Association && db.Records[user].Values[slurmdb.DefaultAccount] == "" {
		follow(db, slurmdb.Change{Op: slurmdb.Modify, ID: user, Values: slurmdb.Values{slurmdb.DefaultAccount: change.ID.Account}})
	}
}

// SaveProgress ends a check. Until then the check stays due, so a pass that is killed leaves it to the next.
type SaveProgress struct {
	After    *SaveRecord
	Progress Progress
	// Changed is nil if there was nothing to change. HasNews is set if the next pass has events to record.
	Changed    *ChangeDatabase
	HasNews    bool
	IsLastPass bool
}

func (s *SaveProgress) Describe() step.Description {
	return step.Routine("note the check of the accounts", "the passes until the next check do not read the database")
}

func (s *SaveProgress) Do(_ context.Context, env *step.Env) error {
	if !s.After.isSaved {
		return nil
	}
	progress := s.Progress
	passAgain := s.HasNews
	if changed := s.Changed; changed != nil {
		progress.Tried = changed.tried
		progress.Refused = slices.Concat(progress.Refused, changed.refused)
		isComplete := changed.tried == len(changed.Changes)
		switch {
		case changed.err != nil:
			progress.Next = env.Host.Clock.Now().UTC().Add(retryInterval)
			problem := juju.Waiting("accounts: the changes wait: %v", changed.err)
			progress.Problems = append(slices.Clip(progress.Problems), problem)
			passAgain = true
		case !changed.onlyAdjusts() || !isComplete || len(changed.refused) > 0:
			progress.Next = progress.Checked
			passAgain = isComplete
			env.Note(unfinished(changed))
		}
	}
	if err := progressFile.Save(env.Host, progress); err != nil {
		env.Warn("cannot note the check of the accounts", err)
		return nil
	}
	if passAgain && !s.IsLastPass {
		env.ChangedSlurm()
	}
	return nil
}

// unfinished returns a status if the pass has had no time for some changes. It brings the next pass soon.
func unfinished(changed *ChangeDatabase) error {
	left := len(changed.Changes) - changed.tried
	if left == 0 {
		return nil
	}
	return juju.Waiting("accounts: %s to go", words.Count(left, "change"))
}
