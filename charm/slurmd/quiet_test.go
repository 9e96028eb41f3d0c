package slurmd

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHowLongASilentHoldLasts(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		level      workLevel
		controller fate
		lasts      time.Duration
		mostAsks   int
	}{
		"idle":                            {idle, controllerStays, 20 * time.Second, 0},
		"unvouched, in an outage":         {unvouched, controllerStays, never, 360},
		"unvouched, with no controller":   {unvouched, controllerUnseen, 20 * time.Second, 3},
		"working":                         {working, controllerLeaves, never, 1},
		"working, and the model stays":    {working, controllerStays, never, 1},
		"reporting to one that stays":     {reporting, controllerStays, never, 360},
		"reporting to one that leaves":    {reporting, controllerLeaves, 20 * time.Second, 1},
		"reporting to one that is unseen": {reporting, controllerUnseen, 5 * time.Minute, 31},
	} {
		var quiet quietWait
		start, asks, held := time.Unix(1e9, 0), 0, time.Duration(0)
		for ; held < never; held += 10 * time.Second {
			quiet.learn(t.Context(), c.level, func(context.Context) fate { asks++; return c.controller })
			if quiet.over(start.Add(held), c.level) {
				break
			}
		}
		assert.Equal(t, c.lasts, held, name)
		assert.LessOrEqual(t, asks, c.mostAsks, name)
	}
}

func TestAControllerThatWasSeenLeavingIsNotWaitedFor(t *testing.T) {
	var quiet quietWait
	asks := 0
	leavesAndIsGone := func(context.Context) fate {
		if asks++; asks == 1 {
			return controllerLeaves
		}
		return controllerUnseen
	}
	quiet.answered(t.Context(), idle, leavesAndIsGone)
	assert.Zero(t, asks, "an idle node has no need to know")
	quiet.answered(t.Context(), working, leavesAndIsGone)
	quiet.answered(t.Context(), working, leavesAndIsGone)
	quiet.learn(t.Context(), reporting, leavesAndIsGone)

	start := time.Unix(1e9, 0)
	assert.False(t, quiet.over(start, reporting))
	assert.True(t, quiet.over(start.Add(idlePatience), reporting))
	assert.Equal(t, 1, asks)
}
