package membership

import (
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// picker finds the nodes of each partition.
type picker struct {
	nodes        []*node
	applications []PartitionSpec
	// byName and byFeature are made for the first partition that needs them.
	byName, byFeature map[string][]*node
}

// pick returns a partition's nodes in order, and the terms of its selector that match none.
func (k *picker) pick(part *partition) (nodes []*node, unmatched []string) {
	spec := part.record.Spec
	everything := spec.Site && strings.EqualFold(spec.Selector, "ALL")
	selected := map[*node]bool{}
	if spec.Site && !everything {
		unmatched = k.match(spec, selected)
	}
	for _, n := range k.nodes {
		// A site may give its own partition the name of an application that has none.
		own := n.record.Partition == part.name && (!spec.Site || !n.record.SiteOnly)
		if everything || own || selected[n] {
			nodes = append(nodes, n)
		}
	}
	if part.spec == nil {
		return nodes, nil
	}
	return nodes, unmatched
}

func (k *picker) match(spec PartitionSpec, selected map[*node]bool) (unmatched []string) {
	k.index()
	take := func(nodes []*node) {
		for _, n := range nodes {
			selected[n] = true
		}
	}
	// A selector that cannot be read selects nothing, which costs no job.
	for _, term := range hostlist.Split(spec.Selector) {
		names, _ := hostlist.Expand(strings.ToLower(term))
		found := false
		for _, name := range names {
			take(k.byName[name])
			_, known := k.byName[name]
			found = found || known
		}
		if !found {
			unmatched = append(unmatched, term)
		}
	}
	for _, feature := range strings.FieldsFunc(spec.Features, func(r rune) bool { return r == ',' }) {
		nodes, found := k.byFeature[feature]
		take(nodes)
		if !found {
			unmatched = append(unmatched, "Feature="+feature)
		}
	}
	return unmatched
}

// index builds the maps once. If a name is ambiguous, a node's name wins over a hostname, and a hostname over an application.
func (k *picker) index() {
	if k.byName != nil {
		return
	}
	k.byName = make(map[string][]*node, 3*len(k.nodes))
	k.byFeature = map[string][]*node{}
	for _, spec := range k.applications {
		if !spec.Site {
			k.byName[spec.Name] = nil
		}
	}
	for _, n := range k.nodes {
		if n.record.Phase != PhaseForeign {
			k.byName[n.record.Partition] = append(k.byName[n.record.Partition], n)
		}
		for label := range strings.FieldsSeq(n.record.Definition.Labels) {
			if features, found := strings.CutPrefix(label, "Features="); found {
				for feature := range strings.SplitSeq(features, ",") {
					k.byFeature[feature] = append(k.byFeature[feature], n)
				}
			}
		}
	}
	for i, n := range k.nodes {
		k.byName[n.record.Unit] = k.nodes[i : i+1]
		k.byName[strings.ToLower(n.record.Definition.Hostname)] = k.nodes[i : i+1]
	}
	for i, n := range k.nodes {
		k.byName[strings.ToLower(n.name)] = k.nodes[i : i+1]
	}
}
