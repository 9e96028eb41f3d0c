package jujutest

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/internal/spec"
)

// State is one unit's world, for [Run]. The zero value is a unit that has started and does not lead.
type State struct {
	// Unit defaults to the charm's name and /0.
	Unit   string
	Leader bool
	// Dying marks the unit as being removed.
	Dying  bool
	Config Values
	// Relations gains an empty entry for each peer endpoint that it leaves out.
	Relations []RelationState
	// Secrets that the unit and its application do not own are granted to it.
	Secrets []Secret
	// Stored is what state-get returns.
	Stored            juju.Bag
	Status, AppStatus juju.Status
	WorkloadVersion   string
	// Ports are the open ranges, such as 80/tcp.
	Ports []string
	// Storage is what is attached. Left nil, it is the least that the charm declares.
	Storage []juju.Storage
	// Resources holds the content of those that have been supplied.
	Resources map[string][]byte
	// Address is the machine's, in every network.
	Address string
	// Principal is the unit that this one is subordinate to.
	Principal string
	// Files holds the machine's files, by absolute path.
	Files map[string]string
	// Provision adds programs and services to the machine.
	Provision func(*Machine)
}

// RelationState is a relation of the unit under test. Its id is its index in [State.Relations].
type RelationState struct {
	Endpoint string
	// RemoteApp defaults to the application of the remote units, or else to "remote".
	RemoteApp string
	// RemoteUnits holds the databag of each unit that has joined.
	RemoteUnits   map[string]juju.Bag
	RemoteAppData juju.Bag
	// UnitData and AppData are this side's databags. Peers share AppData.
	UnitData, AppData juju.Bag
}

// build makes a model that is in this state, and in which no hook is due.
func (s State) build(t T, charm Charm) *Unit {
	t.Helper()
	m := New(t, Options{UpdateStatus: -1, Provision: s.Provision, KeepMachines: true})
	name := cmp.Or(s.Unit, charm.spec.Name+"/0")
	app := m.addApplication(appOf(name), charm)
	m.SetConfig(app.name, s.Config)
	u := m.newUnit(app, name, m.AddMachine())
	u.agentState = agentState{installed: true, started: true, knowsItLeads: true}
	u.state = maps.Clone(s.Stored)
	u.status = cmp.Or(s.Status, u.status)
	u.ports = portSet{}
	app.status = cmp.Or(s.AppStatus, app.status)
	app.workloadVersion = s.WorkloadVersion
	if !s.Leader {
		app.leader = nil
	}
	s.buildMachine(u)
	for _, text := range s.Ports {
		r, err := parsePortRange(text)
		if err != nil {
			t.Fatalf("cannot open %s: %v", text, err)
		}
		u.ports[openPort{r, allEndpoints}] = true
	}
	for _, relation := range s.Relations {
		relation.build(u)
	}
	for _, endpoint := range charm.spec.Endpoints {
		if endpoint.Role == spec.Peer && len(app.relationsOn(endpoint.Name)) == 0 {
			RelationState{Endpoint: endpoint.Name}.build(u)
		}
	}
	for _, given := range s.Secrets {
		given.build(u)
	}
	if s.Dying {
		u.life = Dying
	}
	return u
}

func (s State) buildMachine(u *Unit) {
	m := u.model
	m.t.Helper()
	u.machine.address = cmp.Or(s.Address, u.machine.address)
	u.app.resources = s.Resources
	if s.Principal != "" {
		u.principal = &Unit{name: s.Principal, life: Alive}
	}
	if s.Storage != nil {
		u.storage = nil
	}
	for _, given := range s.Storage {
		if err := u.checkStorage([]string{path.Dir(given.ID)}); err != nil {
			m.t.Fatalf("cannot attach %q: %v", given.ID, err)
		}
		instance := u.addStorage(path.Dir(given.ID))
		instance.id = given.ID
		instance.location = cmp.Or(given.Location, instance.location)
		if instance.kind != "block" {
			_ = u.machine.fs.MkdirAll(instance.location, 0o755)
		}
	}
	for _, instance := range u.storage {
		instance.attached = true
	}
	for name, content := range s.Files {
		// The charm's own folder holds the charm that is given now.
		if name != u.CharmDir()+"/metadata.yaml" {
			_ = u.machine.fs.MkdirAll(path.Dir(name), 0o755)
			_ = afero.WriteFile(u.machine.fs, name, []byte(content), 0o644) // Memory does not fail.
		}
	}
}

func (s RelationState) build(u *Unit) {
	m := u.model
	m.t.Helper()
	endpoint, ok := u.charm.spec.Endpoint(s.Endpoint)
	if !ok {
		m.t.Fatalf("cannot relate on %q: the charm has no such endpoint", s.Endpoint)
	}
	names := slices.Sorted(maps.Keys(s.RemoteUnits))
	ends := []*relationEnd{{app: u.app, endpoint: s.Endpoint}}
	remote := u.app
	if endpoint.Role != spec.Peer {
		name := cmp.Or(s.RemoteApp, appOf(strings.Join(names, "")), "remote")
		remote = m.apps[name]
		if remote == nil {
			remote = m.addApplication(name, Charm{spec: &spec.Spec{Name: name}})
		}
		ends = append(ends, &relationEnd{app: remote, endpoint: s.Endpoint})
	}
	r := m.newRelation(m.serial("relation"), ends...)
	r.bags[remote.name] = &bag{data: maps.Clone(s.RemoteAppData)}
	r.bags[u.app.name] = &bag{data: maps.Clone(s.AppData)}
	view := u.enter(r)
	view.created = true
	r.bags[u.name] = &bag{data: maps.Clone(s.UnitData)}
	for _, name := range names {
		if appOf(name) != remote.name || !isUnitName(name) || name == u.name {
			m.t.Fatalf("cannot relate %q on %q: it is not another unit of %s", name, s.Endpoint, remote.name)
		}
		if m.units[name] == nil {
			other := &Unit{model: m, app: remote, name: name, life: Alive, agentGone: true, status: juju.Status{Kind: juju.StatusActive}, statusSince: m.loop.Now()}
			m.units[name] = other
			remote.units = append(remote.units, other)
		}
		r.bags[name] = &bag{data: maps.Clone(s.RemoteUnits[name])}
		view.members[name] = 0
		view.remote.visible[name] = true
	}
}

func (given Secret) build(u *Unit) {
	s := u.model.newSecret(given.Owner)
	for slices.ContainsFunc(u.model.secrets, func(other *secret) bool { return other.id == s.id }) {
		s = u.model.newSecret(given.Owner)
	}
	s.id = cmp.Or(secretID(given.ID), s.id)
	s.label = given.Label
	s.description = given.Description
	s.rotation = string(given.Rotate)
	s.expiry = given.Expire
	s.revisions = []*revision{{number: max(given.Revision, 1), content: maps.Clone(given.Content)}}
	for _, view := range u.relations {
		for _, target := range given.Grants {
			if s.belongsTo(u) && appOf(target) == view.remote.app.name {
				s.grants = append(s.grants, grant{target, view.relation})
			}
		}
	}
	if !s.belongsTo(u) {
		s.grants = append(s.grants, grant{target: u.app.name})
		s.consume(u).label = given.Label
	}
	u.model.secrets = append(u.model.secrets, s)
	// Keep the ids of new secrets clear of one that an earlier run made.
	if n, err := strconv.Atoi(s.id[1 : len(s.id)-1]); err == nil {
		u.model.serials["secret"] = max(u.model.serials["secret"], n+1)
	}
}

// capture returns the state that a run has left.
func (s State) capture(u *Unit, views []*relationView) State {
	s.Unit = u.name
	s.Stored = u.State()
	s.Ports = u.OpenedPorts()
	s.Secrets = u.model.Secrets()
	s.Status = u.status
	s.AppStatus = u.app.status
	s.WorkloadVersion = u.app.workloadVersion
	s.Relations = nil
	s.Storage = s.Storage[:0:0]
	for _, instance := range u.storage {
		s.Storage = append(s.Storage, juju.Storage{ID: instance.id, Kind: instance.kind, Location: instance.location})
	}
	for _, view := range views {
		r := view.relation
		relation := RelationState{
			Endpoint: view.local.endpoint, RemoteApp: view.remote.app.name, RemoteUnits: map[string]juju.Bag{},
			RemoteAppData: r.Data(view.remote.app.name), UnitData: r.Data(u.name), AppData: r.Data(u.app.name),
		}
		for name := range view.members {
			relation.RemoteUnits[name] = r.Data(name)
		}
		if r.life == Alive {
			s.Relations = append(s.Relations, relation)
		}
	}
	s.Files = map[string]string{}
	_ = afero.Walk(u.machine.fs, "/", func(name string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			content, _ := afero.ReadFile(u.machine.fs, name)
			s.Files[name] = string(content)
		}
		return nil
	})
	return s
}
