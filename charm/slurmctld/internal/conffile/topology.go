package conffile

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	switchKind = "SwitchName"
	blockKind  = "BlockName"
	// otherNodes is the switch for the nodes that the site has not placed. Slurm starts no job on a node without a
	// switch.
	otherNodes = "muster-other"
	// ownRoot is the switch that joins the switches added by the charm to the site's tree.
	ownRoot = "muster-root"
)

// topology is the site's switches or blocks, filled with the nodes that exist.
type topology struct {
	kind string
	// order lists the switches, those of the site's file first.
	order           []string
	nodes, children map[string][]string
	// rest holds the other keys of each switch's line, and sizes the line of BlockSizes.
	rest  map[string]string
	sizes string
}

func newTopology(records []slurmconf.Params, nodes []membership.LayoutNode) *topology {
	t := &topology{kind: switchKind, nodes: map[string][]string{}, children: map[string][]string{}, rest: map[string]string{}}
	leavesOf := map[string][]string{}
	for _, record := range records {
		name := record[0].Value
		if record[0].Is("BlockSizes") {
			t.sizes, _ = record.Lines()
			continue
		}
		if record[0].Is(blockKind) {
			t.kind = blockKind
		}
		t.order = append(t.order, name)
		t.children[name] = expand(record, "Switches")
		t.rest[name], _ = record[1:].Without("Nodes", "Switches").Line()
		for _, node := range expand(record, "Nodes") {
			leavesOf[strings.ToLower(node)] = append(leavesOf[strings.ToLower(node)], name)
		}
	}
	siteTops := t.tops()
	for _, node := range nodes {
		for _, leaf := range t.leaves(node, leavesOf) {
			if _, listed := t.rest[leaf]; !listed {
				t.order = append(t.order, leaf)
				t.rest[leaf] = ""
			}
			t.nodes[leaf] = append(t.nodes[leaf], node.Name)
		}
	}
	// If the site's switches form one tree, the added switches join it, so that a job can span all nodes. A site with
	// several trees wants them kept apart.
	allTops := t.tops()
	if t.kind == switchKind && len(siteTops) <= 1 && len(allTops) > 1 {
		t.order = append(t.order, ownRoot)
		t.children[ownRoot] = allTops
	}
	return t
}

// leaves returns the leaf switches of a node. The switch in the node's own settings wins over the site's file.
func (t *topology) leaves(node membership.LayoutNode, leavesOf map[string][]string) []string {
	own, _ := nodeconf.SplitSwitch(node.Labels)
	isLeaf := len(t.children[own]) == 0 && own != ownRoot
	if own != "" && isLeaf {
		return []string{own}
	}
	for _, name := range []string{node.Name, node.Hostname, "all"} {
		leaves := slices.Compact(slices.Clone(leavesOf[strings.ToLower(name)]))
		if len(leaves) == 0 {
			continue
		}
		// A node can be below several switches, but in only one block.
		if t.kind == blockKind {
			return leaves[:1]
		}
		return leaves
	}
	return []string{otherNodes}
}

// tops lists the switches that are below no other.
func (t *topology) tops() []string {
	below := map[string]bool{}
	for _, children := range t.children {
		for _, child := range children {
			below[child] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(t.order), func(name string) bool { return below[name] })
}

// text returns topology.conf. It leaves out each switch that has no node below it, which Slurm would refuse.
func (t *topology) text() string {
	filled := map[string]bool{}
	var isFilled func(name string) bool
	isFilled = func(name string) bool {
		if _, known := filled[name]; !known {
			filled[name] = len(t.nodes[name]) > 0 || slices.ContainsFunc(t.children[name], isFilled)
		}
		return filled[name]
	}
	var text strings.Builder
	for _, name := range t.order {
		below := "Nodes=" + hostlist.Compress(t.nodes[name])
		if len(t.nodes[name]) == 0 {
			children := slices.DeleteFunc(slices.Clone(t.children[name]), func(child string) bool { return !isFilled(child) })
			below = "Switches=" + hostlist.Compress(children)
		}
		if isFilled(name) {
			text.WriteString(strings.TrimSpace(t.kind+"="+name+" "+below+" "+t.rest[name]) + "\n")
		}
	}
	return text.String() + t.sizes
}
