package sitefiles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// TopologyConf is the one site file that the charm rewrites: Slurm exits if it names a node that does not exist.
const TopologyConf = "topology.conf"

// Topology returns the records of topology.conf, each starting with SwitchName, BlockName or BlockSizes.
func (files Files) Topology() (records []slurmconf.Params, problems keyrules.Problems) {
	records, problems = keyrules.ScanWithin(files[TopologyConf], files.Open)
	children := map[string][]string{}
	kinds := map[string]bool{}
	for _, record := range records {
		first := record[0]
		if first.Is("BlockSizes") {
			continue
		}
		_, defined := children[first.Value]
		problems.Add(checkSwitch(record, defined))
		children[first.Value], _ = hostlist.Expand(record.Get("Switches"))
		kinds[strings.ToLower(first.Key)] = true
	}
	if kinds["switchname"] && kinds["blockname"] {
		problems.Add(errors.New("it cannot have both switches and blocks"))
	}
	if name := findLoop(children); name != "" {
		problems.Add(fmt.Errorf("the switch %s is below itself", name))
	}
	return records, problems
}

// checkSwitch judges the record of a switch or a block. defined says whether an earlier record has the same name.
func checkSwitch(record slurmconf.Params, defined bool) error {
	first := record[0]
	below, switchesErr := hostlist.Expand(record.Get("Switches"))
	_, nodesErr := hostlist.Count(record.Get("Nodes"))
	listErr := cmp.Or(switchesErr, nodesErr)
	extra := record[1:].Without("Nodes", "Switches", "LinkSpeed")
	switch {
	case !first.Is("SwitchName", "BlockName"):
		return first.Errorf("cannot start a line, as SwitchName, BlockName and BlockSizes can")
	case nodeconf.SwitchName(first.Value) != "":
		return first.Errorf("%s", nodeconf.SwitchName(first.Value))
	case isCharmsSwitch(first.Value):
		return first.Errorf("%s is a name for the charm's own use; remove its line", first.Value)
	case len(extra) > 0:
		return extra[0].Errorf("is none of Nodes, Switches and LinkSpeed")
	case defined:
		return first.Errorf("%s is defined twice", first.Value)
	case listErr != nil:
		return first.Errorf("%s: %v", first.Value, listErr)
	case slices.ContainsFunc(below, isCharmsSwitch):
		return first.Errorf("%s cannot have a switch of the charm's own below it", first.Value)
	case len(below) > 0 && (record.Get("Nodes") != "" || first.Is("BlockName")):
		return first.Errorf("%s cannot have both nodes and switches", first.Value)
	}
	return nil
}

func isCharmsSwitch(name string) bool { return strings.HasPrefix(name, "muster-") }

// findLoop returns a switch that is below itself, or "".
func findLoop(children map[string][]string) string {
	onPath := map[string]bool{}
	visited := map[string]bool{}
	var visit func(name string) string
	visit = func(name string) string {
		if onPath[name] {
			return name
		}
		if visited[name] {
			return ""
		}
		visited[name] = true
		onPath[name] = true
		for _, child := range children[name] {
			if found := visit(child); found != "" {
				return found
			}
		}
		onPath[name] = false
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		if found := visit(name); found != "" {
			return found
		}
	}
	return ""
}
