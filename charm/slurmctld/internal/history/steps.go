package history

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
)

// cannotRecord is only logged. The history must not keep the cluster from being looked after.
const cannotRecord = "cannot record the history"

// Save replaces the record with Next, provided that it is still Was.
type Save struct{ Was, Next Record }

func (s Save) Describe() step.Description {
	if s.Next.Latest.Number == s.Was.Latest.Number {
		return step.Change("update the history's snapshot", "the next events are found by comparing with it")
	}
	return step.Change("record "+words.Count(len(s.Next.Latest.Events), "event"), "the history lacks these changes")
}

func (s Save) Do(_ context.Context, env *step.Env) error {
	env.Warn(cannotRecord, replace(env.Store, s.Was, s.Next))
	return nil
}

// NoteRestore has the next pass record a restore, instead of all that differs from the backup's time.
type NoteRestore struct{}

func (NoteRestore) Describe() step.Description {
	return step.Change("note the restore in the history", "the events since the backup are missing from it")
}

func (NoteRestore) Do(_ context.Context, env *step.Env) error {
	was, err := Read(env.Store)
	if err == nil {
		next := was
		next.Snapshot.Restored = true
		err = replace(env.Store, was, next)
	}
	env.Warn(cannotRecord, err)
	return nil
}

// CloseRunaways ends the records in accounting of the jobs that slurmctld does not have.
type CloseRunaways struct{}

func (CloseRunaways) Describe() step.Description {
	return step.Change("close the accounting records of lost jobs", "accounting shows them as unfinished")
}

func (CloseRunaways) Do(ctx context.Context, env *step.Env) error {
	env.Warn("cannot close the records of lost jobs", env.Slurm.CloseRunawayJobs(ctx))
	return nil
}
