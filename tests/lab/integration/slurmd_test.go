//go:build lab

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestNodeInServiceCanRunAStep(t *testing.T) {
	slow(t)
	t.Parallel()
	// The node stays in service while it is cut off, and slurmd's gate checks that the node name is still this
	// machine's.
	const timers = "MinJobAge=2\nSchedulerParameters=sched_interval=1,batch_sched_delay=0\n"
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"health-check-interval": "10", "slurm-conf-parameters": timers}, Spares: 1,
	})}
	machine := s.Spares[0]
	node := machine.Hostname
	s.Deploy(suite.Charm(t, "slurmd"), "compute", labtest.Config{"node-name": "hostname", "default-node-state": "idle"}, machine)
	s.Integrate(labtest.ControllerApp, "compute")
	s.WaitIdle(node)
	s.WaitActive("compute/0")
	job := s.Submit("--no-requeue")
	job.WaitRunning()

	route := func(verb string) { machine.Run("ip", "route", verb, "blackhole", s.Controller.Address) }
	probes := func() string {
		out, _ := machine.Try("pgrep", "--full", "^/usr/sbin/slurmd -G")
		return out
	}
	runsAStep := func() {
		s.Eventually("a step runs", func() error {
			_, err := s.Controller.TryAsUser("timeout", "20", "srun", "true")
			return err
		})
	}
	waitRestarted := func(since string) {
		start := time.Now()
		s.Eventually("slurmd is restarted", func() error { return labtest.Expect(starts(machine, "slurmd") != since, "it runs on") })
		t.Logf("slurmd was restarted after %s", time.Since(start).Round(time.Second))
	}

	s.scene("the gate's probe does not outlive a restart", func() {
		route("add")
		machine.Run("systemctl", "restart", "--no-block", "slurmd")
		var first string
		s.Eventually("the probe waits for the controller", func() error {
			first = probes()
			return labtest.Expect(first != "", "there is none")
		})
		route("del")
		machine.Run("systemctl", "restart", "slurmd")
		assert.Empty(t, probes())
		runsAStep()
	})

	s.scene("a slurmd whose socket has been taken is restarted", func() {
		before := starts(machine, "slurmd")
		machine.Run("slurmd", "-G", "-N", node, "--conf-server", s.Controller.Address)
		_, err := machine.Try("scontrol", "show", "config")
		require.ErrorContains(t, err, "sack")
		waitRestarted(before)
		runsAStep()
	})

	s.scene("a slurmd that has missed a configuration is restarted after its job", func() {
		s.Eventually("the checks pass", func() error {
			said := s.Run("compute/0", "check-health", nil).Results["slurmd"]
			return labtest.Expect(strings.HasPrefix(said, "passed"), "they say %q", said)
		})
		before := starts(machine, "slurmd")
		route("add")
		s.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": timers + "KillWait=41\n"})
		s.waitSetting("KillWait", "41")
		s.WaitNodes("slurmctld has given up on the node", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes[node].Is("NOT_RESPONDING"), "it is %v", nodes[node].State)
		})
		route("del")
		assert.NotContains(t, machine.ReadFile("/run/slurm/conf/slurm.conf"), "KillWait=41")
		s.WaitDrained(node, "muster: health: slurmd has another slurm.conf")
		assert.Equal(t, before, starts(machine, "slurmd"), "it has a job")
		job.FinishUndisturbed()
		waitRestarted(before)
		s.WaitIdle(node)
		job = s.Submit("--no-requeue")
		job.WaitRunning()
		runsAStep()
		assert.Contains(t, machine.ReadFile("/run/slurm/conf/slurm.conf"), "KillWait=41")
	})

	s.scene("a node that a restart does not cure is drained until it works", func() {
		const dropIn = "/etc/systemd/system/slurmd.service.d/90-broken.conf"
		machine.WriteFile(dropIn, "[Service]\nExecStartPost=/usr/bin/rm /run/slurm/sack.socket\n", 0o644)
		machine.Run("sh", "-ec", "systemctl daemon-reload; rm /run/slurm/sack.socket")
		s.WaitDrained(node, "muster: health: slurmd does not sign")
		machine.Run("sh", "-ec", "rm "+dropIn+"; systemctl daemon-reload; systemctl restart slurmd")
		runsAStep()
		job.FinishUndisturbed()
	})
}

func TestSrunNeedsNoDNS(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}, Logins: 1})}
	const controllerLog = "/var/log/slurm/slurmctld.log"
	const unresolved = "Unable to resolve|getaddrinfo"
	login := s.Machine("login/0")
	compute := s.Machine("compute/0")
	s.WaitActive(ctl, "compute/0")
	s.pass()

	s.scene("slurmctld reaches the srun of each machine", func() {
		for _, machine := range []*labtest.Machine{login, compute, s.Controller} {
			var slowest time.Duration
			for range 4 {
				start := time.Now()
				machine.RunAsUser("srun", "hostname")
				slowest = max(slowest, time.Since(start))
			}
			t.Logf("the slowest srun on %s took %s", machine.Hostname, slowest.Round(10*time.Millisecond))
			// slurmctld tells srun of a job that is ended under its step.
			job, ends := s.Launch(machine, "srun")
			s.Controller.Run("scancel", job.ID)
			require.Error(t, ends())
			s.WaitIdle("compute-0")
		}
		assert.NotRegexp(t, unresolved, s.Controller.ReadFile(controllerLog))
	})

	s.scene("so can a node that manages a job's steps", func() {
		for _, machine := range []*labtest.Machine{login, s.Controller} {
			s.Eventually("the node finds "+machine.Hostname, func() error {
				_, err := compute.Try("getent", "hosts", machine.Hostname)
				return err
			})
		}
	})

	s.scene("without its line in /etc/hosts, slurmctld cannot reach a login node's srun", func() {
		defer s.Occupy(ctl)()
		s.Controller.Run("sed", "--in-place", "/ "+login.Hostname+"$/d", "/etc/hosts")
		job, ends := s.Launch(login, "srun")
		start := time.Now()
		_, _ = s.Controller.Try("scancel", job.ID)
		require.Error(t, ends())
		t.Logf("the job took %s to end", time.Since(start).Round(10*time.Millisecond))
		assert.Regexp(t, unresolved, s.Controller.ReadFile(controllerLog))
	})
}
