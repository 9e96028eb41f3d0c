package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Text returns the plan for a person to read. Like nodes share a line.
func (p Plan) Text() string {
	var text strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			text.WriteString(title + ":\n  " + strings.Join(lines, "\n  ") + "\n")
		}
	}
	if p.SharedState != "" {
		section("Controllers", []string{p.Control(), "the state is in " + p.SharedState})
	}
	section("Problems", each(p.Problems, func(problem string) string { return strings.ReplaceAll(problem, " | ", "\n    ") }))
	section("Set aside", each(p.SetAside, func(c Contradiction) string { return c.Subject + ": " + c.Problem + "; " + c.Remedy }))
	section("Next pass", p.nextPass())
	section("Changes to slurm.conf", each(p.Changes, Change.text))
	section("Accounts", p.Accounts.lines())
	section("Partitions", p.partitionLines())
	section("Nodes", p.nodeLines())
	section("Stranded jobs (no node fits; retried when capacity changes)", each(p.Stranded, Job.text))
	section("Running", each(p.Running, Job.text))
	section("Every pass also", each(p.RoutineSteps(), PassStep.String))
	return text.String()
}

func each[T any](items []T, text func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = text(item)
	}
	return lines
}

func (p Plan) nextPass() []string {
	lines := each(p.DueSteps(), PassStep.String)
	if p.Load == nil && p.LoadWaits != "" {
		lines = append(lines, "slurm.conf is left to a later pass: "+p.LoadWaits)
	}
	if len(lines) == 0 && len(p.Changes) == 0 {
		return []string{"nothing to do"}
	}
	return lines
}

// DueSteps returns the steps of the next pass that are not routine.
func (p Plan) DueSteps() []PassStep {
	return slices.DeleteFunc(slices.Clone(p.NextPass), func(s PassStep) bool { return s.Routine })
}

// RoutineSteps returns the steps that every pass takes.
func (p Plan) RoutineSteps() []PassStep {
	return slices.DeleteFunc(slices.Clone(p.NextPass), func(s PassStep) bool { return !s.Routine })
}

// InWords returns the command as an entry of [Plan.NextPass].
func (s Step) InWords() PassStep {
	return PassStep{What: withDetail(s.Action+" "+s.Target, s.Detail), Why: s.Why}
}

// String returns the step and its reason on one line.
func (s PassStep) String() string {
	if s.Why == "" {
		return s.What
	}
	return s.What + ": " + s.Why
}

func (c Change) text() string { return withDetail(c.Op+" "+c.Kind+" "+c.Name, c.Detail) }

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + " (" + strings.Join(strings.Fields(detail), " ") + ")"
}

func (p Plan) partitionLines() []string {
	var lines []string
	for _, partition := range p.Partitions {
		line := partition.Name + ": " + partition.State
		if partition.Default {
			line += ", default"
		}
		if partition.Closing {
			line += ", closing"
		}
		lines = append(lines, line+", "+cmp.Or(partition.Nodes, "no nodes"))
		lines = append(lines, partition.lines()...)
	}
	return lines
}

func (p Plan) nodeLines() []string {
	var order []string
	names := map[string][]string{}
	for _, node := range p.Nodes {
		text := strings.Join(append([]string{node.text()}, node.lines()...), "\n  ")
		if names[text] == nil {
			order = append(order, text)
		}
		names[text] = append(names[text], node.Name)
	}
	return each(order, func(text string) string { return hostlist.Compress(names[text]) + ": " + text })
}

func (n Node) text() string {
	text := n.Phase + ", " + cmp.Or(n.State, "not seen in Slurm")
	if n.Holder != "" {
		text = withDetail(text+", held by "+n.Holder, n.Reason)
	}
	if n.Unconfigured {
		text += ", waits for node-configured"
	}
	if n.Unhealthy != "" {
		text = withDetail(text+", unhealthy", n.Unhealthy)
	}
	if n.Spared {
		text += ", kept in service by health-drain-limit"
	}
	return text
}

func (b Blocked) lines() []string {
	lines := each(b.Blockers, func(blocker Blocker) string {
		if blocker.Job != nil {
			return "  " + blocker.Job.text() + ": " + blocker.Remedy
		}
		return fmt.Sprintf("  reservation %s (%s): %s", blocker.Reservation.Name, end(blocker.Reservation.End), blocker.Remedy)
	})
	if b.MoreBlockers > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", b.MoreBlockers))
	}
	return lines
}

func (j Job) text() string {
	return fmt.Sprintf("job %s (%s, %s, %s)", j.ID, j.User, j.State, end(j.End))
}

func end(at time.Time) string {
	if at.IsZero() {
		return "no set end"
	}
	return "end " + at.UTC().Format("2006-01-02 15:04 MST")
}
