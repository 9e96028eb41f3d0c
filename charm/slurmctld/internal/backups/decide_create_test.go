package backups

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestCreate(t *testing.T) {
	machineHasJobs := func(f *RestoreFacts) { f.MachineHasJobs = true }
	diskFull := func(f *RestoreFacts) { f.Storage.Problem = "the storage is full" }
	archives := []string{"SaveLedger", "Archive"}
	staysStopped := []string{"SaveLedger", "Archive", "TakePlace"}
	for _, row := range []struct {
		name    string
		given   RestoreFacts
		stop    bool
		steps   []string
		refusal string
	}{
		{name: "the ledger is saved before slurmctld stops", given: given(), steps: archives},
		{name: "a standby or a busy machine is no obstacle", given: given(withStandby, machineHasJobs), steps: archives},
		{name: "a saved state needs no slurmctld", given: given(down), steps: archives},
		{name: "a slurmctld that answers need not have saved yet", given: given(noState), steps: archives},
		{name: "a last backup first closes the partitions", given: given(), stop: true, steps: []string{"SaveLedger", "CloseQueue"}},
		{name: "slurmctld then stays stopped", given: given(closedByAction), stop: true, steps: staysStopped},
		{name: "a stopped slurmctld has nothing to close", given: given(down), stop: true, steps: staysStopped},
		{name: "on shared storage the machine may have jobs", given: given(shared, closedByAction, machineHasJobs), stop: true, steps: staysStopped},

		{name: "not if the state cannot be read", given: given(diskUnread, diskFull), refusal: "no answer"},
		{name: "not if slurmctld cannot save", given: given(diskFull, unsettled), refusal: "the storage is full"},
		{name: "not during a restore", given: given(unsettled), refusal: "a restore has yet to finish"},
		{name: "not without a state", given: given(noState, down), refusal: "no state to back up"},
		{name: "not if the ledger cannot be saved", given: given(ledgerUnsaved), refusal: "no answer"},
		{name: "no last backup while a standby would carry on", given: given(shared, withStandby), stop: true, refusal: "a standby would take over"},
		{name: "no last backup while a node on the machine has jobs", given: given(machineHasJobs), stop: true, refusal: "a node still has jobs on this machine"},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := Create(row.given.ActionFacts, CreateParams{Stop: row.stop})

			assert.Equal(t, row.steps, kinds(plan.All()))
			if row.refusal == "" {
				assert.NoError(t, plan.Err)
				return
			}
			assert.ErrorContains(t, plan.Err, row.refusal)
		})
	}
}

func manifestOf(t *testing.T, plan step.Plan) backup.Manifest {
	t.Helper()
	made, found := step.Find[*Archive](plan.Steps)
	require.True(t, found)
	return made.Manifest
}

func TestManifestListsWhatARestoreCompares(t *testing.T) {
	f := given(present(in(slurm.Completed, running("40")), running("41"), held(slurm.ReasonHeldByUser, queued("42"))))
	f.Reservations = fact.Known([]slurm.Reservation{{Name: "course", Nodes: "compute-0", AllNodes: true, EndTime: now}})
	f.Slurm.Nodes = []slurm.Node{
		{Name: "compute-0", State: slurm.NodeAllocated},
		{Name: "compute-1", State: slurm.NodeIdle, Flags: slurm.FlagDrain, Reason: "bad fan", ReasonUser: "root"},
	}

	manifest := manifestOf(t, Create(f.ActionFacts, CreateParams{}))

	assert.Equal(t, backup.Manifest{Daemon: "slurmctld", Clusters: []string{"muster"}, SlurmVersion: "24.11.5", Controller: backup.Controller{
		Model: "4f1c", Unit: "slurmctld/0", Term: 1, NextJobID: 100,
		Jobs:         map[string]slurm.JobState{"41": slurm.Running, "42": slurm.Pending},
		Details:      map[string]backup.Job{"41": {User: "alice", Nodes: "compute-0"}, "42": {User: "alice", Hold: slurm.ReasonHeldByUser}},
		Reservations: map[string]string{"course": "ALL until 2026-03-01T12:00:00Z"},
		Drains:       map[string]string{"compute-1": "bad fan"},
	}}, manifest)
}

func TestLastBackupRecordsWhenSlurmctldStopped(t *testing.T) {
	plan := Create(given(closedByAction).ActionFacts, CreateParams{Stop: true})
	assert.Equal(t, now, manifestOf(t, plan).Stopped)
	take, _ := step.Find[service.TakePlace](plan.Steps)
	assert.True(t, take.Place.StoppedForGood)

	again := Create(given(afterLastBackup).ActionFacts, CreateParams{Stop: true})
	assert.Equal(t, backupTime, manifestOf(t, again).Stopped, "a second copy is of the same stop")
}

func TestClosingAgainRemembersTheFirstStates(t *testing.T) {
	f := given(leftClosed)
	f.Slurm.Partitions[0].State = slurm.PartitionInactive

	plan := Create(f.ActionFacts, CreateParams{Stop: true})

	closing, _ := step.Find[CloseQueue](plan.Steps)
	assert.Equal(t, map[string]slurm.PartitionState{"batch": slurm.PartitionUp}, closing.Queue.Partitions)
	assert.True(t, plan.Again)
}
