package labtest

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/machinemanager"
	"github.com/juju/juju/api/client/modelmanager"
	"github.com/juju/juju/api/connector"
	"github.com/juju/names/v6"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster-hpc/muster/tests/lab"
)

// Model is a Juju model that belongs to one test. Use it from the test's own goroutine.
// The test fails if a hook in it ever does, unless [Model.HooksMayFail] is set.
type Model struct {
	Name, UUID   string
	HooksMayFail bool

	t         testing.TB
	suite     *Suite
	login     lab.Login
	conn      api.Connection
	machines  map[string]*Machine // by id
	units     map[string]*Machine // kept after a unit has gone
	shownLost map[string]time.Time
	related   map[[2]string]bool
	gone      bool
}

// NewModel adds an empty model.
func (s *Suite) NewModel(t testing.TB) *Model {
	t.Helper()
	login, err := s.login()
	require.NoError(t, err)
	m := &Model{
		Name: s.name("model"), t: t, suite: s, login: login,
		machines: map[string]*Machine{}, units: map[string]*Machine{}, related: map[[2]string]bool{}, shownLost: map[string]time.Time{},
	}
	m.withController(func(ctx context.Context, models *modelmanager.Client) error {
		s.addingModel.Lock()
		defer s.addingModel.Unlock()
		info, err := models.CreateModel(ctx, m.Name, names.NewUserTag(login.User), s.lab.Platform.Juju.Cloud(), "", names.CloudCredentialTag{}, nil)
		m.UUID = info.UUID
		return err
	})
	t.Cleanup(m.dispose)
	// Juju 3 refuses a model's clients until its cache has caught up.
	Eventually(t, m.Name+" answers", func() error {
		_, err := m.TryStatus()
		return err
	})
	return m
}

func (m *Model) dispose() {
	if !m.gone {
		m.checkHooks()
		if m.t.Failed() {
			m.dump()
		}
	}
	if m.conn != nil {
		m.conn.Close()
	}
}

func (m *Model) dial(ctx context.Context, uuid string) (api.Connection, error) {
	simple, err := connector.NewSimple(connector.SimpleConfig{
		ControllerAddresses: []string{m.login.Address}, CACert: m.login.CACert,
		Username: m.login.User, Password: m.login.Password, ModelUUID: uuid,
	})
	if err != nil {
		return nil, err
	}
	return simple.Connect(ctx)
}

func (m *Model) withController(call func(context.Context, *modelmanager.Client) error) {
	m.t.Helper()
	ctx, cancel := withTimeout()
	defer cancel()
	conn, err := m.dial(ctx, "")
	require.NoError(m.t, err)
	defer conn.Close()
	require.NoError(m.t, call(ctx, modelmanager.NewClient(conn)))
}

// TryAPI hands call a live connection to the model, for what the harness does not offer.
func (m *Model) TryAPI(call func(context.Context, api.Connection) error) error {
	ctx, cancel := withTimeout()
	defer cancel()
	if m.conn != nil {
		select {
		case <-m.conn.Broken():
			m.conn.Close()
			m.conn = nil
		default:
		}
	}
	if m.conn == nil {
		// The connection lasts as long as its context.
		conn, err := m.dial(context.Background(), m.UUID)
		if err != nil {
			return err
		}
		m.conn = conn
	}
	return call(ctx, m.conn)
}

// API is like [Model.TryAPI], and ends the test on an error.
func (m *Model) API(call func(context.Context, api.Connection) error) {
	m.t.Helper()
	require.NoError(m.t, m.TryAPI(call))
}

// AddMachines boots n machines and adds them to the model. They are returned in the order of their ids.
// A model's first machine is a [lab.Head].
func (m *Model) AddMachines(image lab.Image, n int, traits ...lab.Trait) []*Machine {
	m.t.Helper()
	if len(m.machines) == 0 && m.suite.lab.Platform.Slurm == lab.Mixed && !slices.Contains(traits, lab.Head) {
		return append(m.AddMachines(image, 1, append(traits, lab.Head)...), m.AddMachines(image, n-1, traits...)...)
	}
	start := time.Now()
	machines := m.suite.NewMachines(m.t, image, n, traits...)
	ctx, cancel := withTimeout()
	defer cancel()
	var group errgroup.Group
	for _, machine := range machines {
		group.Go(func() (err error) {
			machine.ID, err = m.suite.lab.Enlist(ctx, m.Name, machine.Lab)
			return err
		})
	}
	require.NoError(m.t, group.Wait())
	for i, machine := range machines {
		m.machines[machine.ID] = machine
		if !m.agentStarts(machine) {
			m.ForceRemoveMachine(machine)
			machines[i] = m.AddMachines(image, 1, traits...)[0]
		}
	}
	slices.SortFunc(machines, func(a, b *Machine) int { return byNumber(a.ID, b.ID) })
	note(m.t, start, "machines are added")
	return machines
}

// agentStarts waits for a new machine's agent, and reports whether it has started. Juju 4's provisioner sometimes tries
// to start a machine that is being added by hand. That fails, and the agent never connects.
func (m *Model) agentStarts(machine *Machine) (started bool) {
	m.t.Helper()
	Eventually(m.t, "machine "+machine.ID+" has started, or cannot", func() error {
		status, err := m.TryStatus()
		if err != nil {
			return err
		}
		shown := status.Machines[machine.ID]
		started = shown.AgentStatus.Status == "started"
		taken := strings.Contains(shown.InstanceStatus.Info+shown.AgentStatus.Info, "cannot start instances")
		return Expect(started || taken, "it is %s", shown.AgentStatus.Status)
	})
	return started
}

// Machine returns the machine that a unit is on, or was on.
func (m *Model) Machine(unit string) *Machine {
	m.t.Helper()
	if m.units[unit] == nil {
		m.Eventually(unit+" has a machine", func() error {
			_, err := m.TryStatus()
			if err == nil {
				err = Expect(m.units[unit] != nil, "it has none")
			}
			return err
		})
	}
	return m.units[unit]
}

// ForceRemoveMachine is `juju remove-machine --force`. The lab's machine stays as it is.
func (m *Model) ForceRemoveMachine(machine *Machine) {
	m.t.Helper()
	m.API(func(ctx context.Context, conn api.Connection) error {
		results, err := machinemanager.NewClient(conn).DestroyMachinesWithParams(ctx, true, false, false, nil, machine.ID)
		if err == nil && results[0].Error != nil {
			return results[0].Error
		}
		return err
	})
}

// Destroy is `juju destroy-model`, without force. It does not wait.
func (m *Model) Destroy() {
	m.t.Helper()
	m.checkHooks()
	m.withController(func(ctx context.Context, models *modelmanager.Client) error {
		destroyStorage := true
		return models.DestroyModel(ctx, names.NewModelTag(m.UUID), &destroyStorage, nil, nil, nil)
	})
}

// WaitDestroyed waits until the model has gone.
func (m *Model) WaitDestroyed() {
	m.t.Helper()
	Eventually(m.t, m.Name+" has gone", func() (found error) {
		m.withController(func(ctx context.Context, models *modelmanager.Client) error {
			listed, err := models.ListModels(ctx, m.login.User)
			found = err
			for _, model := range listed {
				if model.UUID == m.UUID {
					found = Expect(false, "it is still listed")
				}
			}
			return nil
		})
		return found
	})
	m.gone = true
}

// JujuCommand prepares the juju client, in [lab.Shared] and with this model as its current one.
// For a plugin, call [Suite.Install] first.
func (m *Model) JujuCommand(ctx context.Context, args ...string) *exec.Cmd {
	m.t.Helper()
	client, err := m.suite.lab.Machine(lab.ClientMachine)
	require.NoError(m.t, err)
	return client.Command(ctx, append([]string{"env", "--chdir", lab.Shared, "JUJU_MODEL=" + m.Name, "juju"}, args...)...)
}

// TryJuju runs [Model.JujuCommand] and returns its standard output. An error quotes what it printed.
func (m *Model) TryJuju(args ...string) (string, error) {
	ctx, cancel := withTimeout()
	defer cancel()
	for attempt := 1; ; attempt++ {
		out, err := lab.Output(m.JujuCommand(ctx, args...))
		if err == nil || attempt == lab.UploadAttempts || !m.suite.lab.RespinAfter(err.Error(), lab.Shared, args) {
			return out, err
		}
	}
}

// Juju is like [Model.TryJuju], and ends the test on an error.
func (m *Model) Juju(args ...string) string {
	m.t.Helper()
	out, err := m.TryJuju(args...)
	require.NoError(m.t, err, "juju %v", args)
	return out
}
