//go:build lab

package integration

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const savedStateDir = "/var/lib/slurm/slurmctld"

// loading is a cluster of one node, whose controller is given settings.
type loading struct {
	*labtest.Cluster
	t    *testing.T
	head *labtest.Machine
}

func newLoading(t *testing.T) loading {
	slow(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})
	return loading{Cluster: cluster, t: t, head: cluster.Machine(labtest.ControllerUnit)}
}

func (l loading) set(parameters string) {
	l.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": labtest.ShortTimers + parameters})
}

func (l loading) runsWith(text string) bool {
	config, err := l.head.Try("scontrol", "show", "config")
	return err == nil && strings.Contains(strings.Join(strings.Fields(config), " "), text)
}

func (l loading) waitRunsWith(text string) {
	l.t.Helper()
	l.Eventually("slurmctld to run with "+text, func() error { return labtest.Expect(l.runsWith(text), "it does not") })
}

// waitSays makes a pass now, rather than wait for the timer's.
func (l loading) waitSays(workload, text string) {
	l.t.Helper()
	l.Dispatch(labtest.ControllerUnit, "update-status")
	l.WaitUnit(labtest.ControllerUnit, workload, text)
}

// leaveFree fills the disk of the state, in a folder that is no part of a save.
func (l loading) leaveFree(kib int) {
	l.head.Run("sh", "-ec", `cd `+savedStateDir+`; mkdir -p filler
		fallocate -l $(($(df -k --output=avail . | tail -1) - `+strconv.Itoa(kib)+`))K "$(mktemp -p filler)"`)
}

func TestFullDiskLosesNoJob(t *testing.T) {
	l := newLoading(t)
	l.Exec(labtest.ControllerUnit, `systemctl stop slurmctld && cp -a `+savedStateDir+` /tmp/state &&
		mount -t tmpfs -o size=100M tmpfs `+savedStateDir+` && cp -a /tmp/state/. `+savedStateDir+` && systemctl start slurmctld`)
	l.WaitIdle("compute-0")
	var queued []*labtest.Job
	for range 11 {
		// Slurm saves each job's command line.
		queued = append(queued, l.Submit("--hold", "--export=ALL,PADDING="+strings.Repeat("x", 100_000)))
	}
	l.Eventually("a job_state of over 1 MiB, and both reserves", func() error {
		l.Dispatch(labtest.ControllerUnit, "update-status")
		large := l.head.Run("find", savedStateDir, "-maxdepth", "1", "-size", "+1024k")
		return labtest.Expect(strings.Contains(large, "/job_state\n") && strings.Count(large, "muster-reserve") == 2, "%s", large)
	})

	l.leaveFree(9000)
	l.waitSays("active", "is nearly full")
	l.leaveFree(500)
	l.Eventually("the reserve to be released", func() error {
		l.Dispatch(labtest.ControllerUnit, "update-status")
		files := l.head.Run("ls", savedStateDir)
		return labtest.Expect(!strings.Contains(files, "muster-reserve-run"), "%s", files)
	})
	l.leaveFree(500)
	running := l.Submit()
	running.WaitRunning()
	queued = append(queued, l.Submit("--hold"))
	l.set("KillWait=41")
	l.waitSays("waiting", "the disk of "+savedStateDir+" is full")
	assert.Contains(t, l.TryRun(labtest.ControllerUnit, "create-backup", labtest.Params{"stop": true}).Message, "is full")
	assert.False(t, l.runsWith("KillWait = 41"))
	l.head.Run("grep", "-q", "Can't save state", "/var/log/slurm/slurmctld.log")

	// An operator's restart, like a reboot, saves into the other reserve.
	l.head.Run("systemctl", "restart", "slurmctld")
	l.waitRunsWith("KillWait = 41")

	// A save can also fail on a disk that has free space.
	l.head.Run("chmod", "u-w", savedStateDir)
	l.set("KillWait=42")
	l.WaitUnit(labtest.ControllerUnit, "waiting", "slurmctld cannot save its jobs")
	assert.False(t, l.runsWith("KillWait = 42"))
	l.head.Run("sh", "-c", "chmod u+w "+savedStateDir+"; rm -r "+savedStateDir+"/filler")
	l.waitRunsWith("KillWait = 42")

	for _, job := range queued {
		job.Wait("to be queued", func(record labtest.JobRecord) bool { return record.State == "PENDING" })
	}
	running.FinishUndisturbed()
}

// On Slurm 23.11.4 and 25.11.2 a refusal leaves the controller's commands unable to authenticate.
func TestCommandsWorkAfterARefusal(t *testing.T) {
	l := newLoading(t)
	job := l.Submit()
	job.WaitRunning()
	l.set("PriorityType=priority/multifactor PriorityWeightTRES=GRES/gpu=-1000")
	l.WaitUnit(labtest.ControllerUnit, "waiting", "its last good value stays in force")
	l.head.Run("squeue")
	t.Log(l.head.Run("sh", "-c", "slurmctld -V; journalctl -u slurmctld -o short-precise | grep -E 'fatal|Stopping|Started|Running as|reconfigure' | tail -12"))

	// An operator's own reconfigure can lose the socket too.
	lost := time.Now()
	l.head.Run("rm", "/run/slurmctld/sack.socket")
	_, err := l.head.Try("squeue")
	require.ErrorContains(t, err, "authentication")
	l.set("KillWait=43")
	l.waitRunsWith("KillWait = 43")
	t.Logf("the commands work again after %s", time.Since(lost).Round(time.Second))
	job.FinishUndisturbed()
}
