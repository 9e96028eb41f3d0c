package confpolicy

import (
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// CheckKey judges one key of a file without asking Slurm, and returns it in the manual's spelling.
func CheckKey(kind slurmconf.Kind, param slurmconf.Param) (slurmconf.Param, error) {
	policy := policies[kind]
	key, known := policy.Canonical(param.Key)
	param.Key = key
	if err := policy.Judge(param); err != nil || known {
		return param, err
	}
	return param, policy.Unknown(param)
}

var policies = map[slurmconf.Kind]keyrules.Policy{
	slurmconf.Global:    globalPolicy,
	slurmconf.Node:      nodeconf.Policy,
	slurmconf.Partition: sitePolicy,
	slurmconf.Cgroup:    cgroupPolicy,
	slurmconf.Gres:      nodeconf.GresPolicy,
	slurmconf.Slurmdbd:  slurmdbdPolicy,
}
