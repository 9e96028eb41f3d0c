package scenarios

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju"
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
	require.NoError(t, json.Unmarshal([]byte(cluster.Machine(controller).ReadFile("/run/muster/figures.json")), &figures))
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

func TestMailFollowsTheSMTPRelation(t *testing.T) {
	const path = "/etc/slurm/muster-mail.json"
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.Deploy("relay", jujutest.NewCharm(t, nil, "name: relay\nprovides: {smtp: {interface: smtp}}"))
	relation := cluster.Model.Integrate(controllerApp, "relay")
	machine := cluster.Machine(controller)
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status(controller), "waiting for relay to name its mail server")

	secret := cluster.Model.AddSecret(map[string]string{"password": "hunter2"}, controllerApp)
	relation.SetData("relay", juju.Bag{"host": "mx", "port": "587", "auth_type": "plain", "transport_security": "starttls", "user": "u", "password_id": secret})
	assertAtRest(t, cluster)
	assert.Contains(t, slurmConf(cluster), "MailProg=/usr/local/libexec/muster-mail\n")
	assert.JSONEq(t, `{"version": 1, "host": "mx", "port": 587, "security": "starttls", "user": "u", "password": "hunter2", "domain": "mx",
		"from": "slurm@mx", "from-name": "Slurm"}`, machine.ReadFile(path))
	info, err := machine.Juju.FS().Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode().Perm())

	relation.SetData("relay", juju.Bag{"host": "mx", "port": "587", "transport_security": "maybe"})
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), `blocked: the relation data of relay is malformed: transport_security is "maybe"`)
	assert.Contains(t, machine.ReadFile(path), "starttls")

	cluster.Model.RemoveRelation(controllerApp, "relay")
	cluster.Advance(2 * time.Minute)
	assert.NotContains(t, slurmConf(cluster), "MailProg")
	assert.Empty(t, machine.ReadFile(path))
}

func TestTokensAreAcceptedOnlyWhileSlurmrestdIsRelated(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	assert.Contains(t, cluster.Try(controller, "rotate-jwt-key", nil).Message, "integrate slurmrestd first")
	rest := cluster.AddMachine()
	rest.System.Load = nil
	rest.System.Exit = nil
	cluster.Model.Deploy("rest", clustertest.RESTCharm(), jujutest.OnMachines(rest.Juju))
	cluster.Model.Integrate(controllerApp, "rest")
	cluster.Advance(time.Minute)
	require.Contains(t, slurmConf(cluster), "AuthAltTypes=auth/jwt\n")
	untilStatus(cluster, "rest/0", "active: serving https://"+rest.Juju.Address()+":6820")

	key := func() string { return cluster.Machine(controller).ReadFile(stateDir + "/jwt-muster.key") }
	first := key()
	loads := countRequests(cluster.Changes(), "reconfigure")
	rest.System.Changes = nil
	cluster.Run(controller, "rotate-jwt-key", nil)
	assertAtRest(t, cluster)
	assert.NotEqual(t, first, key())
	assert.Equal(t, loads+1, countRequests(cluster.Changes(), "reconfigure"))
	assert.Contains(t, strings.Join(history(t, cluster, controller, nil), "\n"), "which ends every earlier token")

	second := key()
	made := cluster.Run(controller, "create-backup", nil)
	archive, err := gzip.NewReader(strings.NewReader(cluster.Machine(controller).ReadFile("/var/backups/muster/" + made["backup"])))
	require.NoError(t, err)
	content, err := io.ReadAll(archive)
	require.NoError(t, err)
	assert.NotContains(t, string(content), "PRIVATE KEY")
	cluster.Advance(time.Minute)
	cluster.Run(controller, "restore", values{"backup": made["backup"]})
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, second, key())
	assert.NotContains(t, strings.Join(history(t, cluster, controller, values{"since": "2m"}), "\n"), "rotation")

	cluster.Model.AddUnit("compute")
	cluster.Advance(2 * time.Minute)
	assert.Empty(t, rest.System.Changes, "a new node or key is no cause for a restart")
	setParameters(cluster, "MessageTimeout=30")
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, []string{"restart slurmrestd"}, rest.System.Changes)

	cluster.Model.RemoveRelation(controllerApp, "rest")
	cluster.Advance(2 * time.Minute)
	assert.NotContains(t, slurmConf(cluster), "AuthAltTypes")
	assert.False(t, rest.System.Running("slurmrestd") || rest.System.Running("sackd"))
	assertUndisturbed(t, cluster, job)
}
