package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Records is what the backup actions have left for later passes.
type Records struct {
	// Err is why one of them could not be read.
	Err error
	// Last describes the state of a unit whose slurmctld was stopped for its last backup.
	Last     backup.Manifest
	Queue    ClosedQueue
	FollowUp FollowUp
}

// Observe reads the records of a unit.
func Observe(h host.Host, unit string, storage state.Storage) Records {
	var records Records
	var lastErr, queueErr, followUpErr error
	records.Last, lastErr = state.LastBackupFile.Load(h)
	if records.Last.Unit != unit {
		// An earlier unit on this machine has left the record.
		records.Last = backup.Manifest{}
	}
	records.Queue, queueErr = closedQueueFile.Load(h)
	if !storage.IsLost() {
		records.FollowUp, followUpErr = readFollowUp(h, state.Open(h, storage.Location()))
	}
	records.Err = cmp.Or(lastErr, queueErr, followUpErr)
	return records
}

// ObserveReservations reads them for a backup's manifest.
func ObserveReservations(ctx context.Context, h host.Host, reading *live.Slurm) fact.Of[[]slurm.Reservation] {
	if !reading.Known {
		return fact.Of[[]slurm.Reservation]{}
	}
	return fact.From(slurm.NewClient(h).Reservations(ctx))
}

// readFollowUp returns that of the latest restore, whether or not the restore has replaced the state yet.
func readFollowUp(h host.Host, store state.Store) (FollowUp, error) {
	pending := state.PendingRestore(h)
	if !pending.Exists() {
		return followUpRecord.Load(store)
	}
	manifest, err := backup.ReadManifest(h, pending.Path())
	if err != nil {
		return FollowUp{}, err
	}
	followUp, err := pendingFile.Load(h)
	if !followUp.Backup.Equal(manifest.Created) {
		// The record is missing, or is that of another backup, so every job is held.
		followUp = FollowUp{Closed: true, Backup: manifest.Created, NextJobID: manifest.NextJobID, Drains: followUp.Drains, Ledger: followUp.Ledger}
	}
	return followUp, err
}

// CheckStart keeps slurmctld from starting by hand, or at a boot, on a restored state whose jobs have not been held yet.
func CheckStart(h host.Host, place state.Place) error {
	store := state.Open(h, state.Location{Directory: place.Directory})
	isMarked, err := store.IsMarkedUnpacking()
	if err != nil {
		return err
	}
	isPending := state.PendingRestore(h).Exists()
	if isMarked && !isPending {
		return fmt.Errorf("another unit has replaced only a part of the state; if that unit has gone, run the restore action here, "+
			"or delete %s to start on that part", store.UnpackingMark().Path)
	}
	followUp, err := readFollowUp(h, store)
	if err != nil {
		return err
	}
	if isPending || followUp.Closed && !state.ReadFiles(h, conffile.Dir).IDs().Closed() {
		return errors.New("a restore has yet to finish, and the charm will start slurmctld itself; see the unit's status")
	}
	return nil
}

var loggedJob = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`JobId=(\d+(?:[_+]\d+)?)`) })

// endPhrases are in the lines that slurmctld logs when a job ends, is cancelled or is requeued.
var endPhrases = []string{"_job_complete", "REQUEST_KILL_JOB", "Time limit exhausted", "Killing", "equeu"}

// loggedEnds returns the jobs whose end slurmctld has logged since the queue was closed. A user can
// imitate such a line, so the result serves only to doubt a job.
func loggedEnds(h host.Host, closed ClosedQueue) (ids []string) {
	if closed.LogFile == "" {
		return nil
	}
	for line := range strings.Lines(live.ReadLog(h, closed.LogFile, closed.LogSize)) {
		if !slices.ContainsFunc(endPhrases, func(phrase string) bool { return strings.Contains(line, phrase) }) {
			continue
		}
		if match := loggedJob().FindStringSubmatch(line); match != nil {
			ids = append(ids, match[1])
		}
	}
	return ids
}
