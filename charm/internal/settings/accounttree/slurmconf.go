package accounttree

import (
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// slurmsOwn are the keys of slurm.conf that get other defaults once the option is set, with the values that they have without it.
var slurmsOwn = slurmconf.Params{
	{Key: confpolicy.EnforceKey, Value: "none"},
	{Key: "PriorityWeightFairshare", Value: "0"},
	{Key: "PriorityWeightQOS", Value: "0"},
	{Key: "PriorityWeightAssoc", Value: "0"},
}

// KeepBehaviour returns the keys that a cluster with these keys must add, to schedule as before once it has the option.
func KeepBehaviour(globals slurmconf.Params) (keys slurmconf.Params) {
	for _, param := range slurmsOwn {
		if globals.Get(param.Key) == "" {
			keys = append(keys, param)
		}
	}
	return keys
}

// KillsJobs reports a key at whose limit slurmctld ends running jobs, unless AccountingStorageEnforce has "safe".
func KillsJobs(key slurmdb.Key) bool {
	base, _ := key.Split()
	return base == slurmdb.GrpTRESMins || base == "GrpWall" || base == "MaxTRESMinsPerJob"
}

// SafeWarning says that Muster will add "safe" for this tree to a cluster with these keys, or returns "".
// No key of slurm.conf prevents that.
func SafeWarning(tree Tree, globals slurmconf.Params) string {
	if !confpolicy.ReadEnforcement(globals.Get(confpolicy.EnforceKey)).KillsJobs() {
		return ""
	}
	for _, values := range tree.records() {
		for key, value := range values {
			if KillsJobs(key) && value != "" {
				return "Muster adds safe to AccountingStorageEnforce, so that GrpTRESMins, GrpWall and MaxTRESMins kill no job. " +
					"A job then starts only if its whole time limit fits, so give each partition a DefaultTime"
			}
		}
	}
	return ""
}
