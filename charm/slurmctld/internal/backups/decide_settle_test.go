package backups

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Each row restores a backup of one job, and then settles a slurmctld that shows the job as the backup has it.
func TestSettleHoldsWhatMayHaveRun(t *testing.T) {
	id := []string{"41"}
	noRequeue := running("41")
	noRequeue.Requeue = false
	interactive := running("41")
	interactive.Batch = false
	resized := running("41")
	resized.Nodes = "compute-1"
	withoutDetails := func(f *RestoreFacts) {
		archive(func(m *backup.Manifest) { m.Details = nil })(f)
		f.Slurm.Jobs = []slurm.Job{requeued(running("41"))}
	}
	for _, row := range []struct {
		name  string
		job   slurm.Job
		since change
		want  Settle
	}{
		{"a job that is still queued is left alone", queued("41"), present(queued("41")), Settle{}},
		{"so is one that runs on", running("41"), present(running("41")), Settle{}},
		{"so is every job of a last backup", running("41"), afterLastBackup, Settle{}},
		{"a job that has started is held for its owner", queued("41"), present(running("41")), Settle{UserHolds: id}},
		{"of an array, only the task that has ended is", queued("7_[1-3]"), present(queued("7_[2-3]")), Settle{UserHolds: []string{"7_1"}}},
		{"a run that has ended is requeued and held", running("41"), present(), Settle{Requeue: id, UserHolds: id}},
		{"so is one that was started again", running("41"), present(requeued(running("41"))), Settle{Requeue: id, UserHolds: id}},
		{"it is cancelled if it allows no requeue", noRequeue, present(), Settle{Cancel: id}},
		{"or if it is no batch job", interactive, present(), Settle{Cancel: id}},
		{"a run that was ending already is only held", in(slurm.Completing, running("41")), present(), Settle{UserHolds: id}},
		{"a job that has only changed its nodes runs on, held", running("41"), present(resized), Settle{UserHolds: id}},
		{"a backup that counts no restarts cannot show that a run has ended", requeued(running("41")), withoutDetails, Settle{UserHolds: id}},
		{"a run that cannot be compared is held, and never ended", noRequeue, silent, Settle{UserHolds: id}},
		{"an owner's hold since the backup is placed again", queued("41"), present(held(slurm.ReasonHeldByUser, queued("41"))), Settle{UserHolds: id}},
		{"an administrator's hold since the backup stays an administrator's", queued("41"), present(held(slurm.ReasonHeldByAdmin, queued("41"))), Settle{AdminHolds: id}},
		{"so does one in the backup", held(slurm.ReasonHeldByAdmin, queued("41")), silent, Settle{AdminHolds: id}},
	} {
		t.Run(row.name, func(t *testing.T) {
			restored := given(present(row.job, in(slurm.Completed, running("40")))).Facts
			restored.Records.FollowUp = followUpOf(t, given(backedUp(row.job), row.since))

			settle := DecideSettle(restored)

			assert.Equal(t, row.want, Settle{Requeue: settle.Requeue, Cancel: settle.Cancel, UserHolds: settle.UserHolds, AdminHolds: settle.AdminHolds})
			assert.False(t, settle.FollowUp.Closed, "the partitions may then open")
		})
	}
}

func TestLastBackupIsDoubtedIfAnotherTermHasPassed(t *testing.T) {
	f := given(present(queued("42"))).Facts
	f.Records.FollowUp = FollowUp{Closed: true, NothingRan: true, Term: 1}

	f.Term = 2
	assert.Empty(t, DecideSettle(f).UserHolds)

	f.Term = 3
	assert.Equal(t, []string{"42"}, DecideSettle(f).UserHolds)
	assert.Equal(t, map[string][]string{"alice": {"42"}}, DecideSettle(f).FollowUp.Held)
}

func TestJobThatEndsAsSlurmctldStopsIsNoLongerUnchanged(t *testing.T) {
	followUp := FollowUp{Unchanged: []string{"7_[1-3]", "8_[1-2]", "41", "42"}}

	followUp.doubt([]string{"7", "8_1", "41"})

	assert.Equal(t, []string{"8_2", "42"}, followUp.Unchanged)
}

func TestSettleDrainsWhatTheReplacedStateHadDrained(t *testing.T) {
	f := given().Facts
	f.Records.FollowUp.Drains = map[string]string{"in-service": "bad fan", "other-reason": "bad fan", "drained": "bad fan", "removed": "bad fan"}
	f.Slurm.Nodes = []slurm.Node{
		{Name: "in-service", State: slurm.NodeIdle, Reason: "bad fan"},
		{Name: "other-reason", Flags: slurm.FlagDrain, Reason: "bad disk"},
		{Name: "drained", Flags: slurm.FlagDrain, Reason: "bad fan"},
		{Name: "healthy", State: slurm.NodeIdle},
	}

	assert.Equal(t, map[string][]string{"bad fan": {"in-service", "other-reason"}}, DecideSettle(f).Drains)
}

func TestRestoredRecordsGetTheOperatorsDrainsAndAccounting(t *testing.T) {
	f := given().Facts
	f.Disk.Ledger.Ledger = membership.Plan(membership.Desired{}, f.Slurm.Observed, membership.Ledger{}, now).Ledger
	f.Disk.Settings.Good = &conffile.Values{}
	f.Records.FollowUp = FollowUp{Accounting: "192.0.2.20", Drains: map[string]string{"compute-0": "bad fan", "compute-1": membership.CauseHealth.Reason("")}}
	assert.Equal(t, *f.Disk, CarriedDisk(f, now), "a settled restore carries nothing")

	f.Records.FollowUp.Closed = true
	disk := CarriedDisk(f, now)

	assert.Equal(t, map[string]string{"compute-0": "bad fan"}, disk.Ledger.KeptDrains())
	assert.Equal(t, "192.0.2.20", disk.LastGood().Accounting)
	assert.Empty(t, f.Disk.LastGood().Accounting, "the facts stay as they were read")
}
