package nodes

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const ownVersion = "25.11.2"

var errUnreadable = errors.New("cannot run relation-get")

// relatedModel has the application c, whose unit c/0 has published a good node.
func relatedModel() *model.Model {
	unit := model.RelatedUnit{Name: "c/0", Joined: true, Node: slurmd.Node{Version: 1, Name: "c-0", SlurmVersion: ownVersion, Launches: true}}
	return &model.Model{Compute: []model.Relation{
		{Endpoint: model.ComputeEndpoint, App: "c", ID: 4, Partition: slurmd.Partition{Version: 1}, Units: []model.RelatedUnit{unit}},
	}}
}

// sorted is where [ReadCompute] has put the units and the applications. Each field is a list with spaces.
type sorted struct{ members, undecided, setAside string }

func sortedBy(c Compute) sorted {
	var members, aside []string
	for _, app := range c.Applications {
		for _, member := range app.Members {
			members = append(members, member.Unit)
		}
	}
	for _, contradiction := range c.setAside {
		aside = append(aside, contradiction.Subject)
	}
	undecided := slices.Concat(c.UndecidedPartitions, c.UndecidedUnits)
	return sorted{members: strings.Join(members, " "), undecided: strings.Join(undecided, " "), setAside: strings.Join(aside, " ")}
}

func TestUnitWithoutAUsableNodeIsNeverTakenForGone(t *testing.T) {
	member := sorted{members: "c/0"}
	undecided := sorted{undecided: "c/0"}
	setAside := sorted{undecided: "c/0", setAside: "c/0"}
	byHostname := func(name string) func(*model.RelatedUnit) {
		return func(u *model.RelatedUnit) {
			u.Node.ByHostname = true
			u.Node.Name = name
		}
	}
	for _, test := range []struct {
		name string
		edit func(*model.RelatedUnit)
		want sorted
	}{
		{"a good node is a member", func(*model.RelatedUnit) {}, member},
		{"a unit that has published nothing is undecided", func(u *model.RelatedUnit) { u.Node = slurmd.Node{} }, undecided},
		{"an unreadable databag is undecided", func(u *model.RelatedUnit) { u.Err = errUnreadable }, undecided},
		{"a malformed databag is set aside", func(u *model.RelatedUnit) { u.Err = model.MalformedError("is malformed") }, setAside},
		{"another unit's node name is set aside", func(u *model.RelatedUnit) { u.Node.Name = "c-1" }, setAside},
		{"a hostname may be the name", byHostname("r1n01"), member},
		{"a hostname that is no node name is set aside", byHostname("r1 State=UP"), setAside},
		{"an older Slurm is a member", func(u *model.RelatedUnit) { u.Node.SlurmVersion = "24.11.5" }, member},
		{"a later patch of the same release is a member", func(u *model.RelatedUnit) { u.Node.SlurmVersion = "25.11.9" }, member},
		{"a newer release is set aside", func(u *model.RelatedUnit) { u.Node.SlurmVersion = "26.05.1" }, setAside},
		{"a node that slurm.conf cannot hold is set aside", func(u *model.RelatedUnit) { u.Invalid = errors.New("CPUs=0") }, setAside},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := relatedModel()
			test.edit(&m.Compute[0].Units[0])
			assert.Equal(t, test.want, sortedBy(ReadCompute(ComputeFacts{Model: m, SlurmVersion: ownVersion})))
		})
	}
}

func TestApplicationWithoutAUsablePartitionKeepsItsNodes(t *testing.T) {
	unpublished := func(r *model.Relation) { r.Partition = slurmd.Partition{} }
	for _, test := range []struct {
		name string
		edit func(*model.Relation)
		want sorted
	}{
		{"one that has published nothing is undecided", unpublished, sorted{undecided: "c c/0"}},
		{"an unreadable databag is undecided", func(r *model.Relation) { r.Err = errUnreadable }, sorted{undecided: "c c/0"}},
		{"a malformed databag is set aside too", func(r *model.Relation) { r.Err = model.MalformedError("is malformed") }, sorted{undecided: "c c/0", setAside: "c"}},
		{"one without units is not waited for", func(r *model.Relation) { *r = model.Relation{App: "c"} }, sorted{}},
		{"one whose units are unknown is waited for", func(r *model.Relation) { *r = model.Relation{App: "c", Unsure: errUnreadable} }, sorted{undecided: "c"}},
		{"a dying relation has no members", func(r *model.Relation) { r.Dying = true }, sorted{}},
		{"a name that Slurm reserves is set aside", func(r *model.Relation) { r.App = "default" }, sorted{setAside: "default"}},
		{"one in another model is set aside", func(r *model.Relation) { r.Unsure = juju.ErrCrossModel }, sorted{setAside: "c"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := relatedModel()
			test.edit(&m.Compute[0])
			assert.Equal(t, test.want, sortedBy(ReadCompute(ComputeFacts{Model: m, SlurmVersion: ownVersion})))
		})
	}
}

func TestListOfUnitsIsTrustedOnlyIfItIsComplete(t *testing.T) {
	unsureRelation := func(err error) *model.Model {
		return &model.Model{Compute: []model.Relation{{Endpoint: "slurmd", App: "c", ID: 4, Unsure: err}}}
	}
	for _, test := range []struct {
		name  string
		facts ComputeFacts
		want  string
	}{
		{"a relation can be trusted", ComputeFacts{Model: relatedModel()}, ""},
		{"goal-state has failed", ComputeFacts{Model: &model.Model{Goal: model.Goal{Err: errors.New("timeout"), Dying: true}}}, "cannot read goal-state: timeout"},
		{"a dying controller sees every relation go", ComputeFacts{Model: &model.Model{Goal: model.Goal{Dying: true}}}, "this unit is being removed"},
		{"a restored controller has not been related yet", ComputeFacts{Model: &model.Model{}}, "no compute application is related yet"},
		{"the last relation may end", ComputeFacts{Model: &model.Model{}, State: UnitState{Related: true}}, ""},
		{"it may have ended under an earlier primary", ComputeFacts{Model: &model.Model{}, WasRelated: true}, ""},
		{"goal-state cannot place a relation's units", ComputeFacts{Model: unsureRelation(errors.New("no entry"))}, "cannot tell who is in slurmd:4: no entry"},
		{"an application in another model stops no other", ComputeFacts{Model: unsureRelation(juju.ErrCrossModel)}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, ReadCompute(test.facts).Unsure)
		})
	}
}

func TestRelationThatOnlyGoalStateListsIsComingOrHasEnded(t *testing.T) {
	listing := func(app juju.Goal) model.Goal {
		endpoint := juju.EndpointGoal{Apps: map[string]juju.Goal{"c": app}, Units: map[string]juju.Goal{"c/0": "active", "c/1": "dying", "cc/0": "active"}}
		return model.Goal{GoalState: juju.GoalState{Endpoints: map[string]juju.EndpointGoal{model.ComputeEndpoint: endpoint}}}
	}
	known := []string{"c"}
	for _, test := range []struct {
		name             string
		goal             model.Goal
		known, wantKnown []string
		undecided        string
	}{
		{"one that no hook has announced is coming, with its staying units", listing("joined"), nil, nil, "c c/0"},
		{"a dying one is not coming", listing("dying"), nil, nil, ""},
		{"one that a hook has announced has ended", listing("joined"), known, known, ""},
		{"it is forgotten once goal-state drops it", model.Goal{}, known, nil, ""},
		{"it is not forgotten while goal-state fails", model.Goal{Err: errUnreadable}, known, known, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := ComputeFacts{Model: &model.Model{Goal: test.goal}, State: UnitState{Related: true, KnownApps: test.known}}
			assert.Equal(t, sorted{undecided: test.undecided}, sortedBy(ReadCompute(f)))
			plan := FollowOnStandby(f)
			assert.Equal(t, []step.Step{SaveUnitState{State: UnitState{Related: true, KnownApps: test.wantKnown}}}, plan.Final)
			assert.Equal(t, test.wantKnown != nil, plan.LookAgain > 0, "a standby looks again")
		})
	}
}

func TestDepartureThatTheModelLacksMakesItTooOld(t *testing.T) {
	for _, test := range []struct {
		name string
		node slurm.Node
		want bool
	}{
		{"a staying unit has begun to leave", slurm.Node{Name: "c-0", Reason: "muster: leaving"}, true},
		{"its relation has been removed", slurm.Node{Name: "c-0", Reason: membership.UnrelatedReason(4)}, true},
		{"Slurm has added to the reason", slurm.Node{Name: "c-0", Reason: "muster: leaving : Not responding"}, true},
		{"a departure that the model shows is not new", slurm.Node{Name: "c-1", Reason: "muster: leaving"}, false},
		{"another cause is no departure", slurm.Node{Name: "c-0", Reason: "muster: health: no disk"}, false},
		{"an operator's words are no departure", slurm.Node{Name: "c-0", Reason: "leaving"}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, ShowsNewDeparture(relatedModel(), []slurm.Node{test.node}))
		})
	}
}

func TestReservationsAreReadOnlyIfANodeMayBeLeaving(t *testing.T) {
	for count, want := range map[int]bool{1: false, 2: true} {
		reading := &live.Slurm{Observed: membership.Observed{Known: true, Nodes: make([]slurm.Node, count)}}
		assert.Equal(t, want, NeedsReservations(relatedModel(), reading, membership.Ledger{}), "%d nodes for one unit", count)
	}
}

func TestWhoIsWantedInTheCluster(t *testing.T) {
	drained := func(reason string) []slurm.Node {
		return []slurm.Node{{Name: "c-0", Flags: slurm.FlagDrain, Reason: reason}}
	}
	defined := membership.Layout{Nodes: []membership.LayoutNode{{Name: "c-0"}}}
	for _, test := range []struct {
		name               string
		seen               []slurm.Node
		defined            membership.Layout
		misfit             string
		members, undecided int
	}{
		{name: "a member is wanted", members: 1},
		{name: "its own drain shows that its relation has ended", seen: drained(membership.UnrelatedReason(4))},
		{name: "the end of an earlier relation does not count", seen: drained(membership.UnrelatedReason(3)), members: 1},
		{name: "a new misfit is kept out", misfit: "it is in a container", undecided: 1},
		{name: "a misfit that is in the cluster may have jobs, and stays", misfit: "it is in a container", defined: defined, members: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			want := desire(Facts{
				Compute: ReadCompute(ComputeFacts{Model: relatedModel(), SlurmVersion: ownVersion}),
				Slurm:   &live.Slurm{Observed: membership.Observed{Known: true, Nodes: test.seen}},
				Defined: test.defined,
				Misfit:  func(string) (string, string) { return test.misfit, "remove it" },
			})
			assert.True(t, want.Complete)
			assert.Len(t, want.Members, test.members)
			assert.Len(t, want.UndecidedUnits, test.undecided)
		})
	}
}

func TestNoNodeLeavesWhileTheListOfUnitsIsUnsure(t *testing.T) {
	unsure := ReadCompute(ComputeFacts{Model: &model.Model{Goal: model.Goal{Err: errUnreadable}}})
	assert.False(t, desire(Facts{Compute: unsure, Slurm: &live.Slurm{}}).Complete)
}
