package juju_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

// paced is a charm that counts its passes.
type paced struct {
	result juju.Result
	takes  time.Duration
	err    error
	passes int
}

func (p *paced) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	p.passes++
	return p.result, errors.Join(p.err, unit.Host().Clock.Sleep(ctx, p.takes))
}

// ran dispatches a hook and reports whether it ran a pass.
func (p *paced) ran(a *agent, hook string, extra vars) bool {
	before := p.passes
	require.NoError(a.t, a.dispatch("hooks/"+hook, extra, p))
	return p.passes > before
}

func (p *paced) ranForJoin(a *agent) bool {
	return p.ran(a, "db-relation-joined", vars{"JUJU_REMOTE_UNIT": "pg/1"})
}

func TestTimerFollowsRequeueAfter(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{RequeueAfter: 1500 * time.Millisecond}}
	charm.ran(a, "start", nil)
	assert.Equal(t, "2s", a.interval())
	assert.Equal(t, []string{"systemctl daemon-reload", "systemctl enable juju-tick-web-0.timer", "systemctl restart juju-tick-web-0.timer"}, a.commands)

	require.NoError(t, a.fs.Remove(timerPath))
	charm.ran(a, "update-status", nil)
	assert.Equal(t, "2s", a.interval(), "a deleted timer comes back")

	charm.result.RequeueAfter = 0
	charm.ran(a, "tick", nil)
	assert.Empty(t, a.interval())
	assert.Equal(t, []string{"systemctl disable --now juju-tick-web-0.timer"}, a.commands)

	charm.ran(a, "update-status", nil)
	assert.Empty(t, a.commands)
}

func TestTimerThatSystemdRefusedIsSetAgain(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{RequeueAfter: time.Minute}}
	a.systemdDown = true
	charm.ran(a, "start", nil)
	assert.Contains(t, a.calls[0], "cannot start the timer")

	a.systemdDown = false
	charm.ran(a, "update-status", nil)
	assert.Len(t, a.commands, 3)
}

func TestSlowPassesAreSpaced(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{RequeueAfter: 10 * time.Second}, takes: 7 * time.Second}
	charm.ran(a, "tick", nil)
	assert.Equal(t, "40s", a.interval())

	charm.takes = 8 * time.Second
	charm.ran(a, "tick", nil)
	assert.Empty(t, a.commands, "a little variation does not move the timer")

	require.NoError(t, a.dispatch("hooks/tick", nil, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		a.now = a.now.Add(time.Hour)
		return charm.result, unit.SetStatus(ctx, juju.Maintenance("installing"))
	})))
	assert.Equal(t, "10s", a.interval(), "announced work says nothing of the next pass")
}

func TestFailedTickIsTriedAgain(t *testing.T) {
	a := newAgent(t)
	charm := &paced{err: errors.New("broken")}
	require.Error(t, a.dispatch("hooks/start", nil, charm))
	assert.Empty(t, a.interval(), "Juju retries a hook")

	require.Error(t, a.dispatch("hooks/tick", nil, charm))
	assert.Equal(t, "30s", a.interval())

	charm.err = nil
	charm.ran(a, "tick", nil)
	assert.Empty(t, a.interval())
}

func TestTeardownLeavesNothingInSystemd(t *testing.T) {
	for hook, extra := range map[string]vars{
		"stop": nil, "remove": nil, "db-relation-departed": {"JUJU_DEPARTING_UNIT": "web/0"}, "db-relation-broken": nil,
	} {
		t.Run(hook, func(t *testing.T) {
			a := newAgent(t)
			charm := &paced{result: juju.Result{RequeueAfter: time.Minute}}
			charm.ran(a, "start", nil)
			require.Len(t, must(afero.ReadDir(a.fs, "/etc/systemd/system")), 3)

			a.answers["goal-state"] = `{"units":{"web/0":{"status":"dying"}}}`
			charm.ran(a, hook, extra)
			assert.Empty(t, must(afero.ReadDir(a.fs, "/etc/systemd/system")))
			charm.ran(a, "tick", nil)
			assert.Empty(t, must(afero.ReadDir(a.fs, "/etc/systemd/system")))
		})
	}
}

func TestWakeNeedsNoTimer(t *testing.T) {
	a := newAgent(t)
	wake := []string{"systemctl start --no-block juju-wake-web-0.service"}
	a.pass(func(_ context.Context, unit *juju.Unit) { unit.ReconcileAgain() })
	assert.Equal(t, wake, a.commands)
	assert.True(t, must(afero.Exists(a.fs, "/etc/systemd/system/juju-wake-web-0.service")))

	a.commands = nil
	require.NoError(t, juju.Wake(t.Context(), a.host(), "web/0"))
	assert.ErrorContains(t, juju.Wake(t.Context(), a.host(), "*"), "looks like web/0")
	assert.Equal(t, wake, a.commands)
}

func TestBurstSharesPasses(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{Coalesce: true}}
	require.True(t, charm.ranForJoin(a))

	a.now = a.now.Add(time.Second)
	require.False(t, charm.ranForJoin(a))
	assert.Equal(t, "10s", a.interval(), "a pass is due")
	require.False(t, charm.ran(a, "db-relation-departed", vars{"JUJU_REMOTE_UNIT": "pg/1", "JUJU_DEPARTING_UNIT": "pg/1"}))
	assert.Empty(t, a.calls)
	assert.Empty(t, a.commands)
	for range 8 {
		require.False(t, charm.ranForJoin(a))
	}

	a.now = a.now.Add(10 * time.Second)
	require.False(t, charm.ranForJoin(a), "the timer is about to fire")
	require.True(t, charm.ran(a, "tick", nil))
	assert.Empty(t, a.commands, "the burst may go on")

	a.now = a.now.Add(10 * time.Second)
	require.True(t, charm.ran(a, "tick", nil))
	assert.Empty(t, a.interval(), "the burst is over")
	assert.True(t, charm.ranForJoin(a))
}

func TestNewUnitsHooksShareAPass(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{Coalesce: true}}
	require.True(t, charm.ran(a, "install", nil))
	require.True(t, charm.ran(a, "db-relation-created", nil))
	for _, hook := range []string{"leader-elected", "config-changed", "start", "db-relation-changed"} {
		assert.False(t, charm.ran(a, hook, nil), hook)
	}
	assert.Equal(t, "10s", a.interval(), "a pass is due")
	require.True(t, charm.ran(a, "tick", nil))
	assert.Empty(t, a.interval(), "a short burst gets no spare pass")
	assert.True(t, charm.ran(a, "config-changed", nil), "the unit is set up")
}

func TestQuietGrowsWithThePass(t *testing.T) {
	a := newAgent(t)
	charm := &paced{result: juju.Result{Coalesce: true}, takes: 5 * time.Second}
	charm.ranForJoin(a)
	a.now = a.now.Add(20 * time.Second)
	assert.True(t, charm.ranForJoin(a))
	a.now = a.now.Add(19 * time.Second)
	assert.False(t, charm.ranForJoin(a))
}

func TestWhatIsNeverCoalesced(t *testing.T) {
	other := vars{"JUJU_REMOTE_UNIT": "pg/1"}
	for hook, extra := range map[string]vars{
		"tick": nil, "config-changed": nil, "leader-elected": nil, "secret-changed": nil, "upgrade-charm": nil, "stop": nil,
		"db-relation-created": other, "db-relation-broken": other,
		"db-relation-changed":  {"JUJU_REMOTE_APP": "pg"},
		"db-relation-departed": {"JUJU_REMOTE_UNIT": "pg/1", "JUJU_DEPARTING_UNIT": "web/0"},
	} {
		t.Run(hook, func(t *testing.T) {
			a := newAgent(t)
			charm := &paced{result: juju.Result{Coalesce: true}}
			charm.ranForJoin(a)
			assert.True(t, charm.ran(a, hook, extra))
		})
	}
}

func TestHookRunsItsOwnPassWhenInDoubt(t *testing.T) {
	for name, disturb := range map[string]func(*agent, *paced){
		"no timer can be set":  func(a *agent, _ *paced) { a.systemdDown = true },
		"the clock went back":  func(a *agent, _ *paced) { a.now = a.now.Add(-time.Hour) },
		"the memory is lost":   func(a *agent, _ *paced) { _ = a.fs.Remove(memoryPath) },
		"the charm opted out":  func(a *agent, p *paced) { p.result.Coalesce = false; p.ran(a, "config-changed", nil) },
		"the timer never came": func(a *agent, p *paced) { p.ranForJoin(a); a.now = a.now.Add(20 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			charm := &paced{result: juju.Result{Coalesce: true}}
			charm.ranForJoin(a)
			disturb(a, charm)
			assert.True(t, charm.ranForJoin(a))
		})
	}
}
