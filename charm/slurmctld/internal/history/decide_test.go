package history

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var passTime = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

type (
	edit  func(*Facts)
	edits []edit
)

// apply edits a cluster whose node c-0 runs job 41, in the partition c.
func (e edits) apply() Facts {
	f := Facts{
		Now:    passTime,
		Record: fact.Known(Record{}),
		Slurm: &live.Slurm{Loaded: conffile.IDs{Layout: "1", Settings: "1"}, Observed: membership.Observed{
			Known:      true,
			Started:    passTime.Add(-time.Hour),
			Nodes:      []slurm.Node{{Name: "c-0"}},
			Partitions: []slurm.Partition{{Name: "c", State: slurm.PartitionUp}},
			Jobs:       []slurm.Job{{ID: "41", Number: 41, State: slurm.Running, Nodes: "c-0"}},
		}},
		Planned:   &membership.Result{Nodes: []membership.NodeStatus{{Name: "c-0", Phase: membership.PhaseActive, Seen: &slurm.Node{}}}},
		Primary:   "slurmctld/0",
		IsPrimary: true,
		Options:   map[string]string{"slurm-conf-parameters": "1"},
		AuthKeyID: "1",
	}
	for _, change := range e {
		change(&f)
	}
	return f
}

// after is a pass a minute after the one that has left a snapshot.
func (e edits) after(was Snapshot) Facts {
	f := e.apply()
	f.Now = passTime.Add(time.Minute)
	f.Record = fact.Known(Record{Snapshot: was})
	return f
}

func (e edits) snapshot(evicted ...uint32) Snapshot {
	snapshot, _ := Decide(e.apply(), evicted)
	return snapshot
}

// eventsOf gives each event as its kind, what it is of, and its cause.
func eventsOf(plan step.Plan) (lines []string) {
	save, _ := step.Find[Save](plan.Steps)
	for _, event := range save.Next.Latest.Events {
		head := strings.Fields(fmt.Sprint(event.Kind, " ", event.Nodes, event.Partition, " ", strings.Join(event.Jobs, ",")))
		lines = append(lines, strings.Join(head, " ")+": "+event.Cause)
	}
	return lines
}

// assertEvents expects events that begin with these texts.
func assertEvents(t *testing.T, want []string, plan step.Plan) {
	t.Helper()
	events := eventsOf(plan)
	require.Len(t, events, len(want))
	for i, event := range events {
		assert.True(t, strings.HasPrefix(event, want[i]), "%q does not begin with %q", event, want[i])
	}
}

func out(by membership.Actor, nodeState slurm.NodeState, reason string) edit {
	return func(f *Facts) {
		f.Planned.Nodes[0].OutBy = by
		f.Planned.Nodes[0].Seen = &slurm.Node{State: nodeState, Reason: reason, ReasonUser: "root"}
	}
}

func requeued(f *Facts) {
	f.Slurm.Jobs[0] = slurm.Job{ID: "41", Number: 41, State: slurm.Pending, Restarts: 1}
}

func TestEachChangeIsOneEventOnce(t *testing.T) {
	drained := out(membership.ByOperator, slurm.NodeIdle, "fan")
	unhealthy := out(membership.ByMuster, slurm.NodeIdle, "muster: health")
	lost := out(membership.ByMuster, slurm.NodeDown, "muster: lost")
	leaving := func(f *Facts) { f.Planned.Nodes[0].Phase = membership.PhaseDraining }
	moreNodes := func(f *Facts) {
		f.Slurm.Nodes = append(f.Slurm.Nodes, slurm.Node{Name: "c-1"}, slurm.Node{Name: "c-2"})
	}
	noPartition := func(f *Facts) { f.Slurm.Partitions = nil }
	partitionDrains := func(f *Facts) { f.Slurm.Partitions[0].State = slurm.PartitionDrain }
	closing := func(f *Facts) { f.Planned.Partitions = []membership.PartitionStatus{{Name: "c", Closing: true}} }
	restarted := func(f *Facts) { f.Slurm.Started = passTime }
	newSettings := func(f *Facts) { f.Slurm.Loaded.Settings = "2" }
	newOption := func(f *Facts) { f.Options["slurm-conf-parameters"] = "2" }
	newPrimary := func(f *Facts) { f.Primary = "slurmctld/1" }
	oldPrimaryStays := func(f *Facts) { f.Goal.Units = map[string]juju.Goal{"slurmctld/0": "active"} }
	tokenKey := func(key string) edit { return func(f *Facts) { f.TokenKey = key } }
	logged := func(line string) edit { return func(f *Facts) { f.Evidence.Requeues = map[uint32]string{41: line} } }
	type events = []string
	for _, test := range []struct {
		name        string
		before, now edits
		want        events
	}{
		{"no change is no event", edits{drained, requeued}, edits{drained, requeued}, nil},

		{"nodes that join together share an event", nil, edits{moreNodes}, events{"join c-[1-2]: its unit has joined"}},
		{"nodes leave slurm.conf", edits{moreNodes}, nil, events{"remove c-[1-2]: its unit has left"}},
		{"a departure names the running jobs", nil, edits{leaving}, events{"leave c-0 41: its unit was removed"}},
		{"a departed node may be taken up again", edits{leaving}, nil, events{"join c-0: a unit has taken the node up again"}},
		{"an operator's drain names the operator", nil, edits{drained}, events{"drain c-0 41: operator root: fan"}},
		{"Muster's drain gives its reason", nil, edits{unhealthy}, events{"drain c-0 41: muster: health"}},
		{"a new reason is an event", edits{unhealthy}, edits{drained}, events{"drain c-0 41: operator root: fan"}},
		{"Slurm sets a node down", nil, edits{out(membership.BySlurm, slurm.NodeDown, "Not responding")}, events{"down c-0 41: slurm: Not responding"}},
		{"a drained node goes down", edits{drained}, edits{out(membership.ByOperator, slurm.NodeDown, "fan")}, events{"down c-0 41: operator root: fan"}},
		{"an operator resumes a node", edits{drained}, nil, events{"resume c-0: an operator lifted: fan"}},
		{"a node returns by itself", edits{unhealthy}, nil, events{"resume c-0: it had been out for: muster: health"}},

		{"a partition enters slurm.conf", edits{noPartition}, nil, events{"join c: the model has this partition now"}},
		{"a partition leaves slurm.conf", nil, edits{noPartition}, events{"remove c: the model no longer has this partition"}},
		{"someone sets a partition's state", nil, edits{partitionDrains}, events{"partition c: it was set from UP to DRAIN"}},
		{"a partition closes", nil, edits{partitionDrains, closing}, events{"partition c: it is DRAIN, since the model no longer has it"}},

		{"a reconfigure names the option", nil, edits{restarted, newSettings, newOption}, events{"reconfigure: a change of slurm-conf-parameters"}},
		{"an option that slurmctld has not loaded is no event", nil, edits{newOption}, nil},
		{"the charm has settings of its own", nil, edits{restarted, newSettings}, events{"reconfigure: a change of the charm's own settings"}},
		{"a new layout is a reconfigure", nil, edits{func(f *Facts) { f.Slurm.Loaded.Layout = "2" }}, events{"reconfigure: a change of the nodes or the partitions"}},
		{"a restart by hand is seen", nil, edits{restarted}, events{"reconfigure: slurmctld was restarted or reconfigured with the same files"}},
		{"a refusal is a rollback", nil, edits{func(f *Facts) { f.Refused = []string{"fatal: no"} }}, events{"rollback: fatal: no"}},
		{"a failover is no restart", nil, edits{restarted, newPrimary, oldPrimaryStays}, events{"failover: slurmctld/1 took control from slurmctld/0, which stopped answering"}},
		{"a removal hands over control", nil, edits{newPrimary}, events{"failover: slurmctld/1 took control from slurmctld/0, which is being removed"}},
		{"a new key signs", nil, edits{func(f *Facts) { f.AuthKeyID = "2" }}, events{"rotation: an operator ran rotate-auth-key"}},
		{"a new JWT key is a rotation", edits{tokenKey("a")}, edits{tokenKey("b")}, events{"rotation: the JWT key was replaced"}},
		{"the first JWT key is none", nil, edits{tokenKey("a")}, nil},
		{"a JWT key that was not read is none", edits{tokenKey("a")}, nil, nil},

		{"Slurm does not record who asked for a requeue", nil, edits{requeued}, events{"requeue 41: its owner, an operator or its own exit code asked"}},
		{"a requeue from a drained node names it", edits{drained}, edits{drained, requeued}, events{"requeue c-0 41: someone asked Slurm to, while c-0 was out of service: fan"}},
		{"a node's failure gives the node's reason", edits{lost}, edits{lost, requeued, logged("requeue job due to failure of node c-0")},
			events{"requeue c-0 41: Slurm did, since c-0 went down: muster: lost"}},
		{"any other line of the log is quoted", nil, edits{requeued, logged("preempted")}, events{"requeue 41: Slurm did, and logged: preempted"}},
		{"a line that a user may have written is not believed", nil, edits{requeued, logged(unprovenLine)}, events{"requeue 41: the cause is not known"}},
		{"a power cut has lost jobs", nil, edits{func(f *Facts) { f.Evidence.Purged = []uint32{42, 43} }}, events{"lost 42,43: slurmctld started from a state"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			snapshot, plan := Decide(test.now.after(test.before.snapshot()), nil)
			assertEvents(t, test.want, plan)
			_, again := Decide(test.now.after(snapshot), nil)
			assert.Empty(t, again.Steps, "the next pass")
		})
	}
}

func TestHistoryBeginsWithoutAnEventForAllThatExists(t *testing.T) {
	_, plan := Decide(edits{requeued}.apply(), nil)
	assert.Equal(t, []string{"begin: the history begins here, on slurmctld/0"}, eventsOf(plan))
}

func TestNothingIsRecordedFromWhatIsUnknown(t *testing.T) {
	for name, change := range map[string]edit{
		"Slurm is silent":           func(f *Facts) { f.Slurm = &live.Slurm{} },
		"the record cannot be read": func(f *Facts) { f.Record = fact.Failed[Record](errors.New("no such disk")) },
		"the unit is a standby":     func(f *Facts) { f.IsPrimary = false },
	} {
		_, plan := Decide(edits{change}.apply(), nil)
		assert.Empty(t, plan.Steps, name)
	}
}

func TestRequeueIsPutDownToEvictOnlyForAWhile(t *testing.T) {
	onStandby := edits{func(f *Facts) { f.IsPrimary = false }}
	evicted := onStandby.snapshot(41)
	_, plan := Decide(edits{requeued}.after(evicted), nil)
	assertEvents(t, []string{"requeue 41: an operator ran the evict action"}, plan)

	f := edits{}.after(evicted)
	f.Now = passTime.Add(time.Hour)
	later, _ := Decide(f, nil)
	_, plan = Decide(edits{requeued}.after(later), nil)
	assertEvents(t, []string{"requeue 41: its owner"}, plan)
}

func TestRestoreNamesTheOwnersOfLostAndHeldJobs(t *testing.T) {
	was := edits{}.snapshot()
	was.Restored = true
	f := edits{requeued}.after(was)
	f.AuthKeyID = "2"
	f.Restore = Restore{Lost: map[string][]string{"bob": {"50"}}, Held: map[string][]string{"alice": {"41"}}, Reservations: []string{"course"}}
	snapshot, plan := Decide(f, nil)
	assertEvents(t, []string{
		"restore: an operator restored a backup, so the events since that backup are missing; it dropped or set back these reservations: course",
		"lost 50: a restore killed or forgot it; owner: bob",
		"hold 41: a restore held it, as it may have run or been held since the backup; owner: alice",
		"requeue 41: the backup had a run that has ended since",
	}, plan)
	assert.False(t, snapshot.Restored)
}

func TestOnlyRecordsOfJobsThatWereLostAreClosed(t *testing.T) {
	submitted := func(ages ...time.Duration) fact.Of[[]slurm.RunawayJob] {
		var jobs []slurm.RunawayJob
		for i, age := range ages {
			jobs = append(jobs, slurm.RunawayJob{ID: strconv.Itoa(50 + i), Number: uint32(50 + i), User: "bob", Submitted: passTime.Add(-age)})
		}
		return fact.Known(jobs)
	}
	const day = 24 * time.Hour
	for _, test := range []struct {
		name             string
		runaways         fact.Of[[]slurm.RunawayJob]
		named            []uint32
		want             []string
		closes, searches bool
	}{
		{name: "a search that is not due waits", searches: true},
		{name: "a database that does not answer is asked again", runaways: fact.Failed[[]slurm.RunawayJob](errors.New("down")), searches: true},
		{name: "a search that finds nothing ends", runaways: submitted()},
		{name: "a job from before the loss is named and closed", runaways: submitted(day), closes: true, searches: true,
			want: []string{"lost 50: slurmctld no longer has this run, so Muster closed its record in accounting; owner: bob"}},
		{name: "a job is named once", runaways: submitted(day), named: []uint32{50}, closes: true, searches: true},
		{name: "a later job was not lost", runaways: submitted(-time.Second)},
		{name: "one old record keeps all open, since closing it would lose usage", runaways: submitted(day, 29*day),
			want: []string{"lost 50,51: slurmctld no longer has this run; its record is left open"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			accounting := edits{func(f *Facts) { f.Accounting = true }}
			// A history that begins under accounting starts a search.
			was := accounting.snapshot()
			was.Search.Named = test.named
			f := accounting.after(was)
			f.Evidence.Runaways = test.runaways
			snapshot, plan := Decide(f, nil)
			assertEvents(t, test.want, plan)
			_, closes := step.Find[CloseRunaways](plan.Steps)
			assert.Equal(t, test.closes, closes, "closes")
			assert.Equal(t, test.searches, !snapshot.Search.Due.IsZero(), "the search goes on")
		})
	}
}

func TestAgeOfARemovalCountsOnlyWhileSomethingBlocksIt(t *testing.T) {
	snapshot := Snapshot{Leaving: map[string]time.Time{"c-0": passTime}, Closing: map[string]time.Time{"c": passTime.Add(-time.Hour)}}
	blockers := make([]membership.Blocker, 1)
	planned := &membership.Result{Nodes: []membership.NodeStatus{{Name: "c-0"}}, Partitions: []membership.PartitionStatus{{Name: "c"}}}
	assert.Zero(t, snapshot.BlockedSince(planned))
	planned.Nodes[0].Blockers = blockers
	assert.Equal(t, passTime, snapshot.BlockedSince(planned))
	planned.Partitions[0].Blockers = blockers
	assert.Equal(t, passTime.Add(-time.Hour), snapshot.BlockedSince(planned))
}
