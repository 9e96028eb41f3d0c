// Package clustertest runs the real slurmctld and slurmd charms on a simulated Juju, simulated
// machines and a simulated Slurm, and holds them to Muster's promises all the while.
//
// Whatever a test does, it fails if a hook fails, if a job is lost without an [Excuse], if
// slurm.conf drops something that is still named, if a node is given jobs before it is configured and
// healthy, if a departed node is resumed, or if an operator's drain is touched.
//
// The package serves Muster's own tests, and may change in any release. It lies under charm/ because it imports
// charm/internal, and outside charm/internal so that the tests under tests/ can import it.
package clustertest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// The controller's application and its first unit.
const (
	ControllerApp = "slurmctld"
	Controller    = ControllerApp + "/0"
)

// waitTimeout limits the simulated time for which [Cluster.Until] waits.
const waitTimeout = time.Hour

// Values are config options or action parameters.
type Values = jujutest.Values

// T is the part of [testing.TB] that a cluster needs.
type T interface {
	jujutest.T
	Errorf(format string, args ...any)
	Failed() bool
}

// Spec says what [New] deploys.
type Spec struct {
	Juju  jujutest.Options
	Slurm slurmtest.Options
	// Controller is the config of slurmctld.
	Controller Values
	// ControllerCharm, if set, gives the charm to deploy in place of the usual one.
	ControllerCharm func() jujutest.Charm
	// Health, if set, gives the program that a machine runs outside hooks in place of the usual one.
	Health func(*Machine) HealthProgram
	// Trace, if set, is told of each operation of a charm.
	Trace func(jujutest.Operation)
	// Compute lists the slurmd applications, the oldest first.
	Compute []App
}

// App is one slurmd application. Its config has default-node-state=idle unless it says otherwise.
type App struct {
	Name   string
	Units  int
	Config Values
	// Charm, if set, is deployed in place of the usual one.
	Charm *jujutest.Charm
}

// HealthProgram is like [slurmd.RunHealth].
type HealthProgram = func(context.Context, host.Host, []string) error

// Cluster is a model with Muster's charms in it.
type Cluster struct {
	// Model is for changes to the model. Use [Cluster.BeforeOperation] in place of its own.
	Model *jujutest.Model
	// Slurm is for reading. Use [Cluster.Scontrol] to change it, and [Cluster.Fault] for its faults.
	Slurm *slurmtest.Cluster
	// Fault, if set, decides the fate of each request to slurmctld. It may change the cluster.
	Fault func(Request) slurmtest.Fault
	// BeforeOperation, if set, is called as by [jujutest.Model.BeforeOperation].
	BeforeOperation func(jujutest.Operation)
	// BeforeFencing, if set, is called when the guard is about to kill or pause a slurmctld.
	BeforeFencing func()
	// BeforePowerOff, if set, is called as a machine loses its power or is destroyed.
	BeforePowerOff func(*Machine)
	// Judge, if set, is told of each event. It reports whether it has an excuse of its own for a loss.
	Judge func(slurmtest.Event) (excused bool)
	// NextHostname, if set, is the hostname of the next machine that is added.
	NextHostname string
	Directory    Directory

	t        T
	spec     Spec
	machines map[*jujutest.Machine]*Machine
	bySlurm  map[*slurmtest.Machine]*Machine
	all      []*Machine
	storage  jujutest.Disk
	// accounting is nil until it is deployed.
	accounting *Accounting
	// upgrades is set by [Cluster.OfferRelease]. From then on, each daemon runs the release of its installed package.
	upgrades bool
	watch    watch
	changes  []Request
	events   []slurmtest.Event
}

// New deploys a cluster and waits until it is at rest.
func New(t T, spec Spec) *Cluster {
	t.Helper()
	c := &Cluster{t: t, spec: spec, machines: map[*jujutest.Machine]*Machine{}, bySlurm: map[*slurmtest.Machine]*Machine{}, watch: newWatch()}
	spec.Juju.Provision = c.provision
	c.Model = jujutest.New(t, spec.Juju)
	c.storage = c.Model.NewDisk()
	_ = c.storage.MkdirAll(SharedStorage, 0o755)
	c.Slurm = slurmtest.New(c.Model.Clock(), spec.Slurm)
	c.Model.BeforeOperation(c.onOperation)
	c.Slurm.BeforeCommand(c.onRequest)
	c.Slurm.OnEvent(c.onEvent)
	c.Slurm.Database().ReachedIf(func() bool { return c.accounting != nil && c.accounting.Works() })
	t.Cleanup(c.finish)
	c.scheduleHealthChecks(defaultHealthInterval)

	if spec.ControllerCharm == nil {
		spec.ControllerCharm = ControllerCharm
	}
	c.Model.Deploy(ControllerApp, spec.ControllerCharm(), jujutest.WithConfig(spec.Controller))
	c.Model.Settle()
	for _, app := range spec.Compute {
		c.Deploy(app)
		c.Model.Settle()
	}
	c.Until("the cluster is up", func() bool { return c.joined(spec.Compute) })
	return c
}

// joined reports whether every node is in its partition, and every configured node is in service.
func (c *Cluster) joined(apps []App) bool {
	missing := 0
	for _, app := range apps {
		missing += app.Units
	}
	for _, node := range c.Slurm.Nodes() {
		if len(node.Partitions) > 0 && (node.StateText == "IDLE" || !c.Configured(node.Name)) {
			missing--
		}
	}
	return missing == 0
}

// Deploy adds a compute application and relates it to the controller.
func (c *Cluster) Deploy(app App) {
	c.t.Helper()
	config := Values{"default-node-state": "idle"}
	maps.Copy(config, app.Config)
	c.watch.apps[app.Name] = appSettings{
		waitsForOperator: config["default-node-state"] != "idle",
		checked:          config["health-check-command"] == SiteCheck,
		limited:          config["health-drain-limit"] != nil,
		byHostname:       config["node-name"] == "hostname",
	}
	charm := ComputeCharm()
	if app.Charm != nil {
		charm = *app.Charm
	}
	c.Model.Deploy(app.Name, charm, jujutest.WithUnits(app.Units), jujutest.WithConfig(config))
	c.Model.Integrate(ControllerApp, app.Name)
}

// Now returns the simulated time.
func (c *Cluster) Now() time.Time { return c.Model.Clock().Now() }

// Advance runs the cluster for a while.
func (c *Cluster) Advance(d time.Duration) {
	c.t.Helper()
	c.Model.Advance(d)
	c.Check()
}

// Until runs the cluster until done reports true, which it asks each simulated second. The test ends
// if that takes an hour.
func (c *Cluster) Until(what string, done func() bool) {
	c.t.Helper()
	deadline := c.Now().Add(waitTimeout)
	for !done() {
		if c.Now().After(deadline) {
			c.Check()
			c.t.Fatalf("waited an hour in vain until %s", what)
		}
		c.Model.Advance(time.Second)
	}
	c.Check()
}

// Status returns a unit's status, such as "active: 3 nodes".
func (c *Cluster) Status(unit string) string { return c.Model.Unit(unit).Status().String() }

// OfferRelease has apt offer another release of Slurm on every machine, also on those to come.
func (c *Cluster) OfferRelease(version slurm.Version) {
	c.spec.Slurm.Version = version
	c.upgrades = true
	for _, m := range c.all {
		m.followPackage("slurmd")
		m.System.Slurm = c.slurmVersion()
	}
}

func (c *Cluster) slurmVersion() string {
	if version := c.spec.Slurm.Version; version.Major != 0 {
		return version.String()
	}
	return "24.11.5"
}

func (c *Cluster) finish() {
	if !c.t.Failed() {
		for _, broken := range c.broken() {
			c.t.Errorf("%s", broken)
		}
	}
	if c.t.Failed() {
		c.t.Logf("%s", c.describe())
	}
}

// describe tells what happened and where things stand.
func (c *Cluster) describe() string {
	text := fmt.Sprintf("at %s:\n%s", c.Now().Format(time.TimeOnly), c.journal())
	for _, app := range c.Model.Applications() {
		if status := c.Model.AppStatus(app); status.Message != "" {
			text += fmt.Sprintf("application %s: %s\n", app, status)
		}
		for _, unit := range c.Model.Units(app) {
			text += fmt.Sprintf("unit %s (%s, in %s): %s\n", unit.Name(), unit.Life(), cmp.Or(unit.RunningHook(), "no hook"), unit.Status())
		}
	}
	for _, node := range c.Slurm.Nodes() {
		text += fmt.Sprintf("node %s at %s in %v: %s %q by %s\n", node.Name, node.Address, node.Partitions, node.StateText, node.Reason, node.ReasonUser)
	}
	for _, job := range c.Slurm.Jobs() {
		text += fmt.Sprintf("job %s in %v on %q requiring %q: %s %s\n", job.ID, job.Partitions, job.Nodes, job.RequiredNodes, job.State, job.Reason)
	}
	return text + fmt.Sprintf("partitions %+v\nreservations %+v", c.Slurm.Partitions(), c.Slurm.Reservations())
}

// ControllerStatus returns the status of the controller's application, which is blocked in place of its units.
func (c *Cluster) ControllerStatus() string { return c.Model.AppStatus(ControllerApp).String() }
