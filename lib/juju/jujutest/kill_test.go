package jujutest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// ticker asks for a pass each minute.
type ticker struct{ passes *int }

func (c ticker) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	*c.passes++
	return juju.Result{Status: juju.Active("ticking"), RequeueAfter: time.Minute}, unit.Host().Clock.Sleep(ctx, time.Second)
}

func tickerCharm(passes *int) jujutest.Charm {
	return jujutest.NewCharm(nil, ticker{passes}, "name: ticker")
}

// failures records what would have ended a test.
type failures struct {
	*testing.T
	messages []string
}

func (f *failures) Fatalf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

func TestKillAtEachStepReachesEveryStepAndFailsWithoutAKill(t *testing.T) {
	deploy := func() *jujutest.Model {
		model := jujutest.New(t, jujutest.Options{})
		model.Deploy("ticker", tickerCharm(new(int)))
		return model
	}
	whole := deploy()
	whole.Settle()
	steps := jujutest.KillAtEachStep(t, func(step int) *jujutest.Model {
		model := deploy()
		model.Unit("ticker/0").KillAt(step)
		model.Settle()
		return model
	})
	assert.Equal(t, whole.History()[0].Operations, steps)
	assert.Greater(t, steps, 1)

	recorded := &failures{T: t}
	jujutest.KillAtEachStep(recorded, func(int) *jujutest.Model { return whole })
	assert.Len(t, recorded.messages, 1)
}

func TestTimedPassesOutliveARefreshThatDropsATick(t *testing.T) {
	var passes int
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("ticker", tickerCharm(&passes))
	model.Settle()
	model.Advance(10 * time.Second)
	// A hook keeps the agent busy while the tick and the refresh arrive.
	model.BeforeOperation(func(op jujutest.Operation) {
		if op.Hook == "update-status" {
			model.BeforeOperation(nil)
			model.Refresh("ticker", tickerCharm(&passes))
			model.Advance(90 * time.Second)
		}
	})
	model.Advance(10 * time.Minute)
	assert.Contains(t, model.Unit("ticker/0").Hooks(), "upgrade-charm")

	passes = 0
	model.Advance(10 * time.Minute)
	assert.GreaterOrEqual(t, passes, 9)
}
