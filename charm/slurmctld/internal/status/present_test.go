package status

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/juju"
)

func TestOfUnit(t *testing.T) {
	summary := []string{"3 nodes", "2 jobs"}
	waiting := []juju.Status{juju.Waiting("no key")}
	long := strings.Repeat("x", maxLength-1)
	for _, row := range []struct {
		name  string
		facts Facts
		want  juju.Status
	}{
		{"without a problem it is the summary", Facts{Summary: summary}, juju.Active("3 nodes; 2 jobs")},
		{"a problem leads", Facts{Problems: waiting, Summary: summary}, juju.Waiting("no key; 3 nodes; 2 jobs")},
		{"the gravest leads, and the others are counted", Facts{Problems: []juju.Status{waiting[0], juju.Blocked("bad option")}}, juju.Blocked("bad option (and 1 more; run plan)")},
		{"a failure is a status too", Facts{Failures: []error{nil, io.EOF}}, juju.Blocked("EOF")},
		{"a node that needs an operator is not green", Facts{NeedsOperator: true, Summary: summary}, juju.Blocked("3 nodes; 2 jobs")},
		{"a unit that leaves has no summary", Facts{Leaving: true, Summary: summary}, juju.Maintenance("slurmctld is stopped")},
		{"it still shows a problem", Facts{Leaving: true, Problems: waiting}, juju.Waiting("no key")},
		{"the end of a long summary is left out", Facts{Summary: []string{"3 nodes", long}}, juju.Active("3 nodes")},
		{"a long problem is cut between characters", Facts{Problems: []juju.Status{juju.Waiting("%sé", long)}, Summary: summary}, juju.Waiting("%s... (run plan for the rest)", long)},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, OfUnit(row.facts)) })
	}
}

func TestOfApplication(t *testing.T) {
	type problems = map[string]string
	goal := model.Goal{GoalState: juju.GoalState{Units: map[string]juju.Goal{"slurmctld/0": "active", "slurmctld/1": "active", "slurmctld/2": "active"}}}
	fine := juju.Active("fine")
	for _, row := range []struct {
		name      string
		facts     ApplicationFacts
		own, want juju.Status
	}{
		{"the leader's own problem comes first", ApplicationFacts{Primary: "slurmctld/2", Problems: problems{"slurmctld/2": "b"}}, juju.Blocked("own"), juju.Blocked("own")},
		{"then the primary's", ApplicationFacts{Primary: "slurmctld/2", Problems: problems{"slurmctld/1": "a", "slurmctld/2": "b"}}, fine, juju.Blocked("b")},
		{"then a standby's, with its name", ApplicationFacts{IsPrimary: true, Problems: problems{"slurmctld/1": "a"}}, fine, juju.Blocked("slurmctld/1: a")},
		{"a unit that is gone has none", ApplicationFacts{Primary: "slurmctld/9", Problems: problems{"slurmctld/9": "a"}}, juju.Waiting("own"), juju.Waiting("own")},
		{"a primary that leads gives its own status", ApplicationFacts{IsPrimary: true}, fine, fine},
		{"a standby that leads points to the primary", ApplicationFacts{Primary: "slurmctld/2"}, fine, juju.Active("slurmctld/2 is the primary controller; see its status")},
	} {
		t.Run(row.name, func(t *testing.T) {
			row.facts.Goal = goal

			assert.Equal(t, row.want, OfApplication(row.facts, row.own))
		})
	}
}

func TestUnitIsNeverBlocked(t *testing.T) {
	assert.Equal(t, juju.Waiting("bad option"), NeverBlocked(juju.Blocked("bad option")))
	assert.Equal(t, juju.Active("3 nodes"), NeverBlocked(juju.Active("3 nodes")))
}

func TestHoldShowsTheLastFailure(t *testing.T) {
	assert.Equal(t, "waiting", OfHold("waiting", nil))
	assert.Equal(t, "waiting; EOF", OfHold("waiting", io.EOF))
}
