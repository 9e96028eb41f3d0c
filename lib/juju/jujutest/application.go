package jujutest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/internal/spec"
)

// leaderLease is how long a unit stays the leader after its agent has stopped.
const leaderLease = time.Minute

// Values are config options or action parameters, by name.
type Values map[string]any

type application struct {
	name  string
	charm Charm
	// revision counts refreshes and new resources.
	revision  int
	config    Values
	resources map[string][]byte
	trusted   bool
	dying     bool

	units     []*Unit
	leader    *Unit
	relations []*Relation

	status          juju.Status
	workloadVersion string
}

type deployment struct {
	units     int
	machines  []*Machine
	config    Values
	resources map[string][]byte
	trusted   bool
}

// DeployOption is an option of [Model.Deploy].
type DeployOption func(*deployment)

// WithUnits deploys n units, each on a new machine, in place of one.
func WithUnits(n int) DeployOption { return func(d *deployment) { d.units = n } }

// OnMachines deploys one unit on each of these machines.
func OnMachines(machines ...*Machine) DeployOption {
	return func(d *deployment) {
		d.units = 0
		d.machines = machines
	}
}

// WithConfig sets config options, as [Model.SetConfig] does.
func WithConfig(config Values) DeployOption { return func(d *deployment) { d.config = config } }

// WithResource supplies a file resource.
func WithResource(name string, content []byte) DeployOption {
	return func(d *deployment) { d.resources[name] = content }
}

// WithTrust lets the application use credential-get.
func WithTrust() DeployOption { return func(d *deployment) { d.trusted = true } }

// Deploy adds an application. Its first unit leads. A subordinate gets its units from [Model.Integrate].
func (m *Model) Deploy(name string, charm Charm, options ...DeployOption) {
	m.t.Helper()
	if m.apps[name] != nil {
		m.t.Fatalf("cannot deploy %s: application already exists", name)
	}
	d := deployment{units: 1, resources: map[string][]byte{}}
	for _, option := range options {
		option(&d)
	}
	app := m.addApplication(name, charm)
	if app.spec().Subordinate {
		d.units = 0
	}
	app.resources = d.resources
	app.trusted = d.trusted
	m.SetConfig(name, d.config)
	m.relatePeers(app)
	for _, machine := range d.machines {
		m.AddUnitOn(name, machine)
	}
	for range d.units {
		m.AddUnit(name)
	}
}

func (m *Model) addApplication(name string, charm Charm) *application {
	m.t.Helper()
	if charm.spec == nil {
		m.t.Fatalf("cannot deploy %s: make its charm with NewCharm or LoadCharm", name)
	}
	m.apps[name] = &application{name: name, charm: charm, config: Values{}, status: juju.Status{Kind: unknown}}
	return m.apps[name]
}

// AddUnit adds a unit on a new machine.
func (m *Model) AddUnit(app string) *Unit {
	m.t.Helper()
	return m.AddUnitOn(app, m.AddMachine())
}

// AddUnitOn adds a unit on a machine that exists.
func (m *Model) AddUnitOn(app string, machine *Machine) *Unit {
	m.t.Helper()
	a := m.app(app)
	if a.spec().Subordinate {
		m.t.Fatalf("cannot add a unit of %s: it is a subordinate", app)
	}
	if a.dying || machine.removed {
		m.t.Fatalf("cannot add a unit of %s on machine %s: one of them is being removed", app, machine.id)
	}
	number := m.serial("unit " + app)
	return m.newUnit(a, fmt.Sprintf("%s/%d", app, number), machine)
}

// SetConfig changes config options. Text is parsed to the option's type, and nil resets an option.
func (m *Model) SetConfig(app string, config Values) {
	m.t.Helper()
	a := m.app(app)
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if config[name] == nil {
			delete(a.config, name)
			continue
		}
		value, err := a.spec().ConfigValue(name, config[name])
		if err != nil {
			m.t.Fatalf("cannot configure %s: %v", app, err)
		}
		a.config[name] = value
	}
	for _, unit := range a.units {
		unit.loadConfig()
	}
}

// Refresh moves an application to another charm. Each unit upgrades in its own time.
func (m *Model) Refresh(app string, charm Charm) {
	m.t.Helper()
	a := m.app(app)
	for _, relation := range a.relations {
		endpoint := relation.endOf(a).endpoint
		if _, ok := charm.spec.Endpoint(endpoint); !ok && !relation.isPeer() {
			m.t.Fatalf("cannot refresh %s: it would break the relation on %q", app, endpoint)
		}
	}
	a.charm = charm
	a.revision++
	m.relatePeers(a)
	a.wakeUnits()
}

// AttachResource replaces a file resource, which runs upgrade-charm.
func (m *Model) AttachResource(app, name string, content []byte) {
	m.t.Helper()
	a := m.app(app)
	if _, ok := a.spec().Resources[name]; !ok {
		m.t.Fatalf("cannot attach %q to %s: the charm has no such resource", name, app)
	}
	a.resources[name] = content
	m.Refresh(app, a.charm)
}

// Leader returns the unit that leads an application, or nil.
func (m *Model) Leader(app string) *Unit {
	if a := m.apps[app]; a != nil {
		return a.leader
	}
	return nil
}

// SetLeader hands the lead to a unit. If the old leader is in a hook that writes for the
// application, that hook fails at its commit.
func (m *Model) SetLeader(unit string) {
	m.t.Helper()
	u := m.Unit(unit)
	if u.life == Gone {
		m.t.Fatalf("cannot make %s the leader: it has been removed", unit)
	}
	u.app.elect(u)
}

// AppStatus returns what the leader set with status-set --application.
func (m *Model) AppStatus(app string) juju.Status { return m.app(app).status }

// WorkloadVersion returns what a unit last set with application-version-set.
func (m *Model) WorkloadVersion(app string) string { return m.app(app).workloadVersion }

func (a *application) spec() *spec.Spec { return a.charm.spec }

func (a *application) wakeUnits() {
	for _, unit := range a.units {
		unit.wake()
	}
}

func (a *application) elect(unit *Unit) {
	if a.leader == unit {
		return
	}
	if a.leader != nil {
		a.leader.knowsItLeads = false
	}
	a.leader = unit
	if unit != nil {
		unit.wake()
	}
}

// electIfVacant gives the lead to a unit that can claim it, if the leader cannot renew its lease.
func (m *Model) electIfVacant(a *application) {
	if a.leader != nil && a.leader.agentRuns() {
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(a.units), func(u *Unit) bool { return u.life != Alive || !u.agentRuns() })
	if len(candidates) == 0 {
		a.elect(nil)
		return
	}
	a.elect(candidates[m.pick(len(candidates))])
}
