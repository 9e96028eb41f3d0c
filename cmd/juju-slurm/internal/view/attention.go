package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

const (
	// fewItems is how many of each kind are shown unless all are asked for.
	fewItems   = 3
	labelWidth = 11
)

// attention lists the problems that an operator may have to act on.
func attention(s Screen, snapshot *cluster.Snapshot, now time.Time, all bool) []string {
	plan := snapshot.Plan
	var silent, stranded, aside, lost []string
	if plan.SlurmError != "" {
		silent = []string{"States and jobs are unknown: " + plan.SlurmError}
	}
	for _, job := range plan.Stranded {
		stranded = append(stranded, describeJob(job, now)+" is stuck, for no node fits it")
	}
	for _, c := range plan.SetAside {
		aside = append(aside, withRemedy(c.Subject+": "+c.Problem, c.Remedy))
	}
	if nodes := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return n.Lost }); len(nodes) > 0 {
		lost = []string{"Juju has lost the agent of " + words.Names(cluster.UnitNames(nodes))}
	}
	var lines []string
	for _, kind := range []struct {
		label  string
		colour colour
		items  []string
	}{
		{"No Slurm", red, silent},
		{"Blocked", yellow, blocked(snapshot, now, all)},
		{"Stranded", red, stranded},
		{"Set aside", red, aside},
		{"Problem", red, plan.Problems},
		{"Lost", red, lost},
	} {
		items := kind.items
		if len(items) > fewItems+1 && !all {
			items = append(slices.Clone(items[:fewItems]), fmt.Sprintf("and %d more; --all shows them", len(items)-fewItems))
		}
		for _, item := range items {
			lines = append(lines, hang(s.paint(kind.colour, pad(kind.label, labelWidth)), labelWidth, item, s.width())...)
		}
	}
	return lines
}

func withRemedy(text, remedy string) string {
	if remedy == "" {
		return text
	}
	return text + "; " + remedy
}

// blocked describes what holds up each partition and node. Nodes with the same blocker share a line.
func blocked(snapshot *cluster.Snapshot, now time.Time, all bool) []string {
	var items, descriptions []string
	for _, partition := range snapshot.Plan.Partitions {
		for _, description := range Blockers(partition.Blocked, now, all) {
			items = append(items, "partition "+partition.Name+" waits for "+description)
		}
	}
	nodes := map[string][]string{}
	for _, node := range snapshot.Nodes {
		for _, description := range Blockers(node.Blocked, now, all) {
			if nodes[description] == nil {
				descriptions = append(descriptions, description)
			}
			nodes[description] = append(nodes[description], node.Name)
		}
	}
	for _, description := range descriptions {
		verb := " waits for "
		if len(nodes[description]) > 1 {
			verb = " wait for "
		}
		items = append(items, words.Names(nodes[description])+verb+description)
	}
	return items
}

// Blockers describes blockers with the way out: all, or the first and the number of others.
func Blockers(b report.Blocked, now time.Time, all bool) []string {
	var descriptions []string
	for i, blocker := range b.Blockers {
		var description string
		switch {
		case blocker.Job != nil:
			description = describeJob(*blocker.Job, now)
		case blocker.Reservation != nil && blocker.Reservation.End.IsZero():
			description = "reservation " + blocker.Reservation.Name
		case blocker.Reservation != nil:
			description = fmt.Sprintf("reservation %s (until %s)", blocker.Reservation.Name, When(blocker.Reservation.End, now))
		}
		left := len(b.Blockers) - 1 - i
		last := !all || left == 0
		if more := left + b.MoreBlockers; last && more > 0 {
			description += fmt.Sprintf(" and %d more", more)
		}
		descriptions = append(descriptions, withRemedy(description, blocker.Remedy))
		if last {
			break
		}
	}
	return descriptions
}

func describeJob(job report.Job, now time.Time) string {
	facts := job.User + ", " + strings.ToLower(job.State)
	if job.End.After(now) {
		facts += " until " + When(job.End, now)
	}
	return fmt.Sprintf("job %s (%s)", job.ID, facts)
}
