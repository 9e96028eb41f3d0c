package backups

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
)

var finishes = []string{"Unpack", "AfterUnpack", "End"}

func TestStageAndItsSteps(t *testing.T) {
	for _, row := range []struct {
		name  string
		given RestoreFacts
		stage Stage
		steps []string
	}{
		{"nothing is unfinished", given(), Done, nil},
		{"a restore is given up once a standby has taken over", given(shared, unpacking, standby), Overtaken, []string{"Abandon"}},
		{"a restore that was cut short is finished before all else", given(unpacking, recordUnread, leftClosed), Unpacking, finishes},
		{"a new unit finishes its restore too", given(onNewUnit, unpacking), Unpacking, finishes},
		{"lost storage is no sign of a takeover", given(shared, storageLost, unpacking, standby), Unpacking, finishes},
		{"the other stages are the primary's", given(standby, recordUnread, leftClosed, unsettled), Done, nil},
		{"a record that cannot be read stops everything", given(recordUnread, leftClosed), Unreadable, nil},
		{"a state that cannot be read at all is no matter of a backup", given(recordUnread, diskUnread), Done, nil},
		{"partitions that an action has left closed open again", given(leftClosed, unsettled), QueueClosed, []string{"ReopenQueue"}},
		{"their record is dropped if slurmctld has stopped", given(leftClosed, down), QueueClosed, []string{"ReopenQueue"}},
		{"their record is kept while slurmctld runs and does not answer", given(leftClosed, silent), Done, nil},
		{"a restored state settles", given(unsettled, down), Settling, nil},
		{"it does so until slurmctld runs with open partitions", given(runsClosed), Settling, nil},
		{"a backup is not the last if slurmctld has run since", given(afterLastBackup, stoppedForGood, silent), RanSinceLastBackup, []string{"ForgetLastBackup"}},
		{"slurmctld stays stopped after a last backup that was cut short", given(afterLastBackup, unsettled), Stopping, []string{"TakePlace"}},
		{"a last backup is done once that is recorded", given(afterLastBackup, stoppedForGood), Done, nil},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := Continue(row.given.Facts)

			assert.Equal(t, row.stage, row.given.Stage())
			assert.Equal(t, row.steps, kinds(plan.All()))
			assert.Equal(t, row.steps != nil, plan.Again, "another pass follows the steps")
			assert.Equal(t, row.stage != Done && row.stage != Settling, plan.Err != nil, "the pass goes no further")
		})
	}
}

func TestRestoreThatWasCutShortNeverReplacesTheStateOfASuccessor(t *testing.T) {
	for _, row := range []struct {
		name     string
		control  state.Control
		replaces bool
	}{
		{"control has stayed", inControl, true},
		{"a standby has taken over", state.Control{Unit: "slurmctld/1", Term: 2}, false},
		{"a standby has served, and has handed control back", state.Control{Unit: "slurmctld/0", Term: 3}, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			f := given(shared, unpacking).Facts
			f.Records.FollowUp.Control = inControl
			f.Storage.Shared.Control = row.control
			f.IsPrimary = row.control.Unit == inControl.Unit

			beforeRemoval, _ := BeforeRemoval(f)

			if row.replaces {
				assert.Equal(t, finishes, kinds(Continue(f).Steps))
				assert.Equal(t, finishes, kinds(beforeRemoval))
				return
			}
			assert.Equal(t, []step.Step{Abandon{}}, Continue(f).Steps)
			assert.Nil(t, beforeRemoval)
		})
	}
}

func TestBeforeRemoval(t *testing.T) {
	for _, row := range []struct {
		name    string
		given   RestoreFacts
		finish  []string
		reopens bool
	}{
		{"nothing is unfinished", given(), nil, false},
		{"a primary first finishes unpacking", given(unpacking), finishes, false},
		{"another unit does not", given(onNewUnit, unpacking), nil, false},
		{"nothing is unpacked on lost storage", given(shared, storageLost, unpacking), nil, false},
		{"closed partitions open for the next controller", given(leftClosed), nil, true},
	} {
		t.Run(row.name, func(t *testing.T) {
			finish, reopen := BeforeRemoval(row.given.Facts)

			assert.Equal(t, row.finish, kinds(finish))
			assert.Equal(t, row.reopens, reopen != nil)
		})
	}
}

func TestReopeningLeavesAnOperatorsStatesAlone(t *testing.T) {
	f := given().Facts
	f.Records.Queue.Partitions = map[string]slurm.PartitionState{"closed": slurm.PartitionDrain, "changed": slurm.PartitionUp}
	f.Slurm.Partitions = []slurm.Partition{
		{Name: "closed", State: slurm.PartitionInactive},
		{Name: "changed", State: slurm.PartitionDown},
		{Name: "new", State: slurm.PartitionInactive},
	}

	reopen, _ := step.Find[ReopenQueue](Continue(f).Steps)

	assert.Equal(t, map[string]slurm.PartitionState{"closed": slurm.PartitionDrain}, reopen.Partitions)
}

func TestClusterIsNotPlannedWhilePartitionsAreKeptClosed(t *testing.T) {
	for name, closed := range map[string]change{"unpacking": unpacking, "unsettled": unsettled, "closed files": runsClosed, "closed by an action": leftClosed} {
		assert.ErrorIs(t, given(closed).WhyNotPlan(), errRestoring, name)
	}
	assert.ErrorIs(t, given(recordUnread).WhyNotPlan(), errUnread)
	assert.NoError(t, given().WhyNotPlan())
}

func TestRestoredStateNeedsPromotionUntilClosedFilesArePublished(t *testing.T) {
	f := given(shared, withStandby, unsettled).Facts
	f.Storage.Place.Self = conffile.Host{Hostname: "ctl1", Address: "192.0.2.11"}
	assert.True(t, f.Records.NeedsPromotion(f.Storage))
	assert.True(t, f.StillStandsBy())

	f.Storage.Shared.Published.Files[conffile.SlurmConf] = "\nSlurmctldParameters=muster_layout=closed-1\n"
	assert.False(t, f.Records.NeedsPromotion(f.Storage))
	assert.False(t, f.StillStandsBy())
}
