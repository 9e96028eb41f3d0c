package sackd

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, New()) }

// login is one unit, related to a controller that writes only what Canonical's does.
type login struct {
	*jujutest.Model
	machine  *machinetest.Machine
	relation *jujutest.Relation
	secret   string
}

func newLogin(t *testing.T) *login { return newLoginOn(t, jujutest.Juju4) }

func newLoginOn(t *testing.T, version jujutest.Version) *login {
	l := &login{}
	l.Model = jujutest.New(t, jujutest.Options{Juju: version, KeepMachines: true})
	t.Cleanup(func() { assert.Empty(t, l.Failures()) })
	machine := l.AddMachine()
	l.machine = machinetest.Attach(machine)
	l.Deploy("login", jujutest.LoadCharm(t, New(), "."), jujutest.OnMachines(machine))
	l.Deploy("ctl", jujutest.NewCharm(t, nil, "name: ctl\nrequires: {sackd: {interface: sackd}}"))
	l.secret = l.AddSecret(map[string]string{"key": "b25l", "keyid": "1"}, "login")
	l.relation = l.Integrate("login", "ctl")
	l.Settle()
	l.publish(`["ctl-0:6817"]`)
	return l
}

func (l *login) publish(controllers string) {
	l.relation.SetData("ctl", juju.Bag{"auth_secret_id": `"` + l.secret + `"`, "controllers": controllers})
	l.Settle()
}

func (l *login) status() string { return l.Unit("login/0").Status().String() }

func TestRunsSackdForItsController(t *testing.T) {
	l := newLogin(t)
	assert.Equal(t, "active: ready for logins", l.status())
	assert.Contains(t, l.machine.ReadFile("/etc/systemd/system/sackd.service.d/50-muster.conf"), "sackd --systemd --conf-server ctl-0:6817\n")

	l.machine.Changes = nil
	l.Advance(time.Hour)
	assert.Empty(t, l.machine.Changes)
}

func TestFollowsARotationWithoutARestart(t *testing.T) {
	l := newLogin(t)
	l.machine.Changes = nil
	l.UpdateSecret(l.secret, map[string]string{"key": "b25l", "keyid": "1", "next-key": "dHdv", "next-keyid": "2"})
	l.Settle()
	assert.Equal(t, []string{"reload sackd"}, l.machine.Changes)
	assert.Contains(t, l.machine.ReadFile(keys.KeySetPath), "dHdv")
	assert.Equal(t, "1,2,", l.relation.Data("login/0")["muster-keys"])
}

func TestKeyThatWasNotLoadedIsNotAcknowledged(t *testing.T) {
	l := newLogin(t)
	l.machine.Load = func(string) error { return errors.New("no controller") }
	l.UpdateSecret(l.secret, map[string]string{"key": "dHdv", "keyid": "2"})
	l.Advance(time.Minute)
	assert.Equal(t, "1,,", l.relation.Data("login/0")["muster-keys"])

	l.machine.Load = nil
	l.Advance(time.Minute)
	assert.Equal(t, "2,,", l.relation.Data("login/0")["muster-keys"])
}

func TestWaitsForAControllerThatBootsLater(t *testing.T) {
	l := newLogin(t)
	l.machine.Load = func(string) error { return errors.New("no controller") }
	l.Unit("login/0").Machine().Reboot()
	l.Settle()
	assert.Equal(t, `waiting: sackd is not up yet; it last said "fatal: no controller"`, l.status())
	l.machine.Load = nil
	l.Advance(10 * time.Second)
	assert.Equal(t, "active: ready for logins", l.status())
}

func TestBadDataLeavesSackdRunning(t *testing.T) {
	l := newLogin(t)
	l.machine.Changes = nil
	for controllers, status := range map[string]string{"oops": "is malformed", `["a:1 -v"]`: "not address:port", "[]": "waiting for the controller's address"} {
		l.publish(controllers)
		assert.Contains(t, l.status(), status)
	}
	assert.Empty(t, l.machine.Changes)
}

func TestLeavesNoKeyBehind(t *testing.T) {
	for name, leave := range map[string]func(*login){
		"unrelated": func(l *login) { l.RemoveRelation("login", "ctl") },
		"removed":   func(l *login) { l.RemoveUnit("login/0") },
	} {
		l := newLogin(t)
		leave(l)
		l.Advance(time.Minute)
		assert.False(t, l.machine.Running("sackd"), name)
		assert.Empty(t, l.machine.ReadFile(keys.KeySetPath), name)
	}
}
