package remembered

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var earlier = peers.Remembered{Unit: "slurmctld/0", NextJobID: 5000, Drains: map[string]string{"bad fan": "compute-[0-1]"}}

// given starts from a stopped primary whose saved state is as new as what Juju remembers.
func given(changes ...func(*Facts)) Facts {
	f := Facts{
		Unit:           model.Unit{Name: "slurmctld/0"},
		Remembered:     earlier,
		Slurm:          &live.Slurm{},
		Disk:           &state.Disk{Saved: state.Saved{HasJobs: true}},
		SavedNextJobID: 5000,
	}
	for _, apply := range changes {
		apply(&f)
	}
	return f
}

func answers(f *Facts) {
	f.Slurm = &live.Slurm{NextJobID: 6999, Observed: membership.Observed{Known: true}}
}
func leader(f *Facts)            { f.Unit.Leader = true }
func noState(f *Facts)           { f.Disk.Saved.HasJobs = false }
func nothingRemembered(f *Facts) { f.Remembered = peers.Remembered{} }

func drained(name, reason string) membership.NodeStatus {
	return membership.NodeStatus{Name: name, OutBy: membership.ByOperator, Seen: &slurm.Node{Reason: reason}}
}

func TestUpdate(t *testing.T) {
	planned := &membership.Result{Nodes: []membership.NodeStatus{
		drained("compute-0", "bad disk"),
		drained("compute-1", "bad disk"),
		{Name: "compute-2", Maintenance: true},
		{Name: "compute-3", OutBy: membership.BySlurm, Seen: &slurm.Node{Reason: "Not responding"}},
	}}
	seen := peers.Remembered{Unit: "slurmctld/0", NextJobID: 6000, Related: true, Drains: map[string]string{
		"bad disk": "compute-[0-1]", "muster: maintenance": "compute-2",
	}}
	for _, row := range []struct {
		name  string
		facts Facts
		want  []step.Step
	}{
		{"the primary remembers the job ids, the operators' drains and maintenance", given(answers), []step.Step{Remember{Remembered: seen}}},
		{"the leader copies them to the application", given(answers, leader), []step.Step{Remember{Remembered: seen}, Remember{Remembered: seen, ForApplication: true}}},
		{"nothing is forgotten while slurmctld does not answer", given(leader), []step.Step{Remember{Remembered: earlier, ForApplication: true}}},
		{"an empty record does not replace the application's", given(leader, nothingRemembered), nil},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, Update(row.facts, planned, true).Final) })
	}
}

func TestNoDrainIsDroppedForItsReason(t *testing.T) {
	var planned membership.Result
	for i := range maxDrainReasons + 2 {
		planned.Nodes = append(planned.Nodes, drained(fmt.Sprint("compute-", i), fmt.Sprint("ticket ", i)))
	}

	drains := operatorDrains(&planned)

	assert.Len(t, drains, maxDrainReasons+1)
	assert.Len(t, peers.Remembered{Drains: drains}.DrainedNodes(), maxDrainReasons+2)
}

func TestRaiseJobIDs(t *testing.T) {
	// Juju's 5,000 stands for any id below 6,000, and the next must be at least 10,000 higher.
	skips := []step.Step{SkipJobIDs{Floor: 16_000}}
	for _, row := range []struct {
		name  string
		facts Facts
		want  []step.Step
	}{
		{"the same unit goes on from its own state", given(), nil},
		{"a promoted unit skips ids", given(func(f *Facts) { f.Unit.Name = "slurmctld/1" }), skips},
		{"so does a unit that has lost its state", given(noState), skips},
		{"so does one whose state is behind", given(func(f *Facts) { f.SavedNextJobID = 4999 }), skips},
		{"a slurmctld that answers has its ids already", given(noState, answers), nil},
		{"a new cluster skips none", given(noState, nothingRemembered), nil},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, RaiseJobIDs(row.facts).Steps) })
	}
}

func TestDrainsComeBackFromJujuOnlyIfTheStateIsLost(t *testing.T) {
	assert.Equal(t, map[string]string{"compute-0": "bad fan", "compute-1": "bad fan"}, StartingLedger(given(noState)).KeptDrains())
	assert.Empty(t, StartingLedger(given()).KeptDrains())
}
