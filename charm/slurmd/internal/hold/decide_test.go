package hold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/slurm"
)

var start = time.Unix(1e9, 0)

// silent is an observation at which Slurm does not answer, and the machine shows that level of work.
func silent(level shared.Level) observation {
	step := machine.Process{PID: 20, Parent: 1, Title: "slurmstepd: [41.batch]"}
	processes := map[shared.Level][]machine.Process{shared.Reporting: {step}, shared.Working: {step, {PID: 30, Parent: 20}}}
	return observation{now: start, silence: &silence{
		err:    slurm.ErrUnreachable,
		jobs:   local.Jobs{Listed: true, Processes: processes[level]},
		slurmd: slurmdState{phase: running, neverStarted: level == shared.Idle},
	}}
}

func TestHowLongASilentHoldLasts(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		level      shared.Level
		controller controllerFate
		lasts      time.Duration
		mostAsks   int
	}{
		"idle":                            {shared.Idle, controllerStays, 20 * time.Second, 0},
		"unconfirmed, in an outage":       {shared.Unconfirmed, controllerStays, never, 360},
		"unconfirmed, with no controller": {shared.Unconfirmed, controllerUnseen, 20 * time.Second, 3},
		"working":                         {shared.Working, controllerLeaves, never, 1},
		"working, and the model stays":    {shared.Working, controllerStays, never, 1},
		"reporting to one that stays":     {shared.Reporting, controllerStays, never, 360},
		"reporting to one that leaves":    {shared.Reporting, controllerLeaves, 20 * time.Second, 3},
		"reporting to one that is unseen": {shared.Reporting, controllerUnseen, 5 * time.Minute, 31},
	} {
		var hold wait
		var result verdict
		var asks int
		var held time.Duration
		for ; held < never; held += 10 * time.Second {
			seen := silent(c.level)
			seen.now = start.Add(held)
			if hold.needsController(seen) {
				seen.controller = c.controller
				asks++
			}
			hold, result = hold.next(seen)
			require.Equal(t, c.level, result.work.Level, name)
			if result.over {
				break
			}
		}
		assert.Equal(t, c.lasts, held, name)
		assert.LessOrEqual(t, asks, c.mostAsks, name)
	}
}

func TestAControllerThatWasSeenLeavingIsNotWaitedFor(t *testing.T) {
	var hold wait
	assert.False(t, hold.needsController(observation{}), "an idle node has no need to know")
	busy := observation{jobs: []slurm.Job{{State: slurm.Running}}}
	require.True(t, hold.needsController(busy))
	busy.controller = controllerLeaves
	hold, _ = hold.next(busy)
	reporting := silent(shared.Reporting)
	reporting.controller = controllerUnseen
	assert.False(t, hold.needsController(busy))

	hold, result := hold.next(reporting)
	assert.False(t, result.over)
	reporting.now = start.Add(quietPeriod)
	_, result = hold.next(reporting)
	assert.True(t, result.over)

	reporting.controller = controllerStays
	_, result = hold.next(reporting)
	assert.False(t, result.over, "a unit has been added, which may restore the queue")
}

func TestJobsOfTheLastAnswerCountThroughASilence(t *testing.T) {
	hold, _ := wait{}.next(observation{jobs: []slurm.Job{{ID: "41", State: slurm.Running}}})
	_, result := hold.next(silent(shared.Unconfirmed))
	assert.Equal(t, shared.Reporting, result.work.Level)
	assert.Equal(t, "job 41", result.awaited().Name)
	assert.Equal(t, "requeue", result.ifCutShort())
}

func TestSessionsAreAwaitedOnceNoJobIsLeft(t *testing.T) {
	seen := observation{sessions: []string{"salloc (pid 9)"}}
	_, result := wait{awaitsSessions: true}.next(seen)
	assert.False(t, result.over)
	assert.Equal(t, "salloc (pid 9)", result.awaited().Name)
	assert.Equal(t, "leave", result.ifCutShort())

	_, result = wait{}.next(seen)
	assert.True(t, result.over, "another daemon signs for the session")
}

func TestWhenAHoldStartsSlurmd(t *testing.T) {
	for name, c := range map[string]struct {
		needsSlurmd    bool
		slurmd         slurmdState
		starts, masked bool
	}{
		"it is stopped":        {true, slurmdState{phase: stopped}, true, false},
		"it is masked":         {true, slurmdState{phase: stopped, masked: true}, false, true},
		"systemd restarts it":  {true, slurmdState{phase: starting}, false, false},
		"systemd cannot tell":  {true, slurmdState{}, false, false},
		"another daemon signs": {false, slurmdState{phase: stopped}, false, false},
	} {
		seen := silent(shared.Unconfirmed)
		seen.silence.slurmd = c.slurmd
		_, result := wait{needsSlurmd: c.needsSlurmd}.next(seen)
		assert.Equal(t, c.starts, result.startSlurmd, name)
		assert.Equal(t, c.masked, result.masked, name)
	}
}

func TestWhenAHoldIsStalled(t *testing.T) {
	withSession := silent(shared.Reporting)
	withSession.sessions = []string{"salloc"}
	answered := observation{now: start.Add(time.Minute), jobs: []slurm.Job{{State: slurm.Running}}}
	for name, c := range map[string]struct {
		earlier []observation
		last    observation
		stalled bool
	}{
		"a result waits":           {[]observation{silent(shared.Working)}, silent(shared.Reporting), true},
		"the node looks idle":      {[]observation{silent(shared.Unconfirmed)}, silent(shared.Unconfirmed), true},
		"a job runs":               {[]observation{silent(shared.Working)}, silent(shared.Working), false},
		"a session runs":           {[]observation{withSession}, withSession, false},
		"Slurm has answered since": {[]observation{silent(shared.Working), answered}, silent(shared.Reporting), false},
	} {
		var hold wait
		for _, seen := range c.earlier {
			hold, _ = hold.next(seen)
		}
		c.last.now = start.Add(5 * time.Minute)
		_, result := hold.next(c.last)
		assert.Equal(t, c.stalled, result.stalled, name)
	}
}

func TestWhichReasonsAHoldReplaces(t *testing.T) {
	hold := wait{reason: "muster: leaving"}
	assert.True(t, hold.needsDrain(slurm.Node{State: slurm.NodeIdle, Reason: "muster: leaving"}), "it has been resumed")
	for reason, replaced := range map[string]bool{"muster: health": true, "muster: leaving": false, "muster: lost": false, "bad fan": false} {
		assert.Equal(t, replaced, hold.needsDrain(slurm.Node{Flags: slurm.FlagDrain, Reason: reason}), reason)
	}
}

func TestOperatorsReasonStaysWhenAHoldIsCutShort(t *testing.T) {
	assert.Equal(t, "bad fan", downReason(slurm.Node{Flags: slurm.FlagDrain, Reason: "bad fan"}, "released"))
	assert.Equal(t, "muster: leaving: released", downReason(slurm.Node{Flags: slurm.FlagDrain, Reason: "muster: leaving"}, "released"))
}

func TestWhenASilentNodeMayBePartOfAJob(t *testing.T) {
	for name, c := range map[string]struct {
		silence silence
		want    bool
	}{
		"nothing is known":             {silence{}, true},
		"slurmd is stopped":            {silence{slurmd: slurmdState{phase: stopped}}, true},
		"slurmd has not run this boot": {silence{slurmd: slurmdState{phase: stopped, neverStarted: true}}, false},
		"slurmd cannot start":          {silence{slurmd: slurmdState{phase: starting}}, true},
		"slurmctld turns slurmd away":  {silence{slurmd: slurmdState{phase: starting, turnedAway: true}}, false},
		"slurmctld refuses the key":    {silence{err: slurm.ErrNotAuthenticated, slurmd: slurmdState{phase: running}}, false},
		"slurmd cannot sign":           {silence{err: slurm.ErrCannotSign, slurmd: slurmdState{phase: running}}, true},
	} {
		assert.Equal(t, c.want, c.silence.mayBeAllocated(), name)
	}
}

func TestOnlyADrainedNodeWithoutJobsIsEmpty(t *testing.T) {
	drained := slurm.Node{State: slurm.NodeIdle, Flags: slurm.FlagDrain}
	assert.True(t, isEmpty(drained, []slurm.Job{{State: slurm.Completed}}))
	assert.False(t, isEmpty(drained, []slurm.Job{{State: slurm.Running}}))
	assert.False(t, isEmpty(slurm.Node{State: slurm.NodeIdle}, nil))
}

func TestWhichEarlierWorkBlocksATakeover(t *testing.T) {
	assert.True(t, blocksTakeover(shared.Working, false))
	assert.True(t, blocksTakeover(shared.Reporting, true))
	assert.False(t, blocksTakeover(shared.Reporting, false), "that cluster's controller may never answer")
	assert.False(t, blocksTakeover(shared.Idle, true))
}
