package accounts

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Reading is what one pass has read. The zero value is for a cluster that has had neither the option nor enforcement.
type Reading struct {
	// Err is why the record could not be read.
	Err      error
	Progress Progress
	// IsDue is set if this pass makes a check. The plan action may have a Check although none is due.
	IsDue bool
	Check *Check
}

// Check is what a check reads.
type Check struct {
	Record Record
	InForce
	Groups   Lookups
	Snapshot fact.Of[Snapshot]
}

// Snapshot is the database, and what needed it just afterwards.
type Snapshot struct {
	// Time is when the reading began.
	Time         time.Time
	Database     slurmdb.Database
	Jobs         []slurm.JobAccount
	Reservations []slurm.ReservationAccess
	// Backlog counts the records that slurmctld has yet to deliver. It is read only while something is closed.
	Backlog fact.Of[int]
}

// Asks is what else may call for a check.
type Asks struct {
	// Preview is set for the plan action, which reads the database even if no check is due.
	Preview bool
	// Allocations is called only if the tree has an allocation.
	Allocations func() bool
}

// Observe reads no more than the progress, unless a check is due.
func Observe(ctx context.Context, h host.Host, store state.Store, c Cluster, asks Asks) Reading {
	// What cannot be read of the progress only makes a check due.
	progress, _ := progressFile.Load(h)
	now := h.Clock.Now()
	isAsked := progress.HasAllocation && asks.Allocations()
	reading := Reading{Progress: progress, IsDue: isAsked || progress.isDue(c, now)}
	if !reading.IsDue && !asks.Preview {
		return reading
	}
	record, err := Stored.Load(store)
	if err != nil {
		return Reading{Err: err}
	}
	// A site that enforces associations by itself is checked too, since a database without users refuses every job.
	isEnforced := c.Values.Enforcement().Associations
	if c.Option == "" && record.isEmpty() && progress.Inputs == "" && !isEnforced {
		return Reading{}
	}

	check := &Check{Record: record, InForce: record.inForce(c.Option)}
	reading.Check = check
	if check.Tree.IsEmpty() && !record.hasUnfinishedWork() && !isEnforced {
		return reading
	}
	if _, err := c.Database.Get(); err != nil {
		check.Snapshot = fact.Failed[Snapshot](err)
		return reading
	}
	check.Groups = lookUpGroups(ctx, h, progress.groupsToLookUp(c, check.Tree, now), record.Members)
	check.Snapshot = fact.From(readSnapshot(ctx, h, c.Values.ClusterName, record))
	return reading
}

// TreeInForce returns the tree of the option's text, or of its last good value. fault is why the text is bad.
func TreeInForce(store state.Store, option string) (tree accounttree.Tree, fault, err error) {
	record, err := Stored.Load(store)
	inForce := record.inForce(option)
	return inForce.Tree, inForce.Fault, err
}

// readSnapshot reads the jobs after the database, so that they include each that was accepted before a closing which the
// database shows. It reads the backlog last, so that the database has heard of every job that the list lacks.
func readSnapshot(ctx context.Context, h host.Host, cluster string, record Record) (snapshot Snapshot, err error) {
	client := slurm.NewClient(h)
	snapshot.Time = h.Clock.Now()
	snapshot.Database, err = client.ReadDatabase(ctx, cluster)
	if err != nil {
		return snapshot, err
	}
	snapshot.Jobs, err = client.JobAccounts(ctx)
	if err != nil {
		return snapshot, err
	}
	snapshot.Reservations, err = client.ReservationAccesses(ctx)
	if err == nil && record.hasClosed() {
		snapshot.Backlog = fact.From(client.AccountingBacklog(ctx))
	}
	return snapshot, err
}
