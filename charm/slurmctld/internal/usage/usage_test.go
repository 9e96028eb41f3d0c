package usage_test

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/usage"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
)

// testdata has what real Slurm printed, in UTC. Its jobs ran around 14:00: an array, a heterogeneous job, one with typed
// GPUs, and jobs that were requeued, resized, suspended, cancelled while suspended, or never started. One is suspended
// still, one runs, and 999 is a runaway. carol has no association, and once typed an account with a newline. chem and bob
// each had a reservation. The account old was deleted, and its parent chem then moved from science to arts. Another
// cluster in the database has the same jobs.
func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

// recording answers commands as they were answered, and is a clock that goes on by tick at each look.
type recording struct {
	host.Clock
	t       *testing.T
	answers map[string]string
	// instead has the answer to each command with one of these words.
	instead map[string]host.Output
	now     time.Time
	tick    time.Duration
}

func onEachSlurm(t *testing.T, test func(t *testing.T, r *recording)) {
	for _, release := range []string{"24.11", "26.05"} {
		t.Run(release, func(t *testing.T) {
			text, err := os.ReadFile("testdata/" + release + ".txt")
			require.NoError(t, err)
			r := &recording{t: t, answers: map[string]string{}, now: time.Date(2027, time.January, 4, 16, 30, 0, 0, time.UTC)}
			var command string
			for line := range strings.Lines(string(text)) {
				if next, isCommand := strings.CutPrefix(line, "$ "); isCommand {
					command = strings.TrimSpace(next)
					line = ""
				}
				r.answers[command] += line
			}
			test(t, r)
		})
	}
}

func (r *recording) Now() time.Time {
	r.now = r.now.Add(r.tick)
	return r.now
}

func (r *recording) Run(_ context.Context, cmd host.Command) (host.Output, error) {
	words := append([]string{cmd.Name}, cmd.Args...)
	delimiter := "¦"
	for _, word := range words {
		if out, found := r.instead[word]; found {
			return out, nil
		}
		if chosen, found := strings.CutPrefix(word, "--delimiter="); found {
			delimiter = chosen
		}
	}
	command := strings.ReplaceAll(strings.Join(words, " "), delimiter, "¦")
	answer, recorded := r.answers[command]
	require.True(r.t, recorded, "no answer was recorded for %s", command)
	return host.Output{Stdout: []byte(strings.ReplaceAll(answer, "¦", delimiter))}, nil
}

func (r *recording) try(since, until string, params usage.Params) (report.Usage, error) {
	params.Since = "2027-01-04T" + since + ":00Z"
	params.Until = "2027-01-04T" + until + ":00Z"
	question, err := usage.Ask(params, r.now)
	require.NoError(r.t, err)
	return usage.Observe(r.t.Context(), host.Host{Runner: r, Clock: r}, "box", question)
}

func (r *recording) usage(since, until string, params usage.Params) report.Usage {
	params.Efficiency = true
	used, err := r.try(since, until, params)
	require.NoError(r.t, err)
	return used
}

// sreport returns the seconds of CPU, memory and GPU in each row of a report by account and user.
func (r *recording) sreport(since, until string) map[report.UsageNames][3]int64 {
	rows := map[report.UsageNames][3]int64{}
	for line := range strings.Lines(r.answers["sreport -nP -t seconds --tres=cpu,mem,gres/gpu cluster AccountUtilizationByUser start="+since+
		" end="+until+" format=Account,Login,TresName,Used"]) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		names := report.UsageNames{Account: fields[0], User: fields[1]}
		row := rows[names]
		row[slices.Index([]string{"cpu", "mem", "gres/gpu"}, fields[2])], _ = strconv.ParseInt(fields[3], 10, 64)
		rows[names] = row
	}
	require.NotEmpty(r.t, rows)
	return rows
}

func allocated(sums report.UsageSums) [3]int64 {
	return [3]int64{sums.CPU.Allocated, sums.Memory.Allocated, sums.GPU.Allocated}
}

func rowOf(used report.Usage, account, user string) report.UsageSums {
	for _, row := range used.Rows {
		if row.Account == account && row.User == user {
			return row.UsageSums
		}
	}
	return report.UsageSums{}
}

var byBoth = usage.Params{By: "account,user"}

func (r *recording) assertAgrees(used report.Usage, since, until string) {
	want := r.sreport(since, until)
	for names, seconds := range want {
		if names.User != "" {
			assert.Equal(r.t, seconds, allocated(rowOf(used, names.Account, names.User)), "%v from %s to %s", names, since, until)
		}
	}
	used.Rows = slices.DeleteFunc(slices.Clone(used.Rows), func(row report.UsageRow) bool { return row.User == "carol" })
	assert.Equal(r.t, want[report.UsageNames{Account: "root"}], allocated(used.Total()), "from %s to %s", since, until)
}

func TestHoursAgreeWithSreport(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		r.assertAgrees(r.usage("13:00", "14:00", byBoth), "13:00", "14:00")
		r.assertAgrees(r.usage("14:00", "15:00", byBoth), "14:00", "15:00")
		used := r.usage("13:00", "16:00", byBoth)
		r.assertAgrees(used, "13:00", "16:00")

		assert.Equal(t, int64(19), used.Total().Jobs)
		assert.Equal(t, int64(80), rowOf(used, "chem", "").CPU.Allocated, "16 CPUs were reserved for 5 seconds")
		assert.Equal(t, int64(80+32), used.WithoutRecord, "only reservations may lack a record")
		assert.Zero(t, used.BeyondRollup)
		assert.Equal(t, int64(2), rowOf(used, "x|y\n=1+1", "carol").CPU.Allocated)
		assert.Equal(t, int64(4), used.WithoutAssociation)
		assert.Contains(t, used.Runaway, "999")
	})
}

func TestEfficiencyOfRealJobs(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		used := r.usage("13:00", "16:00", byBoth)
		// Of alice's jobs in physics, one was busy for over a second. Two still run, and one was resized.
		physics := rowOf(used, "physics", "alice").CPU
		assert.InDelta(t, 1.1, physics.Used, 0.05)
		assert.InDelta(t, 45, physics.Measured, 1)
		gpuJob := rowOf(used, "007", "alice")
		share, _ := gpuJob.Memory.Efficiency()
		assert.InDelta(t, 3.4/2048, share, 0.3/2048)
		_, known := gpuJob.GPU.Efficiency()
		assert.False(t, known, "nothing watched the GPUs")

		r.instead = map[string]host.Output{"sdiag": {ExitCode: 1}}
		quick, err := r.try("13:00", "16:00", byBoth)
		require.NoError(t, err)
		assert.Equal(t, allocated(used.Total()), allocated(quick.Total()))
		assert.Zero(t, quick.Total().CPU.Measured)
		assert.Nil(t, quick.Backlog)
	})
}

func TestAnswersThatRanOutOfTimeAddUpToTheWhole(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		whole := r.usage("13:00", "16:00", byBoth)
		r.tick = time.Minute
		used := r.usage("13:00", "16:00", byBoth)
		for _, reached := range []string{"15:00", "14:00"} {
			require.Equal(t, reached, used.Since.Format("15:04"))
			used.Extend(r.usage("13:00", reached, byBoth))
		}
		r.assertAgrees(used, "13:00", "16:00")
		assert.Equal(t, whole.Since, used.Since)
		assert.Equal(t, whole.WithoutRecord, used.WithoutRecord)
		assert.Equal(t, whole.Total().Jobs, used.Total().Jobs)
		assert.InDelta(t, whole.Total().CPU.Used, used.Total().CPU.Used, 1e-6)
		assert.InDelta(t, whole.Total().Memory.Used, used.Total().Memory.Used, 1e-6)
	})
}

func TestPurgedJobsKeepTheirHours(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		r.instead = map[string]host.Output{"sacct": {}}
		used := r.usage("13:00", "16:00", byBoth)
		r.assertAgrees(used, "13:00", "16:00")
		assert.Equal(t, used.Total().CPU.Allocated, used.WithoutRecord)
	})
}

func TestRecordsThatCameAfterTheRollupCount(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		whole := r.usage("13:00", "16:00", byBoth)
		r.instead = map[string]host.Output{"AccountUtilizationByUser": {}, "sdiag": {Stdout: []byte("\nDBD Agent queue size: 3\n")}}
		used := r.usage("13:00", "16:00", usage.Params{By: "account"})
		assert.Equal(t, whole.Total().CPU.Allocated-whole.WithoutRecord, used.Total().CPU.Allocated)
		assert.Equal(t, used.Total().CPU.Allocated-used.WithoutAssociation, used.BeyondRollup)
		assert.Equal(t, new(3), used.Backlog)
		assert.Empty(t, used.Runaway, "the end of a job may be on its way")
	})
}

func TestFilters(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		want := r.sreport("13:00", "16:00")
		total := func(params usage.Params) [3]int64 {
			params.By = "user"
			return allocated(r.usage("13:00", "16:00", params).Total())
		}
		assert.Equal(t, want[report.UsageNames{Account: "science"}], total(usage.Params{Accounts: " Science,"}))
		assert.Equal(t, want[report.UsageNames{Account: "arts"}], total(usage.Params{Accounts: "physic,arts"}))
		assert.Equal(t, want[report.UsageNames{Account: "chem", User: "bob"}], total(usage.Params{Users: "BOB"}))
		assert.Equal(t, want[report.UsageNames{Account: "007"}], total(usage.Params{Partitions: "gpu"}))
		assert.Equal(t, []string{"physic"}, r.usage("13:00", "16:00", usage.Params{By: "user", Accounts: "physic,arts"}).UnknownAccounts)

		byPartition := r.usage("13:00", "16:00", usage.Params{By: "partition"})
		assert.Equal(t, want[report.UsageNames{Account: "root"}][0], byPartition.Total().CPU.Allocated-byPartition.WithoutAssociation)
	})
}

func TestDatabaseThatStopsAnsweringGivesNoSums(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, r *recording) {
		down := host.Output{Stderr: []byte("error: Problem talking to the database: Unable to connect to database\n"), ExitCode: 1}
		for _, word := range []string{"sacctmgr", "Utilization", "--allocations", "AccountUtilizationByUser", "UserUtilizationByAccount"} {
			r.instead = map[string]host.Output{word: down}
			_, err := r.try("13:00", "16:00", byBoth)
			assert.ErrorContains(t, err, "the accounting database did not answer", word)
		}
	})
}

func TestBadParameters(t *testing.T) {
	const since = "2026-12-01T00:00:00Z"
	for want, params := range map[string]usage.Params{
		`since: "7d" is not a time such as 2026-12-01T00:00:00Z`:                           {Since: "7d"},
		`until: "soon" is not a time such as 2026-12-01T00:00:00Z`:                         {Since: since, Until: "soon"},
		`by: "qos" is not account, user or partition`:                                      {Since: since, By: "user,qos"},
		"since: 2026-12-01T00:00:00Z is not before the period's end, 2026-12-01T00:00:00Z": {Since: since, Until: since},
		"since: 2028-01-01T00:00:00Z is not before the period's end, 2027-01-01T00:00:00Z": {Since: "2028-01-01T00:00:00Z", Until: "2029-01-01T00:00:00Z"},
	} {
		_, err := usage.Ask(params, time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))
		assert.EqualError(t, err, want)
	}
}
