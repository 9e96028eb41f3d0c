//go:build lab

package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/labtest"
)

// The steps of docs/writing-a-charm.md that come before the deployment are tested in tests/packaging.
func TestTutorialCharmDeploys(t *testing.T) {
	t.Parallel()
	charm := suite.Pack(t, "examples/motd", "examples/motd")
	model := suite.NewModel(t)
	machines := model.AddMachines(lab.Bare, 2)
	model.Juju("deploy", string(charm), "-n", "2", "--to", "0,1", "--config", "message=Welcome")
	model.WaitUnit("motd/1", "active", "neighbours: 1")

	assert.Contains(t, model.Juju("run", "motd/1", "set-note", "note=new disk", "--wait", labtest.Patience.String()), "note: new disk")
	shows := func() error {
		text, _ := machines[0].Try("cat", "/etc/motd")
		return labtest.Expect(text == "Welcome\nmotd/1: \"new disk\"\n", "it has %q", text)
	}
	model.Eventually("the note has spread", shows)

	model.Configure("motd", labtest.Config{"check-every": "often"})
	model.WaitUnit("motd/0", "blocked", `invalid check-every: "often" is not a duration`)
	model.Configure("motd", labtest.Config{"check-every": "2s"})
	model.WaitActive()
	machines[0].Run("rm", "/etc/motd")
	model.Eventually("the timer has undone the edit", shows)
}
