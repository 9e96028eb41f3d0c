package conffile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	header = "# Written by Muster; changes are lost. Use `juju config`.\n"
	// byHostnameNote begins the comment that keeps [membership.LayoutNode.ByHostname].
	byHostnameNote = "# Nodes of units, named after their machines: "
	// nodesPerLine keeps lines readable. Every client parses the file, at a cost for each line.
	nodesPerLine = 500
)

// Source is what the files are rendered from.
type Source struct {
	Values
	Controller Controller
	Layout     membership.Layout
	// Key is the content of the key file. It goes only into the [IDs], so that a new key is loaded.
	Key []byte
	// KeptGresTypes is a list of types that stay in GresTypes even if no node has them.
	KeptGresTypes string
}

// Render returns the files, and the IDs that are written in them.
func (s Source) Render() (Files, IDs, error) {
	s.Layout = s.Layout.WithSpares()
	globals := s.Globals(s.Controller)
	shapes := shapesOf(s.Layout.Nodes)
	if types := scalar.MergeLists(gresTypes(shapes, s.KeptGresTypes), globals.Get("GresTypes")); types != "" {
		globals = globals.With("GresTypes", types)
	}
	site, globals := s.withTopology(globals)
	cgroup, err := s.CgroupKeys(s.Controller).Lines()
	if err != nil {
		return Files{}, IDs{}, fmt.Errorf("cannot write cgroup.conf: %w", err)
	}
	untagged, err := globals.Lines()
	if err != nil {
		return Files{}, IDs{}, fmt.Errorf("cannot write slurm.conf: %w", err)
	}
	scripts := s.LaunchedScripts()
	ids := IDs{Layout: s.Layout.ID(), Settings: Digest(untagged+scripts+Files{}.WithSite(s.Site.Value)[siteFiles], cgroup, string(s.Key)+s.TokenKey+s.Restored)}
	tags := "," + layoutTag + ids.Layout + "," + settingsTag + ids.Settings
	globals = globals.With("SlurmctldParameters", globals.Get("SlurmctldParameters")+tags)
	tagged, err := globals.Lines()
	return Files{
		SlurmConf:  header + tagged + "\n" + byHostnameLine(s.Layout.Nodes) + nodeLines(shapes) + partitionLines(s.Layout.Partitions, shapes, globals) + scripts,
		CgroupConf: header + cgroup,
		GresConf:   header + gresLines(s.Layout.Nodes),
	}.WithSite(site), ids, err
}

// shape is the nodes that differ only in name and address.
type shape struct {
	text   string
	params slurmconf.Params
	nodes  []*membership.LayoutNode
}

func shapesOf(nodes []membership.LayoutNode) (shapes []*shape) {
	byKeys := map[[2]string]*shape{}
	for i := range nodes {
		_, labels := nodeconf.SplitSwitch(nodes[i].Labels)
		keys := [2]string{nodes[i].Resources, labels}
		s := byKeys[keys]
		if s == nil {
			s = &shape{text: strings.TrimSpace(keys[0] + " " + keys[1])}
			s.params = parseLine(s.text)
			byKeys[keys] = s
			shapes = append(shapes, s)
		}
		s.nodes = append(s.nodes, &nodes[i])
	}
	return shapes
}

// parseLine reads text that has been checked before.
func parseLine(text string) slurmconf.Params {
	records, _ := slurmconf.Parse(text)
	return slices.Concat(records...)
}

func byHostnameLine(nodes []membership.LayoutNode) string {
	var names []string
	for i := range nodes {
		if nodes[i].ByHostname {
			names = append(names, nodes[i].Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return byHostnameNote + hostlist.Compress(names) + "\n"
}

func nodeLines(shapes []*shape) string {
	var text strings.Builder
	for _, s := range shapes {
		text.Grow(len(s.nodes) * (len(s.nodes[0].Hostname) + len(s.nodes[0].Address) + 12))
		for nodes := range slices.Chunk(s.nodes, nodesPerLine) {
			names := make([]string, len(nodes))
			hostnames := make([]string, len(nodes))
			addresses := make([]string, len(nodes))
			for i, node := range nodes {
				names[i] = node.Name
				hostnames[i] = node.Hostname
				addresses[i] = node.Address
			}
			_, _ = fmt.Fprintf(&text, "NodeName=%s NodeHostname=%s NodeAddr=%s %s\n",
				inOrder(names), strings.Join(hostnames, ","), strings.Join(addresses, ","), s.text)
		}
	}
	return text.String()
}

// inOrder compresses names unless that would reorder them, for Slurm pairs a line's lists by position.
func inOrder(names []string) string {
	list := hostlist.Compress(names)
	if expanded, err := hostlist.Expand(list); err == nil && slices.Equal(expanded, names) {
		return list
	}
	return strings.Join(names, ",")
}

func partitionLines(partitions []membership.LayoutPartition, shapes []*shape, globals slurmconf.Params) string {
	shares := sharesOf(shapes)
	var text strings.Builder
	for _, partition := range partitions {
		line := "PartitionName=" + partition.Name
		if len(partition.Nodes) > 0 {
			line += " Nodes=" + hostlist.Compress(partition.Nodes)
		}
		line += " State=" + string(partition.State)
		if partition.Default {
			line += " Default=YES"
		}
		if share := shares.least(partition.Nodes, globals, parseLine(partition.Parameters)); share != "" {
			line += " DefMemPerCPU=" + share
		}
		text.WriteString(strings.TrimSpace(line+" "+partition.Parameters) + "\n")
	}
	return text.String()
}

func gresTypes(shapes []*shape, kept string) string {
	types := strings.FieldsFunc(kept, func(r rune) bool { return r == ',' })
	for _, shape := range shapes {
		resources, _ := nodeconf.ParseGres(shape.params.Get("Gres"))
		for _, resource := range resources {
			types = append(types, resource.Name)
		}
	}
	slices.Sort(types)
	return strings.Join(slices.Compact(types), ",")
}

func gresLines(nodes []membership.LayoutNode) string {
	var order []string
	names := map[string][]string{}
	for _, node := range nodes {
		if lines := strings.Join(node.Gres, "\n"); lines != "" {
			if names[lines] == nil {
				order = append(order, lines)
			}
			names[lines] = append(names[lines], node.Name)
		}
	}
	var text strings.Builder
	for _, lines := range order {
		prefix := "NodeName=" + hostlist.Compress(names[lines]) + " "
		text.WriteString(prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix) + "\n")
	}
	return text.String()
}
