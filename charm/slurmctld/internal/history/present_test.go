package history

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

func TestHistoryActionShowsTheEventsThatMatchEachParameter(t *testing.T) {
	stored := fact.Known([]report.Event{
		{Cause: "drain", Time: passTime.Add(-time.Hour), Nodes: "compute-[1-2]", Jobs: []string{"41_3"}},
		{Cause: "join", Time: passTime.Add(-72 * time.Hour), Nodes: "r1n01"},
		{Cause: "close", Time: passTime, Partition: "batch", Jobs: []string{"410"}},
	})
	disk := &state.Disk{}
	disk.Conf.Layout.Partitions = []membership.LayoutPartition{{Name: "batch", Nodes: []string{"r1n01"}}}
	for _, test := range []struct {
		name   string
		params ShowParams
		want   []string
	}{
		{"all events come in the order of their times", ShowParams{}, []string{"join", "drain", "close"}},
		{"since drops the older ones", ShowParams{Since: "2d"}, []string{"drain", "close"}},
		{"an array's id stands for its tasks", ShowParams{Job: 41}, []string{"drain"}},
		{"a unit stands for its node", ShowParams{Target: "compute/2"}, []string{"drain"}},
		{"an application stands for its nodes, although they have gone", ShowParams{Target: "compute"}, []string{"drain"}},
		{"a partition stands for itself and its nodes", ShowParams{Target: "batch"}, []string{"join", "close"}},
		{"an event must match every parameter", ShowParams{Target: "batch", Job: 41}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			result, err := Show(test.params, stored, disk, passTime)
			require.NoError(t, err)
			var shown report.History
			require.NoError(t, json.Unmarshal([]byte(result.JSON), &shown))
			var causes []string
			for _, event := range shown.Events {
				causes = append(causes, event.Cause)
			}
			assert.Equal(t, test.want, causes)
		})
	}
	for refusal, params := range map[string]ShowParams{"job: ": {Job: -1}, "since: ": {Since: "soon"}, "target: ": {Target: "c-["}} {
		_, err := Show(params, stored, disk, passTime)
		assert.ErrorContains(t, err, refusal)
	}
}
