package health

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var (
	now  = time.Unix(1e9, 0)
	good = found(passed, "fine")
	bad  = found(failed, "no disk")
	moot = found(unknown, "busy")

	healthy   = State{Memory: good, Site: good, Admitted: true}
	unhealthy = State{Memory: good, Site: bad, Admitted: true}
)

func TestWhichFindingStands(t *testing.T) {
	for name, c := range map[string]struct{ before, latest, want finding }{
		"the first":                  {finding{}, moot, moot},
		"a pass outlasts a doubt":    {good, moot, good},
		"a failure outlasts a doubt": {bad, moot, bad},
		"a pass ends a failure":      {bad, good, good},
		"other words":                {bad, found(failed, "no fan"), found(failed, "no fan")},
		"other figures are no news":  {found(failed, "5 MiB"), found(failed, "17 MiB"), found(failed, "5 MiB")},
	} {
		assert.Equal(t, c.want, c.before.update(c.latest), name)
	}
}

func TestVerdict(t *testing.T) {
	deaf := notes{Slurmd: slurmdNotes{Finding: found(failed, "deaf")}}
	for name, c := range map[string]struct {
		state   State
		verdict slurmd.Health
		detail  string
	}{
		"nothing has run":          {State{}, slurmd.Unchecked, ""},
		"slurmd is not up yet":     {State{Memory: good, Site: good}, slurmd.Healthy, ""},
		"one cannot tell":          {State{Memory: moot, Site: good}, slurmd.Unchecked, "busy"},
		"a failure hides a doubt":  {State{Memory: moot, Site: bad}, slurmd.Unhealthy, "no disk"},
		"two fail, in their order": {State{Memory: good, Site: bad, notes: deaf}, slurmd.Unhealthy, "deaf; no disk"},
	} {
		assert.Equal(t, c.verdict, c.state.Verdict(), name)
		assert.Equal(t, c.detail, c.state.Detail(), name)
	}
}

func TestWhoIsToldOfARound(t *testing.T) {
	for name, c := range map[string]struct {
		before                State
		site                  finding
		mayBeDrained          bool
		admitted, slurm, unit bool
	}{
		"no change":                       {healthy, good, false, true, false, false},
		"it fails in service":             {healthy, bad, false, true, true, true},
		"it recovers":                     {unhealthy, good, false, true, true, true},
		"it fails in other words":         {unhealthy, found(failed, "no fan"), false, true, false, true},
		"it fails after a boot":           {State{}, bad, false, false, false, true},
		"it passes after a boot":          {State{}, good, false, true, false, true},
		"it was drained before that boot": {State{}, good, true, true, true, true},
	} {
		next := c.before.after(results{findings: map[string]finding{memoryName: good, siteName: c.site}, mayBeDrained: c.mayBeDrained})
		assert.Equal(t, c.admitted, next.Admitted, name)
		assert.Equal(t, c.slurm, next.SlurmOwed, name)
		assert.Equal(t, c.unit, next.WakeOwed, name)
	}
}

func TestChecksTouchOnlyTheirOwnDrain(t *testing.T) {
	drained := func(reason string) slurm.Node { return slurm.Node{Flags: slurm.FlagDrain, Reason: reason} }
	for name, c := range map[string]struct {
		state State
		node  slurm.Node
		want  membership.Action
	}{
		"unhealthy in service":      {unhealthy, slurm.Node{State: slurm.NodeIdle}, membership.Drain},
		"unhealthy, and drained":    {unhealthy, drained("bad fan"), ""},
		"healthy again":             {healthy, drained("muster: health: no disk"), membership.Undrain},
		"an operator's drain":       {healthy, drained("bad fan"), ""},
		"another drain of Muster's": {healthy, drained("muster: leaving"), ""},
		"unchecked":                 {State{}, drained("muster: health: no disk"), ""},
	} {
		action, _ := c.state.command(c.node)
		assert.Equal(t, c.want, action, name)
	}
}

func TestWhenTheCharmRunsTheChecksItself(t *testing.T) {
	assert.True(t, healthy.due("other inputs", now))
	assert.False(t, healthy.due("", now), "Slurm's rounds are enough for a healthy node")
	recent := unhealthy
	recent.CheckedAt = now.Add(-time.Minute)
	assert.False(t, recent.due("", now))
	assert.True(t, recent.due("", now.Add(2*time.Minute)))
}

func TestHowARunOfTheSitesCheckIsJudged(t *testing.T) {
	for name, c := range map[string]struct {
		code          int
		err           error
		first, second outcome
	}{
		"exit 0":            {0, nil, passed, passed},
		"exit 1":            {1, nil, failed, failed},
		"exit 255":          {255, nil, failed, failed},
		"no such program":   {127, nil, unknown, unknown},
		"it does not start": {0, assert.AnError, unknown, unknown},
		"a signal":          {-1, nil, unknown, failed},
		"a child's signal":  {139, nil, unknown, failed},
		"it hangs":          {0, context.DeadlineExceeded, unknown, failed},
	} {
		first, between := judgeSite(host.Output{ExitCode: c.code}, "", c.err, breakdowns{})
		second, _ := judgeSite(host.Output{ExitCode: c.code}, "", c.err, between)
		assert.Equal(t, c.first, first.Outcome, name)
		assert.Equal(t, c.second, second.Outcome, name)
	}
}

func TestHowMuchMemoryIsEnough(t *testing.T) {
	assert.True(t, figuresOf(14578, 15920, 1024).enough())
	assert.False(t, figuresOf(14577, 15920, 1024).enough())
	assert.EqualValues(t, 256, figuresOf(0, 2000, 1000).margin)
}

func TestWhenSlurmdIsRestartedOrFailsTheNode(t *testing.T) {
	justRepaired := slurmdNotes{Finding: good, RepairedAt: now.Add(-time.Minute)}
	longRepaired := slurmdNotes{Finding: good, RepairedAt: now.Add(-repairInterval)}
	refused := slurmdNotes{Finding: bad, RefusedBy: "7"}
	for name, c := range map[string]struct {
		before  slurmdNotes
		seen    slurmdObservation
		want    outcome
		restart bool
	}{
		"nothing is seen":              {refused, slurmdObservation{}, failed, false},
		"slurmctld is silent":          {slurmdNotes{}, slurmdObservation{pid: "7"}, "", false},
		"all is well":                  {justRepaired, slurmdObservation{pid: "7", answered: true}, passed, false},
		"it cannot sign":               {slurmdNotes{Finding: good}, slurmdObservation{pid: "7", cannotSign: true}, passed, true},
		"a restart has not helped":     {justRepaired, slurmdObservation{pid: "7", cannotSign: true}, failed, false},
		"it is time for another":       {longRepaired, slurmdObservation{pid: "7", cannotSign: true}, failed, true},
		"stale and idle":               {slurmdNotes{Finding: good}, slurmdObservation{pid: "7", answered: true, stale: true}, passed, true},
		"stale under a job":            {slurmdNotes{}, slurmdObservation{pid: "7", answered: true, stale: true, busy: true}, failed, false},
		"it refuses a configuration":   {slurmdNotes{}, slurmdObservation{pid: "7", refusal: "bad key", stale: true}, failed, false},
		"the journal has moved on":     {refused, slurmdObservation{pid: "7", answered: true, stale: true}, failed, false},
		"it has taken a configuration": {refused, slurmdObservation{pid: "8", answered: true}, passed, false},
	} {
		next, restart := c.before.after(c.seen, now)
		assert.Equal(t, c.want, next.Finding.Outcome, name)
		assert.Equal(t, c.restart, restart, name)
	}
}
