//go:build lab

package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/tests/contract"
	"github.com/muster-hpc/muster/tests/contract/probe"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// noSocketFile makes the library run the hook tools' programs instead of using the agent's socket.
const noSocketFile = "/etc/juju-charm-no-socket"

func TestAgentKeepsTheContract(t *testing.T) {
	t.Parallel()
	for transport, file := range map[string]string{"socket": probe.SocketOnlyFile, "processes": noSocketFile} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			m := newProbeModel(t)
			m.WriteFile(file, "")

			used := contract.Run(t, m)

			links := m.machine.Run("find", "/var/lib/juju/tools/unit-giver-0/", "-lname", "*jujuc", "-printf", "%f\n")
			// Juju 3 still has the hook tools for pod specs, payloads and leader settings, which Juju 4 has dropped.
			tools := slices.DeleteFunc(strings.Fields(links), regexp.MustCompile(`^(k8s|pod|payload|leader)-`).MatchString)
			assert.ElementsMatch(t, tools, used, "the contract must cover every hook tool")
		})
	}
}

var withLong = flag.Bool("long", false, "also wait over an hour for Juju to repeat a secret's rotation")

func TestAgentKeepsTheLongContract(t *testing.T) {
	if !*withLong {
		t.Skip("runs with -long, as in make test-contract-long")
	}
	t.Parallel()
	contract.RunLong(t, newProbeModel(t))
}

// BenchmarkDatabagReads times 1,000 relation-get calls in one hook, over the agent's socket and
// with a process for each.
func BenchmarkDatabagReads(b *testing.B) {
	const (
		reads = 1000
		unit  = "giver/0"
	)
	m := newProbeModel(b)
	m.Deploy("giver", 8080)
	m.AddUnit("giver")
	m.WaitActive(unit, "giver/1")
	m.Eventually("the peer has joined", func() error {
		return labtest.Expect(strings.Contains(m.ReadFile(probe.RecordFile(unit)), `"giver/1":"present"`), "it has not")
	})
	peers := strings.TrimSpace(m.Exec(unit, "relation-ids peers"))
	read := juju.ToolCall{Name: "relation-get", Args: []string{"--format=json", "-r", peers, "-", "giver/1"}}
	script, err := json.Marshal(probe.Script{Calls: slices.Repeat([]juju.ToolCall{read}, reads)})
	require.NoError(b, err)
	m.WriteFile(probe.ScriptFile, string(script))
	measure := func(transportFile string) time.Duration {
		m.WriteFile(transportFile, "")
		defer m.RemoveFile(transportFile)
		m.Exec(unit, probe.ScriptCommand)
		var reply probe.Reply
		require.NoError(b, json.Unmarshal([]byte(m.ReadFile(probe.ReplyFile)), &reply))
		require.Len(b, reply.Outputs, reads)
		for _, out := range reply.Outputs {
			require.Contains(b, string(out.Stdout), "ingress-address")
		}
		return reply.Took
	}

	var socket, processes time.Duration
	for b.Loop() {
		socket += measure(probe.SocketOnlyFile)
		processes += measure(noSocketFile)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(socket.Milliseconds())/float64(b.N), "socket-ms")
	b.ReportMetric(float64(processes.Milliseconds())/float64(b.N), "processes-ms")
	b.ReportMetric(float64(processes)/float64(socket), "times-faster")
}

// probeModel is a [contract.Model] in the lab.
type probeModel struct {
	*labtest.Model
	t       testing.TB
	machine *labtest.Machine
	charm   labtest.Charm
}

func newProbeModel(t testing.TB) *probeModel {
	m := &probeModel{t: t, charm: suite.Pack(t, "tests/contract/probe", "tests/contract/probe/dispatch"), Model: suite.NewModel(t)}
	// update-status must not hide a hook that is missing.
	m.Juju("model-config", "update-status-hook-interval=60m")
	m.machine = m.AddMachines(lab.Bare, 1)[0]
	return m
}

func (m *probeModel) Major() int {
	if suite.Lab().Platform.Juju == lab.Juju3 {
		return 3
	}
	return 4
}

func (m *probeModel) Deploy(app string, port int) {
	// The juju client uploads the resource. It may have to change the charm's bytes, so it gets a copy.
	dir := lab.Shared + "/" + m.Name
	m.machine.WriteFile(dir+"/blob.txt", contract.Blob, 0o644)
	m.machine.Run("cp", string(m.charm), dir+"/probe.charm")
	m.Juju("deploy", dir+"/probe.charm", app, "--to", m.machine.ID, "--config", fmt.Sprint("port=", port), "--resource", "blob="+dir+"/blob.txt")
}

func (m *probeModel) DeploySubordinate(app string) {
	file := lab.Shared + "/" + m.Name + "/subordinate.charm"
	m.machine.Run("cp", string(suite.Pack(m.t, "tests/contract/probe/subordinate", "tests/contract/probe/dispatch")), file)
	m.Juju("deploy", file, app)
}

func (m *probeModel) Within(timeout time.Duration, what string, check func() error) {
	require.Eventually(m.t, func() bool { return check() == nil }, timeout, 10*time.Second, what)
}

func (m *probeModel) AddUnit(app string) { m.AddUnits(app, m.machine) }

func (m *probeModel) AddUnitApart(app string) func() {
	apart := m.AddMachines(lab.Bare, 1)[0]
	apart.WriteFile(probe.StayFile, "", 0o600)
	m.AddUnits(app, apart)
	return func() { apart.Run("rm", probe.StayFile) }
}

func (m *probeModel) Configure(app string, options map[string]string) {
	m.Model.Configure(app, options)
}

func (m *probeModel) RemoveUnit(unit string) { m.RemoveUnits(unit) }

func (m *probeModel) RunAction(unit, name string, params map[string]any) contract.ActionResult {
	result := m.TryRun(unit, name, params)
	delete(result.Results, "return-code")
	return contract.ActionResult(result)
}

func (m *probeModel) Unit(name string) contract.Unit {
	status := m.Status()
	unit, exists := status.Units[name]
	if !exists {
		return contract.Unit{}
	}
	application, _, _ := strings.Cut(name, "/")
	app := status.Applications[application].Status
	return contract.Unit{Status: unit.Workload + ": " + unit.Message, AppStatus: app.Status + ": " + app.Info, Version: unit.Version, Ports: unit.Ports}
}

// Log reads the agents' own files. Once a unit has left a machine, Juju 3.6's debug-log has nothing more from the others there.
func (m *probeModel) Log() string {
	return m.machine.Run("sh", "-c", "cat /var/log/juju/unit-*.log | grep -E ' (WARNING|ERROR) ' || true")
}

func (m *probeModel) Run(name string, args ...string) host.Output {
	stdout, err := m.machine.Lab.Command(m.t.Context(), append([]string{name}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return host.Output{Stdout: stdout, Stderr: exit.Stderr, ExitCode: exit.ExitCode()}
	}
	require.NoError(m.t, err)
	return host.Output{Stdout: stdout}
}

func (m *probeModel) ReadFile(path string) string { return string(m.Run("cat", path).Stdout) }

func (m *probeModel) WriteFile(path, content string) { m.machine.WriteFile(path, content, 0o600) }

func (m *probeModel) RemoveFile(path string) { m.machine.Run("rm", path) }

func (m *probeModel) AwaitReboot() {
	m.Eventually("the machine is down", func() error { return labtest.Expect(!m.machine.Lab.Running(), "it is up") })
	m.machine.Boot()
}
