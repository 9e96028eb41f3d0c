package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// manyRows is the number of rows beyond which nodes that differ only in their reason share one.
const manyRows = 10

// likeness is what the nodes of one row have in common.
type likeness struct{ application, phase, state, holder, reason string }

type group struct {
	likeness
	nodes []cluster.Node
}

// reasonOf returns whose the reason is, and its text. Slurm keeps old text on a node in service.
func reasonOf(n cluster.Node) (holder, reason string) {
	switch {
	case n.Holder == "muster":
		return n.Holder, strings.TrimPrefix(n.Reason, "muster: ")
	case n.Holder != "" && n.Cause != "":
		return n.Holder, n.Reason + " (and muster: " + n.Cause + ")"
	case n.Holder != "":
		return n.Holder, n.Reason
	case n.Spared:
		return "unhealthy", n.Unhealthy + " (spared by health-drain-limit)"
	}
	return "", ""
}

// fold groups the nodes that are alike. If coarse, it ignores the details of their reasons.
func fold(nodes []cluster.Node, coarse bool) []group {
	var groups []group
	index := map[likeness]int{}
	for _, node := range nodes {
		like := likeness{application: node.Application(), phase: node.Phase, state: node.State}
		like.holder, like.reason = reasonOf(node)
		if coarse {
			like.reason, _, _ = strings.Cut(like.reason, ":")
			if like.holder != "muster" {
				like.reason = ""
			}
		}
		if _, exists := index[like]; !exists {
			index[like] = len(groups)
			groups = append(groups, group{likeness: like})
		}
		groups[index[like]].nodes = append(groups[index[like]].nodes, node)
	}
	return groups
}

func (g group) jobs() string {
	byJobs := func(a, b cluster.Node) int { return a.Jobs - b.Jobs }
	least := slices.MinFunc(g.nodes, byJobs).Jobs
	most := slices.MaxFunc(g.nodes, byJobs).Jobs
	if least == most {
		return fmt.Sprint(least)
	}
	return fmt.Sprintf("%d-%d", least, most)
}

// why returns the first reason, and the number of others if the row was folded coarsely.
func (g group) why() (first, others string) {
	holder, reason := reasonOf(g.nodes[0])
	if holder == "" {
		return "", ""
	}
	distinct := map[string]bool{}
	for _, node := range g.nodes {
		_, reason := reasonOf(node)
		distinct[reason] = true
	}
	if len(distinct) > 1 {
		others = " (+" + words.Count(len(distinct)-1, "other") + ")"
	}
	return clean(holder + ": " + reason), others
}

func stateCell(n cluster.Node) cell {
	c := cell{text: strings.NewReplacer("not_responding", "silent", "allocated", "alloc").Replace(strings.ToLower(clean(n.State)))}
	switch {
	case n.State == "":
		c.text = "-"
	case !n.Responding || n.HasState("DOWN"):
		c.colour = red
	case !n.InService:
		c.colour = yellow
	}
	return c
}

func (v Status) nodes(s Screen) []string {
	if len(v.Nodes) == 0 {
		return []string{"No nodes: integrate a muster-slurmd application with the controller."}
	}
	groups := fold(v.Nodes, false)
	shortened := false
	if len(groups) > manyRows && !v.All {
		coarse := fold(v.Nodes, true)
		shortened = len(coarse) < len(groups)
		groups = coarse
	}
	rows := [][]cell{{{}, {}, {text: "Count", right: true}, {text: "Phase"}, {text: "State"}, {text: "Jobs", right: true}}}
	for _, g := range groups {
		jobs := g.jobs()
		if v.Snapshot.Plan.SlurmError != "" {
			jobs = "?"
		}
		rows = append(rows, []cell{{}, {}, {text: fmt.Sprint(len(g.nodes)), right: true}, {text: g.phase}, stateCell(g.nodes[0]), {text: jobs, right: true}})
	}
	// The two lists share what the other columns leave.
	_, fixed := s.table(rows)
	limit := max(12, (s.width()-fixed)/2)
	rows[0][0].text = "Nodes"
	rows[0][1].text = "Units"
	wholeLists := make([]string, len(groups))
	for i, g := range groups {
		names := hostlist.Compress(cluster.Names(g.nodes))
		rows[i+1][0].text = cut(names, limit)
		rows[i+1][1].text = cut(cmp.Or(hostlist.Compress(cluster.UnitNames(g.nodes)), "-"), limit)
		if rows[i+1][0].text != names {
			wholeLists[i] = names
			shortened = true
		}
	}
	table, used := s.table(rows)
	room := s.width() - used - len(gutter)

	lines := []string{table[0]}
	for i, g := range groups {
		first, others := g.why()
		switch line := table[i+1]; {
		case first == "":
			lines = append(lines, line)
		case columns(first+others) <= room:
			lines[0] = table[0] + gutter + s.paint(bold, "Reason")
			lines = append(lines, line+gutter+first+others)
		case v.All:
			lines = append(lines, line)
			lines = append(lines, hang("    ", 4, first, s.width())...)
		default:
			short := cut(first, s.width()-4-len(others))
			lines = append(lines, line, "    "+short+others)
			shortened = shortened || short != first
		}
		if v.All && wholeLists[i] != "" {
			lines = append(lines, hang("    nodes: ", 11, wholeLists[i], s.width())...)
		}
	}
	if shortened && !v.All {
		lines = append(lines, s.paint(faint, "Shortened to fit; --all shows everything."))
	}
	return lines
}
