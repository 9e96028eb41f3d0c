//go:build lab

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestPlugin(t *testing.T) {
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 3}}})}
	machines := []*labtest.Machine{s.Machine("compute/0"), s.Machine("compute/1"), s.Machine("compute/2")}
	job := s.Submit("--nodelist=compute-0", "--time=60")
	job.WaitRunning()
	s.Run(ctl, "drain", labtest.Params{"nodename": "compute-2", "reason": "bad fan"})

	s.scene("status and plan", func() {
		var status string
		s.Eventually("one node is busy, one idle and one out", func() error {
			status = s.Juju("slurm", "status")
			return labtest.Expect(regexp.MustCompile(`compute\* +up +3 +1 +1 +0 +1 +#+-+x+\n`).MatchString(status), "%s", status)
		})
		assert.Regexp(t, `compute-2 +compute/2 +1 +active +idle\+drain +0\s+operator: bad fan\n`, status)
		var plan report.Plan
		require.NoError(t, json.Unmarshal([]byte(s.Juju("slurm", "plan", "-m", "lab:"+s.Name, "--format=json")), &plan))
		assert.Equal(t, 1, plan.Nodes[0].Jobs)
		assert.Contains(t, s.Juju("help", "slurm"), "Usage: juju slurm COMMAND")
		assert.Contains(t, s.Juju("slurm", "remove", "--count", "2", "compute", "--dry-run"), "Remove compute-[1-2] ")
		assert.Contains(t, startPlugin(s, "__complete", "remove", "compute/").ends(0), "compute/2\n")
	})

	s.scene("each failure is one line", func() {
		for args, message := range map[string]string{
			"status -m other":      "cannot find model \"other\" on controller lab: see `juju models`",
			"status -m other:x":    "cannot find controller \"other\": see `juju controllers`",
			"status -m controller": "cannot find the cluster in model controller: no application runs the charm muster-slurmctld",
			"remove compute-7":     "cannot find compute-7: the cluster has no such node or unit",
		} {
			// On a slow machine, a note about the wait may come first.
			assert.Regexp(t, `^([\d:]+ .*\n)*ERROR `+regexp.QuoteMeta(message)+`\n$`, startPlugin(s, strings.Fields(args)...).ends(1))
		}
		_, err := s.Controller.Try("JUJU_DATA="+lab.Home+"/no-login", "juju-slurm", "status")
		assert.ErrorContains(t, err, "ERROR cannot find a Juju controller: run `juju login`")
	})

	s.scene("a user who may not run commands is told before anything is drained", func() {
		s.typeCommand(fmt.Sprintf(`set -e; juju add-user %[1]s; juju grant %[1]s write $JUJU_MODEL
			printf 'secret\nsecret\n' | juju change-user-password %[1]s; cp -r ~/.local/share/juju /tmp/%[1]s
			echo 'controllers: {lab: {user: %[1]s, password: secret}}' >/tmp/%[1]s/accounts.yaml`, "writer"))
		printed := s.typeCommand("! JUJU_DATA=/tmp/writer juju-slurm roll compute -m admin/$JUJU_MODEL --max-unavailable 2 --reboot --no-prompt 2>&1")
		assert.Contains(t, printed, "ERROR cannot roll compute: Juju runs commands only for an admin of the model")
		assert.False(t, s.Node("compute-1").Is("DRAIN"))
		s.typeCommand("juju revoke writer write $JUJU_MODEL")
		assert.Regexp(t, `compute/\S+ +compute-\S+ +\d +active +ready\n(.*\n)*With read access`, s.typeCommand("JUJU_DATA=/tmp/writer juju-slurm status -m admin/$JUJU_MODEL"))
		assert.Contains(t, s.typeCommand("juju-slurm --help"), "Usage: juju-slurm COMMAND")
	})

	s.scene("a roll waits for a job, is interrupted, and continues", func() {
		// Replacing the shell that the agent runs under is what an upgrade does. Ubuntu's apt then runs needrestart.
		machines[1].Run("apt-get", "-qq", "-y", "install", "needrestart")
		machines[1].Run("sh", "-c", "cp /usr/bin/bash /tmp/bash && mv /tmp/bash /usr/bin/bash")
		require.Contains(t, machines[1].Run("sh", "-c", "needrestart -l -r l 2>&1"), "systemctl restart juju")
		args := []string{"roll", "compute", "--no-prompt", "--max-unavailable", "2", "--exec", `needrestart -l -r a; echo "it's done" >>/root/rolled`}
		roll := startPlugin(s, args...)
		roll.prints("Waiting for job " + job.ID)
		roll.prints("compute-1 is back in service")
		roll.interrupt()
		roll.prints("To continue: juju slurm roll compute --max-unavailable 2 --exec")
		_, err := machines[0].Try("test", "-e", "/root/rolled")
		require.Error(t, err, "the command ran beside a job")

		roll = startPlugin(s, args...)
		roll.prints("This continues an unfinished roll")
		job.FinishUndisturbed()
		roll.ends(0)
		for _, machine := range machines {
			assert.Equal(t, "it's done\n", machine.ReadFile("/root/rolled"))
		}
		s.WaitIdle("compute-0", "compute-1")
		s.requireDrained("compute-2", "bad fan")
	})

	s.scene("a roll reboots", func() {
		roll := startPlugin(s, "roll", "compute", "--no-prompt", "--max-unavailable", "100%", "--reboot")
		// A machine of the lab stays off when it is told to reboot.
		for _, machine := range machines {
			s.Eventually(machine.Hostname+" is down", func() error { return labtest.Expect(!machine.Lab.Running(), "%s", roll.output()) })
			machine.Boot()
		}
		roll.ends(0)
		s.WaitIdle("compute-0", "compute-1")
		assert.Contains(t, s.Node("compute-2").Reason, "bad fan")
	})

	s.scene("a removal is given up, and then seen through", func() {
		job = s.Submit("--nodelist=compute-1", "--time=60")
		job.WaitRunning()
		removal := startPlugin(s, "remove", "compute/1", "--no-prompt")
		removal.prints("Waiting for job " + job.ID)
		removal.interrupt()
		removal.prints("To give up:  juju slurm remove --abort compute-1")
		s.WaitDrained("compute-1", "muster: maintenance: remove")
		assert.Equal(t, "Released compute-1.\n", s.Juju("slurm", "remove", "--abort"))
		s.WaitNodes("compute-1 is in service", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(!nodes["compute-1"].Is("DRAIN"), "it is %+v", nodes["compute-1"])
		})

		removal = startPlugin(s, "remove", "compute-[1-2]", "--no-prompt")
		removal.prints("removing compute/2")
		assert.NotContains(t, removal.output(), "removing compute/1")
		job.FinishUndisturbed()
		removal.ends(0)
		assert.Equal(t, []string{"compute/0"}, s.Status().UnitsOf("compute"))
		assert.Len(t, s.Nodes(), 1)
	})
}

// pluginRun is a `juju slurm` in the background.
type pluginRun struct {
	story
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

func startPlugin(s story, args ...string) *pluginRun {
	s.t.Helper()
	run := &pluginRun{
		story: s, cmd: s.JujuCommand(s.t.Context(), append([]string{"slurm"}, args...)...),
		log: filepath.Join(s.t.TempDir(), "output"), done: make(chan struct{}),
	}
	// The output goes to a file, since the plugin still prints after a signal has ended the juju client.
	log, err := os.Create(run.log)
	require.NoError(s.t, err)
	defer log.Close()
	run.cmd.Stdout = log
	run.cmd.Stderr = log
	run.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s.t, run.cmd.Start())
	go func() {
		_ = run.cmd.Wait() // ends looks at the exit code.
		close(run.done)
	}()
	s.t.Cleanup(func() { s.t.Logf("juju slurm %s\n%s", strings.Join(args, " "), run.output()) })
	return run
}

func (r *pluginRun) output() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

func (r *pluginRun) prints(text string) {
	r.t.Helper()
	r.Eventually("the plugin prints "+text, func() error {
		return labtest.Expect(strings.Contains(r.output(), text), "it has printed\n%s", r.output())
	})
}

// interrupt signals the whole process group, as Ctrl-C does.
func (r *pluginRun) interrupt() {
	r.t.Helper()
	require.NoError(r.t, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT))
}

// kill gives the plugin no chance to tidy up.
func (r *pluginRun) kill() {
	r.t.Helper()
	require.NoError(r.t, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL))
	<-r.done
}

// ends waits for the exit code, and returns all that was printed.
func (r *pluginRun) ends(code int) string {
	r.t.Helper()
	r.Eventually("the plugin has ended", func() error {
		select {
		case <-r.done:
			return nil
		default:
			return labtest.Expect(false, "it has printed\n%s", r.output())
		}
	})
	require.Equal(r.t, code, r.cmd.ProcessState.ExitCode(), r.output())
	return r.output()
}
