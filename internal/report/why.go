package report

import (
	"fmt"
	"strings"
	"time"
)

// WhyVersion is the version of the JSON of the why action.
const WhyVersion = 1

// Outlook is where a job stands, or what an [Obstacle] means for it.
type Outlook string

// The outlooks. An obstacle has one of the first three.
const (
	// Waits means that nobody has to do anything.
	Waits Outlook = "waits"
	// Unknown means that the facts do not tell whether somebody has to.
	Unknown Outlook = "unknown"
	// Never means that the job cannot start, or go on, until somebody acts.
	Never   Outlook = "never"
	Running Outlook = "running"
	Ended   Outlook = "ended"
)

// Why is the JSON of the why action. No text in it has a character that could control a terminal.
type Why struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	// Summary counts the tasks of an array, or the components of a heterogeneous job. It is empty for one job.
	Summary string `json:"summary,omitempty"`
	// Parts has one entry for a job. Tasks of an array that stand alike share one.
	Parts []JobPart `json:"parts"`
	// Omitted counts the tasks that Parts leaves out.
	Omitted int `json:"omitted,omitempty"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// JobPart is a job, or some tasks of an array.
type JobPart struct {
	ID      string `json:"id"`
	Tasks   int    `json:"tasks"`
	Name    string `json:"name,omitempty"`
	User    string `json:"user,omitempty"`
	Account string `json:"account,omitempty"`
	// State and Reason are Slurm's.
	State   string  `json:"state,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Outlook Outlook `json:"outlook"`
	// Answer is one sentence.
	Answer    string     `json:"answer"`
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	Places    []Place    `json:"places,omitempty"`
	// ExpectedStart is Slurm's estimate. NotBefore is when the last obstacle that has a time passes.
	ExpectedStart time.Time `json:"expected-start,omitzero"`
	NotBefore     time.Time `json:"not-before,omitzero"`
	// Nodes is a hostlist. End is the latest end of a job that runs.
	Nodes string    `json:"nodes,omitempty"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// ExitCode and Signal are 0 until the job has ended.
	ExitCode int `json:"exit-code,omitempty"`
	Signal   int `json:"signal,omitempty"`
	// Earlier is what has happened to the job before, such as its requeues, the oldest first.
	Earlier []JobEvent `json:"earlier,omitempty"`
}

// Obstacle is one thing that keeps a job from starting.
type Obstacle struct {
	// Partition is set if the job may use several, and the obstacle is in this one.
	Partition string  `json:"partition,omitempty"`
	Text      string  `json:"text"`
	Outlook   Outlook `json:"outlook"`
	// Until is when it passes, if that is known.
	Until time.Time `json:"until,omitzero"`
	// Remedies are ways to remove it. Any one will do.
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Remedy is something that a person can do.
type Remedy struct {
	Text string `json:"text"`
	// Commands are for a shell, in order. A word in capitals stands for a value to choose.
	Commands []string `json:"commands,omitempty"`
}

// Place is a job's position among the jobs that are ready to start in a partition. The first has 1.
type Place struct {
	Partition string `json:"partition"`
	Position  int    `json:"position"`
	Of        int    `json:"of"`
}

// JobEvent is something that has happened to a job. Time is zero if it is not known.
type JobEvent struct {
	Time time.Time `json:"time,omitzero"`
	Text string    `json:"text"`
}

// WhyLine is a line of the answer, before it is wrapped.
type WhyLine struct {
	// Lead is the indentation, with any bullet.
	Lead, Text string
	// Outlook is set on the line that gives a part's answer.
	Outlook Outlook
	// IsCommand is set on a line that must stay whole, to be pasted.
	IsCommand bool
}

// Lines lays the answer out. when words a time.
func (w Why) Lines(when func(time.Time) string) (lines []WhyLine) {
	paragraph := func(added ...WhyLine) {
		if len(lines) > 0 {
			lines = append(lines, WhyLine{})
		}
		lines = append(lines, added...)
	}
	if w.Summary != "" {
		paragraph(WhyLine{Text: w.Summary})
	}
	for _, part := range w.Parts {
		paragraph(part.lines(when)...)
	}
	if w.Omitted > 0 {
		paragraph(WhyLine{Text: fmt.Sprintf("Tasks left out: %d. Name some to see them.", w.Omitted)})
	}
	for _, note := range w.Notes {
		paragraph(WhyLine{Text: note})
	}
	return lines
}

// Text is the answer with its times in UTC.
func (w Why) Text() string {
	var lines []string
	for _, line := range w.Lines(func(t time.Time) string { return t.UTC().Format(time.RFC3339) }) {
		lines = append(lines, line.Lead+line.Text)
	}
	return strings.Join(lines, "\n")
}

func (p JobPart) lines(when func(time.Time) string) []WhyLine {
	lines := []WhyLine{{Text: p.Answer, Outlook: p.Outlook}}
	for _, obstacle := range p.Obstacles {
		lines = append(lines, obstacle.lines(when)...)
	}
	say := func(format string, args ...any) {
		lines = append(lines, WhyLine{Lead: "  ", Text: fmt.Sprintf(format, args...)})
	}
	for _, place := range p.Places {
		say("Place in %s: %d of %d.", place.Partition, place.Position, place.Of)
	}
	for _, moment := range p.moments() {
		if !moment.Time.IsZero() {
			say("%s %s.", moment.Text, when(moment.Time))
		}
	}
	if p.Outlook == Waits && p.ExpectedStart.IsZero() && p.NotBefore.IsZero() {
		say("Expected start: Slurm has no estimate.")
	}
	for _, event := range p.Earlier {
		if event.Time.IsZero() {
			say("Earlier: %s", event.Text)
		} else {
			say("Earlier, %s: %s", when(event.Time), event.Text)
		}
	}
	return lines
}

func (p JobPart) moments() []JobEvent {
	switch {
	case p.Outlook == Ended:
		return []JobEvent{{p.Start, "Started:"}, {p.End, "Ended:"}}
	case !p.Start.IsZero():
		return []JobEvent{{p.Start, "Started:"}, {p.End, "Ends by:"}}
	case !p.ExpectedStart.IsZero():
		return []JobEvent{{p.ExpectedStart, "Expected start:"}}
	}
	return []JobEvent{{p.NotBefore, "Expected start: not before"}}
}

func (o Obstacle) lines(when func(time.Time) string) []WhyLine {
	text := o.Text
	if o.Partition != "" {
		text = "In " + o.Partition + ": " + text
	}
	if !o.Until.IsZero() {
		text += " That passes at " + when(o.Until) + "."
	}
	lines := []WhyLine{{Lead: "  - ", Text: text}}
	for i, remedy := range o.Remedies {
		label := "To fix: "
		if i > 0 {
			label = "Or: "
		}
		lines = append(lines, WhyLine{Lead: "    ", Text: label + remedy.Text})
		for _, command := range remedy.Commands {
			lines = append(lines, WhyLine{Lead: "        ", Text: command, IsCommand: true})
		}
	}
	return lines
}
