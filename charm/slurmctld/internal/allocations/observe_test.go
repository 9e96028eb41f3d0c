package allocations

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// controllerCounting is a slurmctld without jobs, whose counter of running minutes takes these values in turn.
func controllerCounting(running ...int64) host.Runner {
	return host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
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
	})
}

func TestEachAllocationIsChargedFromTheStartOfItsOwnPeriod(t *testing.T) {
	// Every account uses one CPU all the time, and all of that is rolled up.
	requests := 0
	client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		at := slices.Index(cmd.Args, "AccountUtilizationByUser")
		if at < 0 {
			return host.Output{Stdout: []byte("1\n")}, nil
		}
		requests++
		var since, until int64
		_, err := fmt.Sscanf(cmd.Args[at+1]+" "+cmd.Args[at+2], "start=uts%d end=uts%d", &since, &until)
		return host.Output{Stdout: fmt.Appendf(nil, "cpu|%d||science\ncpu|%[1]d||physics\ncpu|%[1]d||biology\n", until-since)}, err
	})})
	s := newSite()
	s.Now = time.Date(2027, time.February, 11, 12, 0, 0, 0, time.Local)
	s.allocate("science", accounttree.Yearly, map[string]int64{cpu: 1})
	s.allocate("biology", accounttree.Quarterly, map[string]int64{cpu: 1})
	spent, err := s.readPast(t.Context(), client, "c", startOfDay(s.Now))
	require.NoError(t, err)
	const day = 24 * 60 * 60
	assert.Equal(t, []int64{41 * day, 10 * day, 41 * day}, []int64{spent["science"][cpu], spent["physics"][cpu], spent["biology"][cpu]})
	assert.Equal(t, 3, requests, "January and the days of February for the year, and those days for the month")
}

func TestAJobThatStartsOrEndsDuringTheReadingRaisesNoLimit(t *testing.T) {
	for _, counts := range [][]int64{{10, 500}, {500, 10}} {
		reading, err := readController(t.Context(), slurm.NewClient(host.Host{Runner: controllerCounting(counts...)}))
		require.NoError(t, err)
		assert.Equal(t, Counters{Used: 7, Running: 10}, reading.Counters["physics"][cpu])
		assert.Equal(t, map[string]string{"physics": "root"}, reading.Parents)
		assert.Equal(t, "c", reading.Cluster)
		assert.Equal(t, 3, reading.Backlog)
	}
}

func TestADatabaseThatIsSlowToAddUpDoesNotHoldUpEveryPass(t *testing.T) {
	controller := controllerCounting(make([]int64, 60)...)
	timeouts := 0
	client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name != "sreport" && cmd.Name != "sacct" {
			return controller.Run(ctx, cmd)
		}
		timeouts++
		deadline, _ := ctx.Deadline()
		assert.WithinDuration(t, time.Now(), deadline, usageTimeout)
		return host.Output{}, context.DeadlineExceeded
	})})
	s := newSite()
	for range 20 {
		s.Reading = fact.From(s.read(t.Context(), client))
		decision := Decide(s.Facts)
		if save, saves := step.Find[Save](decision.Plan.Steps); saves {
			s.Record = save.Record
		}
		assert.Nil(t, decision.Limits)
		assert.Contains(t, decision.Plan.Problems[0].Message, "the database took over 2 minutes")
		s.Now = s.Now.Add(time.Minute)
	}
	assert.Equal(t, 2, timeouts)
}
