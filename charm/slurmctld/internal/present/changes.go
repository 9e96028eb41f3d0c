package present

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// changes compares slurm.conf as it is with the plan's layout.
func changes(w *pass.World, cluster *pass.Cluster) []report.Change {
	before, after := w.Disk.Conf.Layout, cluster.Layout
	found := []report.Change{}
	if !cluster.Outdated {
		return found
	}
	found = append(append(found, nodeChanges(before.Nodes, after.Nodes)...), partitionChanges(before.Partitions, after.Partitions)...)
	found = append(found, fileChanges(w.Disk.Conf.Files.Site(), cluster.Site)...)
	if len(found) == 0 || cluster.NewSettings {
		found = append(found, report.Change{Op: "change", Kind: "settings", Name: "slurm.conf"})
	}
	return found
}

// nodeChanges folds the nodes that change alike into one hostlist.
func nodeChanges(before, after []membership.LayoutNode) []report.Change {
	var found []report.Change
	names := map[report.Change][]string{}
	add := func(op, name, detail string) {
		change := report.Change{Op: op, Kind: "nodes", Detail: detail}
		if names[change] == nil {
			found = append(found, change)
		}
		names[change] = append(names[change], name)
	}
	old := make(map[string]membership.Definition, len(before))
	for _, node := range before {
		old[node.Name] = node.Definition
	}
	for _, node := range after {
		was, existed := old[node.Name]
		delete(old, node.Name)
		// A new switch shows as a change of topology.conf.
		_, node.Labels = settings.SplitSwitch(node.Labels)
		parameters := strings.TrimSpace(node.Resources + " " + node.Labels)
		switch {
		case !existed:
			add("add", node.Name, parameters)
		case was.Resources != node.Resources || was.Labels != node.Labels || !slices.Equal(was.Gres, node.Gres):
			add("change", node.Name, parameters)
		case was.Address != node.Address || was.Hostname != node.Hostname:
			add("change", node.Name, fmt.Sprintf("NodeHostname=%s NodeAddr=%s", node.Hostname, node.Address))
		}
	}
	for _, node := range before {
		if _, dropped := old[node.Name]; dropped {
			add("remove", node.Name, "")
		}
	}
	for i, change := range found {
		found[i].Name = hostlist.Compress(names[change])
	}
	return found
}

func partitionChanges(before, after []membership.LayoutPartition) []report.Change {
	var found []report.Change
	old := map[string]string{}
	for _, partition := range before {
		old[partition.Name] = partitionLine(partition)
	}
	for _, partition := range after {
		change := report.Change{Op: "change", Kind: "partition", Name: partition.Name, Detail: partitionLine(partition)}
		was, existed := old[partition.Name]
		delete(old, partition.Name)
		if !existed {
			change.Op = "add"
		}
		if was != change.Detail {
			found = append(found, change)
		}
	}
	for _, partition := range before {
		if _, dropped := old[partition.Name]; dropped {
			found = append(found, report.Change{Op: "remove", Kind: "partition", Name: partition.Name})
		}
	}
	return found
}

func partitionLine(partition membership.LayoutPartition) string {
	line := fmt.Sprintf("Nodes=%s State=%s", hostlist.Compress(partition.Nodes), partition.State)
	if partition.Default {
		line += " Default=YES"
	}
	return strings.TrimSpace(line + " " + partition.Parameters)
}

func fileChanges(before, after settings.SiteFiles) (found []report.Change) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		change := report.Change{Op: "change", Kind: "file", Name: name, Detail: words.Count(strings.Count(after[name], "\n"), "line")}
		if before[name] == "" {
			change.Op = "add"
		}
		if before[name] != after[name] {
			found = append(found, change)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == "" {
			found = append(found, report.Change{Op: "remove", Kind: "file", Name: name})
		}
	}
	return found
}
