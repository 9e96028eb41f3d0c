package scenarios

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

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
