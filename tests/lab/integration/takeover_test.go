//go:build lab

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestPlannedTakeover(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newPair(t, "takeover", 0)
	database := p.Machine("login/0")
	p.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, database)
	p.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, database)
	p.Integrate("slurmdbd", "mysql")
	p.Integrate(labtest.ControllerApp, "slurmdbd")
	p.addStorage()
	p.addController()
	p.waitSetting("AccountingStorageType", "accounting_storage/slurmdbd")
	p.waitReady(ctl, second)
	job := p.start("compute-0")

	p.scene("scontrol takeover hands control over for good", func() {
		stream := p.StartStream()
		began := time.Now()
		p.Machine(second).Run("scontrol", "takeover")
		p.waitReady(second, ctl)
		stream.WaitAcknowledged(5, time.Now())
		_, longest := stream.Interruption(began)
		assert.Less(t, longest, takeoverTimeout*2/3)
		assert.Empty(t, p.guardSignals(second))
		requireNoLoss(t, stream)
	})

	p.scene("a slurmctld that has handed control back unseen is started afresh", func() {
		standby := p.Machine(ctl)
		mainPID := func() string { return standby.Run("systemctl", "show", "--value", "--property=MainPID", "slurmctld") }
		takeovers := func() int { return strings.Count(standby.ReadFile("/var/log/slurm/slurmctld.log"), "taking over") }
		handedBack := mainPID()
		before := takeovers()
		standby.Run("sh", "-ec", "systemctl kill --signal=STOP muster-guard; scontrol takeover")
		p.Eventually("control has gone there and back", func() error {
			return labtest.Expect(takeovers() > before && p.isInControl(second), "it has not")
		})
		assert.Equal(t, handedBack, mainPID())
		standby.Run("systemctl", "kill", "--signal=CONT", "muster-guard")
		p.Eventually("the standby is a new process", func() error {
			pid := mainPID()
			return labtest.Expect(pid != handedBack && pid != "0\n", "it is %s", pid)
		})
		p.waitReady(second, ctl)
	})

	p.scene("it takes over although the database is down", func() {
		stream := p.StartStream()
		database.Run("systemctl", "stop", "mariadb")
		p.Machine(second).PowerOff()
		cut := time.Now()
		outage := stream.WaitAcknowledged(5, cut).Sub(cut)
		t.Logf("sbatch worked again after %.0f s", outage.Seconds())
		assert.Less(t, outage, takeoverTimeout+time.Minute)
		assert.True(t, p.isInControl(ctl))
		stream.Stop()
	})
	job.FinishUndisturbed()
}
