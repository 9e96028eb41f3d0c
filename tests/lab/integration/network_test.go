//go:build lab

package integration

import (
	"cmp"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// Every machine has IPv4 and IPv6 on one network, and IPv6 alone on another.
func TestDualStackAndSpaces(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Compute: []labtest.Compute{{Name: "compute", Units: 1}}, Logins: 1, Traits: []lab.Trait{lab.DualStack},
	})}
	node := s.Machine("compute/0")
	login := s.Machine("login/0")
	onFabric := func(machine *labtest.Machine) string { return machine.Lab.AddressIn(lab.Fabric).String() }
	usesController := func(machine *labtest.Machine, daemon, address string) {
		s.Eventually(daemon+" uses the controller at "+address, func() error {
			command, err := machine.Try("pgrep", "--list-full", "--exact", daemon)
			return labtest.Expect(strings.Contains(command, " "+net.JoinHostPort(address, "6817")), "it is %q, %v", command, err)
		})
	}
	runsJobs := func() {
		s.Eventually("the login node runs a job", func() error {
			_, err := login.TryAsUser("timeout", "20", "srun", "--immediate=10", "true")
			return err
		})
	}

	s.scene("IPv4 is used where there is both", func() {
		assert.Equal(t, node.Address, s.Node("compute-0").Address)
		usesController(login, "sackd", s.Controller.Address)
		assert.NotContains(t, s.setting("CommunicationParameters"), "IPv6")
		runsJobs()
	})

	job := s.Submit("--no-requeue")
	job.WaitRunning()
	s.scene("a node in another space than its controller says so", func() {
		s.Juju("add-space", "fabric", lab.Fabric.String())
		s.Juju("bind", "compute", "slurmctld=fabric")
		s.WaitBlocked(ctl, "compute/0: "+onFabric(node)+" cannot reach the controller")
	})

	s.scene("the cluster moves to an IPv6 space once its job has ended, and each endpoint has its own binding", func() {
		s.Juju("bind", labtest.ControllerApp, "slurmd=fabric")
		s.Eventually("the move waits", func() error {
			plan := s.plan().Text()
			return labtest.Expect(strings.Contains(plan, "the move to IPv6 would cut running jobs off"), "the plan is %s", plan)
		})
		s.Run(ctl, "drain", labtest.Params{"nodename": "compute-0", "reason": "new network"})
		job.FinishUndisturbed()
		s.WaitNodes("the node is on the fabric", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes["compute-0"].Address == onFabric(node), "it is %+v", nodes["compute-0"])
		})
		usesController(node, "slurmd", onFabric(s.Controller))
		usesController(login, "sackd", s.Controller.Lab.AddressIn(lab.LAN6).String())
		s.Eventually("the node is resumed", func() error {
			s.TryRun(ctl, "resume", labtest.Params{"nodename": "compute-0"})
			nodes, err := s.TryNodes()
			return cmp.Or(err, labtest.Expect(!nodes["compute-0"].Is("DRAIN"), "it is %+v", nodes))
		})
		s.WaitIdle("compute-0")
		runsJobs()
	})

	s.scene("accounting works over IPv6", func() {
		host := login
		if suite.Lab().Platform.Slurm == lab.Mixed {
			host = s.Controller // slurmdbd must not be older than slurmctld.
		}
		s.Juju("deploy", string(suite.Charm(t, "slurmdbd")), "slurmdbd", "--to", host.ID, "--bind", "slurmctld=fabric")
		s.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, login)
		s.Integrate("slurmdbd", "mysql")
		s.Integrate(labtest.ControllerApp, "slurmdbd")
		s.waitSetting("AccountingStorageHost", onFabric(host))
		s.Eventually("sacct shows a job", func() error {
			out, err := login.TryAsUser("sh", "-c", "timeout 20 srun true && sacct --noheader --format=NodeList")
			return labtest.Expect(strings.Contains(out, "compute-0"), "%q, %v", out, err)
		})
	})

	s.scene("a unit leaves over IPv6", func() {
		job := s.Submit("--no-requeue")
		job.WaitRunning()
		s.RemoveUnits("compute/0")
		s.WaitUnit("compute/0", "maintenance", "waiting for job "+job.ID)
		job.FinishUndisturbed()
		s.WaitNodesGone("compute-0")
	})
}
