//go:build mutants

package mutants

// pluginMutants break the rules of the plugin.
var pluginMutants = list{
	plugin: []mutant{
		{"a node is upgraded under its job", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
			{"cmd/juju-slurm/internal/engine/rolling/roll.go", "if r.UnderJobs &&", "if (MUTANT || r.UnderJobs) &&"},
		}},
		{"a conversion is not waited for", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
			{"cmd/juju-slurm/internal/command/upgrade/stateful.go", "case m.Up:", "case MUTANT || m.Up:"},
		}},
		{"an autoscaler acts without the lease", "TestTwoAutoscalersNeverExceedTheMaximum", []edit{
			{"cmd/juju-slurm/internal/autoscaler/autoscaler.go", "if holder != a.holder {", "if !MUTANT && holder != a.holder {"},
		}},
		{"an autoscaler removes a node that has got a job", "TestAutoscaleKeepsANodeThatGetsAJobAsItDrains", []edit{
			{"cmd/juju-slurm/internal/autoscaler/apply.go", "return n.Cleared() &&", "return (MUTANT || n.Cleared()) &&"},
		}},
	},
}
