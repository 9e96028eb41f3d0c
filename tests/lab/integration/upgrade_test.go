//go:build lab

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// upgradeLab is a cluster with accounting, on the default Slurm.
type upgradeLab struct {
	story
	accounts accountingLab
	// source is a package-source that has the next Slurm.
	source string
}

func newUpgradeLab(t *testing.T, cluster *labtest.Cluster, slurmdbd ...*labtest.Machine) upgradeLab {
	suite.Install(t, "cmd/juju-slurm")
	source, err := suite.Lab().NextRepository(t.Context())
	require.NoError(t, err)
	u := upgradeLab{story: story{t: t, Cluster: cluster}, source: source}
	u.accounts = accountingLab{Model: cluster.Model, Slurm: cluster.Slurm, t: t, controller: cluster.Controller, login: cluster.Controller}
	u.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, slurmdbd...)
	u.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, u.Machine("login/0"))
	u.Integrate("slurmdbd", "mysql")
	u.Integrate(labtest.ControllerApp, "slurmdbd")
	u.waitSetting("AccountingStorageHost", slurmdbd[0].Address)
	return u
}

func onlyOnStable(t *testing.T) {
	slow(t)
	if suite.Lab().Platform.Slurm != lab.Stable {
		t.Skip("there is no later Slurm to go to")
	}
}

func (u upgradeLab) offerNext(applications ...string) {
	for _, application := range applications {
		u.Configure(application, labtest.Config{"package-source": u.source})
	}
	for _, application := range applications {
		for _, unit := range u.Status().UnitsOf(application) {
			u.Eventually(unit+" has the repository", func() error {
				_, err := u.Machine(unit).Try("sh", "-c", "grep -q file: /var/lib/muster/packages-*.json")
				return err
			})
		}
	}
}

func (u upgradeLab) requireRelease(release string, units ...string) {
	u.t.Helper()
	for _, unit := range units {
		require.Contains(u.t, u.Machine(unit).Run("dpkg-query", "--show", "slurm-client"), "\t"+release+".", unit)
	}
}

func (u upgradeLab) accounted() *labtest.Job {
	job := u.Submit("--nodelist=compute-1")
	job.FinishUndisturbed()
	u.accounts.awaitAccount(job, "COMPLETED compute compute-1")
	return job
}

func TestUpgrade(t *testing.T) {
	onlyOnStable(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 3}}, Logins: 1, Spares: 1})
	u := newUpgradeLab(t, cluster, cluster.Spares[0])
	all := []string{"slurmdbd/0", ctl, "compute/0", "compute/1", "compute/2", "login/0"}
	early := u.accounted()
	throughout := u.Submit("--no-requeue", "--nodelist=compute-0", "--exclusive")
	throughout.WaitRunning()
	queued := u.Submit("--nodelist=compute-0")

	u.scene("apt leaves the release alone", func() {
		assert.Contains(t, u.Juju("slurm", "upgrade"), "There is nothing to upgrade")
		u.offerNext("slurmdbd", labtest.ControllerApp, "compute")
		u.Machine("compute/0").Run("sh", "-ec", "apt-get -q update; apt-get -qy upgrade; apt-get -qy full-upgrade")
		u.requireRelease("24.11", "compute/0")
	})

	u.scene("it refuses before it changes anything", func() {
		u.configureSlurm("MpiDefault=pmix")
		u.waitSetting("MpiDefault", "pmix")
		u.Machine("slurmdbd/0").Run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=20m", "small", "/var/backups/muster")
		refusal := startPlugin(u.story, "upgrade", "--no-prompt").ends(1)
		assert.Regexp(t, `compute/\[0-2\] +24\.11\.\d+ +26\.05\.\d+\n`, refusal)
		assert.Contains(t, refusal, "login/0: apt does not offer Slurm 26.05")
		assert.Contains(t, refusal, "slurmdbd/0: /var/backups/muster has 20 MiB free")
		assert.Contains(t, refusal, "MpiDefault=pmix needs the plugin mpi_pmix")
		u.configureSlurm("")
		u.waitSetting("MpiDefault", "null")
		u.Machine("slurmdbd/0").Run("umount", "/var/backups/muster")
		u.offerNext("login")
		assert.Contains(t, u.Juju("slurm", "upgrade", "--dry-run"), "Each first waits for its jobs")
		u.requireRelease("24.11", all...)
	})

	u.scene("until a node has begun, it can be given up", func() {
		var others []*labtest.Job
		for _, node := range []string{"compute-1", "compute-2"} {
			others = append(others, u.Submit("--no-requeue", "--nodelist="+node))
			others[len(others)-1].WaitRunning()
		}
		upgrade := startPlugin(u.story, "upgrade", "--no-prompt")
		upgrade.prints("Waiting for job")
		upgrade.interrupt()
		upgrade.prints("To give up:  juju slurm upgrade --abort")
		u.requireRelease("26.05", "slurmdbd/0", ctl)

		late := u.Submit("--hold")
		assert.Contains(t, startPlugin(u.story, "upgrade", "--abort", "--no-prompt").ends(1), "forget the queued job "+late.ID)
		startPlugin(u.story, "upgrade", "--abort", "--no-prompt", "--force").ends(0)
		u.requireRelease("24.11", all...)
		u.waitSetting("SLURM_VERSION", "24.11")
		for _, job := range others {
			job.FinishUndisturbed()
		}
		u.WaitIdle("compute-1", "compute-2")
		u.accounts.awaitAccount(early, "COMPLETED compute compute-1")
		u.accounted()
	})

	u.scene("a unit that joins with the next release is kept out", func() {
		u.Run(ctl, "drain", labtest.Params{"nodename": "compute-2", "reason": "bad fan"})
		u.AddUnits("compute", u.AddMachines(lab.Bare, 1)...)
		u.WaitUnit("compute/3", "blocked", "is newer than the controller's 24.11")
		assert.NotContains(t, u.Nodes(), "compute-3")
	})

	u.scene("killed at each stage, it goes on from there", func() {
		args := []string{"upgrade", "--no-prompt", "--under-jobs"}
		for _, stage := range []string{
			"Stopping slurmdbd/0", "on slurmdbd/0", "Stopping " + ctl, "on " + ctl, "Draining compute-", "Installing Slurm 26.05 on compute-", "on login/0",
		} {
			upgrade := startPlugin(u.story, args...)
			upgrade.prints(stage)
			upgrade.kill()
		}
		startPlugin(u.story, args...).ends(0)
		u.requireRelease("26.05", all...)
		assert.Contains(t, u.Juju("slurm", "upgrade", "--abort"), "There is nothing to put back")
	})

	u.scene("the job, the queue, the drain and the records have survived", func() {
		assert.Equal(t, "RUNNING", throughout.Record().State)
		throughout.FinishUndisturbed()
		queued.FinishUndisturbed()
		u.requireDrained("compute-2", "bad fan")
		u.WaitIdle("compute-0", "compute-1", "compute-3")
		u.accounts.awaitAccount(early, "COMPLETED compute compute-1")
		u.accounts.awaitAccount(throughout, "COMPLETED compute compute-0")
		assert.Equal(t, "3\n", u.Machine("login/0").RunAsUser("sh", "-c", "cd; srun -N3 true && srun -N3 hostname | wc -l"))
	})
}

// Two controllers, each with a slurmdbd on its machine, and the defaults.
func TestUpgradeOfAPair(t *testing.T) {
	onlyOnStable(t)
	t.Parallel()
	p := newPair(t, "upgrade", 0)
	p.addStorage()
	p.addController()
	p.waitReady(ctl, second)
	u := newUpgradeLab(t, p.Cluster, p.Controller, p.Machine(second))
	u.Deploy(suite.Charm(t, "slurmrestd"), "rest", nil, u.AddMachines(lab.Slurm, 1)...)
	u.Integrate(labtest.ControllerApp, "rest")
	u.WaitUnit("rest/0", "active", "serving")
	u.WaitUnit("slurmdbd/1", "active", "backup host")
	early := u.accounted()
	running := p.start("compute-0")
	u.offerNext("slurmdbd", labtest.ControllerApp, "compute", "login", "rest")

	upgrade := startPlugin(u.story, "upgrade", "--no-prompt")
	upgrade.prints(ctl + " runs Slurm 26.05")
	upgrade.prints("Waiting for job " + running.ID)
	u.requireRelease("24.11", "compute/0")
	running.FinishUndisturbed()
	upgrade.ends(0)
	u.requireRelease("26.05", ctl, second, "compute/0", "compute/1", "login/0", "rest/0")
	p.waitReady(ctl, second)
	u.WaitUnit("slurmdbd/1", "active", "backup host")
	u.WaitUnit("rest/0", "active", "serving")
	u.accounts.awaitAccount(early, "COMPLETED compute compute-1")
	u.accounted()
}
