package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

var srun = clustertest.Process{PID: 812, Parent: 1, Name: "srun"}

// addLoginUnit deploys login/0. Its sackd always starts, and asks the simulated Slurm nothing.
func addLoginUnit(cluster *clustertest.Cluster) *clustertest.System {
	machine := cluster.AddMachine()
	machine.System.Load = nil
	machine.System.Exit = nil
	deployLogin(cluster, machine)
	return machine.System
}

func deployLogin(cluster *clustertest.Cluster, machine *clustertest.Machine) {
	cluster.Model.Deploy("login", clustertest.LoginCharm(), jujutest.OnMachines(machine.Juju))
	cluster.Model.Integrate(controllerApp, "login")
	cluster.Until("login/0 is ready", func() bool { return cluster.Status("login/0") == "active: ready for logins" })
}

func TestLoginUnitWithAMistypedOptionKeepsItsSessionWhenItsApplicationIsRemoved(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := addLoginUnit(cluster)
	end := machine.StartProcess(srun)
	cluster.Model.SetConfig("login", values{"drain-timeout": "soon"})
	assertAtRest(t, cluster)
	assert.Contains(t, cluster.Status("login/0"), `waiting: drain-timeout: "soon"`)
	assert.Contains(t, cluster.ControllerStatus(), `blocked: login/0: drain-timeout: "soon"`)

	removeWhileBusy(t, cluster, "login")
	assert.True(t, machine.Running("sackd"))
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
	end()
	cluster.Advance(time.Minute)
	assert.Equal(t, jujutest.Gone, cluster.Model.Unit("login/0").Life())
}

func TestRotationWaitsForALoginUnitThatHoldsForASession(t *testing.T) {
	for name, leave := range map[string]func(*jujutest.Model){
		"unit removed":        func(m *jujutest.Model) { m.RemoveUnit("login/0") },
		"application removed": func(m *jujutest.Model) { m.RemoveApplication("login") },
		"relation removed":    func(m *jujutest.Model) { m.RemoveRelation(controllerApp, "login") },
	} {
		t.Run(name, func(t *testing.T) {
			onEachJuju(t, func(t *testing.T, juju option) {
				cluster := newCluster(t, juju, withNodes("compute", 1))
				end := addLoginUnit(cluster).StartProcess(srun)
				oldKeys := cluster.Machine(controller).ReadFile(keysPath)
				leave(cluster.Model)
				cluster.Advance(time.Minute)
				cluster.Run(controller, "rotate-auth-key", nil)
				cluster.Advance(10 * time.Minute)
				assert.Contains(t, cluster.Status(controller), "key rotation waits: login/0 must finish joining or leaving")
				assert.Equal(t, oldKeys, cluster.Machine("login/0").ReadFile(keysPath))

				end()
				untilRotated(cluster, oldKeys)
			})
		})
	}
}

func TestComputeUnitHoldsForASessionThatWasStartedOnIt(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	end := cluster.Machine("compute/0").System.StartProcess(srun)
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(20 * time.Minute)
	assert.Contains(t, cluster.Status("compute/0"), "waiting for srun (pid 812); to leave: ")
	end()
	cluster.Advance(time.Minute)
	assert.Equal(t, jujutest.Gone, cluster.Model.Unit("compute/0").Life())
}

func TestLoginUnitOnTheControllersMachineDoesNotHold(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	machine := cluster.Machine(controller)
	load := machine.System.Load
	exit := machine.System.Exit
	machine.System.Load = func(daemon string) error {
		if daemon == "sackd" {
			return nil
		}
		return load(daemon)
	}
	machine.System.Exit = func(daemon string) {
		if daemon != "sackd" {
			exit(daemon)
		}
	}
	deployLogin(cluster, machine)
	machine.System.StartProcess(srun)
	cluster.Model.RemoveUnit("login/0")
	cluster.Advance(time.Minute)
	assert.Equal(t, jujutest.Gone, cluster.Model.Unit("login/0").Life())
	assert.NoError(t, machine.Ping())
}

func TestSubmitHostsAreListedOnControllersAndNodes(t *testing.T) {
	cluster, _ := newPair(t, keepingMachines)
	login := sharedMachine{Cluster: cluster, machine: cluster.AddMachine()}
	rest := sharedMachine{Cluster: cluster, machine: cluster.AddMachine()}
	login.add("login")
	rest.add("rest")
	for _, reader := range []string{controller, standby, "compute/0"} {
		for _, submitter := range []string{controller, standby, "login/0", "rest/0"} {
			spec := cluster.Machine(submitter).Slurm.Spec()
			assert.Contains(t, cluster.Machine(reader).ReadFile("/etc/hosts"), "\n"+spec.Address+" "+spec.Hostname+"\n", "%s on %s", submitter, reader)
		}
	}
	assertAtRest(t, cluster)

	login.remove(0, standby, "compute/1")
	for _, unit := range []string{standby, "compute/1"} {
		assert.NotContains(t, cluster.Machine(unit).ReadFile("/etc/hosts"), "Muster", unit)
	}
}

func TestSSHAccessIsLimitedAndFreedAgain(t *testing.T) {
	cluster := newCluster(t, withParameters("PrologFlags=X11"), withNodes("compute", 1))
	machine := cluster.Machine("compute/0")
	before := machine.ReadFile("/etc/pam.d/sshd")
	cluster.Model.SetConfig("compute", values{"ssh-access": "Jobs", "ssh-admin-groups": "wheel, hpc-admins\r\n"})
	assertAtRest(t, cluster)
	assert.Contains(t, slurmConf(cluster), "\nPrologFlags=Contain,X11\n")
	assert.Equal(t, "account substack muster-account\n@include common-account\n@include muster-session\n", machine.ReadFile("/etc/pam.d/sshd"))
	assert.Regexp(t, `uid eq 0\n.*user = ubuntu\n.*ingroup wheel\n.*ingroup hpc-admins\n.*pam_slurm_adopt.so nodename=compute-0\n$`, machine.ReadFile("/etc/pam.d/muster-account"))
	assert.NotContains(t, machine.ReadFile("/etc/pam.d/muster-session"), "pam_systemd")

	cluster.Model.SetConfig("compute", values{"ssh-admin-groups": "a]b"})
	untilStatus(cluster, controller, "ssh-admin-groups")
	assert.Contains(t, machine.ReadFile("/etc/pam.d/muster-account"), "wheel")

	cluster.Model.SetConfig("compute", values{"ssh-access": "any"})
	cluster.Advance(time.Minute)
	assert.Equal(t, before, machine.ReadFile("/etc/pam.d/sshd"))
}
