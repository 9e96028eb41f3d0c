package accounttree

import "github.com/muster-hpc/muster/lib/slurm/slurmconf"

// slurmsOwn are the keys of slurm.conf that get other defaults once the option is set, with the values that they have without it.
var slurmsOwn = slurmconf.Params{
	{Key: "AccountingStorageEnforce", Value: "none"},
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
