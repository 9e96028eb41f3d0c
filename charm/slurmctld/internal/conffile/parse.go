package conffile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Parsed is the content of [Files], including lines that were added by hand. Layout leaves out the spare nodes; see
// [membership.IsSpare].
type Parsed struct {
	Files Files
	// Usable is unset if slurm.conf is missing or cannot be parsed.
	Usable bool
	Layout membership.Layout
	// Globals holds the keys of cgroup.conf too.
	Globals slurmconf.Params
}

// Parse reads the files.
func Parse(files Files) Parsed {
	parsed := Parsed{Files: files}
	records, err := slurmconf.Parse(files[SlurmConf])
	if err != nil || len(records) == 0 {
		return parsed
	}
	parsed.Usable = true
	gres := readGres(files[GresConf])
	var partitions []slurmconf.Params
	for _, record := range records {
		first := record[0]
		switch {
		case first.Is("NodeName", "PartitionName") && strings.EqualFold(first.Value, "DEFAULT"):
			// Such a line sets defaults, and defines no node or partition.
		case first.Is("NodeName"):
			parsed.Layout.Nodes = append(parsed.Layout.Nodes, readNodes(record, gres)...)
		case first.Is("PartitionName"):
			partitions = append(partitions, record)
		default:
			parsed.Globals = append(parsed.Globals, record...)
		}
	}
	slices.SortFunc(parsed.Layout.Nodes, func(a, b membership.LayoutNode) int { return hostlist.Compare(a.Name, b.Name) })
	markByHostname(parsed.Layout.Nodes, files[SlurmConf])
	shares := sharesOf(shapesOf(parsed.Layout.Nodes))
	for _, record := range partitions {
		parsed.Layout.Partitions = append(parsed.Layout.Partitions, readPartition(record, shares, parsed.Globals))
	}
	slices.SortFunc(parsed.Layout.Partitions, func(a, b membership.LayoutPartition) int { return cmp.Compare(a.Name, b.Name) })
	parsed.Layout.Nodes = slices.DeleteFunc(parsed.Layout.Nodes, func(n membership.LayoutNode) bool { return membership.IsSpare(n.Name) })
	parsed.Globals = append(parsed.Globals, parseLine(files[CgroupConf])...)
	return parsed
}

// markByHostname sets ByHostname on the nodes that the comment in slurm.conf lists. The nodes must be sorted by name.
func markByHostname(sorted []membership.LayoutNode, slurmConf string) {
	_, rest, _ := strings.Cut(slurmConf, "\n"+byHostnameNote)
	list, _, _ := strings.Cut(rest, "\n")
	names, _ := hostlist.Expand(strings.TrimSpace(list))
	byName := func(node membership.LayoutNode, name string) int { return hostlist.Compare(node.Name, name) }
	for _, name := range names {
		if at, found := slices.BinarySearchFunc(sorted, name, byName); found {
			sorted[at].ByHostname = true
		}
	}
}

func expand(params slurmconf.Params, key string) []string {
	names, _ := hostlist.Expand(params.Get(key))
	return names
}

func readNodes(record slurmconf.Params, gres map[string][]string) []membership.LayoutNode {
	names := expand(record, "NodeName")
	hostnames := expand(record, "NodeHostname")
	addresses := expand(record, "NodeAddr")
	// This cannot fail for keys that have just been parsed.
	resources, labels, _ := nodeconf.SplitParams(record.Without("NodeName", "NodeHostname", "NodeAddr"))
	at := func(list []string, i int) string {
		if len(list) == 0 {
			return ""
		}
		return list[min(i, len(list)-1)]
	}
	nodes := make([]membership.LayoutNode, len(names))
	for i, name := range names {
		hostname := cmp.Or(at(hostnames, i), name)
		nodes[i] = membership.LayoutNode{Name: name, Definition: membership.Definition{
			Hostname: hostname, Address: cmp.Or(at(addresses, i), hostname), Resources: resources, Labels: labels, Gres: gres[name],
		}}
	}
	return nodes
}

func readPartition(record slurmconf.Params, shares memoryShares, globals slurmconf.Params) membership.LayoutPartition {
	partition := membership.LayoutPartition{
		Name:    record[0].Value,
		State:   slurm.PartitionState(strings.ToUpper(cmp.Or(record.Get("State"), "UP"))),
		Default: strings.EqualFold(record.Get("Default"), "YES"),
		Nodes:   expand(record, "Nodes"),
	}
	slices.SortFunc(partition.Nodes, hostlist.Compare)
	// A DefMemPerCPU that Render would add is not one of the partition's own settings.
	if record.Get("DefMemPerCPU") == shares.least(partition.Nodes, globals, record.Without("DefMemPerCPU")) {
		record = record.Without("DefMemPerCPU")
	}
	partition.Nodes = slices.DeleteFunc(partition.Nodes, membership.IsSpare)
	partition.Parameters, _ = record.Without("PartitionName", "Nodes", "State", "Default").Sorted().Line()
	return partition
}

func readGres(text string) map[string][]string {
	lines := map[string][]string{}
	records, _ := slurmconf.Parse(text)
	for _, record := range records {
		line, _ := record.Without("NodeName").Line()
		for _, name := range expand(record, "NodeName") {
			lines[name] = append(lines[name], line)
		}
	}
	return lines
}

// WorkingAddress returns the address that slurm.conf gives this controller, unless Slurm cannot use it.
func (p Parsed) WorkingAddress(hostname string) netip.Addr {
	entries := p.Files.Entries()
	for _, entry := range entries {
		name, text, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
		address, _ := netip.ParseAddr(text)
		isThisController := name == hostname || len(entries) == 1
		isUsable := !address.Is6() || confpolicy.HasIPv6(p.Globals)
		if isThisController && isUsable {
			return address
		}
	}
	return netip.Addr{}
}
