//go:build lab

package integration

import (
	"regexp"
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
		s.WaitUnit(unit, "blocked", "needs a relation")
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
