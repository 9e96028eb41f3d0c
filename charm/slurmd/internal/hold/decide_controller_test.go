package hold

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/juju"
)

func TestWhenSlurmdIsRestartedForAnotherController(t *testing.T) {
	former := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	successor := []netip.Addr{netip.MustParseAddr("10.0.0.2")}
	busyWith := func(phase slurmdPhase) observation {
		seen := silent(shared.Working)
		seen.silence.slurmd.phase = phase
		return seen
	}
	idle := silent(shared.Unconfirmed)
	signing := silent(shared.Unconfirmed)
	signing.sessions = []string{"salloc"}

	for name, c := range map[string]struct {
		seen                  observation
		inJuju, inCache, want []netip.Addr
	}{
		"it cannot start, and Juju has another":     {busyWith(starting), successor, former, successor},
		"it cannot start, and was sent another":     {busyWith(starting), nil, successor, successor},
		"it cannot start, and nothing has moved":    {busyWith(starting), former, former, nil},
		"it cannot start, and a standby has come":   {busyWith(starting), append(successor, former...), former, successor},
		"an operator has stopped it":                {busyWith(stopped), successor, successor, nil},
		"systemd cannot be asked":                   {busyWith(phaseUnknown), successor, successor, nil},
		"it runs idle, and has not been told":       {idle, successor, former, successor},
		"it runs idle, and has been told":           {idle, successor, successor, nil},
		"it runs a job, so it will be told":         {busyWith(running), successor, former, nil},
		"it signs for a session, and may not start": {signing, successor, former, nil},
		"Slurm answers":                             {observation{}, successor, former, nil},
	} {
		known := controllerAddresses{former: former[0], inJuju: c.inJuju, inCache: c.inCache}
		assert.ElementsMatch(t, c.want, c.seen.successors(known), name)
	}
}

func TestWhatGoalStateSaysOfTheController(t *testing.T) {
	type goals = map[string]juju.Goal
	for name, c := range map[string]struct {
		goal      juju.EndpointGoal
		allocated bool
		want      controllerFate
	}{
		"one of two stays":                 {juju.EndpointGoal{Units: goals{"c/0": "dying", "c/1": "active"}}, false, controllerStays},
		"all are dying":                    {juju.EndpointGoal{Units: goals{"c/0": "dying"}}, true, controllerLeaves},
		"no relation":                      {juju.EndpointGoal{}, false, controllerUnseen},
		"the relation ended under a job":   {juju.EndpointGoal{}, true, controllerUnknown},
		"an application that has no units": {juju.EndpointGoal{Apps: goals{"c": "joined"}}, true, controllerUnseen},
	} {
		assert.Equal(t, c.want, fateOf(c.goal, c.allocated), name)
	}
}

func TestControllersAreReadFromSlurmConf(t *testing.T) {
	const slurmConf = "ClusterName=c\nSlurmctldHost=a(10.0.0.1)\nnot a setting\nInclude more.conf\n" +
		"SlurmctldHost=b(fd00::2)\nSlurmctldHost=bare\n#SlurmctldHost=old(10.0.0.9)\nNodeName=n1 NodeAddr=10.0.0.7\n"
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::2")}, controllersIn(slurmConf))
	assert.Empty(t, controllersIn(""))
}
