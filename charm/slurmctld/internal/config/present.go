package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// ShowResult is what the show-current-config action returns.
type ShowResult struct {
	SlurmConf string `juju:"slurm.conf"`
}

// Show gives slurm.conf.
func Show(files conffile.Files) (ShowResult, error) {
	if files[conffile.SlurmConf] == "" {
		return ShowResult{}, errors.New("there is no slurm.conf yet; see the unit's status")
	}
	return ShowResult{SlurmConf: files[conffile.SlurmConf]}, nil
}

// Changes compares the files on disk with the wanted files and their layout.
func (l Loading) Changes(onDisk conffile.Parsed, wanted Wanted, layout membership.Layout) []report.Change {
	if !l.Outdated {
		return []report.Change{}
	}
	found := slices.Concat(
		nodeChanges(onDisk.Layout.Nodes, layout.Nodes),
		partitionChanges(onDisk.Layout.Partitions, layout.Partitions),
		fileChanges(onDisk.Files.Site(), wanted.Files.Site()),
	)
	if len(found) == 0 || l.NewSettings {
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
		_, node.Labels = nodeconf.SplitSwitch(node.Labels)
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
		old[partition.Name] = describePartition(partition)
	}
	for _, partition := range after {
		change := report.Change{Op: "change", Kind: "partition", Name: partition.Name, Detail: describePartition(partition)}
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

func describePartition(partition membership.LayoutPartition) string {
	line := fmt.Sprintf("Nodes=%s State=%s", hostlist.Compress(partition.Nodes), partition.State)
	if partition.Default {
		line += " Default=YES"
	}
	return strings.TrimSpace(line + " " + partition.Parameters)
}

func fileChanges(before, after sitefiles.Files) (found []report.Change) {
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
