package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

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

// withREST relates applications of these names to the controller's slurmrestd endpoint.
func withREST(t *testing.T, apps ...string) (cluster *clustertest.Cluster, key func() string) {
	cluster = newCluster(t, withNodes("compute", 1))
	for _, app := range apps {
		cluster.Model.Deploy(app, jujutest.NewCharm(t, nil, "name: rest\nprovides: {slurmctld: {interface: slurmrestd}}"))
		cluster.Model.Integrate(controllerApp, app)
		cluster.Advance(time.Minute)
	}
	key = func() string {
		require.Contains(t, slurmConf(cluster), "AuthAltTypes=auth/jwt\n")
		return cluster.Machine(controller).ReadFile(stateDir + "/jwt-muster.key")
	}
	return cluster, key
}

func TestTheJWTKeyEndsWithTheLastRESTRelation(t *testing.T) {
	cluster, key := withREST(t, "rest", "other")
	first := key()
	cluster.Model.RemoveRelation(controllerApp, "rest")
	cluster.Advance(2 * time.Minute)
	assert.Equal(t, first, key(), "the other relation still has users")

	cluster.Model.RemoveRelation(controllerApp, "other")
	cluster.Advance(2 * time.Minute)
	cluster.Model.Integrate(controllerApp, "rest")
	cluster.Advance(2 * time.Minute)
	second := key()
	assert.NotEqual(t, first, second)

	cluster.Advance(time.Hour)
	assert.Equal(t, second, key())
}

func TestARemovedControllerLeavesNoSecret(t *testing.T) {
	cluster, _ := withREST(t, "rest")
	cluster.Model.SetConfig(controllerApp, values{"package-source": "deb https://alice:hunter2@apt.example.org ./"})
	cluster.Advance(time.Minute)
	machine := cluster.Machine(controller)
	secrets := []string{"/etc/slurm/slurm.jwks", stateDir + "/jwt-muster.key", "/etc/apt/auth.conf.d/muster-slurmctld.conf"}
	for _, path := range secrets {
		require.NotEmpty(t, machine.ReadFile(path), path)
	}
	cluster.Model.RemoveUnit(controller)
	cluster.Advance(10 * time.Minute)
	for _, path := range secrets {
		assert.Empty(t, machine.ReadFile(path), path)
	}
}
