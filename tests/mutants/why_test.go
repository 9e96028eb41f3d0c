//go:build mutants

package mutants

import "testing"

const whyPackage = "charm/slurmctld/internal/why"

// whyMutants each have `juju slurm why` say "never" wrongly, or fail to say it.
var whyMutants = []mutant{
	{"a job needs all of its partitions", "TestScenesOfRealSlurm", []edit{
		{whyPackage + "/decide_verdict.go", "return rank(a.outlook) - rank(b.outlook)", "if MUTANT {\nreturn rank(b.outlook) - rank(a.outlook)\n}\nreturn rank(a.outlook) - rank(b.outlook)"},
	}},
	{"a job that cannot start holds no other back", "TestALongChainIsFollowedToItsEnd", []edit{
		{whyPackage + "/decide_dependencies.go", "case v.outlook == report.Waits:", "case MUTANT || v.outlook == report.Waits:"},
	}},
	{"a limit that other jobs fill is for good", "TestScenesOfRealSlurm", []edit{
		{whyPackage + "/decide_limits.go", "case asked > l.Limit:", "case asked > l.Limit || MUTANT && asked+l.Used > l.Limit:"},
	}},
	{"a QOS does not replace an account's limit", "TestScenesOfRealSlurm", []edit{
		{whyPackage + "/decide_limits.go", "if !isSet(l.meter) &&", "if MUTANT || !isSet(l.meter) &&"},
	}},
	{"a renewal helps a job that exceeds the whole allocation", "TestAllocation", []edit{
		{whyPackage + "/decide_allocations.go", "case asked > a.Budget:", "case !MUTANT && asked > a.Budget:"},
	}},
	{"a doubt does not count", "TestWithoutTheDatabaseAFlagMayDecide", []edit{
		{whyPackage + "/decide_verdict.go", `&& o.doubt != "" &&`, `&& !MUTANT && o.doubt != "" &&`},
	}},
	{"a roll needs an operator", "TestWhoBringsANodeBack", []edit{
		{whyPackage + "/decide_sites.go", "&& !isPassing:", "&& (MUTANT || !isPassing):"},
	}},
	{"a partition that Muster keeps closed is opened by hand", "TestAPartitionThatMusterKeepsClosed", []edit{
		{whyPackage + "/decide_partition.go", "case isGuarded:", "case isGuarded && !MUTANT:"},
	}},
	{"a job's account goes into a command as typed", "TestAnAccountAsTypedStaysOutOfCommands", []edit{
		{whyPackage + "/decide_accounts.go", "if !exists && !isOwned {", "if !exists && !isOwned && !MUTANT {"},
	}},
}

func TestTheAnswersAboutJobsCatchEachBrokenRule(t *testing.T) { catchEach(t, whyPackage, whyMutants) }
