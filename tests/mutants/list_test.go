//go:build mutants

package mutants

var attachAtOnce = edit{"lib/membership/lifecycle.go", "n.record.Attached = n.seen != nil && (", "n.record.Attached = MUTANT || n.seen != nil && ("}

// ofPromises must be caught by the generated histories, with a failure that matches the pattern.
var ofPromises = []mutant{
	{"1: no hold", "a job was lost", []edit{
		{"charm/slurmd/internal/decide/hold.go", "verdict.Over = verdict.Work.Level == Idle", "verdict.Over = (MUTANT || verdict.Work.Level == Idle)"},
	}},
	{"1: a unit with jobs is blocked", "a job was lost", []edit{
		{"charm/internal/daemon/result.go", "juju.Status {\n\tif status.Kind == juju.StatusBlocked {", "juju.Status {\n\tif !MUTANT && status.Kind == juju.StatusBlocked {"},
	}},
	{"1: an unrelated unit leaves its relation under a job", "a job was lost", []edit{
		{"charm/slurmd/unrelated.go", "if !verdict.Over && hold.NeedsRelation(", "if !MUTANT && !verdict.Over && hold.NeedsRelation("},
	}},
	{"2: a node goes while it is named", "still named|a job was lost", []edit{
		{"lib/membership/lifecycle.go", "(len(n.references) > 0 ||", "(!MUTANT && len(n.references) > 0 ||"},
	}},
	{"2: a partition goes while it is named", "still named|a job was lost", []edit{
		{"lib/membership/partitions.go", "len(part.blockers) == 0", "(MUTANT || len(part.blockers) == 0)"},
	}},
	{"3: a failed query is read as empty", "still named|a job was lost", []edit{
		{"charm/slurmctld/internal/observe/slurm.go", "o.slurm.Jobs(ctx)", "o.slurm.Jobs(ctx)\nif MUTANT {\nerr = nil\n}"},
	}},
	{"4: an operator's drain is taken for Muster's", "operator's drain was touched", []edit{
		{"lib/membership/service.go", "case n.outBy == ByOperator:", "case !MUTANT && n.outBy == ByOperator:"},
	}},
	{"5: a pass repeats what is done", "further passes are not empty", []edit{
		{"lib/membership/service.go", `case cause != "" && n.shows(`, `case !(MUTANT && cause == CauseMaintenance) && cause != "" && n.shows(`},
	}},
	{"6: a failure of Slurm fails the hook", "a hook failed", []edit{
		{"charm/slurmctld/charm.go", "decide.Pass(world)", "decide.Pass(world)\nif MUTANT && decision.Err != nil && world.Slurm.Err != nil {\nreturn juju.Result{}, errors.New(decision.Err.Error())\n}"},
		{"charm/slurmctld/charm.go", `"context"`, `"context"; "errors"`},
	}},
	{"7: a new node is in a partition before it is drained", "not ready, since it is not configured", []edit{attachAtOnce}},
	{"7: a rebooted node returns before its checks pass", "not ready, since it has passed no check", []edit{
		{"lib/membership/service.go", "n.member.Health != Unchecked && n.registeredWell()", "(MUTANT || n.member.Health != Unchecked) && n.registeredWell()"},
		{"charm/slurmd/internal/health/run.go", "if state.Admitted {", "if MUTANT || state.Admitted {"},
	}},
	{"7: the controller ignores a failed check", "not ready", []edit{
		{"lib/membership/service.go", "case n.unhealthy() && !n.spared:", "case !MUTANT && n.unhealthy() && !n.spared:"},
	}},
	{"a departed node is resumed", "departed node was resumed", []edit{
		{"charm/slurmctld/internal/decide/nodes.go", `why := whyNotResume(node)`, `why := whyNotResume(node)` + "\n" + `if MUTANT && why == "departed" { why = "" }`},
	}},
	{"a pass does what plan did not say", "plan said", []edit{
		{"charm/slurmctld/internal/present/plan.go", "case pass.Load:", "case pass.Load:\nif MUTANT {\ncontinue\n}"},
	}},
	{"a second machine starts slurmd under a name that is taken", "another machine registered", []edit{
		{"charm/slurmd/internal/claim/claim.go", "claim.Node); !slices.Contains(", "claim.Node); !MUTANT && !slices.Contains("},
	}},
	{"a controller that is cut off keeps control", "a job was lost", []edit{
		{"charm/slurmctld/internal/guard/rule.go", "if seen.now.Sub(known.Safe) >", "if !MUTANT && seen.now.Sub(known.Safe) >"},
	}},
	{"a stranded job is left", "could run to its end", []edit{
		{"lib/membership/stranded.go", `case capacity == "" ||`, `case MUTANT || capacity == "" ||`},
	}},
}

const controller = "charm/slurmctld/internal/"

// ofFamilies are like ofPromises, for the histories that have one family of moves.
var ofFamilies = map[string][]mutant{
	"controllers": {
		{"8: a controller that has the queue is blocked", "queue was destroyed.* left as blocked", []edit{
			{controller + "present/application.go", "if result.Status.Kind == juju.StatusBlocked {", "if !MUTANT && result.Status.Kind == juju.StatusBlocked {"},
		}},
		{"8: queued jobs go with a controller whose nodes left earlier", "queue was destroyed.*PENDING", []edit{
			{controller + "decide/retire.go", "if !record.Alone && isRemovedAlone(", "if !MUTANT && !record.Alone && isRemovedAlone("},
		}},
		{"8: the last controller stops with its partitions open", "queue was destroyed", []edit{
			{controller + "pass/retirement.go", "return slurm.PartitionDrain, true", "return slurm.PartitionDrain, !MUTANT"},
		}},
		{"8: an old drop-queue file ends the wait", "queue was destroyed|state was destroyed", []edit{
			{controller + "apply/retirement.go", "if step.Begin {", "if !MUTANT && step.Begin {"},
		}},
		{"1: a controller leaves the machine of a node that has a job", "was destroyed under jobs", []edit{
			{controller + "apply/retirement.go", "case pass.HoldMachine:", "case pass.HoldMachine:\nif MUTANT {\nreturn nil\n}"},
		}},
	},
	"none": {
		{"9: ids go on from the last save after a crash", "given out twice", []edit{
			{controller + "state/jobids.go", "if record.Unsaved ||", "if !MUTANT && record.Unsaved ||"},
		}},
	},
	"disks": {
		{"8: slurmctld is reconfigured although it cannot save", "a job was lost", []edit{
			{controller + "decide/load.go", "case w.Checks.Room.Full() &&", "case !MUTANT && w.Checks.Room.Full() &&"},
			{controller + "apply/load.go", "if how == pass.Reconfigure {\n\t\treturn a.store", "if MUTANT {\nreturn nil\n}\nif how == pass.Reconfigure {\n\t\treturn a.store"},
		}},
	},
	"churn": {
		{"a dead node is left to Slurm's own clock", "dead node is not down", []edit{
			{"lib/membership/service.go", "case p.lost(n):", "case !MUTANT && p.lost(n):"},
			{controller + "decide/load.go", `case c.plan.LoadWaits != "":`, `case !MUTANT && c.plan.LoadWaits != "":`},
		}},
	},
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
		{"charm/slurmctld/internal/decide/load.go", "case w.Slurm.Loaded.Settings != c.ids.Settings:", `case MUTANT && w.Disk.Conf.Files == c.files: return ""` + "\ncase w.Slurm.Loaded.Settings != c.ids.Settings:"},
		{"charm/slurmctld/internal/decide/load.go", "&& c.plan.Reload {", "&& !MUTANT && c.plan.Reload {"},
	}},
	{"the ledger forgets a node that Slurm still has", "TestNodeThatSlurmStillHasIsNotForgotten", []edit{
		{"lib/membership/lifecycle.go", "if n.seen != nil || n.defined != nil {", "if !(MUTANT && n.dropped) && (n.seen != nil || n.defined != nil) {"},
	}},
	{"a node misses one message", "TestLeavingNodeThatMissesAMessageIsNotLost", []edit{
		{"lib/membership/silence.go", "at := latest(record.SilentSince, p.observed.Started).Add(lostAfter)",
			"at := latest(record.SilentSince, p.observed.Started).Add(lostAfter)\nif MUTANT {\nat = record.SilentSince\n}"},
	}},
	{"goal-state is read before Slurm", "TestFreshLeavingDrainIsNotLifted", []edit{
		{"charm/slurmctld/internal/observe/observe.go", "!slices.ContainsFunc(w.Slurm.Nodes, earlier.isStale)", "(MUTANT || !slices.ContainsFunc(w.Slurm.Nodes, earlier.isStale))"},
	}},
	{"one reason hides another", "TestCauseThatLeavingHidComesBack", []edit{
		{"lib/membership/service.go", `case n.record.Restore != "":`,
			`case MUTANT && n.member != nil && strings.HasPrefix(n.seen.Reason, CauseLeaving.Reason("")): return command{action: Undrain}` + "\n" + `case n.record.Restore != "":`},
	}},
	{"a drained node is unrelated and related again", "TestOperatorsDrainReturnsWithItsNode", []edit{
		{"lib/membership/lifecycle.go", "if n.dropped && n.outBy == ByOperator {", "if !MUTANT && n.dropped && n.outBy == ByOperator {"},
	}},
	{"the controller goes first", "TestIdleUnitLeavesAfterItsController", []edit{
		{"charm/slurmd/internal/decide/hold.go", "now.Sub(since) >= IdlePatience", "!MUTANT && now.Sub(since) >= IdlePatience"},
	}},
	{"a machine is reused while its node is purging", "TestMachineIsReusedWhileItsOldNodeIsPurging", []edit{
		{"lib/membership/addresses.go", "return n.recorded && n.member == nil", "return !MUTANT && n.recorded && n.member == nil"},
	}},
	{"the key changes under a leaving node", "TestRotationWaitsForALeavingNodesJob", []edit{
		{"charm/slurmctld/internal/decide/rotation.go", "case len(leaving) > 0:", "case !MUTANT && len(leaving) > 0:"},
	}},
	{"the key changes before a leaving node is resumed", "TestRotationWaitsForALeavingNodeThatCouldStillGetAJob", []edit{
		{"charm/slurmctld/internal/decide/rotation.go", "|| couldGetJob ||", "|| !MUTANT && couldGetJob ||"},
	}},
	{"a job starts on a unit that Juju would not wait for", "TestUnrelatedNodeThatIsResumedByHandGetsNoJob", []edit{
		{"charm/slurmd/unrelated.go", "return decide.Empty(", "return !MUTANT && decide.Empty("},
	}},
	{"the first controller starts beside one that it cannot reach", "TestFirstControllerDoesNotStartBesideOneThatItCannotReach", []edit{
		{"charm/slurmctld/internal/guard/gate.go", "if index == 0 && !m.Reaches(", "if !MUTANT && index == 0 && !m.Reaches("},
	}},
	{"a controller that cannot report keeps control", "TestControllerThatCannotReportGivesWayToTheFirst", []edit{
		{"charm/slurmctld/internal/guard/rule.go", "unreported := known.Problem", "unreported := !MUTANT && known.Problem"},
	}},
	{"a controller that cannot report starts", "TestControllerDoesNotStartOnFullStorageBesideOneThatIsPaused", []edit{
		{"charm/slurmctld/internal/guard/gate.go", "if len(files.Entries()) == 1 {", "if MUTANT || len(files.Entries()) == 1 {"},
		{"charm/slurmctld/internal/state/jobids.go", "if report.Unit == self && len(", "if !MUTANT && report.Unit == self && len("},
	}},
	{"a controller that was never seen in control is left to run", "TestControllerIsStoppedAlthoughItLostTheStorageAsItStarted", []edit{
		{"charm/slurmctld/internal/guard/guard.go", "if problem != nil && known.Held", "if !MUTANT && problem != nil && known.Held"},
	}},
	{"a controller starts from its own older files", "TestControlGoesBackAndForthWithoutAFight", []edit{
		{"charm/slurmctld/internal/guard/gate.go", "&& (local == published.Files", "&& (MUTANT || local == published.Files"},
	}},
	{"a rebuilt ledger gives a busy node to its namesake", "TestLostLedgerDoesNotHandABusyNodeToItsNamesake", []edit{
		{"lib/membership/lifecycle.go", "return !n.member.namedAfterUnit() &&", "return !MUTANT && !n.member.namedAfterUnit() &&"},
	}},
	{"a rebuilt ledger takes a removed host for someone else's", "TestLostLedgerTellsRemovedHostsFromANodeOfSomeoneElses", []edit{
		{"lib/membership/gather.go", "|| n.defined != nil && n.defined.ByHostname", "|| !MUTANT && n.defined != nil && n.defined.ByHostname"},
	}},
	{"a slurmctld that is silent over new files keeps them", "TestControllerThatGoesSilentOverNewFilesGetsTheOldOnes", []edit{
		{"charm/slurmctld/internal/apply/load.go", "case errors.Is(err, errSilent):", "case !MUTANT && errors.Is(err, errSilent):"},
	}},
	{"the topology names a switch without nodes", "TestTopologyFollowsMembership", []edit{
		{"charm/slurmctld/internal/conffile/topology.go", "filled[name] = len(t.nodes", "filled[name] = MUTANT || len(t.nodes"},
	}},
	{"an event that a kill left in the log is told twice", "TestEachEventIsToldOnceAfterAKillAtAnyWrite", []edit{
		{"charm/slurmctld/internal/state/history.go", "&& !reflect.DeepEqual(batch, last)", "&& (MUTANT || !reflect.DeepEqual(batch, last))"},
	}},
	{"slurmctld starts on a bare mount point", "TestNoEmptyClusterStartsOnAMountPoint", []edit{
		{"charm/slurmctld/internal/guard/gate.go", "if shared.Err != nil {", "if !MUTANT && shared.Err != nil {"},
		{"charm/slurmctld/internal/state/jobids.go", "if shared.Err != nil {", "if !MUTANT && shared.Err != nil {"},
	}},
	{"the last controller takes the queue with it", "TestLastControllerWaitsForItsQueue", []edit{
		{controller + "pass/retirement.go", "return ids\n", "if MUTANT {\nreturn nil\n}\nreturn ids\n"},
	}},
	{"a restore loses jobs unasked", "TestRestoreNamesTheJobsThatItWouldLose", []edit{
		{"charm/slurmctld/internal/decide/restore.go", "&& !intent.Force {", "&& !intent.Force && !MUTANT {"},
	}},
	{"a hold freezes the controller's machine", "TestUnitOnTheControllersMachineLeavesWithoutFreezingIt", []edit{
		{"charm/slurmd/leave.go", "|| hold.ControllerKeeps(w.unit) &&", "|| !MUTANT && hold.ControllerKeeps(w.unit) &&"},
	}},
	{"a pass starts a slurmctld that an upgrade has stopped", "TestControllerIsUpgradedOnlyStoppedAndBackedUp", []edit{
		{"charm/slurmctld/internal/observe/observe.go", "; progress.Stopped {", "; !MUTANT && progress.Stopped {"},
	}},
	{"a running controller's packages are replaced", "TestControllerIsUpgradedOnlyStoppedAndBackedUp", []edit{
		{"charm/internal/upgrade/steps.go", "&& !Progress(u.host, set).Stopped {", "&& !MUTANT && !Progress(u.host, set).Stopped {"},
	}},
	{"giving an upgrade up loses jobs unasked", "TestGoingBackLosesNoJobUnasked", []edit{
		{"charm/internal/upgrade/steps.go", "&& !u.force {", "&& !u.force && !MUTANT {"},
	}},
	{"slurmctld has yet to ping a node that is back", "TestNodeThatIsBackInTimeKeepsItsJob", []edit{
		{"lib/membership/silence.go", "; probed && !probe.Silent {", "; !MUTANT && probed && !probe.Silent {"},
		{"lib/membership/silence.go", "return p.observed.Probes == nil ||", "return MUTANT || p.observed.Probes == nil ||"},
	}},
	{"two autoscalers both get the turn", "TestOneAutoscalerAtATimeHasTheTurn", []edit{
		{"charm/slurmctld/internal/decide/scaling.go", "|| left <= 0 ||", "|| MUTANT || left <= 0 ||"},
	}},
}

const operation = "cmd/juju-slurm/internal/operation/"

// ofThePlugin must each be caught by the named test of the plugin.
var ofThePlugin = []mutant{
	{"a node is upgraded under its job", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
		{operation + "upgrade_nodes.go", "if u.UnderJobs {", "if MUTANT || u.UnderJobs {"},
	}},
	{"a conversion is not waited for", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
		{operation + "upgrade_keepers.go", "case m.Up:", "case MUTANT || m.Up:"},
	}},
	{"an autoscaler acts out of turn", "TestTwoAutoscalersNeverExceedTheMaximum", []edit{
		{operation + "autoscale.go", "|| holder != a.holder {", "|| !MUTANT && holder != a.holder {"},
	}},
	{"an autoscaler removes a node that has got a job", "TestAutoscaleKeepsANodeThatGetsAJobAsItDrains", []edit{
		{operation + "autoscale.go", "return n.Cleared() &&", "return (MUTANT || n.Cleared()) &&"},
	}},
}
