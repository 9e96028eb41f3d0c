package sitefiles

import (
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// neededFiles lists the plugins that wait or fail without a file.
var neededFiles = []struct{ key, plugin, file string }{
	{"TopologyPlugin", "tree", TopologyConf}, {"TopologyPlugin", "block", TopologyConf},
	{"TopologyPlugin", "ring", TopologyConf},
	{"JobSubmitPlugins", "lua", "job_submit.lua"}, {"CliFilterPlugins", "lua", "cli_filter.lua"},
	{"JobContainerType", "tmpfs", "job_container.conf"}, {"NamespaceType", "tmpfs", "job_container.conf"},
	{"NamespaceType", "linux", "namespace.yaml"},
	{"NodeFeaturesPlugins", "helpers", "helpers.conf"}, {"BurstBufferType", "lua", "burst_buffer.lua"},
	{"AcctGatherProfileType", "hdf5", "acct_gather.conf"}, {"AcctGatherProfileType", "influxdb", "acct_gather.conf"},
}

// NeededFile returns the file that a key's plugin cannot do without, or "".
func NeededFile(param slurmconf.Param) string {
	for _, need := range neededFiles {
		uses := func(plugin string) bool { return strings.EqualFold(path.Base(plugin), need.plugin) }
		if param.Is(need.key) && slices.ContainsFunc(strings.Split(param.Value, ","), uses) {
			return need.file
		}
	}
	return ""
}
