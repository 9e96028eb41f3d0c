package confpolicy

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// nodePlugins gives the kind of plugin for keys that slurmctld takes on trust. A wrong name would
// stop every slurmd, or every job.
var nodePlugins = map[string]string{
	"ProctrackType": "proctrack", "TaskPlugin": "task", "JobAcctGatherType": "jobacct_gather", "JobContainerType": "job_container",
	"NamespaceType": "namespace", "MpiDefault": "mpi", "CliFilterPlugins": "cli_filter", "AcctGatherEnergyType": "acct_gather_energy",
	"AcctGatherFilesystemType": "acct_gather_filesystem", "AcctGatherInterconnectType": "acct_gather_interconnect",
	"AcctGatherProfileType": "acct_gather_profile",
}

// checkPlugins refuses a plugin for the nodes that the installed Slurm does not have.
func (c Controller) checkPlugins(globals slurmconf.Params) (problems keyrules.Problems) {
	dir := c.PluginDir()
	if dir == "" {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(nodePlugins)) {
		kind := nodePlugins[key]
		param, set := globals.Lookup(key)
		if !set {
			continue
		}
		for plugin := range strings.SplitSeq(param.Value, ",") {
			name := strings.TrimPrefix(plugin, kind+"/")
			if name != "none" && !c.Exists(dir+"/"+kind+"_"+name+".so") {
				problems.Add(param.Errorf("names the plugin %.60q, which is not installed on the controller", plugin))
			}
		}
	}
	return problems
}
