package histories

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const accountingApp = clustertest.AccountingApp

var accountingFamily = family{name: "accounting", begin: (*history).deployAccounting, moves: []move{
	{(*history).toggleDatabase, 5, false},
	{(*history).harmSlurmdbd, 2, false},
	{(*history).changeSlurmdbds, 3, true},
	{(*history).backUpDatabase, 2, false},
	{(*history).restoreDatabase, 2, false},
	{(*history).finishJobs, 2, false},
	{(*history).submitSeveral, 2, false},
	{(*history).replaceController, 1, true},
}}

// records is what the checker knows of accounting.
type records struct {
	accounting *clustertest.Accounting
	// owed holds a record for each start of a job that the database must have in the end.
	owed     map[string]bool
	recorded int
	// recording is set from when accounting has been seen on until the operator gives it up.
	recording bool
	dumps     []dump
}

// dump is a backup of the database, and the records that it held.
type dump struct {
	unit, path string
	stored     map[string]time.Time
}

func (h *history) deployAccounting() {
	h.accounting = h.DeployAccounting()
	h.owed = map[string]bool{}
	h.Until("accounting works", h.accounting.Works)
	h.followRecords()
}

func (h *history) followRecords() {
	if h.accounting == nil {
		return
	}
	h.accounting.Send()
	h.recording = h.related(accountingApp) && (h.recording || h.accounting.Works())
}

// record is called as a job starts.
func (h *history) record(event slurmtest.Event) {
	if !h.recording {
		return
	}
	if !h.accounting.On() {
		h.breach("an accounting record was lost: accounting was turned off unasked, and %v", event)
	}
	h.recorded++
	record := fmt.Sprint(event.Subject, "#", h.recorded)
	h.owed[record] = true
	h.accounting.Record(record)
}

// unsent lists the records that have not reached the database.
func (h *history) unsent() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.owed)), func(record string) bool { return !h.accounting.Stored[record].IsZero() })
}

// excuseUnsent goes with a move that ends slurmctld without a save, or that gives up its state or its slurmdbd.
func (h *history) excuseUnsent() {
	h.followRecords()
	for _, record := range h.unsent() {
		delete(h.owed, record)
	}
}

func (h *history) recordDifference() string {
	h.followRecords()
	switch {
	case h.accounting == nil || !h.related(accountingApp):
	case !h.accounting.Works():
		return "no record can reach the database"
	case len(h.unsent()) > 0:
		return fmt.Sprintf("an accounting record was lost: the database lacks %v", h.unsent())
	}
	return ""
}

func (h *history) toggleDatabase() {
	h.followRecords()
	h.accounting.DatabaseDown = !h.accounting.DatabaseDown
	h.note("the database is down: %t", h.accounting.DatabaseDown)
	if h.accounting.DatabaseDown {
		h.run.reached[databaseOutage] = true
		h.submit()
		h.linger()
	}
}

func (h *history) harmSlurmdbd() {
	with(h, h.Model.Units(accountingApp), func(unit *jujutest.Unit) {
		m := h.machine(unit.Name())
		harm := pick(h, "crash", "power cut", "reboot", "repair")
		h.note("%s on %s", harm, unit.Name())
		switch harm {
		case "crash":
			m.System.Crash("slurmdbd")
		case "power cut":
			m.PowerOff()
		case "reboot":
			m.Reboot()
		case "repair":
			h.reconnect(m)
		}
	})
}

// changeSlurmdbds adds or removes a unit, or removes or restores the relation to the controller.
func (h *history) changeSlurmdbds() {
	units := h.Model.Units(accountingApp)
	switch {
	case len(units) > 0 && h.oneIn(3):
		h.remove(pick(h, units...).Name())
	case len(units) < 2 && !h.oneIn(3):
		h.note("add %s", h.Model.AddUnit(accountingApp).Name())
	case h.related(accountingApp):
		h.note("unrelate %s", accountingApp)
		h.Model.RemoveRelation(controllerApp, accountingApp)
		h.excuseUnsent()
	case h.Model.Relation(controllerApp, accountingApp) == nil:
		h.note("relate %s", accountingApp)
		h.Model.Integrate(controllerApp, accountingApp)
	}
}

func (h *history) backUpDatabase() {
	with(h, h.Model.Units(accountingApp), func(unit *jujutest.Unit) {
		h.followRecords()
		stored := maps.Clone(h.accounting.Stored)
		if made := h.perform(unit.Name(), "create-backup", nil); made.Status == jujutest.ActionCompleted {
			h.dumps = append(h.dumps, dump{unit: unit.Name(), path: made.Results["path"], stored: stored})
		}
	})
}

// restoreDatabase at times insists with force, which gives up the records from since the backup.
func (h *history) restoreDatabase() {
	if len(h.dumps) == 0 {
		h.backUpDatabase()
		return
	}
	old := pick(h, h.dumps...)
	if h.act(old.unit, "restore", values{"backup": old.path}) || h.oneIn(2) || !h.isIdle(old.unit) {
		return
	}
	if !h.act(old.unit, "restore", values{"backup": old.path, "force": true}) && h.accounting.DatabaseDown {
		return
	}
	h.run.reached[databaseRestored] = true
	maps.DeleteFunc(h.owed, func(record string, _ bool) bool { return old.stored[record].IsZero() && h.accounting.Sent[record] })
}

// repairAccounting leaves a database that is up, and a unit to run slurmdbd.
func (h *history) repairAccounting() {
	if h.accounting == nil {
		return
	}
	h.accounting.DatabaseDown = false
	if !slices.ContainsFunc(h.Model.Units(accountingApp), func(unit *jujutest.Unit) bool { return unit.Life() == jujutest.Alive }) {
		h.note("add %s", h.Model.AddUnit(accountingApp).Name())
	}
}

// convertDatabase does what a slurmdbd asks for when it is newer than its database, or another's conversion was cut short.
func (h *history) convertDatabase() {
	for _, unit := range h.Model.Units(accountingApp) {
		status := unit.Status().Message
		asks := strings.Contains(status, "run create-backup and restore that backup") || strings.Contains(status, "run the restore action here")
		if !asks || !h.isIdle(unit.Name()) {
			continue
		}
		made := h.perform(unit.Name(), "create-backup", nil)
		if made.Status != jujutest.ActionCompleted {
			continue
		}
		refusal := h.perform(unit.Name(), "restore", values{"backup": made.Results["path"]}).Message
		if other, found := strings.CutSuffix(refusal, " would write to the database meanwhile; remove every other unit first"); found {
			h.remove(other)
		}
	}
}
