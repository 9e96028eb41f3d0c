package simulations

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

var (
	siteServers       = []string{"db.example.org:3306", "[fd00::5]:3306"}
	mistypedDatabases = []string{"locl", "db.exmple.org:3306"}
)

// databaseChoice is what the operator knows about the option database.
type databaseChoice struct {
	// database is the last value that was no mistake.
	database string
	// lastDumps holds the last backup that the operator has fetched from each removed unit.
	lastDumps map[string]string
}

func (sim *simulation) offerDatabases() {
	const password = "secret"
	for _, server := range siteServers {
		sim.accounting.AddServer(server, password)
	}
	secret := sim.Model.AddSecret(juju.Bag{"username": "slurm", "password": password}, accountingApp)
	sim.Model.SetConfig(accountingApp, values{"database-credentials": secret})
	sim.accounting.RelateDatabase()
	sim.lastDumps = map[string]string{}
}

// changeDatabase sets the option, now and then to a mistake. The operator then copies the records, leaves them, or turns to something else.
func (sim *simulation) changeDatabase() {
	value := pick(sim, mistypedDatabases...)
	if !sim.oneIn(5) {
		value = pick(sim, append([]string{"relation", "local", "local"}, siteServers...)...)
		sim.database = value
	}
	sim.note("database=%s", value)
	sim.Model.SetConfig(accountingApp, values{"database": value})
	sim.submit()
	sim.linger()
	withOneOf(sim, sim.Model.Units(accountingApp), func(unit *jujutest.Unit) {
		switch choice := pick(sim, "copy", "copy", "leave", "nothing"); {
		case !sim.isIdle(unit.Name()):
		case choice == "copy":
			sim.copyRecords(unit.Name())
		case choice == "leave":
			sim.leaveRecords(unit.Name())
		}
	})
}

// copyRecords may replace the records of a database that was in use earlier. Each of those has been copied or given up.
func (sim *simulation) copyRecords(unit string) *jujutest.Action {
	return sim.perform(unit, "change-database", values{"records": "copy", "force": true})
}

// leaveRecords gives up the records that have reached a database, and no others.
func (sim *simulation) leaveRecords(unit string) {
	if sim.act(unit, "change-database", values{"records": "leave"}) {
		maps.DeleteFunc(sim.owed, func(record string, _ bool) bool { return sim.accounting.Sent[record] })
	}
}

var (
	lastDumpPath = regexp.MustCompile(`sudo cat (\S+)`)
	lostDatabase = regexp.MustCompile(`the local database of (\S+) has gone; to restore it`)
)

// followDatabaseAdvice does what each slurmdbd unit's status offers for keeping every record.
func (sim *simulation) followDatabaseAdvice() {
	for _, unit := range sim.Model.Units(accountingApp) {
		name := unit.Name()
		m := sim.machine(name)
		status := unit.Status().Message
		last := lastDumpPath.FindStringSubmatch(status)
		lost := lostDatabase.FindStringSubmatch(status)
		switch {
		case !m.Juju.IsOn():
		case last != nil:
			sim.note("fetch the last backup of %s, and drop its database", name)
			sim.lastDumps[name] = m.ReadFile(last[1])
			m.DropDatabase()
		case !sim.isIdle(name):
		case lost != nil && sim.lastDumps[lost[1]] == "":
			// The unit went without a record. If it had one after all, that is still owed.
			sim.removeUnitInTheWay(sim.perform(name, "change-database", values{"records": "leave"}))
		case lost != nil:
			m.WriteFile("/root/last", sim.lastDumps[lost[1]])
			sim.removeUnitInTheWay(sim.perform(name, "restore", values{"backup": "/root/last", "force": true}))
		case strings.Contains(status, "records=copy"), strings.Contains(status, "remove every other unit first"):
			sim.removeUnitInTheWay(sim.copyRecords(name))
		}
	}
}

// removeUnitInTheWay removes the other unit that an action's refusal names, if it names one.
func (sim *simulation) removeUnitInTheWay(refused *jujutest.Action) {
	if other, found := strings.CutSuffix(refused.Message, " would write to the database meanwhile; remove every other unit first"); found {
		sim.remove(other)
	}
}

// databaseDifference names a slurmdbd unit that has not gone, or whose database is not the one that the options name.
func (sim *simulation) databaseDifference() string {
	for _, unit := range sim.Model.Units(accountingApp) {
		var inForce struct{ Source string }
		_ = json.Unmarshal([]byte(unit.State()["v1-database"]), &inForce)
		if unit.Life() != jujutest.Alive || cmp.Or(inForce.Source, "relation") != sim.database || lostDatabase.MatchString(unit.Status().Message) {
			return unit.Name() + " is " + unit.Status().String()
		}
	}
	return ""
}
