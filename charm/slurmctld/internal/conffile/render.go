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
	// byHostnameNote begins the comment in slurm.conf that lists the nodes with [membership.LayoutNode.ByHostname]
	// set.
	byHostnameNote = "# Nodes of units, named after their machines: "
	// nodesPerLine is a compromise: short lines are easier to read, but each line adds to the time that every client
	// takes to parse the file.
	nodesPerLine = 500
)

// Source is what the files are rendered from.
type Source struct {
	Values
	Controller Controller
	Layout     membership.Layout
	// Key is the content of the key file. It is not written to the files, but changes their [IDs], so that a new key
	// makes slurmctld load them again.
	Key []byte
	// KeptGresTypes lists types, with commas between them, that stay in GresTypes even if no node has them.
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
	siteText := Files{}.WithSite(s.Site.Value)[siteFiles]
	ids := IDs{
		Layout:   s.Layout.ID(),
		Settings: Digest(untagged+scripts+siteText, cgroup, string(s.Key)+s.TokenKey+s.Restored+s.Accounts.Reloaded),
	}
	tags := "," + layoutTag + ids.Layout + "," + settingsTag + ids.Settings
	globals = globals.With("SlurmctldParameters", globals.Get("SlurmctldParameters")+tags)
	tagged, err := globals.Lines()
	nodes := byHostnameLine(s.Layout.Nodes) + nodeLines(shapes)
	partitions := partitionLines(s.Layout.Partitions, shapes, globals)
	files := Files{
		SlurmConf:  header + tagged + "\n" + nodes + partitions + scripts,
		CgroupConf: header + cgroup,
		GresConf:   header + gresLines(s.Layout.Nodes),
	}
	return files.WithSite(site), ids, err
}

// shape is a group of nodes with the same resources and labels, which can share a line of slurm.conf.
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

// parseLine parses text that is known to be valid.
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

// inOrder returns names as a host list, compressed unless that would reorder them. Slurm pairs NodeName with
// NodeHostname and NodeAddr by position.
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
