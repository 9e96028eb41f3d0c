package conffile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// sitePlugins turns on the plugin of each Lua script that the site has supplied.
func (v Values) sitePlugins() (keys slurmconf.Params) {
	if v.Site.Value["job_submit.lua"] != "" {
		keys = append(keys, pairs("JobSubmitPlugins", "lua")...)
	}
	if v.Site.Value["cli_filter.lua"] != "" {
		keys = append(keys, pairs("CliFilterPlugins", "lua")...)
	}
	return keys
}

// withScriptPaths returns the operator's keys, with the name of each site script replaced by the path at which Slurm
// finds it.
func (v Values) withScriptPaths() slurmconf.Params {
	keys := slices.Clone(v.SlurmConf.Value.Globals)
	for i, param := range keys {
		name := v.Site.Value.Script(param)
		if name == "" {
			continue
		}
		switch {
		case param.Is(sitefiles.SentScripts...):
			keys[i].Value = name
		case param.Is(sitefiles.LaunchedScripts...):
			keys[i].Value = sitefiles.LauncherDir + "/" + param.Key
		default:
			keys[i].Value = Dir + "/" + name
		}
	}
	return keys
}

// LaunchedScripts returns, as comments for slurm.conf, the scripts that configless Slurm does not send to the nodes.
// They reach the nodes inside slurm.conf instead.
func (v Values) LaunchedScripts() string {
	var text strings.Builder
	for _, param := range v.SlurmConf.Value.Globals {
		if param.Is(sitefiles.LaunchedScripts...) {
			for line := range strings.Lines(v.Site.Value[v.Site.Value.Script(param)]) {
				text.WriteString(sitefiles.LaunchedLine(param.Key) + line)
			}
		}
	}
	return text.String()
}

// UnusedScripts lists the site's scripts that no key names.
func (v Values) UnusedScripts() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(v.Site.Value)) {
		runs := func(param slurmconf.Param) bool { return v.Site.Value.Script(param) == name }
		isScript := strings.HasPrefix(v.Site.Value[name], "#!") && !slices.Contains(sitefiles.Known, name)
		if isScript && !slices.ContainsFunc(v.SlurmConf.Value.Globals, runs) {
			names = append(names, name)
		}
	}
	return names
}

// withTopology returns the site's files and the keys of slurm.conf, with a topology for the nodes that exist.
func (s Source) withTopology(globals slurmconf.Params) (sitefiles.Files, slurmconf.Params) {
	records, _ := s.Site.Value.Topology()
	hasSwitch := func(node membership.LayoutNode) bool {
		name, _ := nodeconf.SplitSwitch(node.Labels)
		return name != ""
	}
	if s.Site.Value[sitefiles.TopologyConf] == "" && !slices.ContainsFunc(s.Layout.Nodes, hasSwitch) {
		return s.Site.Value, globals
	}
	files := sitefiles.Files{}
	maps.Copy(files, s.Site.Value)
	// Slurm refuses a topology without nodes.
	if len(s.Layout.Nodes) == 0 {
		delete(files, sitefiles.TopologyConf)
		return files, globals.Without("TopologyPlugin")
	}
	t := newTopology(records, s.Layout.Nodes)
	files[sitefiles.TopologyConf] = header + t.text()
	plugin := "topology/tree"
	if t.kind == blockKind {
		plugin = "topology/block"
	}
	return files, globals.With("TopologyPlugin", cmp.Or(globals.Get("TopologyPlugin"), plugin))
}
