package report_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
)

func TestEachVersionIsReadWhole(t *testing.T) {
	for _, name := range []string{"plan-v1.json", "plan-v2.json"} {
		t.Run(name, func(t *testing.T) { assertReadWhole(t, "testdata/"+name) })
	}
}

func assertReadWhole(t *testing.T, path string) {
	fixture, err := os.ReadFile(path)
	require.NoError(t, err)
	plan, err := report.Decode(string(fixture))
	require.NoError(t, err)
	again, err := json.Marshal(plan)
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture), string(again))
	assert.Contains(t, plan.Text(), "job 41 (alice, RUNNING, end 2030-01-01 02:00 UTC): wait\n    and 2 more\n")
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := report.Decode(`{"version": 3, "nodes": "otherwise"}`)
	assert.ErrorContains(t, err, "it has version 3 and this program reads 2; install the plugin")
}

func TestTextShowsEveryStepWithItsReason(t *testing.T) {
	assert.Equal(t, "Next pass:\n  nothing to do\n", report.Plan{}.Text())
	plan := report.Plan{
		NextPass: []report.PassStep{
			report.Step{Action: "drain", Target: "a-1", Detail: "muster: leaving", Why: "its unit is leaving"}.InWords(),
			{What: "open the port", Why: "nodes connect to it", Routine: true},
			{What: "write slurm.conf", Why: "a node has joined"},
		},
		Changes: []report.Change{{Op: "add", Kind: "nodes", Name: "a-2", Detail: "CPUs=2"}},
	}
	assert.Equal(t, `Next pass:
  drain a-1 (muster: leaving): its unit is leaving
  write slurm.conf: a node has joined
Changes to slurm.conf:
  add nodes a-2 (CPUs=2)
Every pass also:
  open the port: nodes connect to it
`, plan.Text())
}
