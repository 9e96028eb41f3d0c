package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
)

// History lists events, with their times in now's zone.
func History(s Screen, history report.History, now time.Time) (lines []string) {
	if note := history.Note(); note != "" {
		lines = append(lines, note)
	}
	rows := [][]cell{{{text: "Time"}, {text: "Event"}, {text: "Of"}}}
	causes := []string{s.paint(bold, "Cause")}
	for _, event := range history.Events {
		when := event.Time.In(now.Location()).Format(time.DateTime)
		rows = append(rows, []cell{{text: when}, {text: clean(string(event.Kind))}, {text: cut(clean(cmp.Or(event.Subject(), "cluster")), 24)}})
		causes = append(causes, clean(event.Why()))
	}
	if len(history.Events) == 0 {
		return lines
	}
	return append(lines, s.withTexts(rows, causes)...)
}

// withTexts is a table with one more column, which wraps on a terminal.
func (s Screen) withTexts(rows [][]cell, texts []string) (lines []string) {
	table, used := s.table(rows)
	for i, line := range table {
		if indent := used + len(gutter); s.Terminal && i > 0 {
			lines = append(lines, hang(line+gutter, indent, texts[i], max(s.width(), indent+minWidth/2))...)
		} else {
			lines = append(lines, strings.TrimRight(line+gutter+texts[i], " "))
		}
	}
	return lines
}
