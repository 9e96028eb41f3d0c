//go:build mutants

package mutants

const accountsFolder = "charm/slurmctld/internal/accounts/"

// accountsMutants break the rules of the option accounts.
var accountsMutants = list{
	races: []mutant{
		{"a record is deleted while a job names it", "TestJobSubmittedJustBeforeTheClosingIsKept", []edit{
			{accountsFolder + "decide_leaving.go", "case len(found.jobs) > 0:", "case !MUTANT && len(found.jobs) > 0:"},
		}},
		{"the database changes though the record is not saved", "TestNothingChangesUnlessTheRecordIsSaved", []edit{
			{accountsFolder + "steps.go", "s.isSaved = err == nil", "s.isSaved = MUTANT || err == nil"},
		}},
		{"a user who leaves is not closed", "TestRemovedUserKeepsTheirJobs", []edit{
			{accountsFolder + "decide_leaving.go", `g.setTemporary(key, "0")`, `if !MUTANT { g.setTemporary(key, "0") }`},
		}},
		{"a QOS is taken from a queued job", "TestQOSThatIsTakenAwayStaysForItsJobs", []edit{
			{accountsFolder + "decide_jobs.go", "if !c.after.Has(id) {", "if MUTANT || !c.after.Has(id) {"},
		}},
		{"a group that fails loses its members", "TestGroupThatFailsRemovesNobody", []edit{
			{accountsFolder + "decide_groups.go", "if !hasFailed {", "if MUTANT || !hasFailed {"},
		}},
		{"an empty option removes everyone", "TestEmptiedAccountsDeleteNothingAndLockNobodyOut", []edit{
			{accountsFolder + "decide_goals.go", "case c.Check.Tree.IsEmpty():", "case !MUTANT && c.Check.Tree.IsEmpty():"},
			{accountsFolder + "observe.go", "if check.Tree.IsEmpty() &&", "if !MUTANT && check.Tree.IsEmpty() &&"},
		}},
		{"enforcement catches a job at the last moment", "TestEnforcementWaitsForAJobThatItWouldStrand", []edit{
			{accountsFolder + "decide_enforce.go", "if !record.OnTrial {", "if MUTANT || !record.OnTrial {"},
		}},
		{"a limit that kills is written before safe", "TestLimitThatCouldKillWaitsForSafe", []edit{
			{accountsFolder + "decide_changes.go", "&& c.mayKillJobs():", "&& c.mayKillJobs() && !MUTANT:"},
		}},
		{"slurmctld enforces a QOS that the database lacks", "TestControllerStartsOnAnEmptyDatabaseThatLacksAPartitionsQOS", []edit{
			{"charm/slurmctld/internal/config/decide_accounts.go", "return refusal != nil &&", "return !MUTANT && refusal != nil &&"},
		}},
		{"an empty database is enforced", "TestEmptyDatabaseIsNotEnforcedBeforeItHasTheAccounts", []edit{
			{accountsFolder + "decide.go", "|| isReplaced &&", "|| !MUTANT && isReplaced &&"},
		}},
		{"a restore forgets what Muster owns", "TestRestoreKeepsWhatMusterHasOwnedSinceTheBackup", []edit{
			{"charm/slurmctld/internal/state/archive.go", "json.Valid(present) {", "!MUTANT && json.Valid(present) {"},
		}},
	},
}
