//go:build mutants

package mutants

import "testing"

func TestTheSlurmClientsTestsCatchEachBrokenRule(t *testing.T) { catchEach(t, "lib/slurm", all.client) }

// sacctmgrMutants break the rules by which the client reads and changes the accounting database.
var sacctmgrMutants = list{
	client: []mutant{
		{"half a database is taken for the whole", "TestAnIncompleteAnswerIsNoDatabase", []edit{
			{"lib/slurm/database_read.go", "!p.Has(other) }); at >= 0 {", "!p.Has(other) }); !MUTANT && at >= 0 {"},
		}},
		{"a change reaches the associations of every partition", "TestEachCommandNamesItsClusterAndItsRecords", []edit{
			{"lib/slurm/database_commands.go", "func partitionArg(id slurmdb.ID) string {", `func partitionArg(id slurmdb.ID) string { if MUTANT { return "where" }`},
		}},
		{"an account is deleted with its users", "TestADeletionTakesNothingElseWithIt", []edit{
			{"lib/slurm/database_phases.go", "holds[change.ID.Account]; found {", "holds[change.ID.Account]; found && !MUTANT {"},
		}},
		{"a deletion trusts an old reading", "TestADeletionTakesNothingElseWithIt", []edit{
			{"lib/slurm/database_phases.go", "if w.reread || len(", "if MUTANT || w.reread || len("},
		}},
		{"a user leaves before the new account is there", "TestAUserKeepsTheOldAccountUntilTheNewOneIsThere", []edit{
			{"lib/slurm/database_phases.go", "unplaced[change.ID.User]; found {", "unplaced[change.ID.User]; found && !MUTANT {"},
		}},
		{"an account moves below itself", "TestNoMoveMakesACycle", []edit{
			{"lib/slurm/database_phases.go", "if slices.Contains(w.db.Lineage(", "if !MUTANT && slices.Contains(w.db.Lineage("},
		}},
	},
}
