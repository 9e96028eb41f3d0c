//go:build mutants

package mutants

// databaseMutants break the rules that keep slurmdbd's records through a change or a removal.
var databaseMutants = list{
	families: map[string][]mutant{"accounting": {
		{"a removed unit takes its local database with it", "the only copy of the database was destroyed", []edit{
			{"charm/slurmdbd/leave_local.go", "p.shared.state.Dropped || err == nil", "p.shared.state.Dropped || MUTANT || err == nil"},
		}},
		{"a change of database leaves the records unasked", "an accounting record was lost", []edit{
			{"charm/slurmdbd/change.go", "case left.Records > 0:", "case left.Records > 0 && !MUTANT:"},
		}},
	}},
	races: []mutant{
		{"a copy drops the tables of another program", "TestACopySparesTheTablesOfOtherPrograms", []edit{
			{"charm/slurmdbd/database.go", `return !strings.HasSuffix(name, "_table")`, `return !MUTANT && !strings.HasSuffix(name, "_table")`},
		}},
		{"a database that does not answer counts as empty", "TestADatabaseThatDoesNotAnswerIsNotTakenForEmpty", []edit{
			{"charm/slurmdbd/change.go", "left, err := p.contentsInForce(ctx)", "left, err := p.contentsInForce(ctx)\nif MUTANT {\nerr = nil\n}"},
		}},
		{"records that come before slurmdbd stops are left behind", "TestARecordThatComesDuringTheChecksStopsAChange", []edit{
			{"charm/slurmdbd/change.go", "if p.daemon.Managed() {", "if p.daemon.Managed() && !MUTANT {"},
		}},
		{"an empty database takes the place of a lost one", "TestNothingEmptyTakesThePlaceOfALostDatabase", []edit{
			{"charm/slurmdbd/change.go", "if p.isUnused(hosts) {", "if p.isUnused(hosts) || MUTANT && p.isLost(hosts) {"},
		}},
		{"a unit with a local database is blocked, so Juju 4 does not wait for it", "TestEveryRemovalOfALocalDatabaseWaits", []edit{
			{"charm/slurmdbd/leave.go", "err != nil || len(names) > 0 {", "!MUTANT && (err != nil || len(names) > 0) {"},
		}},
	},
}
