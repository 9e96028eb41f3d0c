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
	// otherNodes holds the nodes that the site has not placed. Slurm starts no job on a node that is below no switch.
	otherNodes = "muster-other"
	// ownRoot joins the switches that the site has not.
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
		} else if record[0].Is(blockKind) {
			t.kind = blockKind
		}
		t.order = append(t.order, name)
		t.children[name] = expand(record, "Switches")
		t.rest[name], _ = record[1:].Without("Nodes", "Switches").Line()
		for _, node := range expand(record, "Nodes") {
			leavesOf[strings.ToLower(node)] = append(leavesOf[strings.ToLower(node)], name)
		}
	}
	tops := t.tops()
	for _, node := range nodes {
		for _, leaf := range t.leaves(node, leavesOf) {
			if _, listed := t.rest[leaf]; !listed {
				t.order = append(t.order, leaf)
				t.rest[leaf] = ""
			}
			t.nodes[leaf] = append(t.nodes[leaf], node.Name)
		}
	}
	// If the site's switches form one tree, a job may span the added ones too. Several trees are meant to be apart.
	if all := t.tops(); t.kind == switchKind && len(tops) <= 1 && len(all) > 1 {
		t.order = append(t.order, ownRoot)
		t.children[ownRoot] = all
	}
	return t
}

// leaves returns the switches that a node hangs from. Its own setting comes before the file's.
func (t *topology) leaves(node membership.LayoutNode, leavesOf map[string][]string) []string {
	if name, _ := nodeconf.SplitSwitch(node.Labels); name != "" && len(t.children[name]) == 0 && name != ownRoot {
		return []string{name}
	}
	for _, name := range []string{node.Name, node.Hostname, "all"} {
		if leaves := slices.Compact(slices.Clone(leavesOf[strings.ToLower(name)])); len(leaves) > 0 && t.kind == blockKind {
			return leaves[:1]
		} else if len(leaves) > 0 {
			return leaves
		}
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

// text leaves out each switch that has no node below it, which Slurm would refuse.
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
			below = "Switches=" + hostlist.Compress(slices.DeleteFunc(slices.Clone(t.children[name]), func(child string) bool { return !isFilled(child) }))
		}
		if isFilled(name) {
			text.WriteString(strings.TrimSpace(t.kind+"="+name+" "+below+" "+t.rest[name]) + "\n")
		}
	}
	return text.String() + t.sizes
}
