//go:build mutants

package mutants

// pluginMutants break the rules of the plugin.
var pluginMutants = list{
	plugin: []mutant{
		{"a node is upgraded under its job", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
			{"cmd/juju-slurm/internal/operation/upgrade_nodes.go", "if u.UnderJobs {", "if MUTANT || u.UnderJobs {"},
		}},
		{"a conversion is not waited for", "TestUpgradeKeepsSlurmsOrderAndWaitsForJobs", []edit{
			{"cmd/juju-slurm/internal/operation/upgrade_keepers.go", "case m.Up:", "case MUTANT || m.Up:"},
		}},
		{"an autoscaler acts out of turn", "TestTwoAutoscalersNeverExceedTheMaximum", []edit{
			{"cmd/juju-slurm/internal/operation/autoscale.go", "|| holder != a.holder {", "|| !MUTANT && holder != a.holder {"},
		}},
		{"an autoscaler removes a node that has got a job", "TestAutoscaleKeepsANodeThatGetsAJobAsItDrains", []edit{
			{"cmd/juju-slurm/internal/operation/autoscale.go", "return n.Cleared() &&", "return (MUTANT || n.Cleared()) &&"},
		}},
	},
}
