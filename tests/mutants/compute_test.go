//go:build mutants

package mutants

// computeMutants break the rules of the compute charm.
var computeMutants = list{
	promises: []mutant{
		{"1: no hold", "a job was lost", []edit{
			{"charm/slurmd/internal/decide/hold.go", "verdict.Over = verdict.Work.Level == Idle", "verdict.Over = (MUTANT || verdict.Work.Level == Idle)"},
		}},
		{"1: a unit with jobs is blocked", "a job was lost", []edit{
			{"charm/internal/daemon/status.go", "juju.Status {\n\tif status.Kind == juju.StatusBlocked {", "juju.Status {\n\tif !MUTANT && status.Kind == juju.StatusBlocked {"},
		}},
		{"1: an unrelated unit leaves its relation under a job", "a job was lost", []edit{
			{"charm/slurmd/unrelated.go", "if !verdict.Over && hold.NeedsRelation(", "if !MUTANT && !verdict.Over && hold.NeedsRelation("},
		}},
		{"7: a rebooted node returns before its checks pass", "not ready, since it has passed no check", []edit{
			{"lib/membership/service.go", "n.member.Health != Unchecked && n.registeredWell()", "(MUTANT || n.member.Health != Unchecked) && n.registeredWell()"},
			{"charm/slurmd/internal/health/run.go", "if state.Admitted {", "if MUTANT || state.Admitted {"},
		}},
		{"a second machine starts slurmd under a name that is taken", "another machine registered", []edit{
			{"charm/slurmd/internal/claim/claim.go", "claim.Node); !slices.Contains(", "claim.Node); !MUTANT && !slices.Contains("},
		}},
	},
	races: []mutant{
		{"the controller goes first", "TestIdleUnitLeavesAfterItsController", []edit{
			{"charm/slurmd/internal/decide/hold.go", "now.Sub(since) >= IdlePatience", "!MUTANT && now.Sub(since) >= IdlePatience"},
		}},
		{"a job starts on a unit that Juju would not wait for", "TestUnrelatedNodeThatIsResumedByHandGetsNoJob", []edit{
			{"charm/slurmd/unrelated.go", "return decide.Empty(", "return !MUTANT && decide.Empty("},
		}},
		{"a hold freezes the controller's machine", "TestUnitOnTheControllersMachineLeavesWithoutFreezingIt", []edit{
			{"charm/slurmd/leave.go", "|| hold.ControllerHolds(w.unit) &&", "|| !MUTANT && hold.ControllerKeeps(w.unit) &&"},
		}},
	},
}
