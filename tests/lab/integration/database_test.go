//go:build lab

package integration

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// TestDatabaseRestore gives the commands of docs/accounting.md to the real client.
func TestDatabaseRestore(t *testing.T) {
	slow(t)
	t.Parallel()
	const unit = "slurmdbd/0"
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	a := accountingLab{Model: s.Model, Slurm: s.Slurm, t: t, controller: s.Controller, login: s.Controller}
	host := s.AddMachines(lab.Slurm, 1, lab.Head)[0]
	s.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, host)
	s.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, host)
	s.Integrate("slurmdbd", "mysql")
	s.Integrate(labtest.ControllerApp, "slurmdbd")
	s.waitSetting("AccountingStorageHost", host.Address)
	job := s.Submit()
	job.FinishUndisturbed()
	a.awaitAccount(job, "COMPLETED compute compute-0")

	sacctmgr := func(args ...string) string {
		return s.Controller.Run(append([]string{"sacctmgr", "--immediate", "--noheader", "--parsable2"}, args...)...)
	}
	waitAccount := func(want string) {
		s.Eventually("the account physics is "+want, func() error {
			out, err := s.Controller.Try("sacctmgr", "--noheader", "--parsable2", "list", "assoc", "account=physics", "format=Account,MaxJobs")
			return labtest.Expect(err == nil && strings.TrimSpace(out) == want, "it is %q, %v", out, err)
		})
	}
	var name string
	dryRun := func() map[string]string {
		return s.Run(unit, "restore", labtest.Params{"backup": name, "dry-run": true}).Results
	}
	own := regexp.MustCompile(`slurm_acct_[0-9a-f]{12}`).FindString(host.ReadFile("/etc/slurm/slurmdbd.conf"))
	require.NotEmpty(t, own)

	s.scene("a changed limit and a deleted account each need force", func() {
		sacctmgr("add", "account", "physics", "MaxJobs=5")
		// Slurm's times are whole seconds, and the second of the backup counts as after it.
		s.Eventually("a backup that lacks nothing", func() error {
			name = regexp.MustCompile(`slurmdbd-\S+\.tar\.gz`).FindString(s.Juju("run", unit, "create-backup", "--wait=1h"))
			lost := dryRun()["records-lost"]
			return labtest.Expect(lost == "0", "it lacks %s records", lost)
		})
		sacctmgr("modify", "account", "physics", "set", "MaxJobs=7")
		assert.Equal(t, "1", dryRun()["account-changes-lost"])
		sacctmgr("delete", "account", "physics")
		refused := s.TryRun(unit, "restore", labtest.Params{"backup": name})
		t.Log(refused.Message)
		assert.Contains(t, refused.Message, "changes to accounts, users or limits since the backup")
		waitAccount("")

		t.Log(s.Juju("run", unit, "restore", "backup="+name, "force=true", "--wait=1h"))
		waitAccount("physics|5")
		s.WaitUnit(unit, "active", "ready")
		s.Eventually("the controller has reloaded the account", func() error {
			cached, err := s.Controller.Try("scontrol", "show", "assoc_mgr", "flags=assoc")
			return labtest.Expect(strings.Contains(cached, "Account=physics"), "it has %s, %v", cached, err)
		})
	})

	useDatabase := func(name string) {
		s.RemoveRelation("slurmdbd", "mysql")
		s.WaitUnit(unit, "blocked", "needs a database")
		s.Juju("config", "slurmdbd", "database-name="+name)
		s.Integrate("slurmdbd", "mysql")
		s.WaitUnit(unit, "active", "ready")
		assert.Contains(t, host.ReadFile("/etc/slurm/slurmdbd.conf"), "StorageLoc="+name+"\n")
	}

	s.scene("a database that only slurmdbd has written to loses nothing", func() {
		useDatabase("fresh")
		s.Eventually("the cluster has registered", func() error {
			out, err := s.Controller.Try("sacctmgr", "--noheader", "list", "cluster")
			return labtest.Expect(strings.Contains(out, "muster"), "it lists %q, %v", out, err)
		})
		assert.Equal(t, "0", dryRun()["account-changes-lost"], host.Run("mariadb", "fresh", "-e", "SELECT * FROM txn_table"))
	})

	s.scene("a named database is backed up and taken over", func() {
		count := func() int { return strings.Count(s.Run(unit, "list-backups", nil).Results["backups"], ".tar.gz") }
		before := count()
		useDatabase(own)
		assert.Equal(t, before+1, count())
		waitAccount("physics|5")
	})
}

func TestControllerFollowsItsDatabase(t *testing.T) {
	l := newLoading(t)
	database := l.AddMachines(lab.Slurm, 1, lab.Head)[0]
	l.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, database)
	l.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, database)
	l.Integrate("slurmdbd", "mysql")
	const restricted = "PartitionName=admin Nodes=ALL AllowAccounts=admin\n"
	l.set(restricted)
	l.WaitPartition("admin", "INACTIVE")
	l.Integrate("slurmdbd", labtest.ControllerApp)
	l.waitRunsWith("MaxDBDMsgs = 200000")
	l.WaitUnit(labtest.ControllerUnit, "waiting", "that needs AccountingStorageEnforce=associations")
	sacctmgr := func(words string) {
		l.head.Run(append([]string{"sacctmgr", "--immediate"}, strings.Fields(words)...)...)
	}
	waitAllowed := func(want bool) {
		t.Helper()
		l.Eventually("the user's right to submit to be "+strconv.FormatBool(want), func() error {
			_, err := l.head.TryAsUser("sbatch", "--test-only", "--wrap=true")
			return labtest.Expect(want && err == nil || !want && err != nil && strings.Contains(err.Error(), "Invalid account"), "%v", err)
		})
	}
	sacctmgr("add account physics")
	sacctmgr("add user " + lab.User + " account=physics")
	const enforced = restricted + "AccountingStorageEnforce=associations\n"
	l.set(enforced)
	l.WaitPartition("admin", "UP")
	waitAllowed(true)

	backup := l.Run("slurmdbd/0", "create-backup", nil).Results["backup"]
	sacctmgr("delete user " + lab.User)
	waitAllowed(false)
	l.Run("slurmdbd/0", "restore", labtest.Params{"backup": backup, "force": true})
	waitAllowed(true)

	database.Run("systemctl", "stop", "mariadb")
	job := l.Submit()
	job.WaitRunning()
	l.waitSays("waiting", "or its database is down; slurmctld holds")
	l.set(enforced + "Licenses=matlab:1 AccountingStorageTRES=license/matlab KillWait=44")
	l.waitRunsWith("KillWait = 44")
	l.WaitUnit(labtest.ControllerUnit, "waiting", "AccountingStorageTRES waits until slurmdbd and its database answer")
	assert.False(t, l.runsWith("license/matlab"))
	database.Run("systemctl", "start", "mariadb")
	l.waitRunsWith("license/matlab")
	l.WaitActive(labtest.ControllerUnit)
	job.FinishUndisturbed()
}

func TestAccountingBackups(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})
	hosts := cluster.AddMachines(lab.Slurm, 2, lab.Head)
	a := accountingLab{Model: cluster.Model, Slurm: cluster.Slurm, t: t, controller: cluster.Controller, login: cluster.Controller}
	s := story{t: t, Cluster: cluster}
	s.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, hosts[0])
	s.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, s.Machine("compute/0"))
	s.Integrate("slurmdbd", "mysql")
	s.Integrate(labtest.ControllerApp, "slurmdbd")
	s.waitSetting("AccountingStorageHost", hosts[0].Address)
	accounted := func() *labtest.Job {
		job := s.Submit()
		job.FinishUndisturbed()
		a.awaitAccount(job, "COMPLETED compute compute-0")
		return job
	}
	early := accounted()

	s.scene("the database is backed up and restored", func() {
		made := s.Run("slurmdbd/0", "create-backup", nil).Results
		assert.Contains(t, s.Run("slurmdbd/0", "list-backups", nil).Results["backups"], made["backup"]+"  cluster muster")
		late := accounted()
		assert.Contains(t, s.TryRun("slurmdbd/0", "restore", labtest.Params{"backup": made["backup"]}).Message, "since the backup")
		s.Run("slurmdbd/0", "restore", labtest.Params{"backup": made["backup"], "force": true})
		s.WaitUnit("slurmdbd/0", "active", "ready")
		a.awaitAccount(early, "COMPLETED compute compute-0")
		assert.Empty(t, s.Controller.Run("sacct", "--noheader", "--jobs", late.ID))
		accounted()
	})

	s.scene("a second unit takes over while the first is down", func() {
		s.AddUnits("slurmdbd", hosts[1])
		s.WaitUnit("slurmdbd/1", "active", "backup host")
		s.waitSetting("AccountingStorageBackupHost", hosts[1].Address)
		hosts[0].Run("systemctl", "mask", "--now", "slurmdbd")
		accounted()
		hosts[0].Run("systemctl", "unmask", "slurmdbd")
		s.Dispatch("slurmdbd/0", "update-status")
		s.WaitUnit("slurmdbd/0", "active", "ready")
		accounted()
	})

	s.scene("no record is lost to a power cut of the first", func() {
		hosts[0].PowerOff()
		job := s.Submit()
		job.FinishUndisturbed()
		a.awaitAccount(early, "COMPLETED compute compute-0")
		hosts[0].Boot()
		a.awaitAccount(job, "COMPLETED compute compute-0")
	})
}
