package cli_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/cmd/juju-slurm/plugintest"
	"github.com/muster-hpc/muster/internal/report"
)

// explaining is a cluster that has only the job 41_[1-2].
type explaining struct {
	*fake
	answer report.Why
}

func (e explaining) StartAction(_ context.Context, _, action string, params cluster.Params) (string, error) {
	return e.enqueue(action, &task{run: func() cluster.Task {
		if action != "why" || params.Values()["job"] != "41_[1-2]" {
			return cluster.Task{Failure: "there is no such job", Results: map[string]string{"bad-parameter": "job"}}
		}
		encoded, _ := json.Marshal(e.answer)
		return cluster.Task{Results: map[string]string{"json": string(encoded)}}
	}})
}

func TestWhy(t *testing.T) {
	const command = "juju run slurmctld/0 resume nodename=a-node-with-a-name-that-is-too-long-for-the-line"
	e := explaining{fake: newFake(t, 1), answer: report.Why{Version: report.WhyVersion, Job: "41_[1-2]", Parts: []report.JobPart{{
		ID: "41_[1-2]", Outlook: report.Never, Answer: "Job 41\x1b[2J will never start.",
		Obstacles: []report.Obstacle{
			{Text: strings.Repeat("word ", 12), Remedies: []report.Remedy{{Text: "resume it.", Commands: []string{command}}}},
			{Text: "It may not begin yet.", Until: noon.Add(90 * time.Minute)},
		},
	}}}}
	run := func(code int, args ...string) string {
		var printed strings.Builder
		assert.Equal(t, code, plugintest.Run(t.Context(), e, e.fake, &printed, append([]string{"why"}, args...)...), args)
		return printed.String()
	}
	assert.Equal(t, `Job 41 [2J will never start.
  - word word word word word word word word word word word word
    To fix: resume it.
        `+command+`
  - It may not begin yet. That passes at 13:30 (in 1h30m).
`, run(0, "41_[1,", "2]"))
	assert.Contains(t, run(0, "41_[1-2]", "--format=yaml"), "    outlook: never\n")
	assert.Equal(t, "ERROR there is no such job\n", run(1, "42"))
	assert.Contains(t, run(2), "name a job")
	assert.Contains(t, run(2, "41", "42"), `"41 42" is not one job's id`)

	narrow := view.Screen{Terminal: true, Size: func() (int, int) { return 60, 24 }}
	assert.Equal(t, []string{"    word", "    To fix: resume it.", "        " + command}, view.Why(narrow, e.answer, noon)[2:5])

	e.answer.Parts[0].Obstacles[0].Remedies[0].Commands = []string{"juju config c o >f && editor f && juju config c o=@f", "scancel 41"}
	assert.Contains(t, run(0, "41_[1-2]", "-m", "hpc"), "juju config -m hpc c o >f && editor f && juju config -m hpc c o=@f\n        scancel 41\n")

	e.answer.Version++
	assert.Contains(t, run(1, "41_[1-2]"), "install the plugin of the charm's release")
}
