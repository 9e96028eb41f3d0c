package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// sharedMachine is a controller's machine that other units join. The cluster has a second controller.
type sharedMachine struct {
	*clustertest.Cluster
	t       *testing.T
	machine *clustertest.Machine
}

func shareMachineOf(t *testing.T, unit string, options ...option) sharedMachine {
	cluster, _ := newPair(t, options...)
	return sharedMachine{Cluster: cluster, t: t, machine: cluster.Machine(unit)}
}

// add puts a unit of a charm on the machine, and returns its name.
func (s sharedMachine) add(app string) string {
	if app == "compute" {
		unit := s.Model.AddUnitOn(app, s.machine.Juju).Name()
		s.UntilIdle(s.NodeOf(unit))
		return unit
	}
	charms := map[string]func() jujutest.Charm{"login": clustertest.LoginCharm, "rest": clustertest.RESTCharm, "accounting": clustertest.AccountingCharm}
	s.Model.Deploy(app, charms[app](), jujutest.OnMachines(s.machine.Juju))
	s.Model.Integrate(controllerApp, app)
	s.Advance(2 * time.Minute)
	return app + "/0"
}

func (s sharedMachine) startJobOn(unit string) string {
	job := s.Submit(onNode(s.NodeOf(unit)), "--no-requeue")
	s.UntilJob(job, slurm.Running)
	return job
}

// remove removes the units in order, with a pause between them. With no pause, they go together.
func (s sharedMachine) remove(apart time.Duration, units ...string) {
	for _, unit := range units {
		s.Model.RemoveUnit(unit)
		s.Advance(apart)
	}
	s.Advance(10 * time.Minute)
}

func (s sharedMachine) assertHeldFor(text string) {
	s.t.Helper()
	require.True(s.t, s.machine.Juju.IsOn(), "Juju has taken the machine")
	var statuses []string
	for _, app := range s.Model.Applications() {
		for _, unit := range s.Model.Units(app) {
			if unit.Machine() == s.machine.Juju {
				statuses = append(statuses, unit.Status().String())
			}
		}
	}
	assert.Contains(s.t, fmt.Sprint(statuses), "maintenance: waiting for "+text)
}

func (s sharedMachine) untilMachineGoes() {
	s.Until("the machine has gone", func() bool { return !s.machine.Juju.IsOn() })
}

// inEachOrder runs a test on the primary's machine and on the standby's. It removes the two units there in each order,
// and together.
func inEachOrder(t *testing.T, other string, test func(s sharedMachine, otherUnit string, removeBoth func())) {
	for _, controllerUnit := range []string{controller, standby} {
		for _, order := range []string{"controller first", "controller last", "together"} {
			t.Run(fmt.Sprintf("%s on %s, %s", other, controllerUnit, order), func(t *testing.T) {
				onEachJuju(t, func(t *testing.T, juju option) {
					s := shareMachineOf(t, controllerUnit, juju)
					units := []string{controllerUnit, s.add(other)}
					test(s, units[1], func() {
						apart := 5 * time.Minute
						switch order {
						case "controller last":
							slices.Reverse(units)
						case "together":
							apart = 0
						}
						s.remove(apart, units...)
					})
				})
			})
		}
	}
}

func TestLastUnitOnAControllersMachineHoldsItForAJob(t *testing.T) {
	inEachOrder(t, "compute", func(s sharedMachine, unit string, removeBoth func()) {
		job := s.startJobOn(unit)
		removeBoth()
		s.assertHeldFor("job " + job)
		assertUndisturbed(s.t, s.Cluster, job)
		s.Finish(job)
		s.untilMachineGoes()
	})
}

func TestLastUnitOnAControllersMachineHoldsItForASession(t *testing.T) {
	for _, other := range []string{"compute", "login", "rest", "accounting"} {
		inEachOrder(t, other, func(s sharedMachine, _ string, removeBoth func()) {
			end := s.machine.System.StartProcess(srun)
			removeBoth()
			s.assertHeldFor("srun (pid 812)")
			assert.True(s.t, s.machine.System.Running("sackd") || s.machine.System.Running("slurmd"), "the session needs its requests signed")
			end()
			s.untilMachineGoes()
		})
	}
}

func TestNodeThatNeverStartedLetsTheControllerWorkBesideASession(t *testing.T) {
	s := shareMachineOf(t, controller)
	unit := s.add("compute")
	s.Model.SetConfig("compute", values{"health-check-command": "site-check"})
	s.Advance(time.Minute)
	s.machine.Check = clustertest.Fails
	s.machine.Reboot()
	s.Advance(5 * time.Minute)
	require.False(t, s.machine.System.Running("slurmd"))
	s.machine.System.StartProcess(srun)
	s.Model.RemoveUnit(unit)
	untilRemoved(s.Cluster, unit)
}

func TestControllerRemovesItsStandInSackdAndTheKey(t *testing.T) {
	s := shareMachineOf(t, controller, keepingMachines)
	end := s.machine.System.StartProcess(srun)
	s.remove(0, controller)
	assert.True(t, s.machine.System.Running("sackd"))
	assert.Equal(t, standby, s.InControl())

	end()
	untilRemoved(s.Cluster, controller)
	assert.False(t, s.machine.System.Running("sackd"))
	assert.Empty(t, s.machine.ReadFile(keysPath))
}

func TestControllerDoesNotWaitForTheJobsOfANodeThatStays(t *testing.T) {
	s := shareMachineOf(t, controller)
	job := s.startJobOn(s.add("compute"))
	s.remove(0, controller)
	assert.Equal(t, jujutest.Gone, s.Model.Unit(controller).Life())
	assertUndisturbed(t, s.Cluster, job)
}

// Juju 4 would delete an unrelated compute unit without a hook, so the controller must hold the machine itself.
func TestControllerDoesNotRelyOnAnUnrelatedNode(t *testing.T) {
	s := shareMachineOf(t, controller)
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.Model.RemoveRelation(controllerApp, "compute")
	s.Advance(time.Minute)
	s.remove(5*time.Minute, controller, unit)
	s.assertHeldFor("job " + job)
	assertUndisturbed(t, s.Cluster, job)
}

func TestControllerHoldsForTheJobOfANodeThatWasRemovedByForce(t *testing.T) {
	s := shareMachineOf(t, standby)
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.Model.ForceRemoveUnit(unit)
	s.Advance(2 * time.Minute)
	s.remove(0, standby)
	s.assertHeldFor("job " + job)
	s.Finish(job)
	s.untilMachineGoes()
}

func TestLastControllerHoldsForANodeWithoutAUnitAfterItsQueueIsDropped(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	s := sharedMachine{Cluster: cluster, t: t, machine: cluster.Machine(controller)}
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.remove(time.Minute, unit, controller)
	s.machine.WriteFile(dropQueuePath, "")
	s.Advance(10 * time.Minute)
	s.assertHeldFor("job " + job)
}

func TestNodeDoesNotRelyOnAControllerThatWasRemovedByForce(t *testing.T) {
	s := shareMachineOf(t, standby)
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.Model.ForceRemoveUnit(standby)
	s.Advance(2 * time.Minute)
	s.remove(0, unit)
	s.assertHeldFor("job " + job)
}

func TestRebootEndsTheWaitForADetachedHold(t *testing.T) {
	s := shareMachineOf(t, standby)
	unit := s.add("compute")
	s.startJobOn(unit)
	s.remove(time.Minute, unit, standby)
	s.machine.Reboot()
	s.untilMachineGoes()
}

func TestReleaseRequeuesADetachedHoldsJobBeforeTheMachineGoes(t *testing.T) {
	s := shareMachineOf(t, standby)
	unit := s.add("compute")
	job := s.Submit(onNode(s.NodeOf(unit)))
	s.UntilJob(job, slurm.Running)
	s.remove(time.Minute, unit, standby)
	s.machine.Excuse(clustertest.Released)
	s.machine.WriteReleaseFile()
	s.untilMachineGoes()
	assert.Equal(t, 1, s.Job(job).Restarts)
}

func TestDestroyedModelDoesNotWaitForADetachedHoldWithoutAController(t *testing.T) {
	s := shareMachineOf(t, standby)
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.remove(time.Minute, unit, standby)
	s.Model.Destroy()
	s.Advance(5 * time.Minute)
	s.Machine(controller).ForceRemove()
	s.Advance(5 * time.Minute)
	s.assertHeldFor("job " + job)
	s.Finish(job)
	s.untilMachineGoes()
}

func TestLoginUnitLeavesTheSlurmdOfADetachedHoldAlone(t *testing.T) {
	s := shareMachineOf(t, controller)
	unit := s.add("compute")
	job := s.startJobOn(unit)
	s.remove(0, unit)
	login := s.add("login")
	assert.Contains(t, s.Status(login), "waiting for the slurmd of an earlier unit")
	assert.False(t, s.machine.System.Running("sackd"))
	s.Finish(job)
	untilStatus(s.Cluster, login, "ready for logins")
}
