//go:build mutants

package mutants

// adoptionMutants break the rules that keep Muster's own doing out of an adopted option.
var adoptionMutants = list{
	races: []mutant{
		{"an allocation's limit is taken for a setting", "TestAdoptionLeavesOutWhatMusterItselfKeeps", []edit{
			{"charm/slurmctld/internal/accounts/present_listing.go", "return isAllocated ||", "return !MUTANT && isAllocated ||"},
		}},
		{"a user who has left is adopted back", "TestAdoptionLeavesOutWhatMusterItselfKeeps", []edit{
			{"charm/slurmctld/internal/accountlist/present.go", "if f.Leaving[id] {", "if !MUTANT && f.Leaving[id] {"},
		}},
	},
}
