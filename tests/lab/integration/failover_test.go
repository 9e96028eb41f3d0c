//go:build lab

package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const (
	second          = labtest.ControllerApp + "/1"
	takeoverTimeout = 30 * time.Second
	mountpoint      = "/srv/slurmctld-statefs"
)

// pair is a cluster with room for a second controller. It is used from its login node.
type pair struct {
	story
	// volume is the shared storage, as every machine sees it without its own mount.
	volume string
}

func newPair(t *testing.T, volume string, spares int) pair {
	path, err := suite.Lab().NewVolume(volume, 16)
	require.NoError(t, err)
	cluster := suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"slurm-conf-parameters": labtest.ShortTimers + fmt.Sprintf("SlurmctldTimeout=%.0f\n", takeoverTimeout.Seconds())},
		Compute:    []labtest.Compute{{Name: "compute", Units: 2}}, Logins: 1, Spares: spares,
	})
	cluster.Slurm = suite.Slurm(cluster.Machine("login/0"))
	return pair{story: story{t: t, Cluster: cluster}, volume: path}
}

func (p pair) addController() string {
	return p.AddUnits(labtest.ControllerApp, p.AddMachines(lab.Slurm, 1, lab.Head)...)[0]
}

func (p pair) addStorage() {
	p.Juju("deploy", string(suite.Pack(p.t, "tests/lab/integration/testdata/filesystem", "tests/lab/integration/testdata/filesystem")), "storage", "--config", "source="+p.volume)
	p.Integrate(labtest.ControllerApp+":mount", "storage")
}

func (p pair) waitReady(primary, standby string) {
	p.t.Helper()
	p.WaitUnit(primary, "active", "backup "+standby+" is ready")
	p.WaitUnit(standby, "active", "backup controller; "+primary+" is in control")
	assert.True(p.t, p.isInControl(primary))
	assert.False(p.t, p.isInControl(standby))
}

// isInControl asks one slurmctld a question that a standby refuses.
func (p pair) isInControl(unit string) bool {
	_, err := p.Machine(unit).Try("sh", "-ec", `grep -v ^SlurmctldHost /etc/slurm/slurm.conf >/run/own.conf
		grep "^SlurmctldHost=$(hostname)(" /etc/slurm/slurm.conf >>/run/own.conf; SLURM_CONF=/run/own.conf timeout 10 scontrol show reservations`)
	return err == nil
}

var signalPattern = regexp.MustCompile(`signal=(\w+)`)

// guardSignals lists the signals that a unit's guard has sent since its machine booted.
func (p pair) guardSignals(unit string) (signals []string) {
	journal := p.Machine(unit).Run("journalctl", "--boot", "--quiet", "--unit=muster-guard")
	for _, match := range signalPattern.FindAllStringSubmatch(journal, -1) {
		signals = append(signals, match[1])
	}
	return signals
}

func (p pair) start(node string) *labtest.Job {
	job := p.Submit("--no-requeue", "--nodelist="+node)
	job.WaitRunning()
	return job
}

func requireNoLoss(t *testing.T, stream *labtest.Stream) {
	t.Helper()
	tally := stream.Stop()
	assert.Empty(t, tally.Lost)
	assert.Empty(t, tally.Repeated)
}

// killAfter has a program kill the charm that runs it, once, after it has run with these words in its arguments.
// done reports whether it has.
func killAfter(machine *labtest.Machine, program, words string) (done func() bool) {
	path := "/usr/local/sbin/" + program
	machine.WriteFile(path, fmt.Sprintf(`#!/bin/sh
PATH=/usr/sbin:/usr/bin %s "$@"; status=$?
case "$(cat /proc/$PPID/comm) $*" in dispatch*"%s"*) rm "$0"; kill -KILL $PPID ;; esac
exit $status
`, program, words), 0o755)
	return func() bool {
		_, err := machine.Try("test", "-e", path)
		return err != nil
	}
}

func TestFailover(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	p := newPair(t, "failover", 1)
	staying := p.start("compute-0")
	leaving := p.start("compute-1")
	queued := p.Submit("--hold")

	p.scene("without storage a second unit stands by", func() {
		p.addController()
		p.WaitUnit(second, "active", "for failover, integrate a filesystem-client")
		assert.Contains(t, p.Juju("slurm", "status"), "slurmctld/0 is in control; there is no backup")
	})

	p.scene("the state moves under jobs, though its pass is killed after each step", func() {
		stream := p.StartStream()
		killed := []func() bool{
			killAfter(p.Controller, "runuser", "probe"), killAfter(p.Controller, "systemctl", "stop slurmctld"), killAfter(p.Controller, "sync", mountpoint),
		}
		p.addStorage()
		p.waitReady(ctl, second)
		for i, done := range killed {
			assert.True(t, done(), "kill %d", i)
		}
		assert.Contains(t, p.Juju("slurm", "status"), "slurmctld/0 is in control; backup slurmctld/1 is ready")
		requireNoLoss(t, stream)
	})

	p.scene("the primary loses power halfway through a removal", func() {
		stream := p.StartStream()
		p.RemoveUnits("compute/1")
		p.WaitUnit("compute/1", "maintenance", "waiting for job "+leaving.ID)
		p.Controller.PowerOff()
		cut := time.Now()
		outage := stream.WaitAcknowledged(5, cut).Sub(cut)
		t.Logf("sbatch worked again after %.0f s", outage.Seconds())
		assert.Less(t, outage, takeoverTimeout+30*time.Second)
		leaving.FinishUndisturbed()
		p.WaitGone("compute/1")
		p.WaitNodesGone("compute-1")
		// slurmctld saves its jobs within 5 seconds, and the stream submits one in each.
		tally := stream.Stop()
		assert.LessOrEqual(t, len(tally.Lost)+len(tally.Repeated), 6)
	})

	p.scene("everything goes on while the standby is in control", func() {
		p.AddUnits("compute", p.Spares[0])
		p.WaitIdle("compute-2")
		p.Run(second, "drain", labtest.Params{"nodename": "compute-2", "reason": "new cable"})
		p.requireDrained("compute-2", "new cable")
		p.Run(second, "resume", labtest.Params{"nodename": "compute-2"})
		assert.Contains(t, p.Juju("slurm", "status"), "slurmctld/1 is in control; backup slurmctld/0 is not ready")
		p.WaitActive("compute/2")
		p.Spares[0].PowerOff()
		p.Spares[0].Boot()
		p.Eventually("the node that has rebooted runs a job", func() error {
			_, err := p.Machine("login/0").TryAsUser("timeout", "20", "srun", "--immediate=10", "--nodelist=compute-2", "true")
			return err
		})
	})

	newer := p.start("compute-2")
	p.scene("it comes back, and the newer state stays in force", func() {
		stream := p.StartStream()
		p.Controller.Boot()
		p.waitReady(second, ctl)
		assert.Equal(t, "RUNNING", newer.Record().State)
		assert.NotContains(t, p.Nodes(), "compute-1")
		requireNoLoss(t, stream)
	})

	p.scene("the controller in charge hands over before it is removed", func() {
		stream := p.StartStream()
		p.Machine("login/0").Run("scontrol", "create", "reservation", "ReservationName=later", "StartTime=now+1week", "Duration=1", "Users=root", "Nodes=ALL", "Flags=IGNORE_JOBS")
		p.RemoveUnits(second)
		p.WaitGone(second)
		stream.WaitAcknowledged(3, time.Now())
		assert.True(t, p.isInControl(ctl))
		assert.Contains(t, p.Controller.Run("scontrol", "show", "reservations"), "later")
		p.Controller.Run("scontrol", "delete", "ReservationName=later")
		requireNoLoss(t, stream)
	})

	p.scene("the state goes back to the controller's own disk", func() {
		p.RemoveRelation(labtest.ControllerApp+":mount", "storage")
		p.waitSetting("StateSaveLocation", "/var/lib/slurm/slurmctld")
		staying.FinishUndisturbed()
		newer.FinishUndisturbed()
	})

	p.scene("the last controller waits for its queue", func() {
		p.RemoveUnits(ctl)
		p.WaitUnit(ctl, "maintenance", "waiting for 1 job")
		assert.Contains(t, p.advice(ctl), "drop-queue")
		p.Controller.Run("scontrol", "release", queued.ID)
		queued.Release()
		p.WaitGone(ctl)
		assert.True(t, queued.Finished())
	})
}

// assertNoRepeatAfter allows only jobs from before a fault of the storage to have run twice. As after a power cut,
// slurmctld may not have saved that such a job has ended.
func assertNoRepeatAfter(t *testing.T, stream *labtest.Stream, atTheFault int) {
	t.Helper()
	for _, number := range stream.Stop().Repeated {
		assert.LessOrEqual(t, number, atTheFault, "a job that was submitted after the fault ran twice")
	}
}

// This test stops Juju's controller, so no other test runs beside it.
func TestFailoverUnderFaults(t *testing.T) {
	slow(t)
	p := newPair(t, "faults", 0)
	p.addStorage()
	p.addController()
	p.waitReady(ctl, second)
	job := p.start("compute-0")
	primary := ctl
	standby := second
	onBoth := func(argv ...string) {
		p.Machine(primary).Run(argv...)
		p.Machine(standby).Run(argv...)
	}
	control := func() string {
		return p.Machine("login/0").Run("sh", "-c", "cat "+p.volume+"/*/muster-failover/control.json")
	}

	p.scene("the two controllers cannot reach each other", func() {
		stream := p.StartStream()
		before := control()
		p.Machine(standby).Run("ip", "route", "add", "blackhole", p.Machine(primary).Address)
		p.WaitUnit(primary, "waiting", "backup "+standby+" is not ready: it cannot reach "+primary)
		// Each submission takes a second or more, so this outlasts two timeouts.
		stream.WaitAcknowledged(int(2*takeoverTimeout.Seconds()), time.Now())
		assert.False(t, p.isInControl(standby))
		assert.Equal(t, before, control(), "the ledger has had one writer")
		p.Machine(standby).Run("ip", "route", "delete", "blackhole", p.Machine(primary).Address)
		p.waitReady(primary, standby)
		requireNoLoss(t, stream)
	})

	p.scene("the primary loses both the standby and the storage", func() {
		stream := p.StartStream()
		p.Machine(standby).Run("ip", "route", "add", "blackhole", p.Machine(primary).Address)
		p.Machine(primary).Run("pkill", "-STOP", "bindfs")
		atTheFault := stream.Current()
		p.Eventually("the standby is in control", func() error { return labtest.Expect(p.isInControl(standby), "it is not") })
		assert.False(t, p.isInControl(primary))
		stream.WaitAcknowledged(5, time.Now())
		p.Machine(primary).Run("pkill", "-CONT", "bindfs")
		p.Machine(standby).Run("ip", "route", "delete", "blackhole", p.Machine(primary).Address)
		primary, standby = standby, primary
		p.waitReady(primary, standby)
		assertNoRepeatAfter(t, stream, atTheFault)
	})

	p.scene("the primary's storage fails for a few seconds", func() {
		stream := p.StartStream()
		machine := p.Machine(primary)
		before := p.guardSignals(primary)
		machine.Run("mount", "--types=tmpfs", "tmpfs", mountpoint)
		p.Eventually("the guard has acted", func() error { return labtest.Expect(len(p.guardSignals(primary)) > len(before), "it has not") })
		machine.Run("umount", mountpoint)
		stream.WaitAcknowledged(5, time.Now())
		assert.Equal(t, append(before, "STOP", "CONT"), p.guardSignals(primary))
		p.waitReady(primary, standby)
		stream.Stop()
	})

	p.scene("the storage hangs", func() {
		stream := p.StartStream()
		onBoth("pkill", "-STOP", "bindfs")
		atTheFault := stream.Current()
		p.WaitBlocked(primary, "the shared storage at "+mountpoint+" hangs")
		onBoth("pkill", "-CONT", "bindfs")
		stream.WaitAcknowledged(5, time.Now())
		primary, standby = p.waitEitherReady()
		assertNoRepeatAfter(t, stream, atTheFault)
	})

	p.scene("the storage fills while a node leaves", func() {
		stream := p.StartStream()
		filler := suite.Lab().HostPath(p.volume + "/filler")
		require.ErrorContains(t, os.WriteFile(filler, make([]byte, 16<<20), 0o600), "no space")
		p.WaitBlocked(primary, "the shared storage at "+mountpoint+" is full")
		p.RemoveUnits("compute/1")
		p.WaitGone("compute/1")
		p.Dispatch(primary, "update-status")
		assert.Contains(t, p.Nodes(), "compute-1", "nothing shrinks")
		require.NoError(t, os.Remove(filler))
		p.WaitNodesGone("compute-1")
		primary, standby = p.waitEitherReady()
		assert.Empty(t, stream.Stop().Repeated)
	})

	p.scene("the storage is full, and the two cannot reach each other", func() {
		queued := p.Submit("--hold", "--job-name=before-the-fault")
		filler := suite.Lab().HostPath(p.volume + "/filler")
		p.Eventually("the job is saved", func() error {
			_, err := p.Machine("login/0").Try("sh", "-c", "grep before-the-fault "+p.volume+"/*/job_state")
			return err
		})
		require.ErrorContains(t, os.WriteFile(filler, make([]byte, 16<<20), 0o600), "no space")
		p.WaitBlocked(primary, "the shared storage at "+mountpoint+" is full")
		p.Machine(standby).Run("ip", "route", "add", "blackhole", p.Machine(primary).Address)
		for _, unit := range []string{standby, primary} {
			p.Eventually("the guard of "+unit+" has stopped its slurmctld", func() error {
				states, _ := p.Machine(unit).Try("ps", "--no-headers", "--format=state", "-C", "slurmctld")
				return labtest.Expect(states == "" || strings.Contains(states, "T"), "its processes are %q", states)
			})
		}
		p.Machine(standby).Run("sh", "-c", "! systemctl start slurmctld")
		p.Machine(standby).Run("ip", "route", "delete", "blackhole", p.Machine(primary).Address)
		require.NoError(t, os.Remove(filler))
		primary, standby = p.waitEitherReady()
		assert.Equal(t, "PENDING", queued.Record().State)
	})

	p.scene("the storage is not mounted when slurmctld starts", func() {
		queued := p.Submit("--hold")
		onBoth("systemctl", "stop", "slurmctld")
		onBoth("systemctl", "stop", "storage")
		onBoth("sh", "-c", "! systemctl start slurmctld")
		for _, unit := range []string{primary, standby} {
			p.Dispatch(unit, "update-status")
			p.WaitUnit(unit, "waiting", "the shared storage at "+mountpoint+" is not mounted")
			assert.Empty(t, p.Machine(unit).Run("ls", "-A", mountpoint), "no empty cluster has started")
		}
		onBoth("systemctl", "start", "storage")
		primary, standby = p.waitEitherReady()
		assert.Equal(t, "PENDING", queued.Record().State)
	})

	p.scene("Slurm fails over while Juju's controller is down", func() {
		p.HooksMayFail = true
		juju, err := suite.Lab().Machine(lab.ControllerMachine)
		require.NoError(t, err)
		stream := p.StartStream()
		require.NoError(t, juju.PowerOff())
		p.Machine(primary).PowerOff()
		cut := time.Now()
		outage := stream.WaitAcknowledged(5, cut).Sub(cut)
		t.Logf("sbatch worked again after %.0f s", outage.Seconds())
		assert.Less(t, outage, takeoverTimeout+30*time.Second)
		p.Machine(primary).Boot()
		stream.WaitAcknowledged(20, time.Now())
		assert.NotEqual(t, p.isInControl(primary), p.isInControl(standby))
		stream.Stop()
		require.NoError(t, juju.Boot(t.Context()))
		p.waitEitherReady()
	})
	job.FinishUndisturbed()
}

// waitEitherReady waits until either controller is in control and the other stands by. Use it after a fault from which
// either may recover first.
func (p pair) waitEitherReady() (primary, standby string) {
	p.t.Helper()
	p.WaitStatus("one controller is ready to back the other up", func(status labtest.Status) error {
		for primary, standby = range map[string]string{ctl: second, second: ctl} {
			if strings.Contains(status.Units[primary].Message, standby+" is ready") && p.isInControl(primary) {
				return nil
			}
		}
		return fmt.Errorf("they are %+v", status.Units)
	})
	p.waitReady(primary, standby)
	return primary, standby
}
