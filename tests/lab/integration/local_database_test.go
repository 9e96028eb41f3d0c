//go:build lab

package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// databaseLab is a cluster whose records move from one database to the next.
type databaseLab struct {
	story
	// first has slurmdbd/0, and a MariaDB of the site's own.
	first, second *labtest.Machine
	jobs          []*labtest.Job
}

// TestLocalDatabase gives the commands of docs/accounting.md, and those that the statuses quote, to the real client.
func TestLocalDatabase(t *testing.T) {
	slow(t)
	t.Parallel()
	d := &databaseLab{story: story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}}
	machines := d.AddMachines(lab.Slurm, 2, lab.Head)
	d.first = machines[0]
	d.second = machines[1]

	d.scene("a local database runs beside the site's own MariaDB", d.startLocal)
	d.scene("it comes back after a power cut", d.cutPower)
	d.scene("the records go to the site's server, and the password changes", d.moveToServer)
	d.scene("they come back", d.moveBack)
	d.scene("a removed unit holds until its records are safe, and a new one restores them", d.replaceUnit)
	d.scene("an unrelated application holds too, also through destroy-model", d.removeAll)
}

// command returns the command in a unit's status that has some words.
func (d *databaseLab) command(unit, words string) (found string) {
	d.t.Helper()
	quoted := regexp.MustCompile("`([^`]*" + regexp.QuoteMeta(words) + "[^`]*)`")
	d.WaitStatus(unit+" to quote a command with "+words, func(status labtest.Status) error {
		message := status.Units[unit].Message
		match := quoted.FindStringSubmatch(message)
		if match != nil {
			found = match[1]
			d.t.Log(message)
		}
		return labtest.Expect(match != nil, "it says %q", message)
	})
	return found
}

// manualSays returns a line of the manual, by its start.
func (d *databaseLab) manualSays(start string) string {
	d.t.Helper()
	repository, err := lab.Repository()
	require.NoError(d.t, err)
	page, err := os.ReadFile(repository + "/docs/accounting.md")
	require.NoError(d.t, err)
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(start) + `.*`).Find(page)
	require.NotNil(d.t, line, start)
	return string(line)
}

func (d *databaseLab) runJob() {
	d.t.Helper()
	job := d.Submit()
	job.FinishUndisturbed()
	d.jobs = append(d.jobs, job)
}

// awaitEveryRecord runs one more job, and waits until the database in force has all of them, and the account.
func (d *databaseLab) awaitEveryRecord() {
	d.t.Helper()
	d.runJob()
	accounting := accountingLab{Model: d.Model, Slurm: d.Slurm, t: d.t, login: d.Controller}
	for _, job := range d.jobs {
		accounting.awaitAccount(job, "COMPLETED compute compute-0")
	}
	assert.Equal(d.t, "physics\n", d.Controller.Run("sacctmgr", "--noheader", "--parsable2", "list", "account", "physics", "format=Account"))
}

func (d *databaseLab) awaitConf(machine *labtest.Machine, line string) {
	d.t.Helper()
	d.Eventually("slurmdbd.conf to have "+line, func() error {
		conf, err := machine.Try("cat", "/etc/slurm/slurmdbd.conf")
		return labtest.Expect(strings.Contains(conf, line), "it has not; %v", err)
	})
}

func (d *databaseLab) startLocal() {
	d.first.Run("sh", "-ec", `DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install mariadb-server
		printf '[mariadbd]\nbind-address=*\nskip-name-resolve\n' >/etc/mysql/mariadb.conf.d/90-site.cnf; systemctl restart mariadb`)
	site := func() string {
		return starts(d.first, "mariadb") + d.first.Run("sh", "-c", "ls -lR /etc/mysql /usr/lib/mysql; mariadb -e 'SHOW DATABASES'; ss -Hltnp | grep -c mariadbd")
	}
	before := site()
	d.Deploy(suite.Charm(d.t, "slurmdbd"), labtest.AccountingApp, nil, d.first)
	d.Integrate(labtest.ControllerApp, labtest.AccountingApp)
	d.typeCommand(d.command(labtest.AccountingUnit, "database=local"))
	d.WaitAccounting()
	d.Controller.Run("sacctmgr", "--immediate", "add", "account", "physics")
	d.awaitEveryRecord()
	assert.Equal(d.t, before, site())

	client := strings.Fields(strings.TrimPrefix(d.manualSays("sudo mariadb"), "sudo "))
	tuning := d.first.Run(append(client, "-Ne", "SELECT @@innodb_lock_wait_timeout, @@innodb_buffer_pool_size DIV @@innodb_log_file_size, @@skip_networking")...)
	assert.Equal(d.t, "900\t4\t1\n", tuning)
	_, err := d.first.TryAsUser(append(client, "-e", "SELECT 1")...)
	assert.ErrorContains(d.t, err, "(13)", "an ordinary user may not open the socket")
	assert.NotContains(d.t, d.first.Run("journalctl", "--unit=slurmdbd"), "fatal")
}

func (d *databaseLab) cutPower() {
	d.first.PowerOff()
	d.runJob()
	d.first.Boot()
	d.awaitEveryRecord()
	assert.Equal(d.t, "0\n", d.first.Run("systemctl", "show", "--value", "--property=NRestarts", "slurmdbd"), "MariaDB must be up first")
	d.WaitActive(labtest.AccountingUnit)
}

func (d *databaseLab) moveToServer() {
	const unit = labtest.AccountingUnit
	d.first.Run("mariadb", "-e", "CREATE USER slurm IDENTIFIED BY 'first #pass'; "+d.manualSays("GRANT ALL"))
	d.typeCommand("echo 'first #pass' >password.txt")
	secret := strings.TrimSpace(d.typeCommand(d.manualSays("juju add-secret")))
	configure := strings.NewReplacer("db.example.org:3306", d.first.Address+":3307", "secret:ID", secret)
	d.typeCommand(configure.Replace(d.manualSays("juju config slurmdbd database=db.example.org")))
	d.command(unit, "grant-secret")
	d.typeCommand(d.manualSays("juju grant-secret"))
	d.WaitUnit(unit, "waiting", "cannot use slurm_acct_db at "+d.first.Address+":3307")
	d.awaitEveryRecord()

	d.Juju("config", "slurmdbd", "database="+d.first.Address+":3306")
	copyRecords := d.command(unit, "records=copy")
	d.WaitBlocked(labtest.ControllerUnit, "would be left behind")
	d.t.Log(d.typeCommand(copyRecords))
	d.awaitConf(d.first, "StorageHost="+d.first.Address)
	d.awaitEveryRecord()
	assert.Equal(d.t, "1\n", d.first.Run("pgrep", "--count", "mariadbd"))

	d.first.Run("mariadb", "-e", "ALTER USER slurm IDENTIFIED BY 'second-pass'")
	d.typeCommand("echo second-pass >password.txt; " + d.manualSays("juju update-secret"))
	d.awaitConf(d.first, "StoragePass=second-pass")

	d.Juju("config", "slurmdbd", "database=[::1]:3306")
	d.t.Log(d.typeCommand(d.command(unit, "records=leave")))
	d.awaitConf(d.first, "StorageHost=::1")
	d.awaitEveryRecord()
	assert.NotContains(d.t, d.Juju("debug-log", "--replay", "--no-tail"), "second-pass")
}

func (d *databaseLab) moveBack() {
	d.Juju("config", "slurmdbd", "database=local")
	d.t.Log(d.typeCommand(d.command(labtest.AccountingUnit, "records=copy")))
	d.awaitConf(d.first, "StorageHost=localhost")
	d.awaitEveryRecord()
}

func (d *databaseLab) replaceUnit() {
	const next = "slurmdbd/1"
	d.AddUnits(labtest.AccountingApp, d.second)
	d.WaitUnit(next, "active", "no backup host")
	d.Juju("remove-unit", "--no-prompt", labtest.AccountingUnit)
	d.typeCommand(d.command(labtest.AccountingUnit, "slurm_acct_db.tar.gz"))
	d.runJob()
	d.typeCommand(d.advice(labtest.AccountingUnit))
	d.WaitGone(labtest.AccountingUnit)

	d.command(next, "restore backup=")
	d.typeCommand(d.manualSays("juju ssh --pty=false slurmdbd/1"))
	d.t.Log(d.typeCommand(d.manualSays("juju run slurmdbd/1 restore")))
	d.WaitUnit(next, "active", "ready")
	d.awaitEveryRecord()
}

func (d *databaseLab) removeAll() {
	const unit = "slurmdbd/1"
	d.RemoveRelation(labtest.ControllerApp, labtest.AccountingApp)
	d.WaitUnit(unit, "waiting", "needs a relation")
	d.RemoveApplication(labtest.AccountingApp)
	fetch := d.command(unit, "juju ssh")
	drop := d.advice(unit)
	d.Destroy()
	d.WaitGone("compute/0", labtest.ControllerUnit)
	d.WaitUnit(unit, "maintenance", "has the only copy")
	d.typeCommand("rm slurm_acct_db.tar.gz; " + fetch + " && tar -xzOf slurm_acct_db.tar.gz data/slurm_acct_db.sql | grep -q physics")
	// The machine can go before the command has reported.
	d.typeCommand("timeout 30 " + drop + " || true")
	d.WaitDestroyed()
}
