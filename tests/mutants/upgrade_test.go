//go:build mutants

package mutants

// upgradeMutants break the rules of the steps of an upgrade.
var upgradeMutants = list{
	races: []mutant{
		{"a running controller's packages are replaced", "TestControllerIsUpgradedOnlyStoppedAndBackedUp", []edit{
			{"charm/internal/upgrade/steps.go", "&& !Progress(u.host, set).Stopped {", "&& !MUTANT && !Progress(u.host, set).Stopped {"},
		}},
		{"giving an upgrade up loses jobs unasked", "TestGoingBackLosesNoJobUnasked", []edit{
			{"charm/internal/upgrade/rollback.go", "&& !u.force {", "&& !u.force && !MUTANT {"},
		}},
	},
}
