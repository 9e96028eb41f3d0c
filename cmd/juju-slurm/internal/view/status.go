package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Version is the version of the JSON and YAML that the plugin's own commands print.
const Version = 1

// Status is the view of a cluster, or of some of its nodes.
type Status struct {
	Snapshot *cluster.Snapshot
	Nodes    []cluster.Node
	Now      time.Time
	// All shortens and leaves out nothing.
	All bool
}

// Lines lays the status out for a screen.
func (v Status) Lines(s Screen) []string {
	title := fmt.Sprintf("Model %s, controller %s, %s, at %s", v.Snapshot.Model, v.Snapshot.Controller,
		words.Count(len(v.Snapshot.Nodes), "node"), v.Now.Format(time.TimeOnly))
	lines := wrap(title, s.width())
	if control := v.Snapshot.Plan.Control(); control != "" {
		lines = append(lines, wrap(clean(control), s.width())...)
	}
	return paragraphs(lines, attention(s, v.Snapshot, v.Now, v.All), v.partitions(s), v.nodes(s))
}

// share is a kind of node in a partition's bar.
type share struct {
	word           string
	ascii, unicode string
	colour         colour
	has            func(cluster.Node) bool
}

// shares is in the order of the bar. A node belongs to the last one that has it.
func shares() []share {
	return []share{
		{"busy", "#", "█", blue, func(cluster.Node) bool { return true }},
		{"idle", "-", "░", green, func(n cluster.Node) bool { return !n.Busy }},
		{"draining", "~", "▒", yellow, func(n cluster.Node) bool { return !n.InService }},
		{"out", "x", "×", red, func(n cluster.Node) bool { return !n.InService && (!n.Busy || !n.Responding) }},
	}
}

func (v Status) partitions(s Screen) []string {
	if len(v.Snapshot.Plan.Partitions) == 0 {
		return nil
	}
	rows := [][]cell{{{text: "Partition"}, {text: "State"}, {text: "Nodes", right: true}}}
	kinds := shares()
	for _, kind := range kinds {
		rows[0] = append(rows[0], cell{text: strings.ToUpper(kind.word[:1]) + kind.word[1:], right: true})
	}
	var tallies [][]int
	for _, partition := range v.Snapshot.Plan.Partitions {
		name := partition.Name
		state := cell{text: cmp.Or(strings.ToLower(partition.State), "-")}
		if partition.Default {
			name += "*"
		}
		if partition.Closing {
			state.text = "closing"
		}
		if state.text != "up" {
			state.colour = yellow
		}
		total, tally := v.tally(partition, kinds)
		row := []cell{{text: cut(clean(name), 24)}, state, {text: fmt.Sprint(total), right: true}}
		for i, n := range tally {
			count := cell{text: fmt.Sprint(n), right: true}
			if v.Snapshot.Plan.SlurmError != "" {
				count.text = "?"
				tally[i] = 0
			} else if n > 0 {
				count.colour = kinds[i].colour
			}
			row = append(row, count)
		}
		rows = append(rows, row)
		tallies = append(tallies, tally)
	}
	lines, used := s.table(rows)
	for i, tally := range tallies {
		if bar := s.bar(kinds, tally, min(s.width()-used-2, 40)); bar != "" {
			lines[i+1] += "  " + bar
		}
	}
	return lines
}

func (v Status) tally(partition report.Partition, kinds []share) (total int, tally []int) {
	tally = make([]int, len(kinds))
	names, _ := hostlist.Expand(partition.Nodes) // A list that cannot be read shows as no nodes.
	for _, name := range names {
		node, _ := v.Snapshot.Node(name)
		for i, kind := range slices.Backward(kinds) {
			if kind.has(node) {
				tally[i]++
				break
			}
		}
	}
	return len(names), tally
}

// bar gives every kind that occurs at least one cell, so that one dead node in a thousand shows.
func (s Screen) bar(kinds []share, tally []int, length int) string {
	total := 0
	for _, n := range tally {
		total += n
	}
	if total == 0 || length < 2*len(kinds) {
		return ""
	}
	cells := make([]int, len(tally))
	left := length
	for i, n := range tally {
		if n > 0 {
			cells[i] = max(1, n*length/total)
		}
		left -= cells[i]
	}
	cells[slices.Index(tally, slices.Max(tally))] += left
	var bar strings.Builder
	for i, kind := range kinds {
		glyph := kind.ascii
		if s.Unicode {
			glyph = kind.unicode
		}
		bar.WriteString(s.paint(kind.colour, strings.Repeat(glyph, cells[i])))
	}
	return bar.String()
}

// Document returns the status for JSON or YAML.
func (v Status) Document() StatusDocument {
	plan := v.Snapshot.Plan
	document := StatusDocument{
		Version: Version, Model: v.Snapshot.Model, Controller: v.Snapshot.Controller, Time: plan.Time, SlurmError: plan.SlurmError,
		Problems: orEmpty(plan.Problems), SetAside: orEmpty(plan.SetAside), Stranded: orEmpty(plan.Stranded),
		Partitions: orEmpty(plan.Partitions), Nodes: []NodeDocument{},
	}
	for _, node := range v.Nodes {
		document.Nodes = append(document.Nodes, NodeDocument{Node: node.Node, AgentLost: node.Lost})
	}
	return document
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// StatusDocument is the status in JSON or YAML.
type StatusDocument struct {
	Version    int                    `json:"version"`
	Model      string                 `json:"model"`
	Controller string                 `json:"controller"`
	Time       time.Time              `json:"time"`
	SlurmError string                 `json:"slurm-error,omitempty"`
	Problems   []string               `json:"problems"`
	SetAside   []report.Contradiction `json:"set-aside"`
	Stranded   []report.Job           `json:"stranded"`
	Partitions []report.Partition     `json:"partitions"`
	Nodes      []NodeDocument         `json:"nodes"`
}

// NodeDocument is a node in a StatusDocument.
type NodeDocument struct {
	report.Node
	AgentLost bool `json:"agent-lost,omitempty"`
}
