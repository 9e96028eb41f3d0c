package scenarios

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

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
