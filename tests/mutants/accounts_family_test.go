//go:build mutants

package mutants

const accountsSubject = "charm/slurmctld/internal/accounts/"

// accountsFamilyMutants must be caught by the simulations that have accounts.
var accountsFamilyMutants = list{
	families: map[string][]mutant{
		"accounts": {
			{"a record is deleted whatever jobs need it", "deleted under job", []edit{
				{accountsSubject + "decide_leaving.go", "case len(found.jobs) > 0:", "case !MUTANT && len(found.jobs) > 0:"},
			}},
			{"a record that has left is never deleted", "has left the option, and is still", []edit{
				{accountsSubject + "decide.go", "\tc.deleteLeavers()\n", "\tif !MUTANT {\nc.deleteLeavers()\n}\n"},
			}},
			{"a QOS is taken from under a queued job", "stranded.*InvalidQOS", []edit{
				{accountsSubject + "decide_jobs.go", "func (c *comparison) lendQOS() {\n", "func (c *comparison) lendQOS() {\nif MUTANT {\nreturn\n}\n"},
			}},
			{"enforcement begins whatever is queued", "a job was stranded", []edit{
				{accountsSubject + "decide_enforce.go", "\treturn c.harmOfEnforcing(wanted)", "\tif MUTANT {\nreturn \"\"\n}\nreturn c.harmOfEnforcing(wanted)"},
			}},
			{"an allocation is enforced without safe", "limit was reached|larger than its allocation", []edit{
				{"charm/internal/settings/confpolicy/enforce.go", `const DefaultEnforcement = "associations,limits,qos,safe"`,
					`var DefaultEnforcement = "associations,limits,qos" + map[bool]string{false: ",safe"}[MUTANT]`},
				{accountsSubject + "decide_enforce.go", "\treturn needed\n", "\treturn needed && !MUTANT\n"},
				{accountsSubject + "decide_changes.go", "&& accounttree.KillsJobs(key) &&", "&& accounttree.KillsJobs(key) && !MUTANT &&"},
			}},
			{"a group that does not answer loses its members", "never left the option or its group", []edit{
				{accountsSubject + "decide_groups.go", "if !hasFailed {", "if !hasFailed || MUTANT {"},
				{accountsSubject + "decide_goals.go", "if silent[group] &&", "if !MUTANT && silent[group] &&"},
			}},
			{"what was made by hand is taken for Muster's", "never left the option|does not own", []edit{
				{accountsSubject + "decide_goals.go", "\tslices.SortFunc(former, slurmdb.ID.Compare)\n",
					"\tif MUTANT {\nformer = append(former, c.before.IDs(slurmdb.Association)...)\nformer = slices.DeleteFunc(former, func(id slurmdb.ID) bool { return c.goalOf[id] != nil })\n}\n" +
						"slices.SortFunc(former, slurmdb.ID.Compare)\n"},
			}},
			{"plan leaves a change to the accounts out", "plan said .* and the pass changed", []edit{
				{accountsSubject + "present.go", "describe(c.changes, imperative)", "describe(slices.DeleteFunc(slices.Clone(c.changes), func(c Change) bool { return MUTANT && c.Verb == Close }), imperative)"},
			}},
		},
	},
}
