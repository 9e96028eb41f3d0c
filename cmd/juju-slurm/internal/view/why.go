package view

import (
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
)

var outlookColours = map[report.Outlook]colour{report.Never: red, report.Unknown: yellow, report.Waits: bold, report.Running: bold, report.Ended: bold}

// Why lays out the answer about a job, with its times in now's zone. A terminal gets all but the commands wrapped.
func Why(s Screen, answer report.Why, now time.Time) (lines []string) {
	for _, line := range answer.Lines(func(t time.Time) string { return until(t, now) }) {
		laidOut := []string{line.Lead + clean(line.Text)}
		if s.Terminal && !line.IsCommand {
			laidOut = hang(line.Lead, len(line.Lead), line.Text, s.width())
		}
		for _, text := range laidOut {
			lines = append(lines, s.paint(outlookColours[line.Outlook], strings.TrimRight(text, " ")))
		}
	}
	return lines
}
