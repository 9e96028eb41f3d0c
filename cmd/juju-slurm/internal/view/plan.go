package view

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// Plan lays out the controller's next pass as a diff, in the order in which it would be done.
func Plan(s Screen, snapshot *cluster.Snapshot, now time.Time) []string {
	plan := snapshot.Plan
	var lines []string
	item := func(sign string, c colour, subject, detail string) {
		if detail != "" {
			subject += ": " + detail
		}
		for _, line := range hang(sign+" ", 2, subject, s.width()) {
			lines = append(lines, s.paint(c, line))
		}
	}
	steps := plan.AllSteps()
	if len(steps) > 0 {
		lines = append(lines, s.paint(bold, "Steps"))
	}
	for _, step := range steps {
		item(">", blue, step.What, step.Why)
	}
	if len(plan.Changes) > 0 {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, s.paint(bold, "Changes to slurm.conf"))
	}
	signs := map[string]cell{"add": {text: "+", colour: green}, "remove": {text: "-", colour: red}}
	for _, change := range plan.Changes {
		sign := cmp.Or(signs[change.Op], cell{text: "~", colour: yellow})
		item(sign.text, sign.colour, clean(change.Kind+" "+change.Name), change.Detail)
	}
	if len(lines) == 0 {
		lines = []string{"The next pass changes nothing."}
	}
	if notes := attention(s, snapshot, now, true); len(notes) > 0 {
		lines = append(append(lines, ""), notes...)
	}
	return lines
}
