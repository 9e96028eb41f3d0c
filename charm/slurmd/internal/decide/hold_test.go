package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/slurm"
)

var start = time.Unix(1e9, 0)

// silentLook is one at which Slurm does not answer, and the machine shows that level of work.
func silentLook(level Level) Look {
	look := Look{Now: start, Err: slurm.ErrUnreachable, Slurmd: Slurmd{Running: true, NeverStarted: level == Idle}}
	step := machine.Process{PID: 20, Parent: 1, Title: "slurmstepd: [41.batch]"}
	look.Machine.Processes = map[Level][]machine.Process{Reporting: {step}, Working: {step, {PID: 30, Parent: 20}}}[level]
	return look
}

func TestHowLongASilentHoldLasts(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		level      Level
		controller Controller
		lasts      time.Duration
		mostAsks   int
	}{
		"idle":                            {Idle, ControllerStays, 20 * time.Second, 0},
		"unconfirmed, in an outage":       {Unconfirmed, ControllerStays, never, 360},
		"unconfirmed, with no controller": {Unconfirmed, ControllerUnseen, 20 * time.Second, 3},
		"working":                         {Working, ControllerLeaves, never, 1},
		"working, and the model stays":    {Working, ControllerStays, never, 1},
		"reporting to one that stays":     {Reporting, ControllerStays, never, 360},
		"reporting to one that leaves":    {Reporting, ControllerLeaves, 20 * time.Second, 3},
		"reporting to one that is unseen": {Reporting, ControllerUnseen, 5 * time.Minute, 31},
	} {
		var hold Hold
		var verdict Verdict
		asks, held := 0, time.Duration(0)
		for ; held < never; held += 10 * time.Second {
			look := silentLook(c.level)
			if look.Now = start.Add(held); hold.NeedsController(look) {
				look.Controller, asks = c.controller, asks+1
			}
			hold, verdict = hold.Next(look)
			if require.Equal(t, c.level, verdict.Work.Level, name); verdict.Over {
				break
			}
		}
		assert.Equal(t, c.lasts, held, name)
		assert.LessOrEqual(t, asks, c.mostAsks, name)
	}
}

func TestAControllerThatWasSeenLeavingIsNotWaitedFor(t *testing.T) {
	var hold Hold
	assert.False(t, hold.NeedsController(Look{}), "an idle node has no need to know")
	busy := Look{Jobs: []slurm.Job{{State: slurm.Running}}}
	require.True(t, hold.NeedsController(busy))
	busy.Controller = ControllerLeaves
	hold, _ = hold.Next(busy)
	silent := silentLook(Reporting)
	silent.Controller = ControllerUnseen
	assert.False(t, hold.NeedsController(busy))

	hold, verdict := hold.Next(silent)
	assert.False(t, verdict.Over)
	silent.Now = start.Add(IdlePatience)
	_, verdict = hold.Next(silent)
	assert.True(t, verdict.Over)

	silent.Controller = ControllerStays
	_, verdict = hold.Next(silent)
	assert.False(t, verdict.Over, "a unit has been added, which may restore the queue")
}

func TestWhenAHoldIsStalled(t *testing.T) {
	withSession := silentLook(Reporting)
	withSession.Sessions = []string{"salloc"}
	answered := Look{Now: start.Add(time.Minute), Jobs: []slurm.Job{{State: slurm.Running}}}
	for name, c := range map[string]struct {
		earlier []Look
		last    Look
		stalled bool
	}{
		"a result waits":           {[]Look{silentLook(Working)}, silentLook(Reporting), true},
		"the node looks idle":      {[]Look{silentLook(Unconfirmed)}, silentLook(Unconfirmed), true},
		"a job runs":               {[]Look{silentLook(Working)}, silentLook(Working), false},
		"a session runs":           {[]Look{withSession}, withSession, false},
		"Slurm has answered since": {[]Look{silentLook(Working), answered}, silentLook(Reporting), false},
	} {
		var hold Hold
		for _, look := range c.earlier {
			hold, _ = hold.Next(look)
		}
		c.last.Now = start.Add(5 * time.Minute)
		_, verdict := hold.Next(c.last)
		assert.Equal(t, c.stalled, verdict.Stalled, name)
	}
}

func TestWhichReasonsAHoldReplaces(t *testing.T) {
	hold := Hold{Reason: "muster: leaving"}
	assert.True(t, hold.NeedsDrain(slurm.Node{State: slurm.NodeIdle, Reason: "muster: leaving"}), "it has been resumed")
	for reason, replaced := range map[string]bool{"muster: health": true, "muster: leaving": false, "muster: lost": false, "bad fan": false} {
		assert.Equal(t, replaced, hold.NeedsDrain(slurm.Node{Flags: slurm.FlagDrain, Reason: reason}), reason)
	}
}

func TestOnlySlurmctldsOwnRefusalShowsThatANodeIsInNoJob(t *testing.T) {
	var look Look
	look.Slurmd.Running = true
	look.Err = slurm.ErrNotAuthenticated
	assert.False(t, look.MayBeAllocated())
	look.Err = slurm.ErrCannotSign
	assert.True(t, look.MayBeAllocated())
}
