package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/tests/contract/probe"
)

type pass = probe.Pass

const tick = "hooks/tick"

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s *suite) passes(unit string) (passes []pass) {
	for line := range strings.Lines(s.ReadFile(probe.RecordFile(unit))) {
		var p pass
		require.NoError(s.t, json.Unmarshal([]byte(line), &p))
		passes = append(passes, p)
	}
	return passes
}

// awaitPass returns the unit's first pass that fits.
func (s *suite) awaitPass(unit, what string, fits func(pass) bool) pass {
	s.t.Helper()
	return s.awaitPasses(unit, what, 0, 1, fits)[0]
}

// awaitPasses returns the passes that fit, leaving out the first skip, once there are count of them.
func (s *suite) awaitPasses(unit, what string, skip, count int, fits func(pass) bool) (found []pass) {
	s.t.Helper()
	s.Eventually(unit+" "+what, func() error {
		all := s.passes(unit)
		found = slices.DeleteFunc(slices.Clone(all[skip:]), func(p pass) bool { return !fits(p) })
		return expect(len(found) >= count, "its last passes are %+v", all[max(0, len(all)-3):])
	})
	return found
}

func (s *suite) awaitUnit(name string, want Unit) {
	s.t.Helper()
	s.Eventually(name+" shows its status", func() error {
		unit := s.Unit(name)
		return expect(reflect.DeepEqual(want, unit), "it is %+v, not %+v", unit, want)
	})
}

// publish has the giver publish a text, and waits until the taker has seen it.
func (s *suite) publish(text string) {
	s.t.Helper()
	result := s.RunAction(giver, "echo", map[string]any{"text": text})
	assert.Equal(s.t, ActionResult{Results: map[string]string{"echo.text": text}, Log: []string{"-echoing"}}, result)
	s.awaitPass(taker, "sees the text", func(p pass) bool { return p.Texts[giver] == text })
}

func (s *suite) wakeUnit(unit string) error {
	return juju.Wake(s.t.Context(), host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		return s.Run(cmd.Name, cmd.Args...), nil
	})}, unit)
}

func (s *suite) timerRuns(unit string) bool {
	return s.Run("systemctl", "is-active", "juju-tick-"+strings.Replace(unit, "/", "-", 1)+".timer").ExitCode == 0
}

func isTick(p pass) bool { return p.Hook == tick }

func (s *suite) passesSeeTheModel() {
	for unit, others := range map[string][]string{giver: {follower, taker}, follower: {giver, taker}, taker: {giver, follower}} {
		want := map[string]juju.MemberState{others[0]: juju.MemberPresent, others[1]: juju.MemberPresent}
		s.awaitPass(unit, "sees the others", func(p pass) bool {
			return maps.Equal(want, p.Members) && p.Own == "first" && (unit != taker || p.Taken == "first")
		})
	}
	s.awaitUnit(giver, Unit{Status: "active: -ready", AppStatus: "active: port 8080", Version: "1.2", Ports: []string{"8080/tcp"}})

	var hooks []string
	for _, p := range s.passes(giver) {
		hooks = append(hooks, strings.TrimPrefix(p.Hook, "hooks/"))
	}
	once := []string{"install", "leader-elected", "start"}
	assert.Equal(s.t, once, slices.DeleteFunc(hooks, func(hook string) bool { return !slices.Contains(once, hook) }))
}

func (s *suite) actions() {
	s.publish("-a 'b' \"c\": {d}\n\t# é \u0085 \U0001F600 $HOME")

	failed := s.RunAction(giver, "echo", map[string]any{"text": "dropped", "fail": true})
	assert.Equal(s.t, ActionResult{Failed: true, Message: "-told to fail", Results: map[string]string{"echo.text": "dropped"}, Log: []string{"-echoing"}}, failed)
	s.script(giver, query("state-get text").matches(`^"-a 'b'`))
}

func (s *suite) changesArrive() {
	s.Configure("giver", map[string]string{"password": "second", "port": "8081"})
	changed := s.awaitPass(taker, "reads the new password", func(p pass) bool { return p.Taken == "second" })
	assert.NotEqual(s.t, "hooks/update-status", changed.Hook, "a new revision must cause a hook")
	s.awaitPass(follower, "reads the new password", func(p pass) bool { return p.Own == "second" })
	s.awaitUnit(giver, Unit{Status: "active: -ready", AppStatus: "active: port 8081", Version: "1.2", Ports: []string{"8081/tcp"}})
}

func (s *suite) wake() {
	assert.False(s.t, slices.ContainsFunc(s.passes(taker), isTick), "nothing has asked for a timed pass")
	require.NoError(s.t, s.wakeUnit(taker))
	s.awaitPass(taker, "is woken", isTick)
	assert.Error(s.t, s.wakeUnit("other/0"))

	// The action's pass asks for a timed pass, which asks for another while it is still running.
	before := len(s.passes(taker))
	s.RunAction(taker, "echo", map[string]any{"text": "again", "again": 2})
	s.awaitPasses(taker, "runs further passes", before, 2, isTick)
	assert.False(s.t, s.timerRuns(taker))
}

func (s *suite) failedTick() {
	s.WriteFile(probe.FailFile, "1")
	require.NoError(s.t, s.wakeUnit(taker))
	s.awaitPass(taker, "fails a timed pass", func(p pass) bool { return p.Failed })
	s.script(taker,
		query("state-get text").prints(`"again"`),
		query("secret-info-get --label stray").fails(1, `not found`),
	)
	s.Eventually("the timer will repeat the pass, as Juju does not", func() error {
		if s.timerRuns(taker) {
			return nil
		}
		// A late hook has succeeded since, and stopped the timer.
		return errors.Join(errors.New("there is no timer"), s.wakeUnit(taker))
	})
	s.RemoveFile(probe.FailFile)
	s.Eventually("the failure is in the log", func() error {
		return expect(strings.Contains(s.Log(), `cannot reconcile error="told to fail"`), "it has %s", s.Log())
	})
}

func (s *suite) timer() {
	before := len(s.passes(taker))
	s.Configure("taker", map[string]string{"requeue": "2s"})
	s.awaitPasses(taker, "has the new config", before, 1, func(p pass) bool { return p.Hook == "hooks/config-changed" })
	s.awaitPasses(taker, "runs timed passes", len(s.passes(taker)), 3, isTick)

	s.Configure("taker", map[string]string{"requeue": "0s", "coalesce": "true"})
	s.Eventually("the timer has stopped", func() error { return expect(!s.timerRuns(taker), "it runs") })
}

// coalescing does not check which hooks are put off, since that depends on the machine's speed.
func (s *suite) coalescing() {
	s.publish("first of a burst")
	s.publish("last of a burst")
}

func (s *suite) reboot() {
	s.Configure("taker", map[string]string{"requeue": "3s"})
	s.WriteFile(probe.RebootFile, "1")
	s.AwaitReboot()
	s.awaitPasses(taker, "starts again", 0, 2, func(p pass) bool { return p.Hook == "hooks/start" })
	s.awaitPasses(taker, "still runs timed passes", len(s.passes(taker)), 1, isTick)
}

// departure checks what other units see of a unit that waits in the first hook of its removal.
func (s *suite) departure() {
	release := s.AddUnitApart("giver")
	lists := func(unit, endpoint string) bool {
		id := s.script(unit, tool("relation-ids", endpoint).matches(endpoint))[0]
		return strings.Contains(s.script(unit, tool("relation-list -r", id).matches("/"))[0], leaver)
	}
	s.Eventually(leaver+" has joined", func() error { return expect(lists(taker, "take") && lists(giver, "peers"), "it has not") })
	s.RemoveUnit(leaver)
	s.Eventually(leaver+" waits", func() error {
		status := s.Unit(leaver).Status
		return expect(status == "maintenance: "+probe.Staying, "it is %s", status)
	})
	s.script(taker, query("goal-state").matches(`"`+leaver+`":\{"status":"dying"`))

	hasLeft := func() error { return expect(!lists(taker, "take"), "it is still listed") }
	if s.Major() == 3 {
		s.Eventually("the others are told at once", hasLeft)
	} else {
		s.publish("a hook after the removal began")
		assert.Error(s.t, hasLeft(), "the others are not told yet")
	}
	release()
	s.awaitUnit(leaver, Unit{})
	s.Eventually("the others have been told", hasLeft)
	if s.Major() == 3 {
		s.Eventually("no peer lingers", func() error { return expect(!lists(giver, "peers"), "it is still listed") })
	}
}

func (s *suite) removal() {
	s.Configure("giver", map[string]string{"requeue": "1h"})
	s.Eventually("the follower has a timer", func() error { return expect(s.timerRuns(follower), "it has none") })
	s.RemoveUnit(follower)
	s.awaitUnit(follower, Unit{})
	first := s.awaitPass(follower, "has torn down", func(p pass) bool { return p.TearingDown })
	assert.Contains(s.t, first.Hook, "-relation-departed")
	if s.Major() == 3 {
		// Juju 4 does not wait for the last two.
		var hooks []string
		for _, p := range s.passes(follower) {
			if p.TearingDown && !isTick(p) {
				hooks = append(hooks, strings.TrimPrefix(p.Hook, "hooks/"))
			}
		}
		// The relations' hooks come in any order.
		for own, other := range map[string]string{"give-": "peers-", "peers-": "give-"} {
			assert.Equal(s.t, []string{own + "relation-departed", own + "relation-broken", "stop", "remove"},
				slices.DeleteFunc(slices.Clone(hooks), func(hook string) bool { return strings.HasPrefix(hook, other) }))
		}
	}
	assert.False(s.t, s.timerRuns(follower))
	assert.Error(s.t, s.wakeUnit(follower), "its services must be gone")
	s.awaitPasses(taker, "has lost the follower", len(s.passes(taker)), 1, func(p pass) bool {
		return maps.Equal(p.Members, map[string]juju.MemberState{giver: juju.MemberPresent})
	})

	s.RemoveRelation("giver:give", "taker:take")
	s.Eventually("the taker stays in the dying relation", func() error {
		status := s.Unit(taker).Status
		return expect(status == "maintenance: "+probe.Staying, "it is %s", status)
	})
	s.ForceRemoveRelation("giver:give", "taker:take")
	broken := s.awaitPass(taker, "has lost the relation", func(p pass) bool { return p.Hook == "hooks/take-relation-broken" })
	assert.Empty(s.t, broken.Members)
	assert.False(s.t, broken.TearingDown)
	// The hook could not read its other endpoints' addresses, so the timer finishes its work.
	s.awaitPasses(taker, "has made up for the hook", len(s.passes(taker)), 1, func(p pass) bool { return p.Hook == "hooks/tick" && !p.Failed })
}
