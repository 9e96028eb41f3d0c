//go:build lab

package integration

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

var withVMs = flag.Bool("vm", false, "run the tests on virtual machines, which take many minutes")

func needsVMs(t *testing.T) {
	t.Helper()
	if !*withVMs {
		t.Skip("runs with -vm, as in make test-matrix")
	}
}

// The charms' defaults on machines that have a kernel, cgroups and a disk cache of their own.
func TestVirtualMachines(t *testing.T) {
	needsVMs(t)
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		// Emulated processors are slow, so the daemons get longer to answer.
		Controller: labtest.Config{"health-check-interval": "20", "slurm-conf-parameters": "MinJobAge=30\nSlurmdTimeout=120\nAuthInfo=cred_expire=60\n"},
		Compute:    []labtest.Compute{{Name: "compute", Units: 1}},
		Traits:     []lab.Trait{lab.VM},
	})}
	node := s.Machine("compute/0")
	require.Equal(t, "cgroup2fs\n", node.Run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup"))
	require.Equal(t, "proctrack/cgroup", s.setting("ProctrackType"))

	s.scene("slurmd starts once it has confirmed its name", func() { confirmName(s, node) })

	s.scene("slurmd starts although the scope of its jobs has failed", func() {
		free := s.Occupy("compute/0") // A pass would start slurmd before the scope has failed.
		node.Run("sh", "-ec", `scope=compute-0_slurmstepd.scope; systemctl stop slurmd $scope
			systemd-run --scope --unit=$scope --property=RuntimeMaxSec=1 sleep infinity || true
			until systemctl is-failed $scope; do :; done; systemctl start slurmd`)
		free()
		s.WaitIdle("compute-0")
	})

	s.scene("a job over its memory is killed, and one within it is not", func() {
		const holdMemory = "head -c 200M /dev/zero | tail >/dev/null"
		s.Controller.RunAsUser("srun", "--mem=600M", "sh", "-c", holdMemory)
		_, err := s.Controller.TryAsUser("srun", "--mem=100M", "sh", "-c", holdMemory)
		assert.ErrorContains(t, err, "oom_kill")
	})

	s.scene("a job has only its own cores", func() {
		assert.Equal(t, "1\n", s.Controller.RunAsUser("srun", "--cpu-bind=none", "nproc"))
	})

	s.scene("a detached process ends with its job", func() {
		seen := s.Controller.RunAsUser("srun", "sh", "-c",
			`setsid --fork sleep infinity </dev/null >/dev/null 2>&1; until pgrep --exact sleep --parent 1,$PPID; do :; done`)
		s.WaitIdle("compute-0")
		_, err := node.Try("test", "-e", "/proc/"+strings.Fields(seen)[0])
		assert.Error(t, err, "it still runs")
	})

	s.scene("with ssh-access=jobs, a user gets in only with a job, and joins it", func() { limitLogins(s, node) })

	s.scene("leaked memory drains the idle node, until it is freed", func() {
		// The check expects 983 MiB here, with a margin of 256. The leak leaves 500.
		node.Run("sh", "-ec", `mount -o remount,size=100% /dev/shm
			fallocate --length=$(($(grep MemAvailable /proc/meminfo | tr -dc 0-9) - 500*1024))K /dev/shm/leak`)
		s.WaitDrained("compute-0", healthDrain)
		assert.Contains(t, s.Node("compute-0").Reason, "the largest holder is the tmpfs /dev/shm")
		node.Run("rm", "/dev/shm/leak")
		s.WaitIdle("compute-0")
	})

	s.scene("a node comes back from a power cut with the key that it has acknowledged", func() {
		const keys = "/etc/slurm/slurm.jwks"
		job := s.Submit()
		old := node.ReadFile(keys)
		job.WaitRunning()
		cutPower := stopWriteback(s, node)
		s.Run(ctl, "rotate-auth-key", nil)
		s.Eventually("the node has the new key alone", func() error {
			now := node.ReadFile(keys)
			return labtest.Expect(now != old && strings.Count(now, `"kid"`) == 1, "the rotation is under way")
		})
		cutPower()
		assert.Equal(t, s.Controller.ReadFile(keys), node.ReadFile(keys))
		job.Wait("runs again", func(r labtest.JobRecord) bool { return r.State == "RUNNING" && len(job.Starts()) == 2 })
		job.Finish()
		s.WaitActive("compute/0") // Juju 4 shows the agent as lost once its connection from before the cut has closed.
	})

	s.scene("a hold outlasts the controller's power cut, and so does the ledger", func() {
		job := s.Submit("--no-requeue")
		job.WaitRunning()
		job.WaitSaved()
		s.RemoveUnits("compute/0")
		s.WaitUnit("compute/0", "maintenance", "waiting for job "+job.ID)

		const ledger = "/var/lib/slurm/slurmctld/muster-ledger.json"
		cutPower := stopWriteback(s, s.Controller)
		s.Run(ctl, "set-maintenance", labtest.Params{"nodes": "compute-0", "tag": "the last write"})
		cutPower()
		assert.Contains(t, s.Controller.ReadFile(ledger), "the last write")

		job.Wait("is known again", func(r labtest.JobRecord) bool { return r.State == "RUNNING" })
		s.WaitUnit("compute/0", "maintenance", "job "+job.ID)
		job.FinishUndisturbed()
		s.WaitGone("compute/0")
		s.WaitNodesGone("compute-0")
	})
}

// stopWriteback keeps in the machine's memory whatever is not synced from now on. cutPower then boots
// it again, and requires that such data was lost.
func stopWriteback(s story, machine *labtest.Machine) (cutPower func()) {
	const unsynced = "/root/unsynced"
	machine.Run("sh", "-ec", "sysctl vm.dirty_writeback_centisecs=360000 vm.dirty_expire_centisecs=360000; sync; echo data >"+unsynced)
	return func() {
		machine.PowerOff()
		machine.Boot()
		content, _ := machine.Try("cat", unsynced)
		require.Empty(s.t, content, "the power cut has lost nothing, so it proves nothing")
	}
}

func limitLogins(s story, node *labtest.Machine) {
	node.Run("sh", "-ec", `groupadd admins; useradd --create-home --groups admins carol
		echo 'AuthorizedKeysFile /etc/ssh/lab-key' >/etc/ssh/sshd_config.d/key.conf; install -m 644 /root/.ssh/id_ed25519.pub /etc/ssh/lab-key; systemctl reload ssh`)
	login := func(user string) (string, error) {
		return s.Controller.Try("ssh", "-o", "BatchMode=yes", "-o", "LogLevel=INFO", user+"@"+node.Address, "cat /proc/self/cgroup")
	}
	adminsGetIn := func() {
		for _, user := range []string{"root", "ubuntu", "carol"} {
			_, err := login(user)
			assert.NoError(s.t, err, user)
		}
	}
	s.Configure("compute", labtest.Config{"ssh-access": "jobs", "ssh-admin-groups": "admins"})
	s.waitSetting("PrologFlags", "Contain")
	s.Eventually("a user without a job is refused", func() error {
		_, err := login(lab.User)
		return labtest.Expect(err != nil && strings.Contains(err.Error(), "no active jobs"), "%v", err)
	})
	adminsGetIn()

	job := s.Submit()
	job.WaitRunning()
	cgroup, err := login(lab.User)
	require.NoError(s.t, err)
	assert.Contains(s.t, cgroup, "/job_"+job.ID+"/step_extern")
	job.FinishUndisturbed()
	s.WaitIdle("compute-0")

	node.Run("systemctl", "stop", "slurmd")
	adminsGetIn()
	node.Run("systemctl", "start", "slurmd")
}

// The gate runs slurmd once more than usual, which must not upset its cgroups.
func confirmName(s story, node *labtest.Machine) {
	record := fmt.Sprintf(`{"version": 1, "data": {"node": "compute-0", "addresses": [%q], "servers": "%s:6817"}}`, node.Address, s.Controller.Address)
	node.WriteFile("/var/lib/muster/node-name.json", record, 0o600)
	node.Run("systemctl", "restart", "slurmd")
	s.WaitIdle("compute-0")
}
