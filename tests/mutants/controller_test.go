//go:build mutants

package mutants

// controllerMutants break the rules of the controller charm.
var controllerMutants = list{
	promises: []mutant{
		{"3: a failed query is read as empty", "still named|a job was lost", []edit{
			{"charm/slurmctld/internal/observe/slurm.go", "o.slurm.Jobs(ctx)", "o.slurm.Jobs(ctx)\nif MUTANT {\nerr = nil\n}"},
		}},
		{"6: a failure of Slurm fails the hook", "a hook failed", []edit{
			{"charm/slurmctld/charm.go", "decide.Pass(world)", "decide.Pass(world)\nif MUTANT && decision.Err != nil && world.Slurm.Err != nil {\nreturn juju.Result{}, errors.New(decision.Err.Error())\n}"},
			{"charm/slurmctld/charm.go", `"context"`, `"context"; "errors"`},
		}},
		{"a departed node is resumed", "departed node was resumed", []edit{
			{"charm/slurmctld/internal/decide/nodes.go", `why := whyNotResume(node)`, `why := whyNotResume(node)` + "\n" + `if MUTANT && why == "departed" { why = "" }`},
		}},
		{"a pass does what plan did not say", "plan said", []edit{
			{"charm/slurmctld/internal/present/plan.go", "case pass.Load:", "case pass.Load:\nif MUTANT {\ncontinue\n}"},
		}},
		{"a controller that is cut off keeps control", "a job was lost", []edit{
			{"charm/slurmctld/internal/guard/rule.go", "if seen.now.Sub(known.Safe) >", "if !MUTANT && seen.now.Sub(known.Safe) >"},
		}},
	},
	races: []mutant{
		{"a kill comes between the file and the reconfigure", "TestFileThatSlurmHasNotLoadedIsLoaded", []edit{
			{"charm/slurmctld/internal/decide/load.go", "case w.Slurm.Loaded.Settings != c.ids.Settings:", `case MUTANT && w.Disk.Conf.Files == c.files: return ""` + "\ncase w.Slurm.Loaded.Settings != c.ids.Settings:"},
			{"charm/slurmctld/internal/decide/load.go", "&& c.plan.Reload {", "&& !MUTANT && c.plan.Reload {"},
		}},
		{"goal-state is read before Slurm", "TestFreshLeavingDrainIsNotLifted", []edit{
			{"charm/slurmctld/internal/observe/observe.go", "!slices.ContainsFunc(w.Slurm.Nodes, earlier.isStale)", "(MUTANT || !slices.ContainsFunc(w.Slurm.Nodes, earlier.isStale))"},
		}},
		{"the key changes under a leaving node", "TestRotationWaitsForALeavingNodesJob", []edit{
			{"charm/slurmctld/internal/decide/rotation.go", "case len(leaving) > 0:", "case !MUTANT && len(leaving) > 0:"},
		}},
		{"the key changes before a leaving node is resumed", "TestRotationWaitsForALeavingNodeThatCouldStillGetAJob", []edit{
			{"charm/slurmctld/internal/decide/rotation.go", "|| couldGetJob ||", "|| !MUTANT && couldGetJob ||"},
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
			{"charm/slurmctld/internal/pass/retirement.go", "return ids\n", "if MUTANT {\nreturn nil\n}\nreturn ids\n"},
		}},
		{"a restore loses jobs unasked", "TestRestoreNamesTheJobsThatItWouldLose", []edit{
			{"charm/slurmctld/internal/decide/restore.go", "&& !intent.Force {", "&& !intent.Force && !MUTANT {"},
		}},
		{"a pass starts a slurmctld that an upgrade has stopped", "TestControllerIsUpgradedOnlyStoppedAndBackedUp", []edit{
			{"charm/slurmctld/internal/observe/observe.go", "; progress.Stopped {", "; !MUTANT && progress.Stopped {"},
		}},
		{"two autoscalers both get the turn", "TestOneAutoscalerAtATimeHasTheTurn", []edit{
			{"charm/slurmctld/internal/decide/scaling.go", "|| left <= 0 ||", "|| MUTANT || left <= 0 ||"},
		}},
	},
	families: map[string][]mutant{
		"controllers": {
			{"8: a controller that has the queue is blocked", "queue was destroyed.* left as blocked", []edit{
				{"charm/slurmctld/internal/present/application.go", "if result.Status.Kind == juju.StatusBlocked {", "if !MUTANT && result.Status.Kind == juju.StatusBlocked {"},
			}},
			{"8: queued jobs go with a controller whose nodes left earlier", "queue was destroyed.*PENDING", []edit{
				{"charm/slurmctld/internal/decide/retire.go", "if !record.Alone && isRemovedAlone(", "if !MUTANT && !record.Alone && isRemovedAlone("},
			}},
			{"8: the last controller stops with its partitions open", "queue was destroyed", []edit{
				{"charm/slurmctld/internal/pass/retirement.go", "return slurm.PartitionDrain, true", "return slurm.PartitionDrain, !MUTANT"},
			}},
			{"8: an old drop-queue file ends the wait", "queue was destroyed|state was destroyed", []edit{
				{"charm/slurmctld/internal/apply/retirement.go", "if step.Begin {", "if !MUTANT && step.Begin {"},
			}},
			{"1: a controller leaves the machine of a node that has a job", "was destroyed under jobs", []edit{
				{"charm/slurmctld/internal/apply/retirement.go", "case pass.HoldMachine:", "case pass.HoldMachine:\nif MUTANT {\nreturn nil\n}"},
			}},
		},
		"none": {
			{"9: ids go on from the last save after a crash", "given out twice", []edit{
				{"charm/slurmctld/internal/state/jobids.go", "if record.Unsaved ||", "if !MUTANT && record.Unsaved ||"},
			}},
		},
		"disks": {
			{"8: slurmctld is reconfigured although it cannot save", "a job was lost", []edit{
				{"charm/slurmctld/internal/decide/load.go", "case w.Checks.Room.Full() &&", "case !MUTANT && w.Checks.Room.Full() &&"},
				{"charm/slurmctld/internal/apply/load.go", "if how == pass.Reconfigure {\n\t\treturn a.store", "if MUTANT {\nreturn nil\n}\nif how == pass.Reconfigure {\n\t\treturn a.store"},
			}},
		},
		"churn": {
			{"a dead node is left to Slurm's own clock", "dead node is not down", []edit{
				{"lib/membership/service.go", "case p.lost(n):", "case !MUTANT && p.lost(n):"},
				{"charm/slurmctld/internal/decide/load.go", `case c.plan.LoadWaits != "":`, `case !MUTANT && c.plan.LoadWaits != "":`},
			}},
		},
	},
}
