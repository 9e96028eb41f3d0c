//go:build lab

package integration

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// The steps of docs/writing-a-charm.md that come before the deployment are tested in tests/packaging.
func TestTutorialCharmDeploys(t *testing.T) {
	t.Parallel()
	charm := suite.Pack(t, "examples/motd", "examples/motd")
	model := suite.NewModel(t)
	machines := model.AddMachines(lab.Bare, 2)
	model.Juju("deploy", string(charm), "-n", "2", "--to", "0,1", "--config", "message=Welcome")
	model.WaitUnit("motd/1", "active", "neighbours: 1")

	assert.Contains(t, model.Juju("run", "motd/1", "set-note", "note=new disk", "--wait", labtest.Timeout.String()), "note: new disk")
	shows := func() error {
		text, _ := machines[1].Try("curl", "-s", "http://"+machines[0].Address+":8080")
		return labtest.Expect(text == "Welcome\nmotd/1: \"new disk\"\n", "it has %q", text)
	}
	_, err := machines[1].Try("curl", "-s", "--fail", "http://"+machines[0].Address+":8080")
	assert.ErrorContains(t, err, "exit status 22")
	model.Configure("motd", labtest.Config{"allow": "10.0.0.0/8"})
	model.Eventually("the note has spread", shows)

	model.Configure("motd", labtest.Config{"check-every": "often"})
	model.WaitUnit("motd/0", "blocked", `invalid check-every: "often" is not a duration`)
	model.Configure("motd", labtest.Config{"check-every": "2s"})
	model.WaitActive()
	machines[0].Run("rm", "/srv/motd/index.html")
	model.Eventually("the timer has undone the edit", shows)

	third := model.AddUnits("motd", model.AddMachines(lab.Bare, 1)...)
	model.WaitUnit("motd/0", "active", "neighbours: 2")
	model.RemoveUnits(third...)
	model.WaitUnit("motd/0", "active", "neighbours: 1")
}

func TestCharmOfCharmInitDeploys(t *testing.T) {
	t.Parallel()
	const dir = lab.Shared + "/charm-init"
	require.NoError(t, os.MkdirAll(suite.Lab().HostPath(dir), 0o755))
	write := exec.CommandContext(t.Context(), "sh", "-ec", `"$0" greeter; cd greeter; go tool charm-pack -charm-version v1.2`,
		suite.Lab().HostPath(suite.Install(t, "cmd/charm-init")))
	write.Dir = suite.Lab().HostPath(dir)
	_, err := lab.Output(write)
	require.NoError(t, err)

	model := suite.NewModel(t)
	machine := model.AddMachines(lab.Bare, 1)[0]
	model.Juju("deploy", dir+"/greeter/greeter.charm", "--to", machine.ID)
	model.WaitUnit("greeter/0", "active", "serving on port 8080")
	model.Configure("greeter", labtest.Config{"port": "8081", "message": "Hi"})
	model.Eventually("it serves the new message on the new port", func() error {
		text, _ := machine.Try("curl", "-s", "http://127.0.0.1:8081")
		return labtest.Expect(text == "Hi\n", "it has %q", text)
	})
	assert.Equal(t, "greeter-web\n", machine.Run("ps", "-C", "busybox", "-o", "user:20="))
	assert.Equal(t, "v1.2\n", model.Exec("greeter/0", "./dispatch --version"))
	// Juju 4.1-beta2 reads an uploaded charm's version, and does not store it.
	if suite.Lab().Platform.Juju == lab.Juju3 {
		assert.Contains(t, model.Juju("status", "--format=yaml"), "charm-version: v1.2")
	}
}
