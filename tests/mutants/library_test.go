//go:build mutants

package mutants

var attachAtOnce = edit{"lib/membership/lifecycle.go", "n.record.Attached = n.seen != nil && (", "n.record.Attached = MUTANT || n.seen != nil && ("}

// libraryMutants break the rules of the planner.
var libraryMutants = list{
	promises: []mutant{
		{"2: a node goes while it is named", "still named|a job was lost", []edit{
			{"lib/membership/lifecycle.go", "(len(n.references) > 0 ||", "(!MUTANT && len(n.references) > 0 ||"},
		}},
		{"2: a partition goes while it is named", "still named|a job was lost", []edit{
			{"lib/membership/partitions.go", "len(part.blockers) == 0", "(MUTANT || len(part.blockers) == 0)"},
		}},
		{"4: an operator's drain is taken for Muster's", "operator's drain was touched", []edit{
			{"lib/membership/service.go", "case n.outBy == ByOperator:", "case !MUTANT && n.outBy == ByOperator:"},
		}},
		{"5: a pass repeats what is done", "further passes are not empty", []edit{
			{"lib/membership/service.go", `case cause != "" && n.shows(`, `case !(MUTANT && cause == CauseMaintenance) && cause != "" && n.shows(`},
		}},
		{"7: a new node is in a partition before it is drained", "not ready, since it is not configured", []edit{attachAtOnce}},
		{"7: the controller ignores a failed check", "not ready", []edit{
			{"lib/membership/service.go", "case n.unhealthy() && !n.spared:", "case !MUTANT && n.unhealthy() && !n.spared:"},
		}},
		{"a stranded job is left", "could run to its end", []edit{
			{"lib/membership/stranded.go", `case capacity == "" ||`, `case MUTANT || capacity == "" ||`},
		}},
	},
	races: []mutant{
		{"a queued job starts on a new node", "TestQueuedJobDoesNotStartOnANewNode", []edit{attachAtOnce}},
		{"a job names a node as it is dropped", "TestJobThatNamesALeavingNodeIsRefusedOrKept", []edit{
			{"lib/membership/lifecycle.go", "n.dropped = n.seen == nil || len(", "n.dropped = MUTANT || n.seen == nil || len("},
		}},
		{"a job no longer shows a closed partition", "TestJobOfSeveralPartitionsSurvivesTheRemovalOfOne", []edit{
			{"lib/membership/partition_references.go", "suspect && p.mayNameUnseen(", "!MUTANT && suspect && p.mayNameUnseen("},
		}},
		{"the ledger forgets a node that Slurm still has", "TestNodeThatSlurmStillHasIsNotForgotten", []edit{
			{"lib/membership/lifecycle.go", "if n.seen != nil || n.defined != nil {", "if !(MUTANT && n.dropped) && (n.seen != nil || n.defined != nil) {"},
		}},
		{"a node misses one message", "TestLeavingNodeThatMissesAMessageIsNotLost", []edit{
			{"lib/membership/silence.go", "at := latest(record.SilentSince, p.observed.Started).Add(lostAfter)",
				"at := latest(record.SilentSince, p.observed.Started).Add(lostAfter)\nif MUTANT {\nat = record.SilentSince\n}"},
		}},
		{"one reason hides another", "TestCauseThatLeavingHidComesBack", []edit{
			{"lib/membership/service.go", `case n.record.Restore != "":`,
				`case MUTANT && n.member != nil && strings.HasPrefix(n.seen.Reason, CauseLeaving.Reason("")): return command{action: Undrain}` + "\n" + `case n.record.Restore != "":`},
		}},
		{"a drained node is unrelated and related again", "TestOperatorsDrainReturnsWithItsNode", []edit{
			{"lib/membership/lifecycle.go", "if n.dropped && n.outBy == ByOperator {", "if !MUTANT && n.dropped && n.outBy == ByOperator {"},
		}},
		{"a machine is reused while its node is purging", "TestMachineIsReusedWhileItsOldNodeIsPurging", []edit{
			{"lib/membership/addresses.go", "return n.recorded && n.member == nil", "return !MUTANT && n.recorded && n.member == nil"},
		}},
		{"a rebuilt ledger gives a busy node to its namesake", "TestLostLedgerDoesNotHandABusyNodeToItsNamesake", []edit{
			{"lib/membership/lifecycle.go", "return !n.member.namedAfterUnit() &&", "return !MUTANT && !n.member.namedAfterUnit() &&"},
		}},
		{"a rebuilt ledger takes a removed host for someone else's", "TestLostLedgerTellsRemovedHostsFromANodeOfSomeoneElses", []edit{
			{"lib/membership/gather.go", "|| n.defined != nil && n.defined.ByHostname", "|| !MUTANT && n.defined != nil && n.defined.ByHostname"},
		}},
		{"slurmctld has yet to ping a node that is back", "TestNodeThatIsBackInTimeKeepsItsJob", []edit{
			{"lib/membership/silence.go", "; probed && !probe.Silent {", "; !MUTANT && probed && !probe.Silent {"},
			{"lib/membership/silence.go", "return p.observed.Probes == nil ||", "return MUTANT || p.observed.Probes == nil ||"},
		}},
	},
}
