package view

import (
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// Plan lays out the controller's next pass: its steps in order, its changes as a diff, and what holds it back.
func Plan(s Screen, snapshot *cluster.Snapshot, now time.Time) []string {
	plan := snapshot.Plan
	steps := s.titled("Steps", s.steps(plan.DueSteps(), blue))
	changes := s.titled("Changes to slurm.conf", s.changes(plan.Changes))
	if len(steps)+len(changes) == 0 {
		steps = []string{"The next pass changes nothing."}
	}
	routine := s.titled("Every pass also", s.steps(plan.RoutineSteps(), faint))
	return paragraphs(steps, changes, attention(s, snapshot, now, true), routine)
}

func (s Screen) steps(steps []report.PassStep, c colour) (lines []string) {
	for _, step := range steps {
		lines = append(lines, s.item(">", c, step.String())...)
	}
	return lines
}

func (s Screen) changes(changes []report.Change) (lines []string) {
	for _, change := range changes {
		text := clean(change.Kind + " " + change.Name)
		if change.Detail != "" {
			text += ": " + change.Detail
		}
		switch change.Op {
		case "add":
			lines = append(lines, s.item("+", green, text)...)
		case "remove":
			lines = append(lines, s.item("-", red, text)...)
		default:
			lines = append(lines, s.item("~", yellow, text)...)
		}
	}
	return lines
}

// item wraps a text beside its sign.
func (s Screen) item(sign string, c colour, text string) (lines []string) {
	for _, line := range hang(sign+" ", 2, text, s.width()) {
		lines = append(lines, s.paint(c, line))
	}
	return lines
}

// titled puts a title above lines, if there are any.
func (s Screen) titled(title string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return append([]string{s.paint(bold, title)}, lines...)
}
