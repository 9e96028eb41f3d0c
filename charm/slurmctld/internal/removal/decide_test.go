package removal

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Unpack and Reopen stand for the steps that the backups give a removal.
type (
	Unpack struct{ step.Step }
	Reopen struct{ step.Step }
)

func unpacking(s *situation)   { s.Restore.Finish = []step.Step{Unpack{}} }
func queueClosed(s *situation) { s.Restore.Reopen = Reopen{} }

var (
	running         = job("41", slurm.Running)
	queued          = job("42", slurm.Pending)
	otherIsUpgraded = otherReports(func(r *state.Report) { r.Problem = state.StoppedForUpgrade })
	otherIsSilent   = otherReports(func(r *state.Report) { r.Time = now.Add(-time.Minute) })
)

func TestUnitGoes(t *testing.T) {
	for _, row := range []struct {
		name  string
		given situation
	}{
		{"it has no state", given(noDaemon, down, otherStays)},
		{"its slurmctld has never run", given(down, func(s *situation) { s.HasJobState = false })},
		{"another unit has restored its last backup", given(down, stoppedForGood, backedUp, backupMissing, otherStays, func(s *situation) { s.Successor = other.Unit })},
		{"it has stopped for good, and the state is on shared storage", given(shared, down, stoppedForGood)},
		{"another unit is in control", given(asStandby)},
		{"another unit is in control, and is being removed too", given(asStandby, otherDying)},
		{"it has lost the storage, was not in control, and another unit stays", given(asStandby, storageLost)},
		{"the primary has gone, and this unit could not have taken over", given(asStandby, otherGone, published(other))},
		{"it has unpacked a restore on shared storage, for the next unit to be promoted on", given(withStandby, down, needsPromotion)},
		{"the operator drops the queue", given(running, queued, released)},
		{"the operator drops a state that no other unit has", given(down, stoppedForGood, released)},
		{"an earlier hook has found that it may", given(down, goalUnread, func(s *situation) { s.Record.Cleared = true })},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := row.given.decide()

			assert.Empty(t, plan.Hold)
			assert.Equal(t, []string{"SignSessions", "Stop", "HoldMachine"}, effects(plan))
			assert.True(t, row.given.recordAfter().Cleared)
			stop, _ := step.Find[service.Stop](plan.Steps)
			assert.True(t, stop.Place.StoppedForGood)
			assert.Equal(t, row.given.Slurm.Known, stop.Save, "a slurmctld that answers saves first")
		})
	}
}

func TestUnitWaits(t *testing.T) {
	const dropQueue = "; to drop the queue: `juju exec --machine 7 -- sudo touch /run/muster/drop-queue`; "
	const backupCommand = "`sudo /usr/local/libexec/muster-controller backup`"
	nodeDown := func(s *situation) { s.Slurm.Nodes[0].State = slurm.NodeDown }
	backlog := func(records fact.Of[int]) change { return func(s *situation) { s.Backlog = records } }
	for _, row := range []struct {
		name         string
		given        situation
		what, detail string
		effects      []string
	}{
		// The unit's own copy of the state.
		{"it first finishes unpacking a restore", given(unpacking, noDaemon, down), "its state", "a restore has yet to unpack it", []string{"Unpack"}},
		{"its last backup is not on the machine", given(down, stoppedForGood, backedUp, backupMissing), "its state", backupCommand + " makes another", nil},
		{"no other unit has restored its last backup", given(down, stoppedForGood, otherStays), "its state", "copy its backup away first", nil},
		{"its last backup was made, but not recorded", given(down, backedUp), "its state", "copy its backup away first", nil},
		{"it has restored a backup, and was never promoted", given(noDaemon, down, func(s *situation) { s.Restored = true }), "its state", "no other unit has this state", nil},
		{"a slurmctld that has run since the last backup has the queue", given(backedUp, backupMissing, running), "1 job", "it has job 41", nil},

		// Who is in control.
		{"it is in control, and has lost the storage", given(withStandby, storageLost, queueClosed), "its storage", "no answer", nil},
		{"it is the last unit, and cannot read who is in control", given(asStandby, otherDying, storageLost), "its storage", "no answer", nil},
		{"it is a listed standby, and the primary has gone", given(asStandby, otherGone), "slurmctld", "may have jobs", nil},

		// A unit that stays.
		{"Juju does not say whether another unit stays", given(goalUnread), "Juju", "whether another unit stays", nil},
		{"control is not handed to a unit that may be leaving", given(withStandby, goalUnread), "Juju", "whether another unit stays", nil},
		{"the unit that stays lacks the state, even of an empty queue", given(otherStays), other.Unit, "first run " + backupCommand, nil},
		{"the cluster takes jobs meanwhile", given(otherStays, partitionOpen, queued), other.Unit, "it lacks the state, with 1 job", nil},
		{"during a restore, a new backup would not do", given(otherStays, unsettled), other.Unit, "copy away all of /var/backups/muster", nil},
		{"the standby is silent", given(withStandby, otherIsSilent), other.Unit, "not ready to take over", nil},
		{"the standby has another release of Slurm", given(withStandby, otherReports(func(r *state.Report) { r.SlurmVersion = "25.05.1" })), other.Unit, "the state is of 24.11.5", nil},
		{"the standby's name is unfit for slurm.conf", given(withStandby, otherReports(func(r *state.Report) { r.Hostname = "two words" })), other.Unit, "not ready to take over", nil},
		{"the standby is stopped for an upgrade", given(withStandby, otherIsUpgraded), other.Unit, "upgrade-slurm step=finish", nil},
		{"the same, after control was handed to it", given(withStandby, down, published(other), otherIsUpgraded), other.Unit, "upgrade-slurm step=finish", nil},
		{"no files have been published for the standby", given(withStandby, func(s *situation) { s.Storage.Shared.Published = state.Published{} }), other.Unit, "not ready", nil},
		{"it takes control back from a successor that has died", given(withStandby, down, published(other), otherIsSilent), other.Unit, "not ready", []string{"TakeBack"}},

		// The last unit.
		{"a job runs", given(running), "1 job", "it has job 41", nil},
		{"a job is queued", given(queued), "1 job", "it has job 42", nil},
		{"a job has not been saved yet", given(queued, func(s *situation) { s.HasJobState = false }), "1 job", "it has job 42", nil},
		{"a job is in a state that Muster does not know", given(modelDestroyed, job("43", "NEW_STATE")), "1 job", "job 43", nil},
		{"a standby that is being removed too does not take the queue", given(withStandby, otherDying, queued), "1 job", "job 42", nil},
		{"no node is left for the queue", given(queued, nodeDown), "1 job", "no node in service; to keep the queue, first run " + backupCommand, nil},
		{"the same on shared storage", given(shared, queued, nodeDown), "1 job", "the queue stays on the shared storage", nil},
		{"a restore keeps the queue from running", given(queued, unsettled), "1 job", "a restore has left the partitions closed", nil},
		{"destroy-model lets only running jobs finish", given(modelDestroyed, running, queued), "1 job", "it has job 41", nil},
		{"slurmdbd lacks records", given(backlog(fact.Known(2))), "slurmdbd", "2 accounting records", nil},
		{"a backlog that cannot be read is not empty", given(backlog(fact.Failed[int](errUnread))), "slurmctld", "whether slurmdbd has every record", nil},
		{"a queue that cannot be read is not empty", given(silent), "slurmctld", "it does not answer, and may have jobs", nil},
		{"slurmctld is stopped for a restore", given(down, unsettled), "slurmctld", "it is stopped for a restore", nil},
		{"on shared storage a stopped slurmctld is started", given(shared, down), "slurmctld", "may have jobs", []string{"TakeBack"}},
		{"a masked one is not", given(shared, masked), "slurmctld", "may have jobs", nil},
		{"nor is one whose start could convert the state", given(shared, down, halfUpgraded), "slurmctld", "if package-source gives it Slurm 24.11.5", nil},
		{"jobs came after the queue was found empty", given(queued, func(s *situation) {
			s.Record.Cleared = true
			s.StillServes = true
		}), "1 job", "job 42", nil},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := row.given.decide()

			assert.Contains(t, plan.Hold, "waiting for "+row.what+dropQueue)
			assert.Contains(t, plan.Hold, row.detail)
			assert.Equal(t, row.effects, effects(plan))
			assert.Contains(t, plan.Steps, InstallProgram{}, "the backup command must exist")
			assert.False(t, row.given.recordAfter().Cleared)
		})
	}
}

func TestUnitActsAndLooksAgain(t *testing.T) {
	for _, row := range []struct {
		name    string
		given   situation
		hold    string
		effects []string
	}{
		{"it hands control to a ready standby, with jobs and all", given(withStandby, running), "handing control over to slurmctld/1", []string{"SignSessions", "HandOver"}},
		{"it stays until that standby has taken control", given(withStandby, down, published(other)), "handing control over to slurmctld/1", nil},
		{"a slurmctld that runs on a restored state hands over too", given(withStandby, needsPromotion), "handing control over to slurmctld/1", []string{"SignSessions", "HandOver"}},
		{"a standby to which control has been handed takes it", given(asStandby, published(self)), "taking control", nil},
		{"partitions that an action has closed open before a handover", given(withStandby, queueClosed), "opening the partitions", []string{"Reopen"}},
		{"an empty queue does not count while a partition is open", given(partitionOpen), "closing the partitions", []string{"SetPartitionStates"}},
		{"the last unit stops slurmctld once every job has ended", given(job("40", slurm.Completed)), "stopping slurmctld", []string{"SignSessions", "StopIdle"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := row.given.decide()

			assert.Contains(t, plan.Hold, row.hold)
			assert.Equal(t, row.effects, effects(plan))
		})
	}
}

func TestQueuedJobsGoOnlyWithTheWholeCluster(t *testing.T) {
	began := func(ago time.Duration) change { return func(s *situation) { s.Record.Began = now.Add(-ago) } }
	undecided := func(s *situation) { s.Record.Alone = false }
	drainedBefore := func(lead time.Duration) change {
		return func(s *situation) {
			s.Slurm.Nodes[0].Flags = slurm.FlagDrain
			s.Slurm.Nodes[0].ReasonTime = s.Record.Began.Add(-lead)
		}
	}
	for _, row := range []struct {
		name           string
		given          situation
		alone, dropped bool
	}{
		{name: "the nodes are removed together with the controller", given: given(queued, modelDestroyed), dropped: true},
		{name: "they began to leave 9 seconds before it", given: given(queued, modelDestroyed, drainedBefore(9*time.Second)), dropped: true},
		{name: "they began to leave 10 seconds before it", given: given(queued, modelDestroyed, drainedBefore(10*time.Second)), alone: true},
		{name: "a pass in between saw them go", given: given(queued, modelDestroyed, func(s *situation) { s.Neighbours.ComputeStays = false }), alone: true},
		{name: "they stay so far, after 9 seconds", given: given(queued, undecided, began(9*time.Second))},
		{name: "they still stay after 10 seconds", given: given(queued, undecided, began(10*time.Second)), alone: true},
		{name: "on Juju 4 they stay as the wait begins", given: given(queued, undecided, began(0), func(s *situation) { s.DiesAtOnce = true }), alone: true},
		{name: "they are removed later", given: given(queued, nodesGo), alone: true},
	} {
		t.Run(row.name, func(t *testing.T) {
			record := row.given.recordAfter()

			assert.Equal(t, row.alone, record.Alone, "alone")
			assert.Equal(t, row.dropped, record.Cleared, "dropped")
		})
	}
}

func TestLastLookAtTheQueueGoesByTheSameJobs(t *testing.T) {
	assert.Contains(t, given().decide().Steps, StopIdle{})
	assert.Contains(t, given(modelDestroyed).decide().Steps, StopIdle{OnlyAlive: true})
}

func TestPartitionsCloseAndOpenAgainForANewUnit(t *testing.T) {
	last := given(running, func(s *situation) {
		s.Slurm.Partitions = []slurm.Partition{{Name: "up", State: slurm.PartitionUp}, {Name: "down", State: slurm.PartitionDown}, {Name: "off", State: slurm.PartitionInactive}}
	})
	closing, _ := step.Find[SetPartitionStates](last.decide().Steps)
	assert.Equal(t, map[string]slurm.PartitionState{"up": slurm.PartitionDrain, "down": slurm.PartitionInactive}, closing.States)

	joined := given(withStandby, func(s *situation) { s.Record = last.recordAfter() })
	opening, _ := step.Find[SetPartitionStates](joined.decide().Steps)
	assert.Equal(t, map[string]slurm.PartitionState{"up": slurm.PartitionUp, "down": slurm.PartitionDown}, opening.States)
	assert.Equal(t, []string{"SetPartitionStates"}, effects(joined.decide()), "the handover comes only afterwards")
	assert.Empty(t, joined.recordAfter().Closed)
}

func TestStoppedSlurmctldIsStarted(t *testing.T) {
	since := func(ago time.Duration) change { return func(s *situation) { s.Record.DownSince = now.Add(-ago) } }
	for _, row := range []struct {
		name      string
		given     situation
		starts    bool
		downSince time.Time
	}{
		{name: "not when it is first found", given: given(down), downSince: now},
		{name: "not after 29 seconds", given: given(down, since(29*time.Second)), downSince: now.Add(-29 * time.Second)},
		{name: "after 30 seconds", given: given(down, since(30*time.Second)), starts: true, downSince: now},
		{name: "not if it has come back", given: given(running, since(time.Hour))},
		{name: "not if a last backup has stopped it", given: given(down, backedUp, since(time.Hour))},
		{name: "not if it has stopped for good", given: given(down, stoppedForGood, since(time.Hour))},
		{name: "not if an upgrade has changed its packages", given: given(down, halfUpgraded, since(time.Hour))},
		{name: "not if it is masked", given: given(masked, since(time.Hour))},
		{name: "not beside the successor on shared storage", given: given(withStandby, down, published(other), since(time.Hour))},
	} {
		t.Run(row.name, func(t *testing.T) {
			assert.Equal(t, row.starts, slices.Contains(effects(row.given.decide()), "StartDaemon"))
			assert.Equal(t, row.downSince, row.given.recordAfter().DownSince)
		})
	}
}

func TestFilesThatAreHandedOver(t *testing.T) {
	files := func(id string, controllers ...conffile.Host) conffile.Files {
		files := listing(controllers...)
		files[conffile.SlurmConf] += "SlurmctldParameters=muster_conf=" + id + "\n"
		return files
	}
	onTrial := func(s *situation) {
		s.Storage.Shared.Published = state.Published{Files: files("new", self, other), Fallback: files("old", self, other)}
	}
	runs := func(id string) change { return func(s *situation) { s.Slurm.Loaded = conffile.IDs{Settings: id} } }
	for _, row := range []struct {
		name  string
		given situation
		want  state.Published
	}{
		{"they list only the successor", given(withStandby), state.Published{Files: listing(other)}},
		{"files on trial are kept if slurmctld runs them", given(withStandby, onTrial, runs("new")), state.Published{Files: files("new", other)}},
		{"they are dropped if it does not", given(withStandby, onTrial, runs("old")), state.Published{Files: files("old", other)}},
		{"they stay on trial if it does not say", given(withStandby, onTrial, silent), state.Published{Files: files("new", other), Fallback: files("old", other)}},
	} {
		t.Run(row.name, func(t *testing.T) {
			assert.Contains(t, row.given.decide().Steps, HandOver{To: other.Unit, Published: row.want})
		})
	}
}

func TestDropQueueFileFromBeforeTheRemovalDoesNotCount(t *testing.T) {
	plan := given(running, func(s *situation) { s.Record = Record{} }).decide()

	save, found := plan.Steps[0].(SaveRecord)
	require.True(t, found)
	assert.True(t, save.Begin)
	assert.Equal(t, Record{Instance: "4f1c slurmctld/0", Began: now}, save.Record)
}

func TestRecordTellsTheLaterHooksHowTheUnitWent(t *testing.T) {
	last := given().recordAfter()
	assert.True(t, last.Last)
	assert.True(t, last.QueueWasEmpty)
	assert.True(t, Facts{Record: last}.IsDecided())
	assert.False(t, Facts{Record: last, StillServes: true}.IsDecided())

	replaced := given(otherStays, released).recordAfter()
	assert.False(t, replaced.Last)
	assert.True(t, replaced.SuccessorWaits)

	assert.False(t, given(goalUnread, released).recordAfter().Last, "another unit may stay")

	standby := given(asStandby).recordAfter()
	assert.False(t, standby.SuccessorWaits)
	assert.Equal(t, []string{"192.0.2.10:6817", "192.0.2.11:6817"}, standby.Servers)
}

func accounting(units map[string]juju.Goal) model.Goal {
	listed := juju.EndpointGoal{Apps: map[string]juju.Goal{"slurmdbd": "joined"}, Units: units}
	return model.Goal{GoalState: juju.GoalState{Endpoints: map[string]juju.EndpointGoal{model.AccountingEndpoint: listed}}}
}

func TestRecordsAreAwaitedOnlyForASlurmdbdThatStays(t *testing.T) {
	alone := Facts{Record: Record{Alone: true}}
	for _, row := range []struct {
		name  string
		facts Facts
		goal  model.Goal
		want  bool
	}{
		{"its unit stays", Facts{}, accounting(map[string]juju.Goal{"slurmdbd/0": "active"}), true},
		{"its unit is being removed", alone, accounting(map[string]juju.Goal{"slurmdbd/0": "dying"}), false},
		{"its units are in another model", alone, accounting(nil), true},
		{"it had no unit before the removal", Facts{Neighbours: Neighbours{NoSlurmdbd: true}}, accounting(nil), true},
		{"its units have gone with the model", Facts{}, accounting(nil), false},
		{"none is related", alone, model.Goal{}, false},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, accountingStays(row.facts, row.goal)) })
	}
}

func TestNoteNeighbours(t *testing.T) {
	stays := func(s *situation) { s.Goal.Dying = false }
	related := []model.Relation{{}}
	notes := func(neighbours Neighbours) []step.Step { return []step.Step{SaveNeighbours{Neighbours: neighbours}} }
	for _, row := range []struct {
		name  string
		model model.Model
		want  []step.Step
	}{
		{"a compute unit stays", model.Model{Goal: given(stays).Goal, Compute: related}, notes(Neighbours{ComputeStays: true})},
		{"every compute unit is being removed", model.Model{Goal: given(stays, nodesGo).Goal, Compute: related}, notes(Neighbours{})},
		{"the compute relation is being removed", model.Model{Goal: given(stays).Goal, Compute: []model.Relation{{Dying: true}}}, notes(Neighbours{})},
		{"accounting has no unit", model.Model{Goal: given(stays).Goal, Accounting: related}, notes(Neighbours{NoSlurmdbd: true})},
		{"a unit that is being removed keeps its last note", model.Model{Goal: given().Goal}, nil},
		{"so does one that Juju does not answer", model.Model{Goal: given(goalUnread).Goal}, nil},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, NoteNeighbours(&row.model).Final) })
	}
}
