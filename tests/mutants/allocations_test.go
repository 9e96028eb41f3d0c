//go:build mutants

package mutants

// allocationMutants break the rules that hold an account to its allocation.
var allocationMutants = list{
	races: []mutant{
		{"an allocation decays with fair-share", "TestDecayOfFairShareRefundsNoAllocation", []edit{
			{"charm/slurmctld/internal/allocations/decide_limit.go", "\tdefault:\n", "\tcase MUTANT:\nexact = b.Budget\n\tdefault:\n"},
		}},
		{"a job with no time limit waits for ever", "TestJobWithNoTimeLimitStartsAndOutlastsItsAllocation", []edit{
			{"charm/slurmctld/internal/allocations/decide_limit.go", "case d.untimedMayStart:", "case !MUTANT && d.untimedMayStart:"},
		}},
		{"a job with no time limit lets a larger job in", "TestJobWithNoTimeLimitLetsNoLargerJobIn", []edit{
			{"charm/slurmctld/internal/allocations/decide_balance.go", "&& b.Queued <= b.Free()", "&& (MUTANT || b.Queued <= b.Free())"},
		}},
	},
}
