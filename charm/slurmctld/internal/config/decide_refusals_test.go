package config

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
)

// refuse has slurmctld refuse what a pass would load, and returns what the next pass resolves. It then ends the hook.
func (g *given) refuse(t *testing.T, refusal Refusal) Resolved {
	t.Helper()
	wanted := g.render(t, membership.Layout{})
	refusal.Cause = "fatal: no"
	refusal.Load = &Load{How: Reconfigure, Trial: wanted.Trial, New: Configuration{Files: wanted.Files}}
	g.Loads.Refusal = &refusal
	resolved := g.resolve(t)
	g.Disk.Settings = resolved.Record
	g.Loads = Loads{}
	return resolved
}

func TestRefusalIsBlamedOnTheOneOptionOnTrial(t *testing.T) {
	resolved := edits{had("KillWait=7"), asks("KillWait=9")}.apply().refuse(t, Refusal{RolledBack: true})
	assert.Equal(t, "KillWait=7", resolved.Values.SlurmConf.Text)
	assert.Equal(t, 1, resolved.Rejected)
	assertSays(t, "blocked: slurm-conf-parameters: fatal: no (its last good value stays in force)", resolved.Problems)
}

func TestNoOptionIsBlamedIfTheOldFilesFailToo(t *testing.T) {
	resolved := edits{asks("KillWait=9")}.apply().refuse(t, Refusal{FallbackFailed: true})
	assert.Empty(t, resolved.Record.Refused)
}

func TestOptionsThatAreRefusedTogetherAreTriedOneAtATime(t *testing.T) {
	g := edits{asks("KillWait=9"), asksCgroup("ConstrainSwapSpace=no")}.apply()
	first := g.refuse(t, Refusal{RolledBack: true})
	assert.Empty(t, first.Problems)
	assert.Equal(t, []state.Option{SlurmConfOption}, first.Trial)
	assert.Empty(t, first.Values.Cgroup.Text)
	assert.True(t, first.Postponed)

	second := g.refuse(t, Refusal{RolledBack: true})
	assertSays(t, "blocked: slurm-conf-parameters: fatal: no", second.Problems)
	assert.Equal(t, []state.Option{CgroupOption}, second.Trial)
	assert.False(t, second.Postponed)
}

func TestFilesThatAreRefusedWithNoOptionOnTrialWaitForAnotherRunOfSlurmctld(t *testing.T) {
	g := edits{}.apply()
	g.refuse(t, Refusal{RolledBack: true})
	wanted := g.render(t, membership.Layout{})
	assertSays(t, "blocked: slurmctld refused the new slurm.conf and runs the old one: fatal: no", wanted.RefusalProblems(g.Slurm))

	g.Slurm.Started = now
	assert.Empty(t, wanted.RefusalProblems(g.Slurm))
}

func TestRefusedValueIsTriedAgainOnlyIfSomethingHasChanged(t *testing.T) {
	databaseReturns := func(g *given) { g.Checks.Database.Err = nil }
	nothing := func(*given) {}
	for _, test := range []struct {
		name      string
		atRefusal edits
		then      edit
		want      bool
	}{
		{"not in the next hook", nil, nothing, false},
		{"not for a new node", nil, nodeInService, false},
		{"once the option changes", nil, asks("KillWait=10"), true},
		{"once another option changes", nil, asksCgroup("ConstrainSwapSpace=no"), true},
		{"once Slurm is upgraded", nil, func(g *given) { g.SlurmVersion = "26.11.1" }, true},
		{"not if the database was up at the time", edits{accountingIsOn}, nothing, false},
		{"not while the database stays down", edits{accountingIsOn, databaseIsDown}, nothing, false},
		{"once the database returns", edits{accountingIsOn, databaseIsDown}, databaseReturns, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := append(test.atRefusal, asks("KillWait=9")).apply()
			g.refuse(t, Refusal{RolledBack: true})
			test.then(g)
			assert.Equal(t, test.want, slices.Contains(g.resolve(t).Trial, SlurmConfOption))
		})
	}
}
