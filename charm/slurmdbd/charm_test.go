package slurmdbd

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

func TestYAMLMatchesTheTypes(t *testing.T) { packtest.Check(t, ".", config{}, New()) }

func TestStoredFormat(t *testing.T) {
	machinetest.CheckStored(t, trialsFile, trials{Good: "DebugLevel=info", Refused: "0f", Complaint: "fatal: no"})
	machinetest.CheckStored(t, credentialsFile, acceptedCredentials{Server: "db:3306", Username: "slurm", Password: "example"})
	machinetest.CheckStored(t, expendableFile, []string{"slurm_acct_db"})
	machinetest.CheckStored(t, lostFile, 1893456000000)
}

const ready = "active: accounting is ready"

// site is one unit between a controller and a database, whose charms are stubs.
type site struct {
	*jujutest.Model
	machines             map[*jujutest.Machine]*machinetest.Machine
	machine              *machinetest.Machine
	controller, database *jujutest.Relation
	authSecret           string
	sacctmgr             host.Output
	db                   *fakeDatabase
}

func newSiteWithoutDatabase(t *testing.T) *site {
	return newSiteOf(t, jujutest.LoadCharm(t, New(), "."))
}

func newSiteOf(t *testing.T, charm jujutest.Charm) *site {
	s := &site{machines: map[*jujutest.Machine]*machinetest.Machine{}, db: &fakeDatabase{content: "first", changed: "0", accountChanges: "0"}}
	s.Model = jujutest.New(t, jujutest.Options{KeepMachines: true, Provision: func(m *jujutest.Machine) {
		s.machines[m] = machinetest.Attach(m)
		m.Install("mysql", s.client(t, s.machines[m]))
		m.Install("mysqldump", s.client(t, s.machines[m]))
		m.Install("sacctmgr", host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) { return s.sacctmgr, nil }))
	}})
	t.Cleanup(func() { assert.Empty(t, s.Failures()) })
	s.Deploy("dbd", charm)
	s.Deploy("ctl", jujutest.NewCharm(t, nil, "name: ctl\nrequires: {slurmdbd: {interface: slurmdbd}}"))
	s.Deploy("db", jujutest.NewCharm(t, nil, "name: db\nprovides: {database: {interface: mysql_client}}"))
	s.machine = s.machines[s.Unit("dbd/0").Machine()]
	s.controller = s.Integrate("dbd", "ctl")
	s.database = s.Integrate("dbd", "db")
	s.Settle()
	s.authSecret = s.AddSecret(map[string]string{"key": "b25l", "keyid": "1"}, "dbd")
	s.controller.SetData("ctl", juju.Bag{
		"auth_secret_id": `"` + s.authSecret + `"`, "jwt_secret_id": `"` + s.AddSecret(map[string]string{"key": "PEM"}, "dbd") + `"`,
	})
	s.Settle()
	return s
}

func newSite(t *testing.T) *site {
	s := newSiteWithoutDatabase(t)
	s.createDatabase()
	s.machine.Changes = nil
	return s
}

func (s *site) createDatabase() {
	s.offer(juju.Bag{
		"endpoints": "10.1.1.1:3306,10.1.1.2:3306", "secret-user": s.AddSecret(map[string]string{"username": "u", "password": "p#w d"}, "dbd"),
	})
	s.Advance(time.Minute)
}

func (s *site) offer(data juju.Bag) {
	s.database.SetData("db", data)
	s.Settle()
}

func (s *site) configure(parameters string) {
	s.SetConfig("dbd", jujutest.Values{"slurmdbd-conf-parameters": parameters})
	s.Settle()
}

func (s *site) status() string    { return s.Unit("dbd/0").Status().String() }
func (s *site) requested() string { return s.database.Data("dbd")["database"] }
func (s *site) hostname() string  { return s.controller.Data("dbd")["hostname"] }

func TestRunsSlurmdbdAndPublishesItsAddress(t *testing.T) {
	s := newSite(t)
	assert.Equal(t, ready, s.status())
	assert.Equal(t, `"`+s.Unit("dbd/0").Machine().Address()+`"`, s.hostname())
	assert.Equal(t, juju.Bag{"database": s.requested(), "requested-secrets": `["username","password"]`}, s.database.Data("dbd"))
	assert.Subset(t, strings.Split(s.machine.ReadFile(confPath), "\n"), []string{
		"StorageHost=10.1.1.1", "StoragePort=3306", "StorageUser=u", `StoragePass="p\#w d"`, "AuthInfo=use_client_ids", "AuthAltTypes=auth/jwt",
	})
	info, err := s.machine.FS.Stat(confPath)
	require.NoError(t, err)
	assert.Equal(t, "-rw-------", info.Mode().String())

	s.Advance(time.Hour)
	assert.Empty(t, s.machine.Changes)
}

func TestAddressIsPublishedOnlyOnceSlurmdbdListens(t *testing.T) {
	s := newSiteWithoutDatabase(t)
	assert.Equal(t, "waiting: waiting for db to create the database", s.status())
	s.machine.Load = func(string) error { return errors.New("access denied") }
	s.offer(juju.Bag{"endpoints": "file:///run/mysql.sock", "username": "u", "password": "p"})
	assert.Contains(t, s.status(), `it last said "fatal: access denied"`)
	assert.Empty(t, s.hostname())

	s.machine.Load = nil
	s.Advance(10 * time.Second)
	assert.NotEmpty(t, s.hostname())
	assert.Contains(t, s.machine.ReadFile(environmentPath), "MYSQL_UNIX_PORT=/run/mysql.sock\n")
}

func TestBadOfferChangesNothingAndShowsNoPassword(t *testing.T) {
	s := newSite(t)
	for status, offer := range map[string]juju.Bag{
		"neither host:port":           {"endpoints": "db:3306\nSlurmUser=root", "username": "u", "password": "hunter2"},
		"cannot hold the credentials": {"endpoints": "db:3306", "username": "u", "password": "hunter2\nSlurmUser=root"},
	} {
		s.offer(offer)
		assert.Contains(t, s.status(), status)
		assert.NotContains(t, s.status(), "hunter2")
	}
	assert.Empty(t, s.machine.Changes)
}

func TestBadParametersLeaveTheLastGoodOnes(t *testing.T) {
	s := newSite(t)
	s.machine.Load = func(string) error {
		if strings.Contains(s.machine.ReadFile(confPath), "soon") {
			return errors.New("bad value")
		}
		return nil
	}
	s.configure("purgejobafter=12months\r\nAuthInfo=ttl=60")
	good := s.machine.ReadFile(confPath)
	assert.Contains(t, good, "PurgeJobAfter=12months\nAuthInfo=use_client_ids,ttl=60\n")

	for parameters, status := range map[string]string{
		"StoragePass=x": "is set by the charm", "PurgeJobAftr=1": "did you mean PurgeJobAfter", "PurgeJobAfter=soon": `exits with them, saying "fatal: bad value"`,
	} {
		s.configure(parameters)
		assert.Contains(t, s.status(), "blocked: slurmdbd-conf-parameters")
		assert.Contains(t, s.status(), status)
		assert.Equal(t, good, s.machine.ReadFile(confPath))
		assert.True(t, s.machine.Running("slurmdbd"))
		s.machine.Changes = nil
		s.Advance(time.Hour)
		assert.Empty(t, s.machine.Changes, "a refused text is not tried again")
	}
}

func TestParametersAreNotBlamedForAnotherFault(t *testing.T) {
	s := newSite(t)
	s.machine.Load = func(string) error { return errors.New("the database is too old") }
	s.configure("PurgeJobAfter=12months")
	s.machine.Load = nil
	s.Advance(time.Minute)
	assert.Equal(t, ready, s.status())
	assert.Contains(t, s.machine.ReadFile(confPath), "12months")
}

func TestFollowsARotation(t *testing.T) {
	s := newSite(t)
	s.UpdateSecret(s.authSecret, map[string]string{"key": "b25l", "keyid": "1", "next-key": "dHdv", "next-keyid": "2"})
	s.Settle()
	assert.Equal(t, []string{"restart slurmdbd"}, s.machine.Changes)
	assert.Equal(t, "1,2,", s.controller.Data("dbd/0")["muster-keys"])
}

func TestWithoutItsDatabaseTheControllerKeepsQueueing(t *testing.T) {
	s := newSite(t)
	s.RemoveRelation("dbd", "db")
	s.Advance(time.Minute)
	assert.Contains(t, s.status(), "its records are in db, so run `juju integrate dbd:database db`; any other starts without them")
	assert.NotEmpty(t, s.hostname())
	assert.Empty(t, s.controller.Data("dbd/0")["muster-keys"], "no rotation may wait for it")
	assert.False(t, s.machine.Running("slurmdbd"))
	assert.Empty(t, s.machine.ReadFile(confPath))
}

func TestTheTwoOldestUnitsRunSlurmdbd(t *testing.T) {
	s := newSite(t)
	second := s.AddUnit("dbd")
	third := s.AddUnit("dbd")
	s.SetLeader(third.Name())
	s.Advance(time.Minute)
	first := s.Unit("dbd/0").Machine().Address()
	assert.Equal(t, juju.Bag{"hostname": `"` + first + `"`, "backup_hostname": `"` + second.Machine().Address() + `"`}, s.controller.Data("dbd"))
	assert.Contains(t, s.machines[second.Machine()].ReadFile(confPath), "DbdHost="+first+"\n")
	assert.Contains(t, second.Status().Message, "backup host")
	assert.False(t, s.machines[third.Machine()].Running("slurmdbd"))
	assert.Empty(t, s.machine.Changes)

	s.RemoveUnit("dbd/0")
	s.Advance(6 * time.Minute)
	assert.Equal(t, juju.Bag{"hostname": `"` + second.Machine().Address() + `"`, "backup_hostname": `"` + third.Machine().Address() + `"`}, s.controller.Data("dbd"))
	assert.Equal(t, ready, second.Status().String())
}

func TestADatabaseThatIsDownShowsUntilItIsBack(t *testing.T) {
	s := newSite(t)
	s.sacctmgr = host.Output{Stderr: []byte("sacctmgr: error: Unable to connect to database\n"), ExitCode: 1}
	s.Advance(6 * time.Minute)
	assert.Contains(t, s.status(), "waiting: the database at 10.1.1.1 does not answer")
	assert.NotEmpty(t, s.hostname(), "the controller must keep its records")
	assert.Empty(t, s.machine.Changes)

	s.sacctmgr = host.Output{}
	s.Advance(time.Minute)
	assert.Equal(t, ready, s.status())
}

func TestAnIPv6AddressTurnsIPv6On(t *testing.T) {
	s := newSite(t)
	assert.NotContains(t, s.machine.ReadFile(confPath), "EnableIPv6")
	s.Unit("dbd/0").Machine().SetAddress("fd00::5")
	s.Settle()
	assert.Contains(t, s.machine.ReadFile(confPath), "\nCommunicationParameters=EnableIPv6\n")
	assert.Equal(t, `"fd00::5"`, s.hostname())
}

func TestStoredUpgradeLeavesAConversionAlone(t *testing.T) {
	s := newSite(t)
	record, err := os.ReadFile("testdata/v1/upgrade-slurmdbd.json")
	require.NoError(t, err)
	require.NoError(t, afero.WriteFile(s.machine.FS, "/var/lib/muster/upgrade-slurmdbd.json", record, 0o600))
	require.NoError(t, s.machine.FS.Remove("/proc/net/tcp"))
	s.UpdateSecret(s.authSecret, map[string]string{"key": "dHdv", "keyid": "2"})
	s.Advance(time.Hour)
	assert.Empty(t, s.machine.Changes)
	assert.Contains(t, s.Unit("dbd/0").Status().Message, "converting the database to Slurm 26.05")
}

func TestAUnitWhoseReleaseCannotWorkHereIsKeptOut(t *testing.T) {
	s := newSite(t)
	second := s.AddMachine()
	s.machines[second].Slurm = "26.05.5"
	s.AddUnitOn("dbd", second)
	s.Advance(time.Minute)
	assert.Contains(t, s.Unit("dbd/1").Status().Message, "cannot share a database with the 24.11.5 of dbd/0")
	assert.False(t, s.machines[second].Running("slurmdbd"))
}
