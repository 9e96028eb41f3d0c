package slurm_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// recordedJob is a row of the job table. Its times are in seconds, and an end of 0 has not come.
type recordedJob struct {
	submit, start, end int64
	cpus               int64
	account            string
	suspensions        [][2]int64
	// steps are lines of Start, End, TotalCPU and TRESUsageInTot, with | between them.
	steps []string
}

// jobTable answers as sacct, sreport and sacctmgr do, for a cluster with the accounts science and physics below it.
type jobTable struct {
	t    require.TestingT
	jobs []recordedJob
	// born and rolledUp bound the sums. sacct lacks the jobs that ended before purged.
	born, rolledUp, purged, now int64

	requests, largestAnswer, fetched int
	// hoursSummed counts the hours that sreport read one by one.
	hoursSummed int64
}

func (d *jobTable) client() *slurm.Client { return slurm.NewClient(host.Host{Runner: d}) }

func (d *jobTable) Run(_ context.Context, cmd host.Command) (host.Output, error) {
	d.requests++
	option := func(prefix string) string {
		for _, arg := range cmd.Args {
			if value, found := strings.CutPrefix(arg, prefix); found {
				return value
			}
		}
		return ""
	}
	number := func(prefix string) int64 {
		value, err := strconv.ParseInt(option(prefix), 10, 64)
		require.NoError(d.t, err)
		return value
	}
	out := "/\n/science/\n/science/physics/\n"
	switch cmd.Name {
	case "sreport":
		out = d.sreport(slices.Contains(cmd.Args, "Utilization"), number("start=uts"), number("end=uts"))
	case "sacct":
		out = d.sacct(cmd.Args, option("--delimiter="), number("--starttime=uts"), number("--endtime=uts"))
	}
	return host.Output{Stdout: []byte(out)}, nil
}

func (d *jobTable) overlap(from, to, since, until int64) int64 {
	if to == 0 {
		to = d.now
	}
	return max(0, min(to, until)-max(from, since))
}

// cpuSeconds is the truth, of an account with those below it.
func (d *jobTable) cpuSeconds(account string, since, until int64) (total int64) {
	for _, job := range d.jobs {
		seconds := d.overlap(job.start, job.end, since, until)
		for _, s := range job.suspensions {
			seconds -= d.overlap(s[0], s[1], since, until)
		}
		if account != "physics" || job.account == account {
			total += job.cpus * seconds
		}
	}
	return total
}

func (d *jobTable) sreport(ofCluster bool, since, until int64) (out string) {
	atMidnight := true
	for _, end := range []time.Time{time.Unix(since, 0), time.Unix(until, 0)} {
		require.Zero(d.t, end.Minute()+end.Second(), "sreport would round %s", end)
		require.NotContains(d.t, []int{end.Add(time.Hour).Hour(), end.Add(-time.Hour).Hour()}, end.Hour(), "sreport may misread %s", end)
		atMidnight = atMidnight && end.Hour() == 0
	}
	require.Less(d.t, since, until)
	summed := d.rolledUp
	if atMidnight {
		year, month, day := time.Unix(d.rolledUp, 0).Date()
		if time.Unix(since, 0).Day() == 1 && time.Unix(until, 0).Day() == 1 {
			day = 1
		}
		summed = time.Date(year, month, day, 0, 0, 0, 0, time.Local).Unix()
	} else if !ofCluster {
		d.hoursSummed += (until - since) / 3600
	}
	until = min(until, summed)
	switch {
	case until <= max(since, d.born):
		return ""
	case ofCluster:
		return "3600\n"
	}
	for _, account := range []string{"root", "science", "physics"} {
		out += fmt.Sprintf("cpu|%d||%s\n", d.cpuSeconds(account, since, until), account)
	}
	return out
}

func (d *jobTable) sacct(args []string, delimiter string, since, until int64) string {
	var out strings.Builder
	records := 0
	for i, job := range d.jobs {
		first := job.submit
		if slices.Contains(args, "--state=RUNNING") {
			first = job.start
		}
		if slices.Contains(args, "--truncate") && len(job.suspensions) == 0 {
			continue
		}
		if first >= until || job.end != 0 && job.end < max(since, d.purged) {
			continue
		}
		if slices.Contains(args, "--state=RUNNING") && job.end == 0 && len(job.suspensions) > 0 && job.suspensions[len(job.suspensions)-1][1] == 0 {
			continue
		}
		records++
		state := "COMPLETED"
		end := strconv.FormatInt(job.end, 10)
		if job.end == 0 {
			state = "RUNNING"
			end = "Unknown"
		}
		var suspended int64
		for _, s := range job.suspensions {
			if s[1] == 0 {
				state = "SUSPENDED"
			}
			if !slices.Contains(args, "--truncate") {
				suspended += d.overlap(s[0], s[1], 0, d.now)
			} else if s[1] != 0 {
				suspended += d.overlap(s[0], s[1], since, until)
			}
		}
		elapsed := d.overlap(job.start, job.end, 0, d.now) - suspended
		line := fmt.Sprintf("%d|%d|%d|%s|%s|%d|%d-%s|7|cpu=%d,gres/gpu:a100=1,gres/gpu=2,mem=1024M|alice|main|%s|", i+1, job.submit, job.start,
			end, state, elapsed, suspended/86400, time.Unix(suspended, 0).UTC().Format(time.TimeOnly), job.cpus, job.account)
		if slices.Contains(args, "--allocations") {
			out.WriteString(line + "\n")
			continue
		}
		out.WriteString(line + "||\n")
		for _, step := range job.steps {
			fields := strings.Split(step, "|")
			fmt.Fprintf(&out, "%d.0|0|%s|%s|COMPLETED|0|00:00:00|7|||||%s|%s|\n", i+1, fields[0], fields[1], fields[2], fields[3])
		}
	}
	d.fetched += records
	d.largestAnswer = max(d.largestAnswer, records)
	return strings.ReplaceAll(out.String(), "|", delimiter)
}
