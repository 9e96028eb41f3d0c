package clustertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// database is one database on one server.
type database struct {
	// hasTables is set once slurmdbd has served the database, or a dump has been loaded.
	hasTables bool
	// otherTables are those of some other program.
	otherTables []string
	// stored holds the records, and when each arrived.
	stored map[string]time.Time
	// accounts is a dump of the accounts, and accountRows counts those of its rows that a new database lacks.
	// While the database is served, the simulated Slurm has them instead.
	accounts    []byte
	accountRows int
	// copied holds the records that have been loaded into another database.
	copied map[string]bool
}

func newDatabase() *database {
	return &database{stored: map[string]time.Time{}, copied: map[string]bool{}}
}

// serve has the records and the simulated sacctmgr go to a database.
func (a *Accounting) serve(db *database) error {
	db.hasTables = true
	if db == a.served {
		return nil
	}
	before := a.served
	a.served = db
	if before == nil {
		// A test may have filled the first database before slurmdbd has started.
		maps.Copy(db.stored, a.Stored)
		a.Stored = db.stored
		return nil
	}
	a.Stored = db.stored
	a.saveAccounts(before)
	return a.cluster.Slurm.Database().Load(db.accounts)
}

// saveAccounts copies the accounts of the simulated Slurm into a database.
func (a *Accounting) saveAccounts(into *database) {
	// These are the account root, its user with an association, and the QOS normal.
	const rowsOfANewDatabase = 4
	live := a.cluster.Slurm.Database()
	into.accounts = live.Dump()
	into.accountRows = len(live.Records()) - rowsOfANewDatabase
}

func (db *database) countSince(unixTime int64) (count int) {
	for _, arrived := range db.stored {
		if arrived.Unix() >= unixTime {
			count++
		}
	}
	return count
}

// A dump has a line for each record, and one for the accounts.
const (
	recordLine   = "INSERT %s %d\n"
	accountsLine = "ACCOUNTS %d "
)

func (db *database) dump() (dump []byte) {
	for _, record := range slices.Sorted(maps.Keys(db.stored)) {
		dump = fmt.Appendf(dump, recordLine, record, db.stored[record].Unix())
	}
	return fmt.Appendf(dump, accountsLine+"%s\n", db.accountRows, db.accounts)
}

func (a *Accounting) load(db *database, script string) error {
	db.hasTables = true
	db.accounts = nil
	db.accountRows = 0
	clear(db.stored)
	db.otherTables = slices.DeleteFunc(db.otherTables, func(table string) bool { return strings.Contains(script, "DROP TABLE `"+table+"`") })
	for line := range strings.Lines(script) {
		var record string
		var arrived int64
		if _, err := fmt.Sscanf(line, recordLine, &record, &arrived); err == nil {
			db.stored[record] = time.Unix(arrived, 0)
			a.noteCopied(record, db)
		}
		if _, err := fmt.Sscanf(line, accountsLine, &db.accountRows); err == nil {
			db.accounts = []byte(strings.TrimSpace(strings.TrimPrefix(line, fmt.Sprintf(accountsLine, db.accountRows))))
		}
	}
	if db != a.served {
		return nil
	}
	return a.cluster.Slurm.Database().Load(db.accounts)
}

func (a *Accounting) noteCopied(record string, into *database) {
	for _, m := range a.cluster.all {
		for _, db := range m.databases {
			db.copied[record] = db.copied[record] || db != into
		}
	}
}
