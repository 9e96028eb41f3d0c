//go:build lab

package tests
import ("testing";"os/exec";"github.com/muster-hpc/muster/tests/lab")
func TestTmp(t *testing.T) {
	m := suite.NewModel(t); m.HooksMayFail = true
	ms := m.AddMachines(lab.Slurm, 3)
	c := flakyCharm(t)
	exec.Command("cp", suite.Lab().HostPath(string(c)), "/tmp/flaky.charm").Run()
	m.Deploy(c, "x", nil, ms[0]); m.Deploy(c, "y", nil, ms[1])
	m.WaitActive("x/0","y/0")
	m.Integrate("x:a","y:b")
	m.WaitUnit("x/0","active","relation-changed")
	m.RemoveRelation("x:a","y:b")
	m.Integrate("x:a","y:b")
	m.WaitUnit("x/0","active","relation-changed")
	m.WaitUnit("y/0","active","relation-changed")
	m.Refresh("y", c)
	m.WaitUnit("y/0","active","config-changed")
	t.Log(m.AddUnits("y", ms[2])); m.WaitActive("y/1")
	m.Dispatch("y/1","tick")
	m.RemoveUnits("y/0"); m.WaitGone("y/0")
	ms[2].PowerOff(); m.ForceRemoveMachine(ms[2]); m.WaitGone("y/1")
	m.RemoveApplication("y"); m.WaitGone("y")
	t.Log(m.Juju("status"))
	m.Destroy()
}
