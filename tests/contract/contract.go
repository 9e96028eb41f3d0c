// Package contract is what a charm may expect of Juju's agent. One suite runs against the simulator
// and against the real agent, so that the two cannot drift apart.
package contract

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/tests/contract/probe"
)

// Blob is the content of the probe's resource.
const Blob = "a resource\n"

// Model is a Juju model, and the machine that its units are on. A method that fails ends the test.
type Model interface {
	// Major is 3 or 4.
	Major() int
	// Deploy puts one unit of the probe charm on the machine, with [Blob] and the option port.
	Deploy(app string, port int)
	// DeploySubordinate deploys the charm in probe/subordinate.
	DeploySubordinate(app string)
	AddUnit(app string)
	// AddUnitApart adds a unit on a second machine, which has [probe.StayFile] until release is called.
	AddUnitApart(app string) (release func())
	Integrate(a, b string)
	Configure(app string, options map[string]string)
	RemoveUnit(unit string)
	RemoveRelation(a, b string)
	ForceRemoveRelation(a, b string)
	RunAction(unit, name string, params map[string]any) ActionResult
	// Unit returns the zero value for a unit that has gone.
	Unit(name string) Unit
	// Log returns what the units have logged at WARNING and above, a message to a line.
	Log() string

	// Run runs a program on the machine, as root.
	Run(name string, args ...string) host.Output
	// ReadFile returns "" for a missing file.
	ReadFile(path string) string
	WriteFile(path, content string)
	RemoveFile(path string)
	// AwaitReboot returns once the machine has gone down and is up again.
	AwaitReboot()

	// Eventually lets the model run until check returns nil.
	Eventually(what string, check func() error)
	// Within is like Eventually, for what takes up to that long.
	Within(timeout time.Duration, what string, check func() error)
}

// Unit is a unit as `juju status` shows it.
type Unit struct {
	// Status and AppStatus are such as "active: ready".
	Status, AppStatus string
	Version           string
	Ports             []string
}

// ActionResult is what an action left.
type ActionResult struct {
	Failed  bool
	Message string
	// Results has nested keys joined by dots.
	Results map[string]string
	Log     []string
}

// The suite's units. The giver leads its application.
const (
	giver    = "giver/0"
	follower = "giver/1"
	leaver   = "giver/2"
	taker    = "taker/0"
)

type suite struct {
	Model
	t testing.TB
	// used holds the hook tools that scripts have called.
	used map[string]bool
}

// Run checks the contract on an empty model, and returns the hook tools that it called.
func Run(t testing.TB, model Model) []string {
	s := &suite{Model: model, t: t, used: map[string]bool{}}
	s.Deploy("giver", 8080)
	s.Deploy("taker", 9090)
	s.awaitPass(giver, "leads", func(p pass) bool { return p.Own == "first" })
	s.AddUnit("giver")
	s.Integrate("giver:give", "taker:take")

	// Each check leaves the model fit for the next.
	for _, check := range []func(){
		s.passesSeeTheModel, s.actions, s.changesArrive,
		s.unitTools, s.stateTools, s.networkTools, s.relationTools, s.secretTools, s.actionTools, s.storageTools,
		s.secretMetadata, s.disk, s.subordinates, s.wake, s.failedTick, s.timer, s.coalescing, s.reboot, s.departure, s.removal,
	} {
		check()
	}
	delete(s.used, probe.Disk)
	require.NotEmpty(t, s.used)
	return slices.Sorted(maps.Keys(s.used))
}

// RunLong checks what takes over an hour on a real agent: Juju repeats a rotation and an expiry that are not acted on.
func RunLong(t testing.TB, model Model) {
	s := &suite{Model: model, t: t, used: map[string]bool{}}
	s.Deploy("giver", 8080)
	s.awaitPass(giver, "leads", func(p pass) bool { return p.Own == "first" })
	s.script(giver, tool("secret-add --label rotating --rotate hourly word=one").matches(`^secret:`), tool("secret-add --label expiring --expire 2s word=one").matches(`^secret:`))
	for _, repeat := range []struct {
		label, hook string
		timeout     time.Duration
	}{{"expiring", "hooks/secret-expired", 7 * time.Minute}, {"rotating", "hooks/secret-rotate", 62 * time.Minute}} {
		s.Within(repeat.timeout, repeat.hook+" has come twice", func() error {
			found := slices.DeleteFunc(s.passes(giver), func(p pass) bool { return p.Hook != repeat.hook || p.Secret != repeat.label })
			return expect(len(found) >= 2, "it has come %d times", len(found))
		})
	}
}
