//go:build lab

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const (
	// siteCheck does whatever the machine's fault file says, and counts the runs that get past it.
	siteCheck = `sh -c '[ ! -e /etc/fault ] || . /etc/fault; echo >>/run/checks'`
	faultFile = "/etc/fault"
	badDisk   = "echo 'the disk is full'; exit 1"

	healthDrain = "muster: health"
)

// healthLab is a cluster of two nodes that run a site's check.
type healthLab struct {
	story
	first, second *labtest.Machine
}

func TestHealth(t *testing.T) {
	notInCI(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"health-check-interval": "2"},
		Compute: []labtest.Compute{{Name: "compute", Units: 2, Config: labtest.Config{
			"health-check-command": siteCheck,
			"node-metadata":        "rack=\"it's $(touch /tmp/expanded) `id`\"",
		}}},
	})
	h := healthLab{story: story{Cluster: cluster, t: t}, first: cluster.Machine("compute/0"), second: cluster.Machine("compute/1")}
	// A container sees its host's memory, so each node gets a meminfo of the test's own.
	for _, machine := range []*labtest.Machine{h.first, h.second} {
		h.setAvailableMemory(machine, h.Node("compute-0").RealMemory)
		machine.Run("mount", "--bind", "/run/meminfo", "/proc/meminfo")
	}
	h.Configure("compute", labtest.Config{"idle-memory-check": "on"})

	h.aJobCanSourceTheMetadata()
	h.aHealthyNodeOnlyComparesItsConfiguration()
	h.leakedMemoryDrainsOnlyAnIdleNode()
	h.everyFailingNodeIsDrainedUnlessALimitIsSet()
	h.anOperatorsDrainOutlastsTheChecks()
	h.aSecondHangOrCrashDrains()
	h.aStopLeavesNoTwinOfSlurmd()
	h.aRebootedNodeWaitsForItsCheck()
	h.aLiftedDrainsWordsKeepNoRebootedNodeOut()
}

func (h healthLab) aJobCanSourceTheMetadata() {
	out := h.Controller.RunAsUser("srun", "-w", "compute-1", "sh", "-c",
		`. /etc/muster/node.env; echo "$MUSTER_NODE_NAME $MUSTER_PARTITION $MUSTER_REAL_MEMORY $MUSTER_META_RACK"`)
	assert.Equal(h.t, fmt.Sprintf("compute-1 compute %d it's $(touch /tmp/expanded) `id`\n", h.Node("compute-1").RealMemory), out)
}

// The controller's charm has requests of its own now and then, so one quiet stretch is the proof:
// a node that asked for more at each check or each hook would leave none.
func (h healthLab) aHealthyNodeOnlyComparesItsConfiguration() {
	h.WaitActive("compute/0", "compute/1")
	h.Eventually("a stretch of checks and hooks with no other RPC", func() error {
		h.Controller.Run("sdiag", "--reset")
		report := h.Run("compute/0", "check-health", nil).Results
		h.Dispatch("compute/1", "update-status")
		h.awaitChecks(h.first, 2)
		h.awaitChecks(h.second, 1)
		requests := h.requests()
		return labtest.Expect(len(requests) == 0 && strings.HasPrefix(report["memory"], "passed: "+report["available-mib"]), "%v, %v", requests, report)
	})
	h.first.Run("scontrol", "show", "node", "compute-0")
	assert.NotEmpty(h.t, h.requests(), "sdiag must be able to show a node's request")
}

func (h healthLab) leakedMemoryDrainsOnlyAnIdleNode() {
	job := h.Submit("-w", "compute-0")
	job.WaitRunning()
	h.first.Run("fallocate", "--length=64M", "/dev/shm/leftover")
	h.setAvailableMemory(h.first, 100)
	h.awaitChecks(h.first, 2)
	assert.Contains(h.t, h.Run("compute/0", "check-health", nil).Results["memory"], "busy with job "+job.ID)
	assert.False(h.t, h.Node("compute-0").Is("DRAIN"))

	job.FinishUndisturbed()
	h.WaitDrained("compute-0", healthDrain)
	assert.Regexp(h.t, `100 MiB of memory available, \d+ MiB expected; the largest holder is the (tmpfs|process) .* or reboot`, h.Node("compute-0").Reason)
	h.WaitUnit("compute/0", "waiting", "unhealthy: idle with 100 MiB")

	h.setAvailableMemory(h.first, h.Node("compute-0").RealMemory)
	h.awaitRecovery()
}

func (h healthLab) everyFailingNodeIsDrainedUnlessALimitIsSet() {
	h.setFault(h.first, badDisk)
	h.WaitDrained("compute-0", healthDrain+": health-check-command failed: sh: the disk is full")
	h.WaitUnit("compute/0", "waiting", "the disk is full")
	h.setFault(h.second, badDisk)
	h.WaitUnit("compute/1", "waiting", "the disk is full")
	h.WaitBlocked(ctl, "compute-[0-1] unhealthy (health-check-command failed")
	h.settle()
	for _, node := range []string{"compute-0", "compute-1"} {
		h.requireDrained(node, healthDrain+": health-check-command failed: sh: the disk is full")
	}

	h.Configure("compute", labtest.Config{"health-drain-limit": "1"})
	h.WaitBlocked(ctl, "kept in service by health-drain-limit")
	h.WaitNodes("one node to stay in service", func(nodes map[string]labtest.Node) error {
		return labtest.Expect(nodes["compute-0"].Is("DRAIN") != nodes["compute-1"].Is("DRAIN"), "%v", nodes)
	})
	assert.Equal(h.t, "false", h.Run("compute/1", "check-health", nil).Results["healthy"])
	h.Controller.RunAsUser("srun", "true")

	h.Juju("config", "compute", "--reset", "health-drain-limit")
	h.first.Run("rm", faultFile)
	h.second.Run("rm", faultFile)
	h.awaitRecovery()
}

func (h healthLab) anOperatorsDrainOutlastsTheChecks() {
	h.Controller.Run("scontrol", "update", "nodename=compute-0", "state=drain", "reason=new cable")
	h.setFault(h.first, badDisk)
	h.WaitUnit("compute/0", "waiting", "the disk is full")
	h.pass()
	h.first.Run("rm", faultFile)
	h.WaitUnit("compute/0", "active", "out of service: new cable")
	h.Run("compute/0", "set-node-config", labtest.Params{"parameters": "realmemory=4000"})
	h.WaitNodes("the new memory", func(nodes map[string]labtest.Node) error {
		return labtest.Expect(nodes["compute-0"].RealMemory == 4000, "%v", nodes)
	})
	h.pass()

	node := h.Node("compute-0")
	assert.True(h.t, node.Is("DRAIN"))
	assert.Equal(h.t, "new cable", node.Reason)
	h.Controller.Run("scontrol", "update", "nodename=compute-0", "state=resume")
	h.awaitRecovery()
}

func (h healthLab) aSecondHangOrCrashDrains() {
	h.setFault(h.first, "sleep 1000")
	h.setFault(h.second, "kill -SEGV $$")

	h.WaitUnit("compute/0", "waiting", "did not finish in 30s; the node is drained if that happens again")
	assert.False(h.t, h.Node("compute-0").Is("DRAIN"))
	h.WaitDrained("compute-1", healthDrain+": health-check-command crashed")
	h.WaitDrained("compute-0", healthDrain+": health-check-command did not finish in 30s")
	hung, _ := h.first.Try("pgrep", "-fx", "sleep 1000")
	assert.LessOrEqual(h.t, len(strings.Fields(hung)), 1, "hung checks must not pile up")

	h.first.Run("sh", "-c", "rm "+faultFile+"; pkill -fx 'sleep 1000'; true")
	h.second.Run("rm", faultFile)
	h.awaitRecovery()
}

// A stop can leave a second slurmd behind, but too briefly for a test to aim at. A sleep under slurmd's name stands in
// for it.
func (h healthLab) aStopLeavesNoTwinOfSlurmd() {
	h.first.Run("systemd-run", "--unit=twin", "--service-type=exec", "bash", "-c", "exec -a '/usr/sbin/slurmd --systemd twin' sleep 1000")
	twinRuns := func() bool {
		_, err := h.first.Try("pgrep", "--full", "^/usr/sbin/slurmd --systemd twin")
		return err == nil
	}
	h.Eventually("the twin to start", func() error { return labtest.Expect(twinRuns(), "it has not") })
	h.first.Run("systemctl", "restart", "slurmd")
	h.Eventually("the twin to end", func() error { return labtest.Expect(!twinRuns(), "it runs") })
}

func (h healthLab) aRebootedNodeWaitsForItsCheck() {
	h.Configure("compute", labtest.Config{"idle-memory-check": "auto"})
	h.Eventually("the memory check to be off", func() error {
		memory := h.Run("compute/1", "check-health", nil).Results["memory"]
		return labtest.Expect(strings.Contains(memory, "is off"), "%s", memory)
	})
	h.WaitActive("compute/1")
	// Only the next boot fails, so nothing has drained the node by then.
	h.second.Run("touch", "/run/first-boot")
	h.setFault(h.second, "[ -e /run/first-boot ] || { "+badDisk+"; }")
	h.second.PowerOff()
	h.second.Boot()
	h.WaitUnit("compute/1", "waiting", "the disk is full")
	h.WaitDrained("compute-1", healthDrain)
	_, err := h.second.Try("pgrep", "-x", "slurmd")
	require.Error(h.t, err, "slurmd must not start before the checks pass")

	job := h.Submit("-w", "compute-1")
	h.second.Run("rm", faultFile)
	assert.Equal(h.t, "compute-1", job.WaitRunning())
	job.FinishUndisturbed()
}

// A container has its host's uptime, so Slurm sees no reboot unless slurmd -b reports one. Slurm
// counts in seconds, and the boot must be later than the node's last answer.
const reportBoot = `cd /etc/systemd/system/slurmd.service.d
{ echo '[Service]'; echo 'ExecStartPre=sleep 2'; sed -n '/^ExecStart=/{s/=.\+/& -b/;p}' 50-muster.conf; } >90-boot.conf
systemctl daemon-reload && systemctl restart slurmd`

func (h healthLab) aLiftedDrainsWordsKeepNoRebootedNodeOut() {
	h.setFault(h.second, badDisk)
	h.WaitDrained("compute-1", healthDrain)
	h.second.Run("rm", faultFile)
	h.awaitRecovery()
	require.NotContains(h.t, h.Node("compute-1").Reason, healthDrain)

	h.second.Run("sh", "-c", reportBoot)
	h.Eventually("Slurm to mark the node down", func() error {
		_, err := h.Controller.Try("grep", "compute-1 unexpectedly rebooted", "/var/log/slurm/slurmctld.log")
		if err != nil {
			// If the new slurmd answers one of the frequent health checks before it registers, Slurm misses the boot.
			h.second.Run("systemctl", "restart", "slurmd")
		}
		return err
	})
	h.awaitRecovery()
}

// awaitRecovery also waits for the controller to hear of it, so that it acts on no old verdict later.
func (h healthLab) awaitRecovery() {
	h.WaitActive("compute/0", "compute/1")
	h.Eventually("the controller to know that both nodes are well", func() error {
		h.pass()
		unit := h.Status().Units[ctl]
		return labtest.Expect(unit.Workload == "active" && unit.Message == "2 nodes", "it is %+v", unit)
	})
	h.WaitIdle("compute-0", "compute-1")
}

// setFault replaces the file in one step, since a check may read it at any moment.
func (h healthLab) setFault(machine *labtest.Machine, script string) {
	machine.WriteFile(faultFile+".new", script, 0o644)
	machine.Run("mv", faultFile+".new", faultFile)
}

// setAvailableMemory keeps the file, which is mounted, and never leaves it empty.
func (h healthLab) setAvailableMemory(machine *labtest.Machine, mib int) {
	machine.Run("sh", "-c", `printf 'MemAvailable: %16d kB\n' "$0" 1<>/run/meminfo`, fmt.Sprint(mib<<10))
}

// awaitChecks waits for n more runs of the site's check to pass.
func (h healthLab) awaitChecks(machine *labtest.Machine, n int) {
	want := len(machine.ReadFile("/run/checks")) + n
	h.Eventually("the health checks to run", func() error {
		runs := len(machine.ReadFile("/run/checks"))
		return labtest.Expect(runs >= want, "%d of %d runs", runs, want)
	})
}

var requestCount = regexp.MustCompile(`(?m)^\s+(\w+)\s+\(\s*\d+\) count:[1-9]`)

// requests returns the kinds of RPC that slurmctld has served since sdiag was reset, less sdiag's own
// and the two of each check's `scontrol show config`.
func (h healthLab) requests() (kinds []string) {
	byType, _, _ := strings.Cut(h.Controller.Run("sdiag"), "statistics by user")
	for _, match := range requestCount.FindAllStringSubmatch(byType, -1) {
		if !slices.Contains([]string{"REQUEST_STATS_INFO", "REQUEST_BUILD_INFO", "REQUEST_PING"}, match[1]) {
			kinds = append(kinds, match[1])
		}
	}
	return kinds
}
