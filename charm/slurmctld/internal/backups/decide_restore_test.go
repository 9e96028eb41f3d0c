package backups

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
)

var forced = RestoreParams{Force: true}

func wantsOwnDisk(f *RestoreFacts) { f.WantsOwnDisk = true }

// followUpOf returns what a forced restore leaves for the passes after it.
func followUpOf(t *testing.T, f RestoreFacts) FollowUp {
	t.Helper()
	closedByAction(&f)
	begin, found := step.Find[Begin](Restore(f, forced).Steps)
	require.True(t, found)
	return begin.FollowUp
}

func TestRestoreRefusesEvenWithForce(t *testing.T) {
	for _, row := range []struct {
		name  string
		given RestoreFacts
		want  string
	}{
		{"an archive that cannot be read", given(func(f *RestoreFacts) { f.Archive = fact.Failed[backup.Manifest](errUnread) }), "no answer"},
		{"on a standby, while the primary stays", given(standby, shared), "slurmctld/0 is the primary"},
		{"on a standby, over the shared state", given(onNewUnit, shared), "run the promote action first"},
		{"on storage that is lost", given(shared, storageLost), "if it is lost for good, set state-directory="},
		{"with a cluster-name that is invalid", given(func(f *RestoreFacts) { f.ClusterName = "two words" }), "cluster-name:"},
		{"a backup of a cluster with another name", given(func(f *RestoreFacts) { f.ClusterName = "lab" }), `a backup of the cluster "muster", and this is lab`},
		{"a backup of a later release of Slurm", given(archive(func(m *backup.Manifest) { m.SlurmVersion = "25.05.1" })), "upgrade Slurm first"},
		{"if the ledger cannot be saved", given(closedByAction, ledgerUnsaved), "no answer"},
	} {
		t.Run(row.name, func(t *testing.T) {
			restore := Restore(row.given, forced)

			assert.ErrorContains(t, restore.Err, row.want)
			assert.Empty(t, restore.All())
		})
	}
}

func TestRestoreNamesItsLossesAndNeedsForceForThem(t *testing.T) {
	reserved := func(nodes string) change {
		return func(f *RestoreFacts) {
			f.Reservations = fact.Known([]slurm.Reservation{{Name: "course", Nodes: nodes, EndTime: now}})
		}
	}
	wasReserved := archive(func(m *backup.Manifest) {
		m.Reservations = map[string]string{"course": "compute-0 until 2026-03-01T12:00:00Z"}
	})
	elsewhere := running("41")
	elsewhere.Nodes = "compute-1"
	unnamed := func(why string) string {
		return "every job that has started since the backup; they cannot be named, as " + why
	}
	const ranOn = "slurmctld/0 may have run on after this backup"

	for _, row := range []struct {
		name    string
		given   RestoreFacts
		refusal string
		want    RestoreResult
	}{
		{"nothing has changed", given(backedUp(running("41"), queued("42")), present(running("41"), queued("42")), wasReserved, reserved("compute-0")), "", RestoreResult{}},
		{"a hold that was placed since is no loss", given(backedUp(queued("42")), present(held(slurm.ReasonHeldByUser, queued("42")))), "", RestoreResult{}},
		{"a job that came and ended since is no loss", given(present(in(slurm.Completed, running("41")))), "", RestoreResult{}},
		{"a new job that runs is killed", given(present(running("41"))), "kill the running job 41", RestoreResult{Running: "41", Owners: "alice: 41"}},
		{"a new job that is queued is forgotten", given(present(queued("42"))), "forget the queued job 42", RestoreResult{Queued: "42", Owners: "alice: 42"}},
		{"a job that has started since is killed, and held", given(backedUp(queued("41")), present(running("41"))), "kill the running job 41", RestoreResult{Running: "41", Held: "41", Owners: "alice: 41"}},
		{"so is one that has started again", given(backedUp(running("41")), present(requeued(running("41")))), "kill the running job 41", RestoreResult{Running: "41", Held: "41", Owners: "alice: 41"}},
		{"so is one that runs elsewhere", given(backedUp(running("41")), present(elsewhere)), "kill the running job 41", RestoreResult{Running: "41", Held: "41", Owners: "alice: 41"}},
		{"of an array, only the task that has started is", given(backedUp(queued("7_[1-3]")), present(running("7_1"), queued("7_[2-3]"))), "job 7_1", RestoreResult{Running: "7_1", Held: "7_1", Owners: "alice: 7_1"}},
		{"a job that has ended comes back held", given(backedUp(running("41"))), "bring back the ended job 41", RestoreResult{Repeated: "41", Held: "41"}},
		{"a job that is ending is held", given(backedUp(running("41")), present(in(slurm.Completing, running("41")))), "hold job 41", RestoreResult{Held: "41"}},
		{"a job that was requeued is held", given(backedUp(running("41")), present(requeued(queued("41")))), "hold job 41", RestoreResult{Held: "41"}},
		{"a new reservation is dropped", given(reserved("compute-0")), "reservation course", RestoreResult{Reservations: "course"}},
		{"a changed reservation is set back", given(wasReserved, reserved("compute-1")), "reservation course", RestoreResult{Reservations: "course"}},

		{"every job is held if slurmctld does not answer", given(backedUp(queued("42")), silent), "a drain that was set since it last answered would be lost", RestoreResult{Running: unnamed("slurmctld does not answer"), Held: "42"}},
		{"reservations that cannot be read are not taken for none", given(func(f *RestoreFacts) { f.Reservations = fact.Failed[[]slurm.Reservation](errUnread) }), "cannot be named", RestoreResult{Running: unnamed("slurmctld does not answer")}},
		{"a backup that lists no jobs cannot be compared", given(archive(func(m *backup.Manifest) { m.Unlisted = true })), "cannot be named", RestoreResult{Running: unnamed("slurmctld did not answer when the backup was made")}},
		{"nor can the jobs of another unfinished restore", given(backedUp(queued("42")), present(queued("42")), unsettled), "cannot be named", RestoreResult{Running: unnamed("the restore of another backup is unfinished"), Held: "42"}},

		{"a new unit holds every job of an ordinary backup", given(backedUp(queued("42")), onNewUnit), ranOn, RestoreResult{Running: unnamed(ranOn), Held: "42"}},
		{"it loses nothing with the primary's last backup", given(backedUp(queued("42")), lastArchive, onNewUnit), "", RestoreResult{}},
		{"unless the primary has carried on since", given(backedUp(queued("42")), lastArchive, onNewUnit, func(f *RestoreFacts) { f.PeerTerm = 2 }), ranOn, RestoreResult{Running: unnamed(ranOn), Held: "42"}},
		{"or the backup was the last of an earlier unit", given(lastArchive, onNewUnit, archive(func(m *backup.Manifest) { m.Unit = "slurmctld/9" })), ranOn, RestoreResult{Running: unnamed(ranOn)}},
		{"the old unit loses nothing with its own last backup", given(backedUp(queued("42")), afterLastBackup), "", RestoreResult{}},
		{"unless its slurmctld has been started since", given(afterLastBackup, silent), "cannot be named", RestoreResult{Running: unnamed("slurmctld does not answer")}},
		{"or it has made a later one", given(backedUp(queued("42")), afterLastBackup, backedUp(), archive(func(m *backup.Manifest) { m.Stopped = backupTime.Add(-time.Hour) })), "forget the queued job 42", RestoreResult{Queued: "42", Owners: "alice: 42"}},

		{"the same id in another model is another job", given(backedUp(running("41")), present(running("41")), archive(func(m *backup.Manifest) { m.Model = "77aa" })), "of another model", RestoreResult{Running: "41", Held: "41", Owners: "alice: 41"}},
		{"another application's last backup is not this cluster's", given(lastArchive, onNewUnit, archive(func(m *backup.Manifest) { m.Unit = "other/0" })), "of another application", RestoreResult{Running: unnamed(ranOn)}},
		{"nor is that of a unit with the same name in another model", given(lastArchive, onNewUnit, archive(func(m *backup.Manifest) { m.Model = "77aa" })), "of another model", RestoreResult{Running: unnamed(ranOn)}},
		{"a backup that names no model is taken for this cluster's", given(backedUp(running("41")), present(running("41")), archive(func(m *backup.Manifest) { m.Model = "" })), "does not name its model", RestoreResult{}},
	} {
		t.Run(row.name, func(t *testing.T) {
			unforced := Restore(row.given, RestoreParams{})
			result, err := unforced.Result(step.Outcome{})
			result.Status = ""
			assert.Equal(t, row.want, result)
			if row.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, row.refusal)
				assert.ErrorContains(t, err, "give force=true")
				assert.Empty(t, unforced.All())
			}

			assert.NoError(t, Restore(row.given, forced).Err)

			dryRun := Restore(row.given, RestoreParams{DryRun: true, Force: true})
			assert.Equal(t, step.Plan{}, dryRun.Plan)
			assert.Equal(t, unforced.Losses, dryRun.Losses)
		})
	}
}

func TestStepsOfARestore(t *testing.T) {
	withUndo := []string{"SaveLedger", "Archive", "Begin", "Unpack", "AfterUnpack", "End"}
	withoutUndo := []string{"SaveLedger", "Begin", "Unpack", "AfterUnpack", "End"}
	for _, row := range []struct {
		name  string
		given RestoreFacts
		steps []string
		place state.Place
	}{
		{"the partitions close first, so that no job comes unseen", given(), []string{"SaveLedger", "CloseQueue"}, state.Place{}},
		{"the state is backed up before it is replaced", given(closedByAction), withUndo, state.Place{}},
		{"so is that of a slurmctld which does not answer", given(silent), withUndo, state.Place{}},
		{"a new unit has nothing to back up", given(onNewUnit), withoutUndo, state.Place{}},
		{"nor has one whose state is an unused backup", given(unsettled, down), withoutUndo, state.Place{}},
		{"the old unit carries on from its last backup in a new term", given(afterLastBackup, stoppedForGood), withoutUndo, state.Place{Term: 2}},
		{"shared storage is restored in place", given(shared, closedByAction, wantsOwnDisk), withUndo, state.Place{Directory: "/srv/slurm", Term: 1}},
		{"lost storage is left for the own disk, in a new term", given(shared, storageLost, noState, wantsOwnDisk), withoutUndo, state.Place{Term: 2}},
	} {
		t.Run(row.name, func(t *testing.T) {
			restore := Restore(row.given, forced)

			assert.Equal(t, row.steps, kinds(restore.All()))
			end, _ := step.Find[End](restore.Steps)
			assert.Equal(t, row.place, end.Place)
		})
	}
}

func TestUndoBackupIsNoLastBackup(t *testing.T) {
	f := given(afterLastBackup, archive(func(m *backup.Manifest) { m.Stopped = time.Time{} }))

	assert.Zero(t, manifestOf(t, Restore(f, forced).Plan).Stopped)
}

func TestRestoreKeepsWhatCameAfterTheBackup(t *testing.T) {
	f := given(shared, silent)
	f.Records.FollowUp.NextJobID = 70
	f.Disk.Settings.Good = &conffile.Values{Accounting: "192.0.2.20"}
	f.Drains = KnownDrains{
		ByMuster:   map[string]string{"compute-0": "muster: health"},
		InJuju:     map[string]string{"compute-0": "bad fan", "compute-1": "bad fan"},
		ByOperator: map[string]string{"compute-1": "bad disk"},
	}

	followUp := followUpOf(t, f)

	assert.Equal(t, FollowUp{
		Closed: true, Backup: backupTime, Control: inControl, NextJobID: 70, KeepBacklog: true, Accounting: "192.0.2.20",
		Drains: map[string]string{"compute-0": "bad fan", "compute-1": "bad disk"}, Lost: map[string][]string{},
	}, followUp)
	assert.Equal(t, "compute-[0-1]", Restore(f, forced).Losses.Drains)
	assert.EqualValues(t, 100, followUpOf(t, given()).NextJobID, "ids go on above the running slurmctld's")
}

func TestSameRestoreAgainKeepsWhatTheFirstHasFound(t *testing.T) {
	first := followUpOf(t, given(backedUp(running("41"), queued("42")), present(queued("42"))))
	again := given(backedUp(running("41"), queued("42")), down)
	again.Records.FollowUp = first

	assert.NoError(t, Restore(again, RestoreParams{}).Err)
	assert.Equal(t, first, followUpOf(t, again))
}

func TestOnlyThePrimaryKeepsItsUnsentAccountingRecords(t *testing.T) {
	assert.True(t, followUpOf(t, given()).KeepBacklog)
	assert.False(t, followUpOf(t, given(onNewUnit)).KeepBacklog)
}

func TestUnsentRecordsGoOnlyIfAnEarlierReleaseOfSlurmFollows(t *testing.T) {
	older := given(archive(func(m *backup.Manifest) { m.SlurmVersion = "23.11.4" }))
	assert.True(t, followUpOf(t, older).KeepBacklog)

	closedByAction(&older)
	begin, _ := step.Find[Begin](Restore(older, RestoreParams{Force: true, AbortsUpgrade: true}).Steps)
	assert.False(t, begin.FollowUp.KeepBacklog)

	// An operator's own restore of that backup has yet to settle.
	older.Records.FollowUp = followUpOf(t, older)
	begin, _ = step.Find[Begin](Restore(older, RestoreParams{Force: true, AbortsUpgrade: true}).Steps)
	assert.False(t, begin.FollowUp.KeepBacklog)
}

func TestBackupThatListsNoJobsLosesOnlyThoseThatItLacks(t *testing.T) {
	unlisted := given(present(running("39"), running("40"), queued("41"), queued("7_[1-3]")), archive(func(m *backup.Manifest) { m.Unlisted = true }))
	refusal := Restore(unlisted, RestoreParams{}).Err
	assert.ErrorContains(t, refusal, "cannot be named")
	assert.NotContains(t, refusal.Error(), "forget the queued")

	// Job 39 runs on. Job 40 started after the backup, and its run is killed.
	restored := given(present(running("39"), queued("40"), queued("41"), queued("7_1"))).Facts
	restored.Records.FollowUp = followUpOf(t, unlisted)
	assert.Equal(t, map[string][]string{"alice": {"7_[2-3]", "40"}}, DecideSettle(restored).FollowUp.Lost)
}

func TestDryRunSaysThatTheBackupMayBeAnotherClusters(t *testing.T) {
	foreign := given(archive(func(m *backup.Manifest) { m.Model = "77aa" }))
	result, err := Restore(foreign, RestoreParams{DryRun: true}).Result(step.Outcome{})
	require.NoError(t, err)
	assert.Equal(t, `the backup is of another model, "77aa", so restoring it needs force=true; nothing was changed`, result.Status)
}
