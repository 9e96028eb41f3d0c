//go:build mutants

package mutants

// computeMutants break the rules of the compute charm.
var computeMutants = list{
	promises: []mutant{
		{"1: no hold", "a job was lost", []edit{
			{"charm/slurmd/internal/hold/decide.go", "over: work.Level == shared.Idle", "over: MUTANT || work.Level == shared.Idle"},
		}},
		{"1: a unit with jobs is blocked", "a job was lost", []edit{
			{"charm/internal/daemon/status.go", "juju.Status {\n\tif status.Kind == juju.StatusBlocked {", "juju.Status {\n\tif !MUTANT && status.Kind == juju.StatusBlocked {"},
		}},
		{"1: an unrelated unit leaves its relation under a job", "a job was lost", []edit{
			{"charm/slurmd/internal/hold/unrelated.go", "if !result.over && shared.NeedsRelation(", "if !MUTANT && !result.over && shared.NeedsRelation("},
		}},
		{"7: a rebooted node returns before its checks pass", "not ready, since it has passed no check", []edit{
			{"lib/membership/service.go", "n.member.Health != Unchecked && n.registeredWell()", "(MUTANT || n.member.Health != Unchecked) && n.registeredWell()"},
			{"charm/slurmd/internal/health/run.go", "if state.Admitted {", "if MUTANT || state.Admitted {"},
		}},
		{"a second machine starts slurmd under a name that is taken", "another machine registered", []edit{
			{"charm/slurmd/internal/identity/identity.go", "if !slices.Contains(claim.Addresses, address)", "if !MUTANT && !slices.Contains(claim.Addresses, address)"},
		}},
	},
	races: []mutant{
		{"the controller goes first", "TestIdleUnitLeavesAfterItsController", []edit{
			{"charm/slurmd/internal/hold/decide.go", "now.Sub(since) >= quietPeriod", "!MUTANT && now.Sub(since) >= quietPeriod"},
		}},
		{"a job starts on a unit that Juju would not wait for", "TestUnrelatedNodeThatIsResumedByHandGetsNoJob", []edit{
			{"charm/slurmd/internal/hold/unrelated.go", "return isEmpty(", "return !MUTANT && isEmpty("},
		}},
		{"a hold freezes the controller's machine", "TestUnitOnTheControllersMachineLeavesWithoutFreezingIt", []edit{
			{"charm/slurmd/internal/hold/hold.go", "if shared.ControllerHolds(n.Unit) &&", "if !MUTANT && shared.ControllerHolds(n.Unit) &&"},
		}},
	},
}
