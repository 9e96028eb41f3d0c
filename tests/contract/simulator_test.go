package contract_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/tests/contract"
	"github.com/muster-hpc/muster/tests/contract/probe"
)

func TestSimulatorKeepsTheContract(t *testing.T) {
	for name, options := range map[string]jujutest.Options{
		"Juju 4":          {Juju: jujutest.Juju4},
		"Juju 4 shuffled": {Juju: jujutest.Juju4, Seed: 7, HookCost: 200 * time.Millisecond},
		"Juju 3":          {Juju: jujutest.Juju3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contract.RunLong(t, newSimulated(t, options))
			m := newSimulated(t, options)
			contract.Run(t, m)

			for _, run := range m.Failures() {
				assert.EqualError(t, run.Err, "told to fail")
			}
		})
	}
}

func newSimulated(t *testing.T, options jujutest.Options) *simulated {
	m := &simulated{Model: jujutest.New(t, options), t: t, major: int(options.Juju), charm: jujutest.LoadCharm(t, nil, "probe")}
	m.charm.Dispatch = probe.Dispatch
	m.machine = m.AddMachine()
	m.machine.OnBoot(func() { m.rebooted = true })
	return m
}

type simulated struct {
	*jujutest.Model
	t        *testing.T
	charm    jujutest.Charm
	machine  *jujutest.Machine
	major    int
	rebooted bool
}

func (m *simulated) Major() int { return m.major }

func (m *simulated) Deploy(app string, port int) {
	m.Model.Deploy(app, m.charm, jujutest.OnMachines(m.machine),
		jujutest.WithConfig(jujutest.Values{"port": port}), jujutest.WithResource("blob", []byte(contract.Blob)))
}

func (m *simulated) DeploySubordinate(app string) {
	charm := jujutest.LoadCharm(m.t, nil, "probe/subordinate")
	charm.Dispatch = probe.Dispatch
	m.Model.Deploy(app, charm)
}

func (m *simulated) AddUnit(app string) { m.AddUnitOn(app, m.machine) }

func (m *simulated) AddUnitApart(app string) func() {
	apart := m.AddMachine()
	require.NoError(m.t, afero.WriteFile(apart.FS(), probe.StayFile, nil, 0o600))
	m.AddUnitOn(app, apart)
	return func() { require.NoError(m.t, apart.FS().Remove(probe.StayFile)) }
}

func (m *simulated) Integrate(a, b string) { m.Model.Integrate(a, b) }

func (m *simulated) Configure(app string, options map[string]string) {
	values := jujutest.Values{}
	for name, value := range options {
		values[name] = value
	}
	m.SetConfig(app, values)
}

func (m *simulated) RunAction(unit, name string, params map[string]any) contract.ActionResult {
	action := m.Model.RunAction(unit, name, params)
	return contract.ActionResult{Failed: action.Status != jujutest.ActionCompleted, Message: action.Message, Results: action.Results, Log: action.Logs}
}

func (m *simulated) Unit(name string) contract.Unit {
	unit := m.Model.Unit(name)
	if unit.Life() == jujutest.Gone {
		return contract.Unit{}
	}
	app, _, _ := strings.Cut(name, "/")
	return contract.Unit{
		Status: unit.Status().String(), AppStatus: m.AppStatus(app).String(), Version: m.WorkloadVersion(app), Ports: unit.OpenedPorts(),
	}
}

func (m *simulated) Log() string {
	var text strings.Builder
	for _, app := range m.Applications() {
		for _, unit := range m.Units(app) {
			for _, entry := range unit.Logs() {
				if entry.Level == "WARNING" || entry.Level == "ERROR" {
					text.WriteString(entry.Message + "\n")
				}
			}
		}
	}
	return text.String()
}

func (m *simulated) Run(name string, args ...string) host.Output {
	out, err := m.machine.Run(name, args...)
	require.NoError(m.t, err)
	return out
}

func (m *simulated) ReadFile(path string) string {
	content, _ := afero.ReadFile(m.machine.FS(), path)
	return string(content)
}

func (m *simulated) WriteFile(path, content string) {
	require.NoError(m.t, afero.WriteFile(m.machine.FS(), path, []byte(content), 0o600))
}

func (m *simulated) RemoveFile(path string) { require.NoError(m.t, m.machine.FS().Remove(path)) }

func (m *simulated) AwaitReboot() {
	require.True(m.t, m.AdvanceUntil(time.Minute, func() bool { return m.rebooted }), "the machine did not reboot")
}

// Eventually gives up before update-status could hide a missing hook.
func (m *simulated) Eventually(what string, check func() error) { m.Within(time.Minute, what, check) }

func (m *simulated) Within(timeout time.Duration, what string, check func() error) {
	m.t.Helper()
	err := check()
	for range timeout / time.Second {
		if err == nil {
			return
		}
		m.Advance(time.Second)
		err = check()
	}
	require.NoError(m.t, err, "waited in vain until %s", what)
}
