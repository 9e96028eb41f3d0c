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
	again, err := json.Marshal(plan)
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture), string(again))
	assert.Contains(t, plan.Text(), "job 41 (alice, RUNNING, end 2030-01-01 02:00 UTC): wait\n    and 2 more\n")
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := report.Decode(`{"version": 2, "nodes": "otherwise"}`)
	assert.ErrorContains(t, err, "it has version 2")
}
