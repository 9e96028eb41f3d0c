//go:build mutants

package mutants

var attachAtOnce = edit{"lib/membership/lifecycle.go", "n.record.Attached = n.seen != nil && (", "n.record.Attached = MUTANT || n.seen != nil && ("}

// ofPromises must be caught by the generated histories, with a failure that matches the pattern.
var ofPromises = []mutant{
	{"1: no hold", "a job was lost", []edit{
		{"charm/slurmd/hold.go", "found, found.level == idle", "found, MUTANT || found.level == idle"},
	}},
	{"1: a unit with jobs is blocked", "a job was lost", []edit{
		{"charm/internal/daemon/result.go", "juju.Status {\n\tif status.Kind == juju.StatusBlocked {", "juju.Status {\n\tif !MUTANT && status.Kind == juju.StatusBlocked {"},
	}},
	{"1: an unrelated unit leaves its relation under a job", "a job was lost", []edit{
		{"charm/slurmd/unrelated.go", "if !over && hold.NeedsRelation(", "if !MUTANT && !over && hold.NeedsRelation("},
	}},
	{"2: a node goes while it is named", "still named|a job was lost", []edit{
		{"lib/membership/lifecycle.go", "n.seen != nil && len(n.references) > 0", "!MUTANT && n.seen != nil && len(n.references) > 0"},
	}},
	{"2: a partition goes while it is named", "still named|a job was lost", []edit{
		{"lib/membership/partitions.go", "len(part.blockers) == 0", "(MUTANT || len(part.blockers) == 0)"},
	}},
	{"3: a failed query is read as empty", "still named|a job was lost", []edit{
		{"charm/slurmctld/observe.go", "c.slurm.Jobs(ctx); err != nil", "c.slurm.Jobs(ctx); !MUTANT && err != nil"},
	}},
	{"4: an operator's drain is taken for Muster's", "operator's drain was touched", []edit{
		{"lib/membership/service.go", "case n.outBy == ByOperator:", "case !MUTANT && n.outBy == ByOperator:"},
	}},
	{"5: a pass repeats what is done", "further passes are not empty", []edit{
		{"lib/membership/service.go", `case cause != "" && n.shows(`, `case !(MUTANT && cause == CauseMaintenance) && cause != "" && n.shows(`},
	}},
	{"6: a failure of Slurm fails the hook", "a hook failed", []edit{
		{"charm/slurmctld/charm.go", "s, err := c.pass(ctx)", "s, err := c.pass(ctx)\nif MUTANT && err != nil {\nreturn juju.Result{}, errors.New(err.Error())\n}"},
		{"charm/slurmctld/charm.go", `"context"`, `"context"; "errors"`},
	}},
	{"7: a new node is in a partition before it is drained", "not ready, since it is not configured", []edit{attachAtOnce}},
	{"7: a rebooted node returns before its checks pass", "not ready, since it has passed no check", []edit{
		{"lib/membership/service.go", "n.member.Health != Unchecked && n.answers()", "(MUTANT || n.member.Health != Unchecked) && n.answers()"},
		{"charm/slurmd/internal/health/run.go", "if state.Admitted {", "if MUTANT || state.Admitted {"},
	}},
	{"7: the controller ignores a failed check", "not ready", []edit{
		{"lib/membership/service.go", "case n.unhealthy() && !n.spared:", "case !MUTANT && n.unhealthy() && !n.spared:"},
	}},
	{"a departed node is resumed", "departed node was resumed", []edit{
		{"charm/slurmctld/action_nodes.go", `why := whyNotResume(node)`, `why := whyNotResume(node)` + "\n" + `if MUTANT && why == "departed" { why = "" }`},
	}},
	{"a stranded job is left", "could run to its end", []edit{
		{"lib/membership/stranded.go", `case capacity == "" ||`, `case MUTANT || capacity == "" ||`},
	}},
}

// ofRaces each open one race, and must be caught by the scenario of that name.
var ofRaces = []mutant{
	{"a queued job starts on a new node", "TestQueuedJobDoesNotStartOnANewNode", []edit{attachAtOnce}},
	{"a job names a node as it is dropped", "TestJobThatNamesALeavingNodeIsRefusedOrKept", []edit{
		{"lib/membership/lifecycle.go", "n.dropped = n.seen == nil || len(", "n.dropped = MUTANT || n.seen == nil || len("},
	}},
	{"a job no longer shows a closed partition", "TestJobOfSeveralPartitionsSurvivesTheRemovalOfOne", []edit{
		{"lib/membership/partition_references.go", "suspect && p.mayNameUnseen(", "!MUTANT && suspect && p.mayNameUnseen("},
	}},
	{"a kill comes between the file and the reconfigure", "TestFileThatSlurmHasNotLoadedIsLoaded", []edit{
		{"charm/slurmctld/internal/config/load.go", "return !c.runs(loaded) || c.files", "if MUTANT {\nreturn c.files != c.in.Disk.files\n}\nreturn !c.runs(loaded) || c.files"},
		{"charm/slurmctld/converge.go", "(s.plan.Reload ||", "(!MUTANT && s.plan.Reload ||"},
	}},
	{"the ledger forgets a node that Slurm still has", "TestNodeThatSlurmStillHasIsNotForgotten", []edit{
		{"lib/membership/lifecycle.go", "if n.seen != nil || n.defined != nil {", "if !(MUTANT && n.dropped) && (n.seen != nil || n.defined != nil) {"},
	}},
	{"a node misses one message", "TestLeavingNodeThatMissesAMessageIsNotLost", []edit{
		{"lib/membership/service.go", "p.now.Sub(since) >= lostAfter && p.now.Sub(p.observed.Started) >= lostAfter",
			"(MUTANT || p.now.Sub(since) >= lostAfter && p.now.Sub(p.observed.Started) >= lostAfter)"},
	}},
	{"goal-state is read before Slurm", "TestFreshLeavingDrainIsNotLifted", []edit{
		{"charm/slurmctld/survey.go", "if s.sighting, err = c.nextSighting(", "if MUTANT {\nc.compute, _ = c.readCompute(ctx, s.disk.Layout)\n}\nif s.sighting, err = c.nextSighting("},
		{"charm/slurmctld/survey.go", "|| c.compute.outdated(", "|| !MUTANT && c.compute.outdated("},
	}},
	{"one reason hides another", "TestCauseThatLeavingHidComesBack", []edit{
		{"lib/membership/service.go", `case n.record.Restore != "":`,
			`case MUTANT && n.member != nil && strings.HasPrefix(n.seen.Reason, CauseLeaving.Reason("")): return Undrain, ""` + "\n" + `case n.record.Restore != "":`},
	}},
	{"a drained node is unrelated and related again", "TestOperatorsDrainReturnsWithItsNode", []edit{
		{"lib/membership/lifecycle.go", "if n.dropped && n.outBy == ByOperator {", "if !MUTANT && n.dropped && n.outBy == ByOperator {"},
	}},
	{"the controller goes first", "TestIdleUnitLeavesAfterItsController", []edit{
		{"charm/slurmd/quiet.go", "return now.Sub(q.since) >= idlePatience", "return !MUTANT && now.Sub(q.since) >= idlePatience"},
	}},
	{"a machine is reused while its node is purging", "TestMachineIsReusedWhileItsOldNodeIsPurging", []edit{
		{"lib/membership/addresses.go", "return n.recorded && n.member == nil", "return !MUTANT && n.recorded && n.member == nil"},
	}},
	{"the key changes under a leaving node", "TestRotationWaitsForALeavingNodesJob", []edit{
		{"charm/slurmctld/rotation.go", "if len(busy) > 0 {", "if !MUTANT && len(busy) > 0 {"},
	}},
	{"a hold freezes the controller's machine", "TestUnitOnTheControllersMachineLeavesWithoutFreezingIt", []edit{
		{"charm/slurmd/leave.go", "|| tenant.WithController &&", "|| !MUTANT && tenant.WithController &&"},
	}},
}
