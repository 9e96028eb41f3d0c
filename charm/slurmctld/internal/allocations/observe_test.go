package allocations

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// controllerCounting is a slurmctld without jobs, whose counter of running minutes takes these values in turn.
func controllerCounting(running ...int64) *slurm.Client {
	return slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		var text string
		switch cmd.Name {
		case "scontrol":
			text = fmt.Sprintf("Current Association Manager state\n"+
				"ClusterName=c Account=physics UserName= Partition= Priority=0 ID=4 ParentAccount=root(1) Lineage=/ GrpTRESMins=cpu=N(7) GrpTRESRunMins=cpu=N(%d)\n"+
				"ClusterName=c Account=physics UserName=root(0) Partition= Priority=0 ID=5 ParentAccount= Lineage=/ GrpTRESMins=cpu=N(1) GrpTRESRunMins=cpu=N(0)\n",
				running[0])
			running = running[1:]
		case "squeue":
			format := cmd.Args[len(cmd.Args)-1]
			mark := format[strings.LastIndex(format, ":")+1:]
			text = "JOBID" + mark + "ACCOUNT" + mark + "\n"
		case "sdiag":
			text = "\nDBD Agent queue size: 3\n"
		}
		return host.Output{Stdout: []byte(text)}, nil
	})})
}

func TestAJobThatStartsOrEndsDuringTheReadingRaisesNoLimit(t *testing.T) {
	for _, counts := range [][]int64{{10, 500}, {500, 10}} {
		reading, err := readController(t.Context(), controllerCounting(counts...))
		require.NoError(t, err)
		assert.Equal(t, Counters{Used: 7, Running: 10}, reading.Counters["physics"][cpu])
		assert.Equal(t, map[string]string{"physics": "root"}, reading.Parents)
		assert.Equal(t, "c", reading.Cluster)
		assert.Equal(t, 3, reading.Backlog)
	}
}
