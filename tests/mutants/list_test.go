//go:build mutants

package mutants

// list holds the mutants of one part of the product, by the kind of test that must catch them.
type list struct {
	// promises must be caught by the simulations, with a failure that matches caughtBy.
	promises []mutant
	// families are like promises, for the simulations that have one family of moves.
	families map[string][]mutant
	// races each open one race, and must be caught by the scenario that caughtBy names.
	races []mutant
	// plugin must each be caught by the test of the plugin that caughtBy names.
	plugin []mutant
	// client must each be caught by the test of lib/slurm that caughtBy names.
	client []mutant
}

var all = merge(libraryMutants, sacctmgrMutants, controllerMutants, computeMutants, upgradeMutants, pluginMutants, allocationMutants, adoptionMutants, accountsFamilyMutants, databaseMutants, accountsMutants)

func merge(lists ...list) list {
	merged := list{families: map[string][]mutant{}}
	for _, part := range lists {
		merged.promises = append(merged.promises, part.promises...)
		merged.races = append(merged.races, part.races...)
		merged.client = append(merged.client, part.client...)
		merged.plugin = append(merged.plugin, part.plugin...)
		for family, mutants := range part.families {
			merged.families[family] = append(merged.families[family], mutants...)
		}
	}
	return merged
}
