package slurmdbd

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func readBag(t *testing.T, path string) (bag juju.Bag) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &bag))
	return bag
}

func TestPeerDataOfEachVersion(t *testing.T) {
	found, err := decodeRecord(readBag(t, "testdata/v1/peer-unit.json"))
	require.NoError(t, err)
	assert.Zero(t, found)

	found, err = decodeRecord(readBag(t, "testdata/v2/peer-app.json"))
	require.NoError(t, err)
	assert.Equal(t, record{
		Serial: 7, Name: "slurm_acct_0123456789ab", Provider: "mysql", SlurmVersion: "24.11.5", Work: restoring, Worker: "slurmdbd/0", Restored: "2030-01-01T00:00:00Z",
	}, found)

	found, err = decodeRecord(readBag(t, "testdata/v3/peer-app.json"))
	require.NoError(t, err)
	assert.Equal(t, location{source: fromLocal, unit: "slurmdbd/0", name: "slurm_acct_0123456789ab"}, found.location())

	_, err = decodeRecord(juju.Bag{"version": "3", "database": `{"source":"db:3306\nSlurmUser=root"}`})
	assert.ErrorContains(t, err, "is not the source of a database")

	_, err = decodeRecord(juju.Bag{"version": "4", "database": "[]"})
	assert.ErrorIs(t, err, stored.ErrNewer)
}

func (s *site) relateDatabaseAnew() {
	s.RemoveRelation("dbd", "db")
	s.Advance(time.Minute)
	s.database = s.Integrate("dbd", "db")
	s.Advance(time.Minute)
	s.createDatabase()
}

func (s *site) backups(unit string) string {
	return s.RunAction(unit, "list-backups", nil).Results["backups"]
}

func TestEachDeploymentHasADatabaseOfItsOwn(t *testing.T) {
	s := newSite(t)
	first := s.requested()
	assert.Regexp(t, `^slurm_acct_[0-9a-f]{12}$`, first)
	assert.Contains(t, s.machine.ReadFile(confPath), "StorageLoc="+first+"\n")
	assert.Equal(t, "none", s.backups("dbd/0"))

	s.Deploy("other", jujutest.LoadCharm(t, New(), "."))
	relation := s.Integrate("other", "db")
	s.Advance(time.Minute)
	assert.NotContains(t, []string{"", first}, relation.Data("other")["database"])

	s.RemoveRelation("dbd", "db")
	s.RemoveUnit("dbd/0")
	s.Advance(10 * time.Minute)
	s.AddUnit("dbd")
	s.database = s.Integrate("dbd", "db")
	s.Advance(10 * time.Minute)
	assert.Equal(t, first, s.requested(), "the name outlives the relation and every unit")
}

// earlierCharm stands for a release that recorded no name. It leaves what that one left, in Juju and on the machine.
func earlierCharm(t *testing.T, hasPeers bool) jujutest.Charm {
	metadata, err := os.ReadFile("metadata.yaml")
	require.NoError(t, err)
	if !hasPeers {
		before, _, _ := strings.Cut(string(metadata), "peers:")
		metadata = []byte(before)
	}
	announced := readBag(t, "testdata/v1/peer-unit.json")
	return jujutest.NewCharm(t, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		database, err := unit.OptionalRelation(ctx, databaseEndpoint)
		if database != nil {
			err = errors.Join(database.SetAppData(ctx, mysqlclient.NewRequest(defaultName)), trialsFile.Save(unit.Host(), trials{}))
		}
		if peers, _ := unit.OptionalRelation(ctx, peerEndpoint); peers != nil {
			err = errors.Join(err, peers.SetUnitData(ctx, announced))
		}
		return juju.Result{}, err
	}), string(metadata))
}

func TestAnExistingDeploymentKeepsItsDatabase(t *testing.T) {
	for name, hasPeers := range map[string]bool{"with peers": true, "without peers": false} {
		t.Run(name, func(t *testing.T) {
			s := newSiteOf(t, earlierCharm(t, hasPeers))
			s.RemoveRelation("dbd", "db")
			s.Advance(time.Minute)
			s.Refresh("dbd", jujutest.LoadCharm(t, New(), "."))
			s.Advance(time.Minute)
			s.RemoveUnit("dbd/0")
			s.Advance(10 * time.Minute)
			second := s.AddUnit("dbd")
			s.database = s.Integrate("dbd", "db")
			s.Advance(time.Minute)
			s.createDatabase()
			assert.Equal(t, defaultName, s.requested())
			assert.Equal(t, ready, second.Status().String())
			assert.Contains(t, s.backups("dbd/1"), "cluster muster", "no unit has recorded the release of the tables")
		})
	}
}

func TestANamedDatabaseIsBackedUpBeforeItIsOpened(t *testing.T) {
	s := newSite(t)
	own := s.requested()
	s.SetConfig("dbd", jujutest.Values{"database-name": "a;b"})
	s.Advance(time.Minute)
	assert.Contains(t, s.status(), `blocked: database-name: "a;b" must be`)
	s.SetConfig("dbd", jujutest.Values{"database-name": "\ufeff site_db\r\n"})
	s.Advance(time.Minute)
	assert.Contains(t, s.status(), "blocked: database-name: "+own+" stays in use until the database is related anew")
	assert.Equal(t, own, s.requested())

	dumps := 0
	s.db.onDump = func() {
		dumps++
		assert.False(t, s.machine.Running("slurmdbd"))
	}
	s.relateDatabaseAnew()
	assert.Equal(t, 1, dumps)
	assert.Equal(t, ready, s.status())
	assert.Contains(t, s.machine.ReadFile(confPath), "StorageLoc=site_db\n")
	assert.NotEmpty(t, s.controller.Data("dbd")["muster_restored"], "the controller must register there, and load its accounts")
}

func TestTheBackupHostOpensNoDatabaseBeforeItIsBackedUp(t *testing.T) {
	s := newSite(t)
	second := s.AddUnit("dbd")
	s.SetConfig("dbd", jujutest.Values{"database-name": "site_db"})
	s.Advance(time.Minute)
	s.db.diskFull = true
	s.relateDatabaseAnew()
	assert.Contains(t, s.status(), "needs a backup first")
	assert.False(t, s.machines[second.Machine()].Running("slurmdbd"), "it would take over, and convert the tables")

	s.db.diskFull = false
	s.Advance(10 * time.Minute)
	assert.Contains(t, second.Status().Message, "backup host")
}

// replaceUnit removes dbd/0, and adds dbd/1 with another version of Slurm.
func (s *site) replaceUnit(version string) *machinetest.Machine {
	s.RemoveUnit("dbd/0")
	s.Advance(10 * time.Minute)
	machine := s.AddMachine()
	s.machines[machine].Slurm = version
	s.AddUnitOn("dbd", machine)
	s.Advance(10 * time.Minute)
	return s.machines[machine]
}

func TestAReplacementOfAnotherReleaseLeavesTheDatabaseAlone(t *testing.T) {
	for version, want := range map[string]string{
		"26.05.5": "blocked: Slurm 26.05.5 here would convert the database of 24.11.5",
		"23.11.4": "blocked: Slurm 23.11.4 here cannot read the database of 24.11.5",
		"24.11.7": ready,
	} {
		s := newSite(t)
		machine := s.replaceUnit(version)
		assert.Contains(t, s.Unit("dbd/1").Status().String(), want)
		assert.Equal(t, want == ready, machine.Running("slurmdbd"))
	}
}

// slowStart keeps a machine's slurmdbd from listening, as a conversion does, until the returned function is called.
func (s *site) slowStart(machine *machinetest.Machine) (end func()) {
	const sockets = "/proc/net/tcp"
	var table string
	s.BeforeOperation(func(jujutest.Operation) {
		if machine.Running("slurmdbd") && machine.ReadFile(sockets) != "" {
			table = machine.ReadFile(sockets)
			_ = machine.FS.Remove(sockets)
		}
	})
	return func() {
		s.BeforeOperation(nil)
		_ = afero.WriteFile(machine.FS, sockets, []byte(table), 0o644)
	}
}

func TestAConversionHasABackupAndHoldsItsUnit(t *testing.T) {
	s := newSite(t)
	machine := s.replaceUnit("26.05.5")
	name := s.RunAction("dbd/1", "create-backup", nil).Results["backup"]
	assert.Contains(t, s.backups("dbd/1"), "Slurm 24.11.5")
	end := s.slowStart(machine)
	s.restore("dbd/1", jujutest.Values{"backup": name})
	assert.Contains(t, s.Unit("dbd/1").Status().String(), "maintenance: slurmdbd is converting the database")

	next := s.AddMachine()
	s.machines[next].Slurm = "26.05.5"
	s.AddUnitOn("dbd", next)
	s.RemoveUnit("dbd/1")
	s.Advance(time.Hour)
	assert.Contains(t, s.Unit("dbd/1").Status().String(), "maintenance: waiting for the conversion")
	assert.True(t, machine.Running("slurmdbd"))
	assert.False(t, s.machines[next].Running("slurmdbd"))

	end()
	s.Advance(10 * time.Minute)
	assert.Len(t, s.Units("dbd"), 1)
	assert.Equal(t, ready, s.Unit("dbd/2").Status().String())
}

func TestRemovalWaitsForTheConversionOfAnUpgrade(t *testing.T) {
	s := newSite(t)
	progress, err := os.ReadFile("testdata/v1/upgrade-slurmdbd.json")
	require.NoError(t, err)
	require.NoError(t, afero.WriteFile(s.machine.FS, paths.RecordDir+"/upgrade-slurmdbd.json", progress, 0o600))
	end := s.slowStart(s.machine)
	s.Advance(10 * time.Minute)
	second := s.AddUnit("dbd")
	s.RemoveUnit("dbd/0")
	s.Advance(time.Hour)
	assert.True(t, s.machine.Running("slurmdbd"))
	assert.Equal(t, "waiting: waiting for dbd/0 to finish the upgrade of the database", second.Status().String())

	end()
	s.Advance(10 * time.Minute)
	assert.Equal(t, ready, second.Status().String())
}

func TestARemovedUnitLeavesNoSecret(t *testing.T) {
	s := newSite(t)
	s.SetConfig("dbd", jujutest.Values{"package-source": "deb https://alice:hunter2@apt.example.org ./"})
	s.Settle()
	secrets := []string{confPath, keys.KeySetPath, keys.JWTPath, "/etc/apt/auth.conf.d/muster-slurmdbd.conf"}
	for _, path := range secrets {
		require.NotEmpty(t, s.machine.ReadFile(path), path)
	}
	s.RemoveUnit("dbd/0")
	s.Advance(time.Minute)
	for _, path := range secrets {
		assert.Empty(t, s.machine.ReadFile(path), path)
	}
}

// withoutPeers is the charm in an application that has no peer relation, and never gets one.
func withoutPeers(t *testing.T) jujutest.Charm {
	metadata, err := os.ReadFile("metadata.yaml")
	require.NoError(t, err)
	recipe, err := os.ReadFile("charmcraft.yaml")
	require.NoError(t, err)
	// The endpoint then comes under "requires", where nothing is related to it.
	return jujutest.NewCharm(t, New(), strings.Replace(string(metadata), "peers:\n", "", 1), string(recipe))
}

func TestWithoutPeersANewUnitWaitsForTheOldAndBacksUp(t *testing.T) {
	s := newSiteOf(t, withoutPeers(t))
	s.createDatabase()
	require.Equal(t, ready, s.status())
	assert.Equal(t, defaultName, s.requested())

	name := s.backUp()
	s.db.down = true
	s.restore("dbd/0", jujutest.Values{"backup": name})
	second := s.AddUnit("dbd")
	s.RemoveUnit("dbd/0")
	s.Advance(time.Hour)
	assert.Contains(t, second.Status().String(), "waiting: waiting for dbd/0 to go")

	s.db.down = false
	s.Advance(10 * time.Minute)
	assert.Equal(t, "first", s.db.content)
	assert.Equal(t, ready, second.Status().String())
	assert.Contains(t, s.backups("dbd/1"), "cluster muster")
}
