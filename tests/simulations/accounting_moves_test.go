package simulations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const accountingApp = clustertest.AccountingApp

var accountingFamily = family{name: "accounting", begin: (*simulation).deployAccounting, moves: []move{
	{(*simulation).toggleDatabase, 5, false},
	{(*simulation).harmSlurmdbd, 2, false},
	{(*simulation).changeSlurmdbds, 3, true},
	{(*simulation).changeDatabase, 4, true},
	{(*simulation).backUpDatabase, 2, false},
	{(*simulation).restoreDatabase, 2, false},
	{(*simulation).finishJobs, 2, false},
	{(*simulation).submitSeveral, 2, false},
	{(*simulation).replaceController, 1, true},
}}

// records is what the checker knows about accounting records.
type records struct {
	accounting *clustertest.Accounting
	// owed holds one record for each start of a job. The database must have them all in the end.
	owed     map[string]bool
	recorded int
	// recording is set once accounting has worked, until the operator removes it.
	recording bool
	dumps     []dump
	databaseChoice
}

// dump is a backup of the database, and the records that it held.
type dump struct {
	unit, path string
	stored     map[string]time.Time
}

func (sim *simulation) deployAccounting() {
	sim.database = pick(sim, "relation", "local")
	sim.accounting = sim.DeployAccountingWith(values{"database": sim.database})
	sim.offerDatabases()
	sim.owed = map[string]bool{}
	sim.Until("accounting works", sim.accounting.Works)
	sim.followRecords()
}

func (sim *simulation) followRecords() {
	if sim.accounting == nil {
		return
	}
	sim.accounting.Send()
	sim.recording = sim.related(accountingApp) && (sim.recording || sim.accounting.Works())
}

// record is called as a job starts.
func (sim *simulation) record(event slurmtest.Event) {
	if !sim.recording {
		return
	}
	if !sim.accounting.On() {
		sim.breach("an accounting record was lost: accounting was turned off unasked, and %v", event)
	}
	sim.recorded++
	record := fmt.Sprint(event.Subject, "#", sim.recorded)
	sim.owed[record] = true
	sim.accounting.Record(record)
}

// unsent lists the records that have not reached the database.
func (sim *simulation) unsent() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(sim.owed)), func(record string) bool { return !sim.accounting.Stored[record].IsZero() })
}

// excuseUnsent allows the loss of the unsent records. A move calls it when it kills slurmctld, gives up its state, or
// unrelates slurmdbd.
func (sim *simulation) excuseUnsent() {
	sim.followRecords()
	for _, record := range sim.unsent() {
		delete(sim.owed, record)
	}
}

func (sim *simulation) recordDifference() string {
	sim.followRecords()
	switch {
	case sim.accounting == nil:
	case sim.databaseDifference() != "":
		return sim.databaseDifference()
	case !sim.related(accountingApp):
	case !sim.accounting.Works():
		return "no record can reach the database"
	case len(sim.unsent()) > 0:
		return fmt.Sprintf("an accounting record was lost: the database lacks %v", sim.unsent())
	}
	return ""
}

func (sim *simulation) toggleDatabase() {
	sim.followRecords()
	sim.accounting.DatabaseDown = !sim.accounting.DatabaseDown
	sim.note("the database is down: %t", sim.accounting.DatabaseDown)
	if sim.accounting.DatabaseDown {
		sim.run.reached[databaseOutage] = true
		sim.submit()
		sim.linger()
	}
}

func (sim *simulation) harmSlurmdbd() {
	withOneOf(sim, sim.Model.Units(accountingApp), func(unit *jujutest.Unit) {
		m := sim.machine(unit.Name())
		harm := pick(sim, "crash", "power cut", "reboot", "repair")
		sim.note("%s on %s", harm, unit.Name())
		switch harm {
		case "crash":
			m.System.Crash("slurmdbd")
		case "power cut":
			m.PowerOff()
		case "reboot":
			m.Reboot()
		case "repair":
			sim.reconnect(m)
		}
	})
}

// changeSlurmdbds adds or removes a unit, or removes or restores the relation to the controller.
func (sim *simulation) changeSlurmdbds() {
	units := sim.Model.Units(accountingApp)
	switch {
	case len(units) > 0 && sim.oneIn(3):
		sim.remove(pick(sim, units...).Name())
		if sim.oneIn(2) {
			sim.linger()
			sim.followDatabaseAdvice()
		}
	case len(units) < 2 && !sim.oneIn(3):
		sim.addUnitTo(accountingApp)
	case sim.related(accountingApp):
		sim.note("unrelate %s", accountingApp)
		sim.Model.RemoveRelation(controllerApp, accountingApp)
		sim.excuseUnsent()
	case sim.Model.Relation(controllerApp, accountingApp) == nil:
		sim.note("relate %s", accountingApp)
		sim.Model.Integrate(controllerApp, accountingApp)
	}
}

func (sim *simulation) backUpDatabase() {
	withOneOf(sim, sim.Model.Units(accountingApp), func(unit *jujutest.Unit) {
		sim.followRecords()
		stored := maps.Clone(sim.accounting.Stored)
		if made := sim.perform(unit.Name(), "create-backup", nil); made.Status == jujutest.ActionCompleted {
			sim.dumps = append(sim.dumps, dump{unit: unit.Name(), path: made.Results["path"], stored: stored})
		}
	})
}

// restoreDatabase restores an earlier dump. If the charm refuses, the operator sometimes uses force, which gives up the
// records made since the dump.
func (sim *simulation) restoreDatabase() {
	if len(sim.dumps) == 0 {
		sim.backUpDatabase()
		return
	}
	old := pick(sim, sim.dumps...)
	succeeded := sim.act(old.unit, "restore", values{"backup": old.path})
	if succeeded || sim.oneIn(2) || !sim.isIdle(old.unit) {
		return
	}
	succeeded = sim.act(old.unit, "restore", values{"backup": old.path, "force": true})
	if !succeeded && sim.accounting.DatabaseDown {
		return
	}
	sim.run.reached[databaseRestored] = true
	maps.DeleteFunc(sim.owed, func(record string, _ bool) bool { return old.stored[record].IsZero() && sim.accounting.Sent[record] })
}

// repairAccounting leaves a database that is up, and a unit to run slurmdbd.
func (sim *simulation) repairAccounting() {
	if sim.accounting == nil {
		return
	}
	sim.accounting.DatabaseDown = false
	sim.Model.SetConfig(accountingApp, values{"database": sim.database})
	if !slices.ContainsFunc(sim.Model.Units(accountingApp), func(unit *jujutest.Unit) bool { return unit.Life() == jujutest.Alive }) {
		sim.addUnitTo(accountingApp)
	}
}

// convertDatabase follows the advice in a slurmdbd unit's status, when slurmdbd is newer than its database or a
// conversion was interrupted. It also answers what the units ask about a change or a removal.
func (sim *simulation) convertDatabase() {
	sim.followDatabaseAdvice()
	for _, unit := range sim.Model.Units(accountingApp) {
		status := unit.Status().Message
		asks := strings.Contains(status, "run create-backup and restore that backup") || strings.Contains(status, "run the restore action here")
		if !asks || !sim.isIdle(unit.Name()) {
			continue
		}
		made := sim.perform(unit.Name(), "create-backup", nil)
		if made.Status != jujutest.ActionCompleted {
			continue
		}
		sim.removeUnitInTheWay(sim.perform(unit.Name(), "restore", values{"backup": made.Results["path"]}))
	}
}
