package model

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
)

var listed = Goal{GoalState: juju.GoalState{Units: map[string]juju.Goal{"slurmctld/10": "active", "slurmctld/2": "waiting", "slurmctld/1": "dying"}}}

func TestFateOfAController(t *testing.T) {
	type fate struct{ stays, dying, gone bool }
	for _, row := range []struct {
		name string
		goal Goal
		unit string
		want fate
	}{
		{"a listed unit stays", listed, "slurmctld/2", fate{stays: true}},
		{"one that is being removed is not gone yet", listed, "slurmctld/1", fate{dying: true}},
		{"one that is not listed is gone", listed, "slurmctld/0", fate{gone: true}},
		{"a failed read shows none of these", Goal{Err: io.EOF}, "slurmctld/0", fate{}},
	} {
		t.Run(row.name, func(t *testing.T) {
			assert.Equal(t, row.want, fate{row.goal.Stays(row.unit), row.goal.IsDying(row.unit), row.goal.IsGone(row.unit)})
		})
	}
}

func TestStayingControllersComeOldestFirst(t *testing.T) {
	assert.Equal(t, []string{"slurmctld/2", "slurmctld/10"}, listed.StayingControllers())
}
