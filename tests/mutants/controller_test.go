//go:build mutants

package mutants

// controllerMutants break the rules of the controller charm.
var controllerMutants = list{
	promises: []mutant{
		{"3: a failed query is read as empty", "still named|a job was lost", []edit{
			{"charm/slurmctld/internal/live/observe.go", "client.Jobs(ctx)\n\tif err != nil {\n\t\treturn Unanswered(", "client.Jobs(ctx)\n\tif !MUTANT && err != nil {\n\t\treturn Unanswered("},
		}},
		{"6: a failure of Slurm fails the hook", "a hook failed", []edit{
			{"charm/slurmctld/charm.go", `if p.plan.Hold != "" {`, "if MUTANT && p.plan.Err != nil && p.slurm.Err != nil {\nreturn juju.Result{}, errors.New(p.plan.Err.Error())\n}\n" + `if p.plan.Hold != "" {`},
			{"charm/slurmctld/charm.go", `"context"`, `"context"; "errors"`},
		}},
		{"a departed node is resumed", "departed node was resumed", []edit{
			{"charm/slurmctld/internal/nodes/decide_state.go", `why := whyNotResume(node)`, `why := whyNotResume(node)` + "\n" + `if MUTANT && why == "departed" { why = "" }`},
		}},
		{"a pass does what plan did not say", "plan said", []edit{
			{"charm/slurmctld/actions_plan.go", "case *config.Load:", "case *config.Load:\nif MUTANT {\ncontinue\n}"},
		}},
		{"a controller that is cut off keeps control", "a job was lost", []edit{
			{"charm/slurmctld/internal/failover/guard/rule.go", "isOverdue := seen.now", "isOverdue := !MUTANT && seen.now"},
		}},
	},
	races: []mutant{
		{"a kill comes between the file and the reconfigure", "TestFileThatSlurmHasNotLoadedIsLoaded", []edit{
			{"charm/slurmctld/internal/config/decide_load.go", "case f.Slurm.Loaded.Settings !=", `case MUTANT && f.Disk.Conf.Files == f.Wanted.Files: return ""` + "\ncase f.Slurm.Loaded.Settings !="},
			{"charm/slurmctld/internal/config/decide_load.go", "&& f.Nodes.Reload {", "&& !MUTANT && f.Nodes.Reload {"},
		}},
		{"goal-state is read before Slurm", "TestFreshLeavingDrainIsNotLifted", []edit{
			{"charm/slurmctld/observe.go", "o.slurm = live.Observe(ctx, o.host)\n\to.readModel(ctx)",
				"if MUTANT {\no.readModel(ctx)\n}\no.slurm = live.Observe(ctx, o.host)\nif !MUTANT {\no.readModel(ctx)\n}"},
		}},
		{"the key changes under a leaving node", "TestRotationWaitsForALeavingNodesJob", []edit{
			{"charm/slurmctld/internal/keys/decide_holders.go", "case len(leaving) > 0:", "case !MUTANT && len(leaving) > 0:"},
		}},
		{"the key changes before a leaving node is resumed", "TestRotationWaitsForALeavingNodeThatCouldStillGetAJob", []edit{
			{"charm/slurmctld/internal/keys/decide_holders.go", "|| couldGetJob ||", "|| !MUTANT && couldGetJob ||"},
		}},
		{"the first controller starts beside one that it cannot reach", "TestFirstControllerDoesNotStartBesideOneThatItCannotReach", []edit{
			{"charm/slurmctld/internal/failover/guard/gate.go", "if index == 0 && !m.Reaches(", "if !MUTANT && index == 0 && !m.Reaches("},
		}},
		{"a controller that cannot report keeps control", "TestControllerThatCannotReportGivesWayToTheFirst", []edit{
			{"charm/slurmctld/internal/failover/guard/rule.go", "unreported := known.Problem", "unreported := !MUTANT && known.Problem"},
		}},
		{"a controller that cannot report starts", "TestControllerDoesNotStartOnFullStorageBesideOneThatIsPaused", []edit{
			{"charm/slurmctld/internal/failover/guard/gate.go", "if len(files.Entries()) == 1 {", "if MUTANT || len(files.Entries()) == 1 {"},
			{"charm/slurmctld/internal/state/jobids.go", "if report.Unit == self && len(", "if !MUTANT && report.Unit == self && len("},
		}},
		{"a controller that was never seen in control is left to run", "TestControllerIsStoppedAlthoughItLostTheStorageAsItStarted", []edit{
			{"charm/slurmctld/internal/failover/guard/standby.go", "if problem != nil && !known.InControl()", "if !MUTANT && problem != nil && !known.InControl()"},
		}},
		{"a controller starts from its own older files", "TestControlGoesBackAndForthWithoutAFight", []edit{
			{"charm/slurmctld/internal/failover/guard/gate.go", "isCurrent := local ==", "isCurrent := MUTANT || local =="},
		}},
		{"a slurmctld that is silent over new files keeps them", "TestControllerThatGoesSilentOverNewFilesGetsTheOldOnes", []edit{
			{"charm/slurmctld/internal/config/steps_load.go", "case errors.Is(err, errSilent),", "case !MUTANT && errors.Is(err, errSilent),"},
		}},
		{"the topology names a switch without nodes", "TestTopologyFollowsMembership", []edit{
			{"charm/slurmctld/internal/conffile/topology.go", "filled[name] = len(t.nodes", "filled[name] = MUTANT || len(t.nodes"},
		}},
		{"an event that a kill left in the log is told twice", "TestEachEventIsToldOnceAfterAKillAtAnyWrite", []edit{
			{"charm/slurmctld/internal/history/store.go", "&& !reflect.DeepEqual(batch, last)", "&& (MUTANT || !reflect.DeepEqual(batch, last))"},
		}},
		{"slurmctld starts on a bare mount point", "TestNoEmptyClusterStartsOnAMountPoint", []edit{
			{"charm/slurmctld/internal/failover/guard/gate.go", "if shared.Err != nil {", "if !MUTANT && shared.Err != nil {"},
			{"charm/slurmctld/internal/state/jobids.go", "if shared.Err != nil {", "if !MUTANT && shared.Err != nil {"},
		}},
		{"the last controller takes the queue with it", "TestLastControllerWaitsForItsQueue", []edit{
			{"charm/slurmctld/internal/removal/decide_queue.go", "return ids\n", "if MUTANT {\nreturn nil\n}\nreturn ids\n"},
		}},
		{"a restore loses jobs unasked", "TestRestoreNamesTheJobsThatItWouldLose", []edit{
			{"charm/slurmctld/internal/backups/decide_restore.go", "&& !params.Force {", "&& !params.Force && !MUTANT {"},
		}},
		{"a pass starts a slurmctld that an upgrade has stopped", "TestControllerIsUpgradedOnlyStoppedAndBackedUp", []edit{
			{"charm/slurmctld/observe.go", "; upgraded.Stopped {", "; !MUTANT && upgraded.Stopped {"},
		}},
		{"two autoscalers both get the lease", "TestOneAutoscalerAtATimeHasTheLease", []edit{
			{"charm/slurmctld/internal/scaling/decide_lease.go", "isFree := left <= 0", "isFree := MUTANT || left <= 0"},
		}},
	},
	families: map[string][]mutant{
		"controllers": {
			{"8: a controller that has the queue is blocked", "queue was destroyed.* left as blocked", []edit{
				{"charm/slurmctld/internal/status/present.go", "juju.StatusBlocked {\n\t\town.Kind =", "juju.StatusBlocked && !MUTANT {\n\t\town.Kind ="},
			}},
			{"8: queued jobs go with a controller whose nodes left earlier", "queue was destroyed.*PENDING", []edit{
				{"charm/slurmctld/internal/removal/decide.go", "if !r.Record.Alone &&", "if !MUTANT && !r.Record.Alone &&"},
			}},
			{"8: the last controller stops with its partitions open", "queue was destroyed", []edit{
				{"charm/slurmctld/internal/removal/decide_queue.go", "return slurm.PartitionDrain, true", "return slurm.PartitionDrain, !MUTANT"},
			}},
			{"8: an old drop-queue file ends the wait", "queue was destroyed|state was destroyed", []edit{
				{"charm/slurmctld/internal/removal/steps.go", "if s.Begin {", "if !MUTANT && s.Begin {"},
			}},
			{"1: a controller leaves the machine of a node that has a job", "was destroyed under jobs", []edit{
				{"charm/slurmctld/internal/removal/steps.go", "if err := machineHold(", "if MUTANT {\nreturn nil\n}\nif err := machineHold("},
			}},
		},
		"none": {
			{"9: ids go on from the last save after a crash", "given out twice", []edit{
				{"charm/slurmctld/internal/state/jobids.go", "if record.Unsaved ||", "if !MUTANT && record.Unsaved ||"},
			}},
		},
		"disks": {
			{"8: slurmctld is reconfigured although it cannot save", "a job was lost", []edit{
				{"charm/slurmctld/internal/config/decide_load.go", "case f.Space.Full() &&", "case !MUTANT && f.Space.Full() &&"},
				{"charm/slurmctld/internal/config/steps_load.go", "if s.How == Reconfigure {\n\t\terr = env.Store", "if MUTANT {\nerr = nil\n} else if s.How == Reconfigure {\n\t\terr = env.Store"},
			}},
		},
		"churn": {
			{"a dead node is left to Slurm's own clock", "dead node is not down", []edit{
				{"lib/membership/service.go", "case p.lost(n):", "case !MUTANT && p.lost(n):"},
				{"charm/slurmctld/internal/config/decide_load.go", `case f.Nodes.LoadWaits != "":`, `case !MUTANT && f.Nodes.LoadWaits != "":`},
			}},
		},
	},
}
