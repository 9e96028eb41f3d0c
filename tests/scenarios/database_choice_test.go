package scenarios

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	firstDbd     = clustertest.AccountingApp + "/0"
	secondDbd    = clustertest.AccountingApp + "/1"
	dbdReady     = "active: accounting is ready"
	siteServer   = "db.example.org:3306"
	otherServer  = "[fd00::5]:3307"
	sitePassword = "hunter2"
)

// databases is a controller and slurmdbd, with a provider and two servers of the site's to choose from.
type databases struct {
	*clustertest.Cluster
	*clustertest.Accounting
	t      *testing.T
	site   *clustertest.Server
	secret string
}

func newDatabases(t *testing.T, database string, options ...option) databases {
	d := databases{t: t, Cluster: newCluster(t, options...)}
	d.Accounting = d.DeployAccountingWith(values{"database": database})
	d.site = d.AddServer(siteServer, sitePassword)
	d.AddServer(otherServer, sitePassword)
	d.secret = d.Model.AddSecret(juju.Bag{"username": "slurm", "password": sitePassword + "\r\n"}, clustertest.AccountingApp)
	d.Model.SetConfig(clustertest.AccountingApp, values{"database-credentials": d.secret})
	d.RelateDatabase()
	d.Until("accounting works", d.Works)
	return d
}

func (d databases) configure(config values) {
	d.Model.SetConfig(clustertest.AccountingApp, config)
	d.Advance(10 * time.Second)
}

func (d databases) change(params values) *jujutest.Action {
	action := d.Try(firstDbd, "change-database", params)
	d.Advance(10 * time.Second)
	return action
}

// records returns those of the database in use, once slurmctld has sent its own.
func (d databases) records() []string {
	d.Until("accounting works", d.Works)
	d.Send()
	return slices.Sorted(maps.Keys(d.Stored))
}

func (d databases) conf(unit string) string {
	return d.Machine(unit).ReadFile("/etc/slurm/slurmdbd.conf")
}

func (d databases) untilSays(unit, text string) {
	d.t.Helper()
	d.Until(unit+" says "+text, func() bool { return strings.Contains(d.Status(unit), text) })
}

var lastBackupPath = regexp.MustCompile(`sudo cat (\S+)`)

// lastBackup returns the content of the backup that a waiting unit's status names.
func (d databases) lastBackup(unit string) string {
	d.untilSays(unit, "first fetch its last backup")
	return d.Machine(unit).ReadFile(lastBackupPath.FindStringSubmatch(d.Status(unit))[1])
}

func TestAChangeOfDatabaseWaitsForAWordAndThenCopiesEveryRecord(t *testing.T) {
	// Each of the three kinds is left for each other kind, and a server for another.
	d := newDatabases(t, "relation")
	var want []string
	for i, next := range []string{"local", siteServer, otherServer, "relation", siteServer, "local", "relation"} {
		want = append(want, fmt.Sprint("job", i))
		d.Record(want[i])
		before := d.conf(firstDbd)
		d.configure(values{"database": next})
		assert.Contains(t, d.Status(firstDbd), fmt.Sprintf("database: %d record", len(want)), next)
		assert.Contains(t, d.Status(firstDbd), "`juju run slurmdbd/0 change-database records=copy`")
		assert.Equal(t, before, d.conf(firstDbd))
		assert.True(t, d.Works())

		wasUsed := i >= 3
		if wasUsed {
			assert.Contains(t, d.change(values{"records": "copy"}).Message, "already has")
			assert.Equal(t, before, d.conf(firstDbd))
		}
		action := d.change(values{"records": " Copy\n", "force": wasUsed})
		require.Equal(t, jujutest.ActionCompleted, action.Status, action.Message)
		assert.Equal(t, wasUsed, action.Results["undo"] != "")
		assert.Equal(t, want, d.records(), next)
		assert.NotEqual(t, before, d.conf(firstDbd))
		assert.Contains(t, d.Status(firstDbd), dbdReady)
		assert.Equal(t, next == "local", d.Machine(firstDbd).System.Running("muster-mariadb"))
	}
	d.Model.RemoveUnit(firstDbd)
	untilRemoved(d.Cluster, firstDbd)
}

func TestAccountsAloneAreWorthKeeping(t *testing.T) {
	d := newDatabases(t, "local")
	d.Advance(time.Minute)
	require.NoError(t, d.ByHand("sacctmgr", "--immediate", "add", "account", "physics"))
	d.configure(values{"database": siteServer})
	assert.Contains(t, d.Status(firstDbd), "stays in use, with its 1 change to accounts, users or limits")
	d.change(values{"records": "copy"})
	assert.Contains(t, d.conf(firstDbd), "StorageHost=db.example.org\n")
	assert.Contains(t, string(d.Slurm.Database().Dump()), "physics")
}

func TestACopySparesTheTablesOfOtherPrograms(t *testing.T) {
	d := newDatabases(t, "local")
	d.Record("job")
	d.site.AddOtherDatabase("hpc", "invoices", "price_table")
	d.configure(values{"database": siteServer, "database-name": "hpc"})
	assert.Contains(t, d.change(values{"records": "copy"}).Message, "has tables that slurmdbd does not use, such as invoices")
	assert.Equal(t, []string{"invoices", "price_table"}, d.site.OtherTables("hpc"))

	assert.NotEmpty(t, d.change(values{"records": "copy", "force": true}).Results["undo"])
	assert.Equal(t, []string{"job"}, d.records())
	assert.Contains(t, d.site.OtherTables("hpc"), "invoices")
}

func TestQueuedJobsOutliveAChangeWhileLimitsAreEnforced(t *testing.T) {
	for _, records := range []string{"copy", "leave"} {
		t.Run(records, func(t *testing.T) {
			d := newDatabases(t, "local", withNodes("compute", 1), withParameters(shortTimers))
			m := managed{Cluster: d.Cluster, t: t, accounting: d.Accounting}
			m.setAccounts(twoAccounts)
			require.Contains(t, slurmConf(d.Cluster), enforcedLine)
			blocker := m.fill("--uid=carol")
			queued := m.Submit("--uid=bob", "--qos=short", "--time=5")
			d.configure(values{"database": siteServer})
			require.Equal(t, jujutest.ActionCompleted, d.change(values{"records": records}).Status)
			d.Advance(2 * time.Minute)
			m.Finish(blocker)
			m.UntilJob(queued, slurm.Running)
			assert.Equal(t, "physics", m.accountOf(queued))
		})
	}
}

func TestADatabaseWithoutRecordsIsChangedUnasked(t *testing.T) {
	d := newDatabases(t, "local")
	d.configure(values{"database": "DB.example.org:3306\r\n", "database-name": "site"})
	assert.Contains(t, d.conf(firstDbd), "StorageLoc=site\n")
	assert.Contains(t, d.Status(firstDbd), dbdReady+"; it uses site at db.example.org:3306, and not mysql")
	assert.Contains(t, d.change(values{"records": "leave"}).Message, "is in use, as the options say")
}

func TestARecordThatComesDuringTheChecksStopsAChange(t *testing.T) {
	d := newDatabases(t, "local")
	d.BeforeOperation = func(op jujutest.Operation) {
		if op.Unit == firstDbd && op.Name == "systemctl" && slices.Contains(op.Args, "stop") {
			d.BeforeOperation = nil
			d.Record("late")
		}
	}
	d.configure(values{"database": siteServer})
	assert.Contains(t, d.Status(firstDbd), "1 record would be left behind")
	assert.Equal(t, []string{"late"}, d.records())
}

func TestAMistakeInTheOptionsChangesNothing(t *testing.T) {
	d := newDatabases(t, "local")
	before := d.conf(firstDbd)
	for want, config := range map[string]values{
		`"locl" must be relation, local or HOST:PORT`: {"database": "locl"},
		"give only HOST:PORT":                         {"database": "mysql://slurm:" + sitePassword + "@db:3306"},
		"at db.exmple.org:3306: ERROR 2002":           {"database": "db.exmple.org:3306"},
		"keeps its own tables in mysql":               {"database": "local", "database-name": "mysql"},
	} {
		d.configure(values{"database-name": ""})
		d.configure(config)
		assert.Contains(t, d.Status(firstDbd), want)
		assert.NotContains(t, d.Status(firstDbd), sitePassword)
		assert.Contains(t, d.change(values{"records": "leave"}).Message, want)
		assert.Equal(t, before, d.conf(firstDbd))
		assert.True(t, d.Works())
	}
	d.Until("the controller shows it", func() bool { return strings.HasPrefix(d.ControllerStatus(), "blocked") })
}

func TestADatabaseThatDoesNotAnswerIsNotTakenForEmpty(t *testing.T) {
	d := newDatabases(t, siteServer)
	d.Record("old")
	d.site.Password = "another"
	d.configure(values{"database": "local"})
	assert.Contains(t, d.Status(firstDbd), "blocked: database: records may be left behind")
	assert.Contains(t, d.change(values{"records": "copy"}).Message, "Access denied")
	assert.Contains(t, d.conf(firstDbd), "StorageHost=db.example.org\n")

	d.Record("queued")
	assert.Contains(t, d.change(values{"records": "leave"}).Results["status"], "it has no accounts")
	assert.Equal(t, []string{"queued"}, d.records())
}

func TestABackupFromBeforeAChangeLacksWhatTheChangeBrought(t *testing.T) {
	d := newDatabases(t, siteServer)
	d.Record("oldest")
	d.configure(values{"database": "local"})
	d.change(values{"records": "leave"})
	empty := d.Run(firstDbd, "create-backup", nil)["backup"]
	d.configure(values{"database": siteServer})
	d.configure(values{"database": "local"})
	d.change(values{"records": "copy"})
	assert.Contains(t, d.Try(firstDbd, "restore", values{"backup": empty}).Message, "1 job")
}

func TestAChangeSurvivesAKillBeforeAnyWrite(t *testing.T) {
	isAWrite := func(op jujutest.Operation) bool {
		startsOrStops := op.Name == "systemctl" && (slices.Contains(op.Args, "stop") || slices.Contains(op.Args, "restart"))
		return startsOrStops || op.Name == "mysqldump" || op.Name == "state-set" || slices.Contains(op.Args, "--binary-mode")
	}
	killed := true
	for step := 1; killed; step++ {
		d := newDatabases(t, "local")
		d.Record("before")
		d.configure(values{"database": siteServer})
		operations := 0
		killed = false
		d.BeforeOperation = func(op jujutest.Operation) {
			if op.Unit != firstDbd || !isAWrite(op) {
				return
			}
			operations++
			if operations == step && !strings.HasPrefix(d.Status(firstDbd), dbdReady) {
				killed = true
				d.Record("during")
				d.Model.Unit(firstDbd).Kill()
			}
		}
		d.change(values{"records": "copy"})
		d.BeforeOperation = nil
		d.Until("accounting works", d.Works)
		if !strings.Contains(d.conf(firstDbd), "db.example.org") {
			d.change(values{"records": "copy"})
		}
		require.Equal(t, killed, slices.Contains(d.records(), "during"), step)
		require.Contains(t, d.records(), "before", step)
		require.Contains(t, d.conf(firstDbd), "db.example.org", step)
		require.True(t, killed || step > 6, "too few steps were tried")
	}
}

func TestACopyThatCannotBeLoadedGoesBack(t *testing.T) {
	d := newDatabases(t, "local")
	older := d.Run(firstDbd, "create-backup", nil)["backup"]
	d.Record("job")
	d.configure(values{"database": siteServer})
	d.BeforeOperation = func(op jujutest.Operation) {
		if slices.Contains(op.Args, "--binary-mode") {
			d.site.Password = "another"
		}
	}
	d.change(values{"records": "copy"})
	assert.Contains(t, d.Status(firstDbd), "waiting: cannot finish the restore")
	assert.Contains(t, d.Try(firstDbd, "restore", values{"backup": older}).Message, "this one may lack its records")
	d.configure(values{"database": "local"})
	assert.Contains(t, d.change(values{"records": "leave"}).Message, "has yet to finish")
	d.change(values{"records": "copy", "force": true})
	assert.Equal(t, []string{"job"}, d.records())

	d.Model.RemoveUnit(firstDbd)
	assert.NotEmpty(t, d.lastBackup(firstDbd), "the local database is the only copy again")
}

func TestAnUpgradeIsGivenUpAndThenMadeOnEachKindOfDatabase(t *testing.T) {
	for _, database := range []string{"local", siteServer} {
		d := newDatabases(t, database)
		d.Record("job")
		d.Advance(time.Minute)
		d.Machine(firstDbd).System.Slurm = "26.05.5"
		for _, steps := range [][]string{{"stop", "install", "start", "restore", "revert", "finish"}, {"stop", "install", "start", "finish"}} {
			for _, step := range steps {
				action := upgradeStep(d.Cluster, firstDbd, step)
				require.Equal(t, jujutest.ActionCompleted, action.Status, "%s: %s", step, action.Message)
			}
			d.untilSays(firstDbd, dbdReady)
			assert.Equal(t, []string{"job"}, d.records())
			d.Advance(time.Minute)
		}
		assert.Equal(t, "26.05.5", d.Machine(firstDbd).System.Installed("slurmdbd"))
	}
}

func TestCredentialsAreFollowedOnceTheyWork(t *testing.T) {
	d := newDatabases(t, siteServer)
	d.Model.UpdateSecret(d.secret, juju.Bag{"username": "slurm", "password": "hunter3"})
	d.untilSays(firstDbd, "blocked: database-credentials: they do not work at db.example.org:3306 yet: ERROR 1045")
	assert.True(t, d.Works())
	d.site.Password = "hunter3"
	d.untilSays(firstDbd, dbdReady)

	for want, secret := range map[string]string{
		"run `juju grant-secret secret:":       d.Model.AddSecret(juju.Bag{"username": "slurm", "password": "hunter4"}),
		"needs the keys username and password": d.Model.AddSecret(juju.Bag{"user": "slurm", "password": "hunter4"}, clustertest.AccountingApp),
		"slurmdbd.conf cannot hold them":       d.Model.AddSecret(juju.Bag{"username": "slurm", "password": "hunter4\nSlurmUser=root"}, clustertest.AccountingApp),
		"set it to the ID from":                "",
	} {
		d.configure(values{"database-credentials": secret})
		assert.Contains(t, d.Status(firstDbd), want)
		assert.NotContains(t, d.Status(firstDbd), "hunter")
		assert.Contains(t, d.conf(firstDbd), "StoragePass=hunter3\n")
	}
	unit := d.Model.Unit(firstDbd)
	peers := d.Model.Relation(clustertest.AccountingApp + ":slurmdbd-peer")
	assert.NotContains(t, fmt.Sprint(unit.Logs(), unit.State(), peers.Data(firstDbd), peers.Data(clustertest.AccountingApp)), "hunter")
}

func TestOneSecretServesAMoveBetweenServers(t *testing.T) {
	d := newDatabases(t, siteServer)
	d.Record("old")
	d.AddServer("new:3306", "its-own")
	d.Model.UpdateSecret(d.secret, juju.Bag{"username": "slurm", "password": "its-own"})
	d.configure(values{"database": "new:3306"})
	d.change(values{"records": "copy"})
	assert.Equal(t, []string{"old"}, d.records())
	assert.Contains(t, d.conf(firstDbd), "StoragePass=its-own\n")
}

func TestAChangeIsRefusedBesideABackupHost(t *testing.T) {
	d := newDatabases(t, siteServer)
	d.Model.AddUnit(clustertest.AccountingApp)
	d.untilSays(secondDbd, "active: backup host")
	d.configure(values{"database": "local"})
	assert.Contains(t, d.Status(firstDbd), "remove every other unit first")
	assert.Contains(t, d.change(values{"records": "leave"}).Message, "remove every other unit first")
	assert.Contains(t, d.conf(secondDbd), "db.example.org")
}

func TestALocalDatabaseIsNotInstalledOverMySQL(t *testing.T) {
	cluster := newCluster(t)
	accounting := cluster.DeployLocalAccounting()
	removed := "mysql-server-core-8.0"
	cluster.Machine(firstDbd).Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if slices.Contains(cmd.Args, "--simulate") && slices.Contains(cmd.Args, "mariadb-server-core") {
				return host.Output{Stdout: []byte("Remv mysql-client-8.0 [8.0.42]\nRemv " + removed + " [8.0.42]\nInst mariadb-client\n")}, nil
			}
			return next.Run(ctx, cmd)
		})
	})
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.Status(firstDbd), "blocked: database: cannot install mariadb-server-core, mariadb-client: apt would remove mysql-server-core-8.0")
	assert.Empty(t, cluster.Machine(firstDbd).System.Installed("mariadb-server-core"))

	removed = "default-mysql-client"
	cluster.Until("accounting works", accounting.Works)
}

func TestALocalDatabaseComesBackByItself(t *testing.T) {
	d := newDatabases(t, "local")
	d.Record("before")
	m := d.Machine(firstDbd)
	m.Reboot()
	assert.True(t, d.Works(), "no hook has run yet")
	assert.Equal(t, []string{"before"}, d.records())
	assert.NotContains(t, d.conf(firstDbd), "StoragePass")

	m.System.Changes = nil
	d.Advance(time.Hour)
	assert.Empty(t, m.System.Changes)
}

func TestMariaDBIsInstalledAgainIfAptHasRemovedIt(t *testing.T) {
	d := newDatabases(t, "local")
	d.Record("before")
	d.Machine(firstDbd).System.Uninstall("mariadb-server-core")
	d.Machine(firstDbd).Reboot()
	assert.Equal(t, []string{"before"}, d.records())
}

func TestARemovedUnitKeepsTheOnlyCopyUntilItIsDropped(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		d := newDatabases(t, "local", juju)
		d.Record("before")
		d.Model.AddUnit(clustertest.AccountingApp)
		d.Model.SetLeader(secondDbd)
		d.untilSays(secondDbd, "active: standing by, and no backup host")
		first := d.Machine(firstDbd)
		first.WriteFile("/run/muster/drop-database", "")
		d.Model.RemoveUnit(firstDbd)
		d.Advance(time.Minute)
		first.Reboot()
		d.Advance(time.Hour)
		assert.Contains(t, d.Status(firstDbd), "maintenance: has the only copy of 1 record; to drop: `juju exec --machine 1 -- sudo touch /run/muster/drop-database`")
		assert.Contains(t, d.Status(secondDbd), "waiting for slurmdbd/0, which has the local database, to go")

		archive := d.lastBackup(firstDbd)
		d.Record("during")
		first.DropDatabase()
		d.untilSays(secondDbd, "blocked: the local database of slurmdbd/0 has gone")
		d.Machine(secondDbd).WriteFile("/root/last", archive)
		d.Run(secondDbd, "restore", values{"backup": "/root/last", "dry-run": true})
		d.Advance(10 * time.Minute)
		assert.False(t, d.Works())
		d.Run(secondDbd, "restore", values{"backup": "/root/last"})
		assert.Equal(t, []string{"before", "during"}, d.records())
	})
}

func TestEveryRemovalOfALocalDatabaseWaits(t *testing.T) {
	for name, remove := range map[string]func(databases){
		"destroy-model": func(d databases) { d.Model.Destroy() },
		"left behind": func(d databases) {
			d.configure(values{"database": siteServer})
			d.change(values{"records": "leave"})
			d.Model.RemoveUnit(firstDbd)
		},
		"unrelated": func(d databases) {
			d.Model.RemoveRelation(clustertest.ControllerApp, clustertest.AccountingApp)
			d.Model.RemoveRelation(clustertest.DatabaseApp, clustertest.AccountingApp)
			d.untilSays(firstDbd, "needs a relation")
			d.Model.RemoveApplication(clustertest.AccountingApp)
		},
		"unreadable": func(d databases) {
			d.DatabaseDown = true
			d.Model.RemoveUnit(firstDbd)
			d.untilSays(firstDbd, "there is no last backup")
			d.DatabaseDown = false
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabases(t, "local", func(spec *clustertest.Spec) { spec.Juju.Juju = jujutest.Juju4 })
			d.Record("job")
			remove(d)
			d.Advance(10 * time.Minute)
			assert.NotEmpty(t, d.lastBackup(firstDbd))
			d.Machine(firstDbd).DropDatabase()
			untilRemoved(d.Cluster, firstDbd)
		})
	}
}

func TestALocalDatabaseWithoutRecordsGoesAndIsReplacedUnasked(t *testing.T) {
	d := newDatabases(t, "local")
	d.Model.RemoveUnit(firstDbd)
	untilRemoved(d.Cluster, firstDbd)
	d.Model.AddUnit(clustertest.AccountingApp)
	d.untilSays(secondDbd, dbdReady)
}

func TestNothingEmptyTakesThePlaceOfALostDatabase(t *testing.T) {
	for name, lose := range map[string]func(databases) string{
		"by force": func(d databases) string {
			d.ForceRemoveUnit(firstDbd)
			return d.Model.AddUnit(clustertest.AccountingApp).Name()
		},
		"from the disk": func(d databases) string {
			require.NoError(t, d.Machine(firstDbd).Juju.FS().RemoveAll(clustertest.LocalDataDir))
			return firstDbd
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabases(t, "local")
			d.Record("job")
			archive := d.Machine(firstDbd).ReadFile(d.Run(firstDbd, "create-backup", nil)["path"])
			unit := lose(d)
			d.untilSays(unit, "the local database of slurmdbd/0 has gone")
			d.Machine(unit).WriteFile("/root/last", archive)
			d.Run(unit, "restore", values{"backup": "/root/last", "dry-run": true})
			d.Advance(10 * time.Minute)
			assert.False(t, d.Machine(unit).System.Running("slurmdbd"))

			d.Run(unit, "change-database", values{"records": "leave"})
			assert.Empty(t, d.records())
		})
	}
}

func TestALocalDatabaseThatWasMovedAsideIsRestoredInPlace(t *testing.T) {
	d := newDatabases(t, "local")
	d.Record("job")
	backup := d.Run(firstDbd, "create-backup", nil)["backup"]
	require.NoError(t, d.Machine(firstDbd).Juju.FS().RemoveAll(clustertest.LocalDataDir))
	d.Run(firstDbd, "restore", values{"backup": backup})
	d.Advance(time.Minute)
	assert.Equal(t, []string{"job"}, d.records())
}
