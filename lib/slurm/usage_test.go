package slurm_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	hourSeconds = 3600
	daySeconds  = 24 * hourSeconds
)

// inZone makes a zone the machine's, as sreport goes by that.
func inZone(t *testing.T, name string) {
	zone, err := time.LoadLocation(name)
	require.NoError(t, err)
	before := time.Local
	t.Cleanup(func() { time.Local = before })
	time.Local = zone
}

func between(since, until int64) slurm.Period {
	return slurm.Period{Since: time.Unix(since, 0), Until: time.Unix(until, 0)}
}

func localHour(seconds int64) int64 {
	t := time.Unix(seconds, 0)
	return seconds - int64(60*t.Minute()+t.Second())
}

func randomJob(random *rand.Rand, born, now int64) recordedJob {
	job := recordedJob{submit: born + random.Int64N(now-born), cpus: 1 + random.Int64N(8), account: []string{"science", "physics"}[random.IntN(2)]}
	job.start = min(job.submit+random.Int64N(hourSeconds), now)
	last := job.start + random.Int64N(2*daySeconds)
	if last < now {
		job.end = last
	}
	for at := job.start + random.Int64N(daySeconds); at < min(last, now); at += random.Int64N(daySeconds) {
		suspension := [2]int64{at, min(at+1+random.Int64N(daySeconds), last)}
		at = suspension[1]
		if at >= now {
			suspension[1] = 0
		}
		job.suspensions = append(job.suspensions, suspension)
	}
	return job
}

func TestAccountUsageCountsEachSecondOnce(t *testing.T) {
	// The clocks of each zone change soon before its date. Santiago's do so at midnight.
	for zone, date := range map[string]string{
		"UTC": "2027-01-01", "Europe/Oslo": "2026-10-25", "America/New_York": "2026-11-01", "Asia/Kolkata": "2026-03-01", "America/Santiago": "2026-09-06",
	} {
		t.Run(zone, func(t *testing.T) {
			inZone(t, zone)
			day, err := time.Parse(time.DateOnly, date)
			require.NoError(t, err)
			for seed := range uint64(150) {
				random := rand.New(rand.NewPCG(seed, 1))
				within := func() int64 {
					return random.Int64N([]int64{3 * hourSeconds, 2 * daySeconds, 70 * daySeconds}[random.IntN(3)])
				}
				d := &jobTable{t: t, now: day.Unix() + within()}
				d.born = localHour(d.now - within() - 1)
				d.rolledUp = max(d.born, localHour(d.now-within()))
				for range 12 {
					d.jobs = append(d.jobs, randomJob(random, d.born, d.now))
				}
				until := d.now - int64(random.IntN(2))*within()
				since := until - within()

				usage, err := d.client().AccountUsage(t.Context(), "c", between(since, until))
				require.NoError(t, err)
				for _, account := range []string{"root", "science", "physics"} {
					require.Equal(t, d.cpuSeconds(account, since, until), usage[account]["cpu"], "%s, with seed %d", account, seed)
				}
			}
		})
	}
}

func TestAccountUsageOfYearsNeedsFewRequestsAndNoOldRecords(t *testing.T) {
	inZone(t, "UTC")
	now := time.Date(2027, time.March, 9, 14, 20, 0, 0, time.UTC).Unix()
	d := &jobTable{t: t, now: now, born: now - 900*daySeconds, rolledUp: localHour(now), purged: now - hourSeconds}
	for start := now - 800*daySeconds; start < now; start += daySeconds {
		d.jobs = append(d.jobs, recordedJob{submit: start, start: start, end: start + 60, cpus: 2, account: "physics"})
	}
	d.jobs = append(d.jobs, recordedJob{submit: now - 10, start: now - 10, cpus: 1, account: "science"})

	usage, err := d.client().AccountUsage(t.Context(), "c", between(now-850*daySeconds, now))
	require.NoError(t, err)
	assert.Equal(t, int64(800*120), usage["physics"]["cpu"])
	assert.Equal(t, int64(800*120+10), usage["science"]["cpu"])
	assert.Equal(t, int64(20), usage["root"].GPUs(), "a GPU counts once, although it has a type")
	assert.LessOrEqual(t, d.requests, 10)
	assert.Less(t, d.hoursSummed, int64(48))

	young := &jobTable{t: t, now: now, born: now, rolledUp: now}
	_, err = young.client().AccountUsage(t.Context(), "c", slurm.Period{Until: time.Unix(now, 0)})
	require.NoError(t, err)
	assert.Less(t, young.requests, 30)
}

func gatherAll(t *testing.T, d *jobTable, period slurm.Period) (sum slurm.Gathered, cpuSeconds int64) {
	client := d.client()
	add := func(to *slurm.Efficiency, more slurm.Efficiency) {
		to.Used += more.Used
		to.Allocated += more.Allocated
	}
	for window, err := range client.JobWindows(t.Context(), period) {
		require.NoError(t, err)
		for _, job := range window.Jobs {
			cpuSeconds += job.Allocated()["cpu"]
		}
		require.NoError(t, client.Gather(t.Context(), window, func(slurm.JobUsage) bool { return true }, func(job slurm.Gathered) {
			add(&sum.CPU, job.CPU)
			add(&sum.Memory, job.Memory)
			add(&sum.GPU, job.GPU)
		}))
	}
	return sum, cpuSeconds
}

func TestManyJobsAreReadAFewAtATime(t *testing.T) {
	const count = 40_000
	now := localHour(1_800_000_000)
	d := &jobTable{t: t, now: now, rolledUp: now}
	for i := range int64(count) {
		start := now - 10*(i+10)
		d.jobs = append(d.jobs, recordedJob{submit: start, start: start, end: start + 100, cpus: 2, steps: []string{fmt.Sprintf("%d|%d|00:50.000|", start, start+100)}})
	}
	sum, cpuSeconds := gatherAll(t, d, between(now-30*daySeconds, now))
	assert.Equal(t, int64(count*200), cpuSeconds)
	assert.InDelta(t, count*200, sum.CPU.Allocated, 0.01)
	assert.InDelta(t, count*50, sum.CPU.Used, 0.01)
	assert.Less(t, d.largestAnswer, 11_000)
}

func TestLongQueueIsFetchedOnce(t *testing.T) {
	const count = 8000
	now := localHour(1_800_000_000)
	first := now - 20*daySeconds
	d := &jobTable{t: t, now: now, rolledUp: now}
	d.jobs = []recordedJob{{submit: first, start: first, cpus: 3, suspensions: [][2]int64{{first + 10, first + 30}, {now - 15*daySeconds, 0}}}}
	for i := range int64(count) {
		d.jobs = append(d.jobs, recordedJob{submit: first, start: first + 200*i, end: first + 200*i + 100, cpus: 1})
	}
	period := between(first, now-14*daySeconds)
	_, cpuSeconds := gatherAll(t, d, period)
	assert.Equal(t, d.cpuSeconds("root", first, period.Until.Unix()), cpuSeconds, "the job that is suspended still counts too")
	assert.Less(t, d.fetched, 2*count)
}

func TestEfficiencyCountsOnlyWhatWasGathered(t *testing.T) {
	const (
		start = 1_800_000_000
		end   = 1_800_200_000
	)
	whole := fmt.Sprintf("%d|%d|", start, end)
	for name, c := range map[string]struct {
		job   recordedJob
		until int64
		want  slurm.Gathered
	}{
		"nothing was gathered": {job: recordedJob{end: end, steps: []string{whole + "00:00:00|energy=0,gres/gpumem=0,gres/gpuutil=0,mem=0"}}},
		"the job runs":         {job: recordedJob{steps: []string{whole + "01:00:00|mem=1048576"}}},
		"only CPU time": {
			job:  recordedJob{end: end, steps: []string{whole + "2-01:00:01|energy=0"}},
			want: slurm.Gathered{CPU: slurm.Efficiency{Used: 176_401, Allocated: 800_000}},
		},
		"a GPU was watched and stayed idle": {
			job:  recordedJob{end: end, steps: []string{whole + "00:00:00|gres/gpumem=4096,gres/gpuutil=0"}},
			want: slurm.Gathered{GPU: slurm.Efficiency{Allocated: 400_000}},
		},
		"each peak counts while its step runs": {
			job: recordedJob{end: end, steps: []string{whole + "00:00:00|mem=1048576", fmt.Sprintf("%d|%d|00:00:00|gres/gpuutil=150,mem=536870912", start, start+1000)}},
			want: slurm.Gathered{
				Memory: slurm.Efficiency{Used: 200_000 + 512_000, Allocated: 1024 * 200_000},
				GPU:    slurm.Efficiency{Used: 1500, Allocated: 400_000},
			},
		},
		"a quarter of the job is in the period, and it was suspended for half of its time": {
			job:   recordedJob{end: end, suspensions: [][2]int64{{start, start + 100_000}}, steps: []string{whole + "01:00:00|"}},
			until: start + 50_000,
			want:  slurm.Gathered{CPU: slurm.Efficiency{Used: 900, Allocated: 100_000}},
		},
		"steps that take no time, or outlast the job": {
			job:  recordedJob{end: end, steps: []string{fmt.Sprintf("%d|%d|00:00.500|", end, end), fmt.Sprintf("%d|%d|00:02.000|", end-5, end+30)}},
			want: slurm.Gathered{CPU: slurm.Efficiency{Used: 2.5, Allocated: 800_000}},
		},
	} {
		c.job.submit = start
		c.job.start = start
		c.job.cpus = 4
		if c.until == 0 {
			c.until = end + 100
		}
		got, _ := gatherAll(t, &jobTable{t: t, now: end + 100, jobs: []recordedJob{c.job}}, between(start-100, c.until))
		figures := func(g slurm.Gathered) []float64 {
			return []float64{g.CPU.Used, g.CPU.Allocated, g.Memory.Used, g.Memory.Allocated, g.GPU.Used, g.GPU.Allocated}
		}
		assert.InDeltaSlice(t, figures(c.want), figures(got), 0.001, name)
	}
}

func TestGPUsThatAreTrackedOnlyByTypeAreAddedUp(t *testing.T) {
	assert.Equal(t, int64(5), slurm.TRESSeconds{"gres/gpu:a100": 2, "gres/gpu:t4": 3, "gres/gpumem": 90}.GPUs())
}

func TestUsageThatCannotBeReadIsAnError(t *testing.T) {
	const refused = "sreport: error: Sending PersistInit msg: Connection refused\nsreport: fatal: Problem connecting to the database: Connection refused\n"
	for name, c := range map[string]struct {
		program string
		out     host.Output
		want    string
	}{
		"slurmdbd is down":     {"sreport", host.Output{Stderr: []byte(refused), ExitCode: 1}, "the accounting database did not answer: sreport: fatal: Problem connecting"},
		"a request is lost":    {"sacct", host.Output{Stderr: []byte("sacct: error: DBD_GET_JOBS_COND failure\n")}, "the accounting database did not answer"},
		"a silent exit with 0": {"sacct", host.Output{Stderr: []byte("sacct: error: Query result exceeds size limit\n")}, "exceeds size limit"},
		"it is killed":         {"sacct", host.Output{ExitCode: -1}, "sacct exited with code -1"},
		"a record is cut off":  {"sacct", host.Output{Stdout: []byte("41")}, "not a whole record"},
		"no such cluster":      {"sacctmgr", host.Output{}, "does not have the cluster"},
	} {
		const now = 1_800_000_000
		d := &jobTable{t: t, now: now, jobs: []recordedJob{{submit: now - 9, start: now - 9, cpus: 1, account: "physics"}}}
		client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if cmd.Name == c.program {
				return c.out, nil
			}
			return d.Run(ctx, cmd)
		})})
		_, err := client.AccountUsage(t.Context(), "c", between(now-daySeconds, now))
		assert.ErrorContains(t, err, c.want, name)
	}
}
