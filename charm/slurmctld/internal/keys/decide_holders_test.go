package keys

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestKeysStayForWhateverCanTakeNoNewOnes(t *testing.T) {
	listed := func(endpoint, unit string, goal juju.Goal) edit {
		return func(g *given) {
			g.Model.Goal.Endpoints[endpoint] = juju.EndpointGoal{Units: map[string]juju.Goal{unit: goal}}
		}
	}
	dyingController := func(unit string) edit {
		return func(g *given) { g.Model.Goal.Units = map[string]juju.Goal{unit: "dying"} }
	}
	node := func(status membership.NodeStatus) edit {
		status.Seen = &slurm.Node{Partitions: []string{"c"}}
		return func(g *given) { g.holders.Nodes = append(g.holders.Nodes, status) }
	}
	purging := func(by membership.Actor, responding bool) edit {
		return node(membership.NodeStatus{Name: "c-1", Phase: membership.PhasePurging, OutBy: by, Responding: responding})
	}
	queued := func(partition string, priority uint32) edit {
		return func(g *given) {
			g.holders.Jobs = []slurm.Job{{State: slurm.Pending, Priority: priority, Partitions: []string{partition}}}
		}
	}
	stepmgrJob := func(state slurm.JobState, start time.Time) edit {
		return func(g *given) {
			g.holders.Jobs = []slurm.Job{{ID: "7", Number: 7, State: state}, {ID: "8", Number: 8, State: slurm.Running}}
			g.holders.Stepmgr = fact.Known(map[uint32]time.Time{7: start})
		}
	}
	standby := func(g *given) { g.holders.Standbys = []string{"slurmctld/1"} }
	draining := node(membership.NodeStatus{Name: "c-1", Phase: membership.PhaseDraining})
	dyingLogin := listed(model.LoginEndpoint, "login/1", "dying")
	const (
		leaving = "c-1 must finish leaving"
		unheard = "the primary has yet to hear from every unit"
	)
	for _, test := range []struct {
		name  string
		given edits
		want  string
	}{
		{"staying units hold nothing up", edits{node(membership.NodeStatus{Name: "c-0", Phase: membership.PhaseActive}), listed(model.LoginEndpoint, "login/0", "active")}, ""},
		{"an incomplete list of units does", edits{standby, func(g *given) { g.holders.Unsure = "no goal-state" }}, "no goal-state"},
		{"a standby must take the key", edits{standby, draining}, "slurmctld/1 must take the key"},

		{"a draining node has jobs", edits{draining, dyingLogin}, leaving},
		{"a unit that is being removed takes no key", edits{listed(model.ComputeEndpoint, "c/1", "dying")}, leaving},
		{"a node whose unit has just departed takes none", edits{node(membership.NodeStatus{Name: "c-1", Phase: membership.PhaseActive})}, leaving},
		{"an empty node under Muster's drain gets no job", edits{purging(membership.ByMuster, true)}, ""},
		{"it could get a job that is queued", edits{purging(membership.ByMuster, true), queued("c", 1)}, leaving},
		{"it cannot get a held job", edits{purging(membership.ByMuster, true), queued("c", 0)}, ""},
		{"it cannot get another partition's job", edits{purging(membership.ByMuster, true), queued("gpu", 1)}, ""},
		{"an operator may lift their own drain at any time", edits{purging(membership.ByOperator, true)}, leaving},
		{"a node without slurmd gets no job", edits{purging(membership.ByOperator, false), queued("c", 1)}, ""},

		{"a login unit outside its relation may have sessions", edits{dyingLogin, nodeIsLate}, "login/1 must finish joining or leaving"},
		{"so may another controller that is being removed", edits{dyingController("slurmctld/1")}, "slurmctld/1 must finish joining or leaving"},
		{"the primary does not wait for itself", edits{dyingController("slurmctld/0")}, ""},
		{"the primary checks the units too", edits{nodeIsLate, stepmgrJob(slurm.Running, now)}, unheard},
		{"relations that cannot be listed may hide units", edits{relationsUnreadable}, unheard},

		{"jobs that were not read may use stepmgr", edits{func(g *given) { g.holders.Stepmgr = fact.Failed[map[uint32]time.Time](errUnreadable) }}, errUnreadable.Error()},
		{"a stepmgr from before the keys had spread lacks them", edits{stepmgrJob(slurm.Running, now)}, "job 7 must end, since stepmgr keeps the keys that a job started with"},
		{"a later stepmgr has them", edits{stepmgrJob(slurm.Running, now.Add(time.Second))}, ""},
		{"a finished job needs none", edits{stepmgrJob(slurm.Completed, now)}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply(oldSigns)
			assert.Equal(t, test.want, WhyMustStay(g.Facts, g.holders))
		})
	}
}
