package scenarios

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const exporterSettings = "/etc/systemd/system/muster-exporter.service.d/50-muster.conf"

func TestExporterFollowsItsPort(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	setPort := func(port int) {
		cluster.Model.SetConfig(controllerApp, values{"metrics-port": port})
		cluster.Advance(time.Minute)
	}
	assert.Contains(t, machine.ReadFile(exporterSettings), " exporter 127.0.0.1:9342 muster\n")
	setPort(9000)
	setPort(80)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: metrics-port: must be 0, or from 1024")
	assert.Contains(t, machine.ReadFile(exporterSettings), ":9000 ")
	assert.True(t, machine.System.Running("muster-exporter"))
	load := machine.System.Load
	machine.System.Load = func(string) error { return errors.New("address already in use") }
	machine.System.Crash("muster-exporter")
	setPort(9000)
	assert.Contains(t, cluster.Status(controller), "waiting: the exporter does not start; is 127.0.0.1:9000 in use?")
	machine.System.Load = load
	setPort(0)
	assert.False(t, machine.System.Running("muster-exporter"))
	assertAtRest(t, cluster)
}

func TestPassLeavesItsFiguresForTheExporter(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Submit(onNode("compute-1"))
	drainByHand(cluster, "compute-0", "fan")
	setParameters(cluster, "KillWiat=5")
	cluster.Model.RemoveUnit("compute/1")
	began := cluster.Now()
	cluster.Advance(time.Hour)
	var figures struct {
		Primary, Blocked bool
		Cluster          struct {
			Phases, Out  map[string]int
			Rejected     int
			BlockedSince time.Time `json:"blocked-since"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(cluster.Machine(controller).ReadFile(paths.BootDir+"/figures.json")), &figures))
	assert.True(t, figures.Primary && figures.Blocked)
	assert.Equal(t, map[string]int{"active": 1, "draining": 1}, figures.Cluster.Phases)
	assert.Equal(t, map[string]int{"operator": 1, "leaving": 1}, figures.Cluster.Out)
	assert.Equal(t, 1, figures.Cluster.Rejected)
	assert.WithinDuration(t, began, figures.Cluster.BlockedSince, 2*time.Minute)
}

func TestCosAgentGetsTheTargetAlertsAndDashboards(t *testing.T) {
	cluster := newCluster(t)
	cluster.Model.Deploy("agent", jujutest.NewCharm(t, nil, "name: agent\nrequires: {cos-agent: {interface: cos_agent}}"))
	relation := cluster.Model.Integrate(controllerApp, "agent")
	assertAtRest(t, cluster)
	config := relation.Data(controller)["config"]
	assert.Contains(t, config, `"static_configs":[{"targets":["127.0.0.1:9342"]}]`)
	assert.Contains(t, config, `"log_alert_rules":{},"dashboards":["/Td6WFoA`)
	assert.Contains(t, config, `"log_slots":[]`)
}

func TestMetricsLeaveLoopbackOnlyWhenAsked(t *testing.T) {
	cluster := newCluster(t)
	machine := cluster.Machine(controller)
	cluster.Model.Deploy("agent", jujutest.NewCharm(t, nil, "name: agent\nrequires: {cos-agent: {interface: cos_agent}}"))
	relation := cluster.Model.Integrate(controllerApp, "agent")
	for _, c := range []struct{ typed, listen, target string }{
		{" Binding\r\n", machine.Juju.Address(), machine.Juju.Address()},
		{"0.0.0.0", "0.0.0.0", "127.0.0.1"},
		{"[::]", "[::]", "127.0.0.1"},
		{"", "127.0.0.1", "127.0.0.1"},
		{"0.0.0.0:9342", "127.0.0.1", "127.0.0.1"},
	} {
		cluster.Model.SetConfig(controllerApp, values{"metrics-address": c.typed})
		cluster.Advance(time.Minute)
		assert.Contains(t, machine.ReadFile(exporterSettings), " exporter "+c.listen+":9342 ", c.typed)
		assert.Contains(t, relation.Data(controller)["config"], `"targets":["`+c.target+`:9342"]`, c.typed)
	}
	assert.Contains(t, cluster.Status(controller), `metrics-address: "0.0.0.0:9342" must be empty, "binding", or an IP address without a port`)
}
