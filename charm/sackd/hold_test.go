package sackd

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

var srun = machinetest.Process{PID: 812, Parent: 1, Name: "srun"}

func (l *login) gone() bool { return l.Unit("login/0").Life() == jujutest.Gone }

func TestHoldLastsAsLongAsTheSessions(t *testing.T) {
	for name, leave := range map[string]func(*login){
		"unit":        func(l *login) { l.RemoveUnit("login/0") },
		"application": func(l *login) { l.RemoveApplication("login") },
		"relation and then unit": func(l *login) {
			l.RemoveRelation("login", "ctl")
			l.Advance(time.Hour)
			l.RemoveUnit("login/0")
		},
	} {
		for _, version := range []jujutest.Version{jujutest.Juju3, jujutest.Juju4} {
			l := newLoginOn(t, version)
			end := l.machine.StartProcess(srun)
			leave(l)
			l.Advance(25 * time.Hour)
			require.False(t, l.gone(), name)
			assert.True(t, l.machine.Running("sackd"), name)
			assert.Equal(t, "maintenance: waiting for srun (pid 812); to leave: `juju exec --machine 0 -- sudo touch /run/muster/release`", l.status(), name)

			end()
			l.Advance(time.Minute)
			assert.True(t, l.gone(), name)
			assert.Empty(t, l.machine.ReadFile(keys.KeySetPath), name)
		}
	}
}

func TestSessionThatBeginsAsSackdStopsIsWaitedFor(t *testing.T) {
	l := newLogin(t)
	l.machine.Exit = func(string) { l.machine.StartProcess(srun) }
	l.RemoveUnit("login/0")
	l.Advance(time.Hour)
	assert.False(t, l.gone())
	assert.True(t, l.machine.Running("sackd"))
}

func TestHoldEndsAtTheLastGoodDrainTimeout(t *testing.T) {
	l := newLogin(t)
	for _, timeout := range []string{"10m", "soon"} {
		l.SetConfig("login", jujutest.Values{"drain-timeout": timeout})
		l.Settle()
	}
	l.machine.StartProcess(srun)
	l.RemoveUnit("login/0")
	l.Advance(5 * time.Minute)
	l.Unit("login/0").Kill()
	l.Advance(4 * time.Minute)
	assert.Contains(t, l.status(), "drain-timeout runs out at ")
	assert.False(t, l.gone())
	l.Advance(2 * time.Minute)
	assert.True(t, l.gone())
}

func TestReleaseFileEndsTheHold(t *testing.T) {
	l := newLogin(t)
	l.machine.StartProcess(srun)
	l.RemoveUnit("login/0")
	l.Advance(time.Minute)
	require.NoError(t, afero.WriteFile(l.machine.FS, hold.ReleasePath, nil, 0o644))
	l.Advance(time.Minute)
	assert.True(t, l.gone())
}

func TestUnitUnrelatedByForceRunsSackdUntilItsSessionsEnd(t *testing.T) {
	l := newLogin(t)
	end := l.machine.StartProcess(srun)
	l.RemoveRelation("login", "ctl")
	l.Advance(time.Minute)
	assert.Contains(t, l.status(), "waiting for srun (pid 812); to relate again, first run: ")
	l.ForceRemoveRelation("login", "ctl")
	l.Advance(time.Hour)
	assert.Contains(t, l.status(), "waiting: needs a relation")
	assert.True(t, l.machine.Running("sackd"))

	end()
	l.Advance(3 * time.Minute)
	assert.False(t, l.machine.Running("sackd"))
	assert.Contains(t, l.status(), "blocked: needs a relation")
}

func TestUnitStateFormat(t *testing.T) {
	var state unitState
	require.NoError(t, juju.Bag{"v1-drain-timeout": "1h"}.Decode(&state))
	assert.Equal(t, unitState{DrainTimeout: "1h"}, state)
}
