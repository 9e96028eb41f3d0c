package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	twoAccounts = `qos:
  short: {MaxWall: "30", Priority: 10}
accounts:
  physics:
    Fairshare: 50
    QOS: [normal, short]
    users:
      alice:
      bob: {MaxJobs: 10}
  biology:
    Fairshare: 30
    users: [carol]
`
	enforcedLine = "\nAccountingStorageEnforce=associations,limits,qos,safe\n"
	// nextCheck is long enough for a check that only the timer calls for.
	nextCheck = 6 * time.Minute
)

var bobInPhysics = slurmdb.AssociationID("physics", "bob", "")

// managed is a cluster of one node, with a database.
type managed struct {
	*clustertest.Cluster
	t          *testing.T
	accounting *clustertest.Accounting
}

func newManaged(t *testing.T, accounts string) managed {
	m := managed{Cluster: newCluster(t, withNodes("compute", 1), withParameters(shortTimers)), t: t}
	m.accounting = m.DeployAccounting()
	m.Until("accounting works", m.accounting.Works)
	m.setAccounts(accounts)
	return m
}

func (m managed) setAccounts(text string) {
	m.Model.SetConfig(controllerApp, values{"accounts": text})
	m.Advance(time.Minute)
}

func (m managed) has(id slurmdb.ID) bool {
	_, found := m.Slurm.Database().Records()[id]
	return found
}

func (m managed) value(id slurmdb.ID, key slurmdb.Key) string {
	return m.Slurm.Database().Records()[id].Values[key]
}

func (m managed) sacctmgr(command string) {
	m.t.Helper()
	require.NoError(m.t, m.ByHand("sacctmgr", strings.Fields("-i "+command)...))
}

func (m managed) maySubmit(options ...string) bool {
	id, err := m.TrySubmit(append(options, "--hold")...)
	if err == nil {
		require.NoError(m.t, m.ByHand("scancel", id))
	}
	return err == nil
}

func (m managed) accountOf(id string) string {
	jobs := m.Slurm.JobAccounts()
	for _, job := range jobs {
		if job.Job.ID == id {
			return job.Association.Account
		}
	}
	return ""
}

// accountEvents returns the history's lines about accounts.
func (m managed) accountEvents() []string {
	return slices.DeleteFunc(history(m.t, m.Cluster, controller, nil), func(line string) bool { return !strings.HasPrefix(line, "accounts: ") })
}

// countReads counts the readings of the whole database from now on.
func (m managed) countReads() *int {
	reads := 0
	m.BeforeOperation = func(op jujutest.Operation) {
		if op.Name == "sacctmgr" && strings.Contains(op.String(), "show qos") {
			reads++
		}
	}
	return &reads
}

// fill takes the node, so that later jobs queue.
func (m managed) fill(options ...string) string {
	id := m.Submit(append(options, "--exclusive")...)
	m.UntilJob(id, slurm.Running)
	return id
}

func edited(text, old, replacement string) string {
	if !strings.Contains(text, old) {
		panic("the text lacks " + old)
	}
	return strings.Replace(text, old, replacement, 1)
}

func withoutBob(text string) string { return edited(text, "      bob: {MaxJobs: 10}\n", "") }

func TestAccountsAreLoadedAndThenEnforced(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
	assert.Equal(t, "10", m.value(bobInPhysics, "MaxJobs"))
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
	assert.Contains(t, slurmConf(m.Cluster), "\nPriorityWeightFairshare=10000\n")
	assert.Contains(t, slurmConf(m.Cluster), "\nPriorityWeightQOS=10000\n")
	assert.True(t, m.maySubmit("--uid=bob", "--qos=short"))
	assert.False(t, m.maySubmit("--uid=carol", "--qos=short"))
	assert.False(t, m.maySubmit("--uid=dave"))
	assert.Contains(t, m.accountEvents(), "accounts: added user bob in physics (MaxJobs=10): the option names it (line 9)")
	assert.Len(t, m.accountEvents(), 6)

	reads := m.countReads()
	assertAtRest(t, m.Cluster)
	assert.InDelta(t, 2.5, *reads, 0.5, "13 minutes have as many passes, and a check every 5")

	setParameters(m.Cluster, "AccountingStorageEnforce=None PriorityWeightFairshare=7")
	m.Advance(time.Minute)
	assert.NotContains(t, slurmConf(m.Cluster), "AccountingStorageEnforce")
	assert.Contains(t, slurmConf(m.Cluster), "\nPriorityWeightFairshare=7\n")
}

func TestAccountsNeedSlurmdbd(t *testing.T) {
	t.Parallel()
	m := newManaged(t, "")
	reads := m.countReads()
	m.Advance(nextCheck)
	assert.Nil(t, m.Plan().Accounts)
	assert.Zero(t, *reads, "a cluster without the option reads nothing")

	m.setAccounts(twoAccounts)
	m.Model.RemoveRelation(controllerApp, clustertest.AccountingApp)
	m.Advance(time.Minute)
	assert.Contains(t, m.ControllerStatus(), "blocked: accounts: there is no database to keep them in; deploy slurmdbd")
	assert.NotContains(t, slurmConf(m.Cluster), "AccountingStorageEnforce")

	m.Model.Integrate(controllerApp, clustertest.AccountingApp)
	m.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
}

func TestOnlyOwnedKeysArePutBack(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	m.sacctmgr("modify user where name=bob account=physics set MaxJobs=99 MaxWall=60")
	m.sacctmgr("add user name=dave account=physics")
	planned := m.Plan().Text()
	assert.Contains(t, planned, "put back user bob in physics (MaxJobs=10): it was changed by hand to MaxJobs=99 (line 9)")
	assert.Contains(t, planned, "  left alone: 1 user (dave in physics)\n  left alone: MaxWall=01:00:00 of user bob in physics\n")

	m.Advance(nextCheck)
	assert.Equal(t, "10", m.value(bobInPhysics, "MaxJobs"))
	assert.Contains(t, m.accountEvents(), "accounts: put back user bob in physics (MaxJobs=10): it was changed by hand to MaxJobs=99 (line 9)")

	m.setAccounts(edited(twoAccounts, " {MaxJobs: 10}", ""))
	assert.Equal(t, slurmdb.Values{"MaxWall": "01:00:00"}, m.Slurm.Database().Records()[bobInPhysics].Values)
	m.sacctmgr("modify user where name=bob account=physics set MaxJobs=3")
	m.Advance(nextCheck)
	assert.Equal(t, "3", m.value(bobInPhysics, "MaxJobs"), "a key that was cleared is no longer owned")
	assert.True(t, m.maySubmit("--uid=dave"))
}

func TestBadAccountsKeepTheLastGoodValueAcrossARestore(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	archive := backUp(m.Cluster, nil)
	m.setAccounts(edited(withoutBob(twoAccounts), "Fairshare: 30", "Fairshar: 30"))
	assert.Regexp(t, `^blocked: accounts: line 10: Fairshar .*\(its last good value stays in force\)`, m.ControllerStatus())

	require.NoError(t, m.Machine(controller).Juju.FS().Remove(stateDir+"/muster-accounts.json"))
	m.Run(controller, "restore", values{"backup": archive})
	m.Machine(controller).Reboot()
	m.sacctmgr("modify user where name=bob account=physics set MaxJobs=99")
	m.Advance(nextCheck)
	assert.Equal(t, "10", m.value(bobInPhysics, "MaxJobs"))
	assert.True(t, m.maySubmit("--uid=bob"))
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
}

func TestStandbyGoesOnWithTheLastGoodValueAndTheClosing(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	shareState(m.Cluster)
	m.Model.AddUnit(controllerApp)
	untilReady(m.Cluster, controller, standby)
	running := m.fill("--uid=bob")
	m.setAccounts(withoutBob(twoAccounts))
	m.setAccounts("accounts: [")
	m.Machine(controller).PowerOff()
	untilInControl(m.Cluster, standby)

	m.Finish(running)
	m.Until("bob has gone", func() bool { return !m.has(bobInPhysics) })
	assert.True(t, m.maySubmit("--uid=alice"))
	assert.False(t, m.maySubmit("--uid=dave"))
}

func TestNothingChangesUnlessTheRecordIsSaved(t *testing.T) {
	t.Parallel()
	m := newManaged(t, withoutBob(twoAccounts))
	machine := m.Machine(controller)
	record := machine.ReadFile(stateDir + "/muster-accounts.json")
	// A later release takes the file between the reading and the writing.
	once(t, m.Cluster, saying("show qos"), func() { machine.WriteFile(stateDir+"/muster-accounts.json", `{"version": 99}`) })
	m.setAccounts(twoAccounts)
	assert.False(t, m.has(bobInPhysics))
	assert.Contains(t, m.ControllerStatus(), "waiting: accounts: nothing changes, since Muster's record cannot be read")
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)

	machine.WriteFile(stateDir+"/muster-accounts.json", record)
	m.Advance(time.Minute)
	assert.True(t, m.has(bobInPhysics))
}

func TestRestoreKeepsWhatMusterHasOwnedSinceTheBackup(t *testing.T) {
	t.Parallel()
	m := newManaged(t, withoutBob(twoAccounts))
	archive := backUp(m.Cluster, nil)
	m.setAccounts(twoAccounts)
	m.Run(controller, "restore", values{"backup": archive})
	m.setAccounts(withoutBob(twoAccounts))
	m.Until("bob has gone", func() bool { return !m.has(bobInPhysics) })
}

func TestEmptiedAccountsDeleteNothingAndLockNobodyOut(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	before := m.Slurm.Database().Records()
	m.setAccounts("# to do\n")
	reads := m.countReads()
	m.Advance(2 * nextCheck)
	assert.Equal(t, before, m.Slurm.Database().Records())
	assert.True(t, m.maySubmit("--uid=dave"))
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
	assert.Zero(t, *reads)

	m.setAccounts(withoutBob(twoAccounts))
	assert.False(t, m.has(bobInPhysics), "Muster still owns what the option once named")
}

func TestRemovedUserKeepsTheirJobs(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	running := m.fill("--uid=bob")
	queued := m.Submit("--uid=bob", "--exclusive")
	m.setAccounts(withoutBob(twoAccounts))
	assert.False(t, m.maySubmit("--uid=bob"))
	assert.Equal(t, fmt.Sprintf("active: accounts: user bob in physics is closed, and stays for jobs %s, %s; 1 node", running, queued), m.ControllerStatus())

	reads := m.countReads()
	m.Advance(4 * time.Minute)
	assert.LessOrEqual(t, *reads, 1, "the wait for a job calls for no reading")
	assertUndisturbed(t, m.Cluster, running)
	m.Finish(running)
	m.UntilJob(queued, slurm.Running)
	m.Finish(queued)
	m.Advance(90 * time.Second)
	m.Until("bob has gone", func() bool { return !m.has(bobInPhysics) })
	m.Advance(time.Minute)
	assert.Contains(t, m.accountEvents(), "accounts: closed user bob in physics: the option no longer names it")
	assert.Contains(t, m.accountEvents(), "accounts: deleted user bob in physics: it is closed, and nothing names it")
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
}

func TestReservationKeepsARemovedUser(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	reserve(m.Cluster, "course", "Nodes=compute-0", "Users=bob")
	m.setAccounts(withoutBob(twoAccounts))
	assert.Contains(t, m.ControllerStatus(), "user bob in physics is closed, and stays for reservation course")
	m.Scontrol("delete", "reservationname=course")
	m.Until("bob has gone", func() bool { return !m.has(bobInPhysics) })
}

func TestJobSubmittedJustBeforeTheClosingIsKept(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	blocker := m.fill()
	var late string
	once(t, m.Cluster, saying("GrpSubmitJobs=0"), func() { late = m.Submit("--uid=bob", "--qos=short", "--time=5") })
	m.setAccounts("accounts: {biology: {users: [carol, alice]}}")
	m.Advance(nextCheck)
	assert.Zero(t, countRequests(m.Changes(), "delete"), "a job names each of them, and Slurm does not always refuse")
	m.Finish(blocker)
	m.UntilJob(late, slurm.Running)
	m.Finish(late)
	m.Until("all has gone", func() bool { return !m.has(slurmdb.AccountID("physics")) && !m.has(slurmdb.QOSID("short")) })
}

func TestUserWhoComesBackWhileClosingGetsTheirLimitsBack(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	m.sacctmgr("modify user where name=bob account=physics set MaxSubmitJobs=7")
	m.fill("--uid=bob")
	m.setAccounts(withoutBob(twoAccounts))
	m.setAccounts(twoAccounts)
	assert.Equal(t, slurmdb.Values{"MaxJobs": "10", "MaxSubmitJobs": "7"}, m.Slurm.Database().Records()[bobInPhysics].Values)
	assert.True(t, m.maySubmit("--uid=bob"))
}

func TestMovedUserKeepsOldJobsAndSendsNewOnesToTheNewAccount(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	blocker := m.fill()
	old := m.Submit("--uid=bob", "--qos=short", "--time=5")
	m.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Name == "sacctmgr" && request.Changes() {
			assert.True(t, m.maySubmit("--uid=bob"), "bob is refused before %s", request)
		}
		return slurmtest.NoFault
	}
	m.setAccounts(edited(withoutBob(twoAccounts), "[carol]", "[carol, bob]"))
	assert.Equal(t, "biology", m.accountOf(m.Submit("--uid=bob", "--hold")))
	assert.False(t, m.maySubmit("--uid=bob", "--account=physics"))

	m.Finish(blocker)
	m.UntilJob(old, slurm.Running)
	m.Finish(old)
	m.Until("the old association has gone", func() bool { return !m.has(bobInPhysics) })
}

func TestQOSThatIsTakenAwayStaysForItsJobs(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	blocker := m.fill("--uid=carol")
	early := m.Submit("--uid=bob", "--qos=short", "--time=5")
	var late string
	once(t, m.Cluster, saying("modify account"), func() { late = m.Submit("--uid=alice", "--qos=short", "--time=5") })
	m.setAccounts(edited(edited(twoAccounts, "[normal, short]", "[normal]"), "      alice:\n", "      alice:\n      erin:\n"))
	assert.False(t, m.maySubmit("--uid=erin", "--qos=short"))
	assert.Contains(t, m.Plan().Accounts.Waiting, "user bob in physics keeps QOS short for job "+early)

	m.Finish(blocker)
	for _, job := range []string{early, late} {
		m.UntilJob(job, slurm.Running)
		m.Finish(job)
	}
	m.Advance(3 * time.Minute)
	assert.Equal(t, slurmdb.Values{"MaxJobs": "10"}, m.Slurm.Database().Records()[bobInPhysics].Values)
	assert.False(t, m.maySubmit("--uid=alice", "--qos=short"))
}

func TestLoweredLimitNamesTheJobThatItStops(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	running := m.fill("--uid=bob", "--qos=short", "--time=30")
	queued := m.Submit("--uid=bob", "--qos=short", "--time=25")
	m.setAccounts(edited(twoAccounts, `MaxWall: "30"`, `MaxWall: "1"`))
	assert.Contains(t, m.ControllerStatus(), "job "+queued+" cannot start until you change the limit or the job: QOS short has MaxWall=00:01:00")
	assert.Contains(t, m.accountEvents(), "accounts: changed QOS short (MaxWall=00:01:00): the option says so; this leaves job "+queued+" unable to start (line 2)")
	assertUndisturbed(t, m.Cluster, running)

	m.setAccounts(twoAccounts)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
}

func TestGroupThatFailsRemovesNobody(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	byGroup := edited(withoutBob(twoAccounts), "    users:\n", "    groups: [phys]\n    users:\n")
	m.setAccounts(byGroup)
	assert.Contains(t, m.ControllerStatus(), "blocked: accounts: line 7: group phys cannot be resolved")
	assert.True(t, m.maySubmit("--uid=bob"), "the group may be meant to name him")

	m.Directory.Groups = map[string][]string{"phys": {"bob", "erin"}}
	m.Advance(2 * time.Minute)
	assert.True(t, m.maySubmit("--uid=erin"))
	for _, directory := range []clustertest.Directory{{Down: true}, {Groups: map[string][]string{"phys": nil}}} {
		m.Directory = directory
		m.Advance(nextCheck)
		assert.Contains(t, m.ControllerStatus(), "so it keeps its 2 members")
		assert.True(t, m.maySubmit("--uid=erin"))
	}

	m.Directory.Groups["phys"] = []string{"erin"}
	m.Advance(nextCheck)
	assert.False(t, m.has(bobInPhysics))
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
}

func TestEnforcementWaitsForAJobThatItWouldStrand(t *testing.T) {
	t.Parallel()
	m := newManaged(t, "")
	blocker := m.fill("--uid=dave")
	queued := m.Submit("--uid=dave", "--exclusive", "--no-requeue")
	m.setAccounts(twoAccounts)
	assert.Contains(t, m.ControllerStatus(), "waiting: accounts: nothing is enforced yet, since that would strand jobs "+blocker+", "+queued+" (dave is in no account)")
	assert.NotContains(t, slurmConf(m.Cluster), "AccountingStorageEnforce")

	var late string
	once(t, m.Cluster, saying("reconfigure"), func() { late = m.Submit("--uid=dave", "--no-requeue") })
	m.Finish(blocker)
	m.UntilJob(queued, slurm.Running)
	m.Advance(3 * time.Minute)
	assert.Contains(t, m.ControllerStatus(), "that would strand job "+late, "it came between the reading and the reconfigure")

	m.Finish(queued)
	m.UntilJob(late, slurm.Running)
	m.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
	assertUndisturbed(t, m.Cluster, late)
}

func TestLimitThatCouldKillWaitsForSafe(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	setParameters(m.Cluster, "AccountingStorageEnforce=limits")
	running := m.fill("--uid=carol", "--time=600")
	m.Advance(10 * time.Minute)
	require.Contains(t, slurmConf(m.Cluster), "\nAccountingStorageEnforce=limits\n")

	m.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Has("GrpTRESMins=cpu=1") {
			assert.Contains(t, slurmConf(m.Cluster), "\nAccountingStorageEnforce=limits,safe\n")
		}
		return slurmtest.NoFault
	}
	m.setAccounts(edited(twoAccounts, "Fairshare: 30", "GrpTRESMins: cpu=1"))
	assert.Equal(t, "1", m.value(slurmdb.AccountID("biology"), slurmdb.GrpTRESMins.For("cpu")))
	m.setAccounts("")
	m.Advance(nextCheck)
	assertUndisturbed(t, m.Cluster, running)
}

func TestAccountsWaitForTheDatabaseAndNothingElseDoes(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	m.accounting.DatabaseDown = true
	reads := m.countReads()
	m.setAccounts(withoutBob(twoAccounts))
	m.Model.AddUnit("compute")
	m.UntilIdle("compute-1")
	assert.Contains(t, m.Plan().Problems, "accounts: the changes wait, since the database does not answer")
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
	assert.Zero(t, *reads)

	m.accounting.DatabaseDown = false
	m.Advance(2 * time.Minute)
	assert.False(t, m.has(bobInPhysics))
}

func TestRefusedChangeIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	m.setAccounts(edited(twoAccounts, "Fairshare: 30", "QOS: [nosuch]"))
	assert.Contains(t, m.ControllerStatus(), "blocked: accounts: line 10: cannot change account biology: ")
	reads := m.countReads()
	m.Advance(3 * time.Minute)
	assert.Zero(t, *reads)

	m.sacctmgr("add qos name=nosuch")
	m.Advance(nextCheck)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
}

func TestReplacedDatabaseGetsTheTreeAgain(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	blocker := m.fill()
	queued := m.Submit("--uid=bob")
	m.setAccounts(withoutBob(twoAccounts))
	require.NoError(t, m.Slurm.Database().Load(nil))
	loads := countRequests(m.Changes(), "reconfigure")
	m.Advance(nextCheck)
	assert.Equal(t, loads+1, countRequests(m.Changes(), "reconfigure"), "slurmctld has the old database's ids")
	assert.Contains(t, m.accountEvents(), "accounts: added user carol in biology: the database was replaced or restored (line 11)")
	assert.True(t, m.maySubmit("--uid=carol"))
	assert.False(t, m.maySubmit("--uid=bob"))

	m.Finish(blocker)
	m.UntilJob(queued, slurm.Running)
}

func TestExportedBundleWithEverythingAtOnceConverges(t *testing.T) {
	t.Parallel()
	parameters := "AccountingStorageEnforce=associations,qos\nPartitionName=quick Nodes=ALL QOS=short AllowAccounts=physics\n"
	configured := func(spec *clustertest.Spec) {
		spec.Controller = values{"slurm-conf-parameters": parameters, "accounts": twoAccounts}
	}
	m := managed{Cluster: newCluster(t, withNodes("compute", 1), configured), t: t}
	m.DeployAccounting()
	m.Advance(3 * time.Minute)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
	assert.Contains(t, slurmConf(m.Cluster), "\nAccountingStorageEnforce=associations,qos\n")
	assert.Equal(t, slurm.PartitionUp, m.Partition("quick").State)

	m.setAccounts("accounts: {physics: {users: [alice]}}")
	m.Advance(time.Minute)
	assert.Contains(t, m.Plan().Accounts.Waiting, "QOS short stays open, since partition quick has it as its QOS")
}

func TestControllerStartsOnAnEmptyDatabaseThatLacksAPartitionsQOS(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	m.Model.SetConfig("compute", values{"partition-config": "QOS=short"})
	m.Advance(2 * time.Minute)
	require.NoError(t, m.Slurm.Database().Load(nil))
	m.Machine(controller).System.Crash("slurmctld")
	m.Advance(3 * time.Minute)
	assert.Equal(t, "active: 1 node", m.ControllerStatus())
	assert.Contains(t, slurmConf(m.Cluster), enforcedLine)
}

func TestAccountsSurviveAKillBeforeEachWrite(t *testing.T) {
	t.Parallel()
	m := newManaged(t, twoAccounts)
	blocker := m.fill("--uid=carol")
	queued := m.Submit("--uid=bob", "--qos=short", "--time=5", lasting(time.Second))
	before := len(m.accountEvents())

	// A write is killed the first time that it is tried after a lasting change, and succeeds the next time.
	killed := map[string]bool{}
	changes := 0
	m.BeforeOperation = func(op jujutest.Operation) {
		write := op.String()
		if op.Name == "rename" {
			write = op.Args[len(op.Args)-1]
		}
		isLasting := strings.HasPrefix(write, "sacctmgr -i") || write == stateDir+"/muster-accounts.json" || write == stateDir+"/muster-history.json"
		if op.Unit != controller || !isLasting && write != "/run/muster/accounts.json" {
			return
		}
		attempt := fmt.Sprint(changes, write)
		switch {
		case !killed[attempt]:
			killed[attempt] = true
			m.Model.Unit(controller).Kill()
		case isLasting:
			changes++
		}
	}
	m.setAccounts("accounts: {biology: {Fairshare: 30, users: [carol, bob, erin]}}")
	m.Until("erin is there", func() bool { return m.has(slurmdb.UserID("erin")) })
	m.Until("physics is closed", func() bool { return m.value(slurmdb.AccountID("physics"), slurmdb.GrpSubmitJobs) == "0" })
	m.Finish(blocker)
	m.UntilJob(queued, slurm.Completed)
	m.Until("all has gone", func() bool { return !m.has(slurmdb.AccountID("physics")) && !m.has(slurmdb.QOSID("short")) })
	m.BeforeOperation = nil
	m.Advance(2 * time.Minute)

	var told []string
	for _, event := range m.accountEvents()[before:] {
		told = append(told, strings.Split(event, ": ")[1])
	}
	assert.ElementsMatch(t, []string{
		"added user bob in biology", "added user erin in biology", "changed user bob (DefaultAccount=biology)",
		"closed user alice in physics", "closed user bob in physics", "closed account physics", "closed QOS short",
		"deleted user alice in physics", "deleted user bob in physics", "deleted account physics", "deleted QOS short",
	}, told)
	assert.Greater(t, len(killed), 25)
}
