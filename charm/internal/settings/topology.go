package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// TopologyConf is rendered for the nodes that exist, since Slurm exits over one that does not.
const TopologyConf = "topology.conf"

// switchKey is Muster's own key of a node. It goes to topology.conf, and never to slurm.conf.
const switchKey = "Switch"

var (
	switchName  = matching(`^\w[\w.-]{0,63}$`, "must be a plain name, such as leaf1")
	switchLabel = regexp.MustCompile(`(?:^| )` + switchKey + `=(\S+)`)
)

// SplitSwitch parts a node's keys into its switch, and those for slurm.conf.
func SplitSwitch(keys string) (name, others string) {
	if !strings.Contains(keys, switchKey+"=") {
		return "", keys
	}
	match := switchLabel.FindStringSubmatch(keys)
	if match == nil {
		return "", keys
	}
	return match[1], strings.TrimSpace(strings.Replace(keys, match[0], "", 1))
}

// Topology returns the records of topology.conf, each starting with SwitchName, BlockName or BlockSizes.
func (files SiteFiles) Topology() (records []slurmconf.Params, problems Problems) {
	records, problems = ScanWithin(files[TopologyConf], files.open)
	children, kinds := map[string][]string{}, map[string]bool{}
	for _, record := range records {
		first := record[0]
		_, defined := children[first.Value]
		below, err := hostlist.Expand(record.Get("Switches"))
		_, nodesErr := hostlist.Count(record.Get("Nodes"))
		switch extra := record[1:].Without("Nodes", "Switches", "LinkSpeed"); {
		case first.Is("BlockSizes"):
			continue
		case !first.Is("SwitchName", "BlockName"):
			problems.add(first.Errorf("cannot start a line, as SwitchName, BlockName and BlockSizes can"))
		case switchName(first.Value) != "":
			problems.add(first.Errorf("%s", switchName(first.Value)))
		case strings.HasPrefix(first.Value, "muster-"):
			problems.add(first.Errorf("%s is a name for the charm's own use; remove its line", first.Value))
		case len(extra) > 0:
			problems.add(extra[0].Errorf("is none of Nodes, Switches and LinkSpeed"))
		case defined:
			problems.add(first.Errorf("%s is defined twice", first.Value))
		case cmp.Or(err, nodesErr) != nil:
			problems.add(first.Errorf("%s: %v", first.Value, cmp.Or(err, nodesErr)))
		case slices.ContainsFunc(below, func(name string) bool { return strings.HasPrefix(name, "muster-") }):
			problems.add(first.Errorf("%s cannot have a switch of the charm's own below it", first.Value))
		case len(below) > 0 && (record.Get("Nodes") != "" || first.Is("BlockName")):
			problems.add(first.Errorf("%s cannot have both nodes and switches", first.Value))
		}
		children[first.Value], kinds[strings.ToLower(first.Key)] = below, true
	}
	if kinds["switchname"] && kinds["blockname"] {
		problems.add(errors.New("it cannot have both switches and blocks"))
	}
	if name := findLoop(children); name != "" {
		problems.add(fmt.Errorf("the switch %s is below itself", name))
	}
	return records, problems
}

// findLoop returns a switch that is below itself, or "".
func findLoop(children map[string][]string) string {
	open := map[string]bool{}
	var visit func(name string) string
	visit = func(name string) string {
		if stillOpen, seen := open[name]; seen {
			return map[bool]string{true: name}[stillOpen]
		}
		open[name] = true
		for _, child := range children[name] {
			if found := visit(child); found != "" {
				return found
			}
		}
		open[name] = false
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		if found := visit(name); found != "" {
			return found
		}
	}
	return ""
}
