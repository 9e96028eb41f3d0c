package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

const (
	// fewItems is how many of each kind are shown unless all are asked for.
	fewItems   = 3
	labelWidth = 11
)

// attention lists what will not, or not soon, mend itself.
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
		lost = []string{"Juju has lost the agent of " + List(cluster.UnitNames(nodes))}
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

// blocked describes what holds up each partition and node. Nodes with the same story share it.
func blocked(snapshot *cluster.Snapshot, now time.Time, all bool) []string {
	var items, stories []string
	for _, partition := range snapshot.Plan.Partitions {
		for _, story := range Blockers(partition.Blocked, now, all) {
			items = append(items, "partition "+partition.Name+" waits for "+story)
		}
	}
	nodes := map[string][]string{}
	for _, node := range snapshot.Nodes {
		for _, story := range Blockers(node.Blocked, now, all) {
			if nodes[story] == nil {
				stories = append(stories, story)
			}
			nodes[story] = append(nodes[story], node.Name)
		}
	}
	for _, story := range stories {
		verb := " waits for "
		if len(nodes[story]) > 1 {
			verb = " wait for "
		}
		items = append(items, List(nodes[story])+verb+story)
	}
	return items
}

// Blockers describes blockers with the way out: all, or the first and the number of others.
func Blockers(b report.Blocked, now time.Time, all bool) []string {
	var stories []string
	for i, blocker := range b.Blockers {
		var story string
		switch {
		case blocker.Job != nil:
			story = describeJob(*blocker.Job, now)
		case blocker.Reservation != nil && blocker.Reservation.End.IsZero():
			story = "reservation " + blocker.Reservation.Name
		case blocker.Reservation != nil:
			story = fmt.Sprintf("reservation %s (until %s)", blocker.Reservation.Name, When(blocker.Reservation.End, now))
		}
		left := len(b.Blockers) - 1 - i
		last := !all || left == 0
		if more := left + b.MoreBlockers; last && more > 0 {
			story += fmt.Sprintf(" and %d more", more)
		}
		stories = append(stories, withRemedy(story, blocker.Remedy))
		if last {
			break
		}
	}
	return stories
}

func describeJob(job report.Job, now time.Time) string {
	facts := job.User + ", " + strings.ToLower(job.State)
	if job.End.After(now) {
		facts += " until " + When(job.End, now)
	}
	return fmt.Sprintf("job %s (%s)", job.ID, facts)
}
