package report_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
)

func TestVersion1IsReadWhole(t *testing.T) {
	fixture, err := os.ReadFile("testdata/plan-v1.json")
	require.NoError(t, err)
	plan, err := report.Decode(string(fixture))
	require.NoError(t, err)
	assert.Equal(t, report.Conclusions{Busy: true, Leaving: true}, plan.Nodes[0].Conclusions)
	plan.Concluded, plan.Nodes[0].Conclusions = false, report.Conclusions{}
	again, err := json.Marshal(plan)
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture), string(again))
	assert.Contains(t, plan.Text(), "job 41 (alice, RUNNING, end 2030-01-01 02:00 UTC): wait\n    and 2 more\n")
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := report.Decode(`{"version": 2, "nodes": "otherwise"}`)
	assert.ErrorContains(t, err, "it has version 2")
}

func TestFirstReleasesNodesGetTheirConclusions(t *testing.T) {
	for node, want := range map[string]report.Conclusions{
		`"state": "IDLE", "responding": true`:                                       {InService: true},
		`"state": "IDLE", "responding": true, "maintenance": true`:                  {InService: true},
		`"state": "IDLE+DRAIN", "holder": "muster", "maintenance": true`:            {Empty: true},
		`"state": "IDLE+COMPLETING+DRAIN", "holder": "muster", "maintenance": true`: {Busy: true},
	} {
		plan, err := report.Decode(`{"version": 1, "nodes": [{` + node + `}]}`)
		require.NoError(t, err)
		assert.Equal(t, want, plan.Nodes[0].Conclusions, node)
	}
}

func TestControllersOwnConclusionsStand(t *testing.T) {
	plan, err := report.Decode(`{"version": 1, "concluded": true, "nodes": [{"state": "IDLE+DRAIN", "holder": "muster", "maintenance": true}]}`)
	require.NoError(t, err)
	assert.False(t, plan.Nodes[0].Empty)
}
