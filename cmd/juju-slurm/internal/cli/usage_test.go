package cli_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// usageFake answers the usage action with the same sums each time, for at most stride of the period.
type usageFake struct {
	*fake
	sums    report.Usage
	stride  time.Duration
	failure string
	asked   []cluster.UsageParams
}

func newUsageFake(t *testing.T) *usageFake {
	const (
		hour    = 3600
		gibHour = 3600 * 1024
	)
	u := &usageFake{fake: newFake(t, 1), stride: 1000 * time.Hour}
	u.extended = u
	u.sums = report.Usage{Version: report.UsageVersion, Backlog: new(0), Rows: []report.UsageRow{
		{UsageNames: report.UsageNames{Account: "007"}, UsageSums: report.UsageSums{
			Jobs: 1, CPU: report.ResourceUsage{Allocated: 1}, Memory: report.ResourceUsage{Allocated: gibHour}, GPU: report.ResourceUsage{Allocated: 2 * hour},
		}},
		{UsageNames: report.UsageNames{Account: "physics"}, UsageSums: report.UsageSums{
			Jobs: 12, EndedJobs: 12,
			CPU:    report.ResourceUsage{Allocated: 100 * hour, Measured: 100 * hour, Used: 87 * hour},
			Memory: report.ResourceUsage{Allocated: 400 * gibHour, Measured: 400 * gibHour, Used: 40 * gibHour},
		}},
	}}
	return u
}

func (u *usageFake) StartAction(_ context.Context, unit, action string, params cluster.Params) (string, error) {
	u.asked = append(u.asked, *params.Usage)
	answer := u.sums
	answer.Until = params.Usage.Until
	if answer.Until.IsZero() {
		answer.Until = noon
	}
	answer.Since = answer.Until.Add(-min(u.stride, answer.Until.Sub(params.Usage.Since)))
	encoded, _ := json.Marshal(answer)
	return u.enqueue(action+" "+unit, &task{run: func() cluster.Task {
		return cluster.Task{Failure: u.failure, Results: map[string]string{"json": string(encoded), "primary": unit}}
	}})
}

func TestUsageTable(t *testing.T) {
	u := newUsageFake(t)
	assert.Equal(t, `Usage from 2030-03-01 00:00 UTC to 2030-03-04 12:00 UTC

Account  Jobs  CPU-hours  Used  GiB-hours  Used  GPU-hours  Used
physics    12      100.0   87%      400.0   10%        0.0     -
007         1       <0.1     ?        1.0     ?        2.0     ?
Total      13      100.0   87%      401.0   10%        2.0     ?
`, u.succeeds("usage").stdout)
	assert.Equal(t, `Usage of accounts a, b, c and user bob from 2030-02-01 00:00 CET to 2030-03-01 00:00 CET

User    Account  Jobs  CPU-hours  GiB-hours  GPU-hours
(none)  007         1       <0.1        1.0        2.0
(none)  physics    12      100.0      400.0        0.0
Total              13      100.0      401.0        2.0
`, u.succeeds("usage last month --by Users,account --account a,b --account c --user bob --sort gpu --no-efficiency --timezone Europe/Oslo").stdout)
	assert.Equal(t, map[string]any{
		"since": "2030-02-01T00:00:00+01:00", "until": "2030-03-01T00:00:00+01:00", "by": "user,account",
		"accounts": "a,b,c", "users": "bob", "partitions": "", "efficiency": false,
	}, cluster.Params{Usage: &u.asked[1]}.Values())

	u.sums.Rows = u.sums.Rows[:1]
	u.sums.Rows[0].CPU.Allocated = 90
	assert.Contains(t, u.succeeds("usage").stdout, "007         1      0.025     ?        1.0")

	u.sums.Rows = nil
	assert.Contains(t, u.succeeds("usage").stdout, "\nNo job is on record.\n")
}

func TestUsageOnATerminalHasBarsAndFits(t *testing.T) {
	u := newUsageFake(t)
	u.terminal = true
	shown := u.succeeds("usage").stdout
	assert.Contains(t, shown, "\x1b[34m"+strings.Repeat("#", 14)+"\x1b[0m\n007")
	assert.Contains(t, shown, "\x1b[34m#\x1b[0m\n")

	u.sums.Rows[0].Account = "\x1b[2J" + strings.Repeat("long", 20)
	u.sums.WithoutRecord = 1
	shown = u.succeeds("usage").stdout
	assert.NotContains(t, shown, "\x1b[2J")
	for line := range strings.Lines(strings.NewReplacer("\x1b[0m", "", "\x1b[1m", "", "\x1b[33m", "", "\x1b[34m", "").Replace(shown)) {
		assert.LessOrEqual(t, len(line), 81, line)
	}
}

func TestUsageForPrograms(t *testing.T) {
	u := newUsageFake(t)
	u.sums.Backlog = new(2)
	const note = "slurmctld has yet to send 2 records to the database, so the figures may change."
	assert.Equal(t, result{stderr: note + "\n", stdout: `account,jobs,cpu-hours,memory-gib-hours,gpu-hours,cpu-efficiency-percent,memory-efficiency-percent,gpu-efficiency-percent,since,until
physics,12,100,400,0,87,10,,2030-03-01T00:00:00Z,2030-03-04T12:00:00Z
'007,1,0.0003,1,2,,,,2030-03-01T00:00:00Z,2030-03-04T12:00:00Z
`}, u.succeeds("--format=CSV usage"))

	u.sums.Rows = u.sums.Rows[:1]
	u.sums.Backlog = new(0)
	const figures = `"jobs":1,"cpu-hours":0.0003,"memory-gib-hours":1,"gpu-hours":2,"cpu-efficiency-percent":null,"memory-efficiency-percent":null,"gpu-efficiency-percent":null`
	assert.JSONEq(t, `{"version":1,"since":"2030-03-01T00:00:00Z","until":"2030-03-04T12:00:00Z","by":["account"],"rows":[{"account":"007",`+figures+`}],"total":{`+figures+`},
		"notes":["Efficiency is unknown, since Slurm records what a job used only when it ends."]}`, u.succeeds("usage --format json").stdout)
	assert.Contains(t, u.succeeds("usage --format yaml").stdout, "  - account: \"007\"\n    jobs: 1\n")
}

func TestUsageAsksAgainUntilItHasTheWholePeriod(t *testing.T) {
	u := newUsageFake(t)
	u.stride = 30 * time.Hour
	shown := u.succeeds("usage")
	assert.Contains(t, shown.stdout, "from 2030-03-01 00:00 UTC to 2030-03-04 12:00 UTC")
	assert.Contains(t, shown.stdout, "physics    36      300.0   87%")
	assert.Contains(t, shown.stderr, "Reading the jobs before 2030-03-03 06:00.")
	assert.Equal(t, noon.Add(-60*time.Hour), u.asked[2].Until)
}

func TestUsageSaysWhatItsFiguresLack(t *testing.T) {
	for want, change := range map[string]func(*report.Usage){
		"slurmctld did not answer":                             func(u *report.Usage) { u.Backlog = nil },
		"never heard of the end of job 9.":                     func(u *report.Usage) { u.Runaway = []string{"9"} },
		"does not have the account physic.":                    func(u *report.Usage) { u.UnknownAccounts = []string{"physic"} },
		"include 2.0 CPU-hours that have no job record":        func(u *report.Usage) { u.WithoutRecord = 7200 },
		"include under 0.001 CPU-hours of jobs whose user":     func(u *report.Usage) { u.WithoutAssociation = 1 },
		"records have 1.0 CPU-hours more than sreport":         func(u *report.Usage) { u.BeyondRollup = 3600 },
		"known for 50% of the CPU-hours":                       func(u *report.Usage) { u.Rows[1].CPU.Measured /= 2 },
		"if JobAcctGatherType is off, or before Slurm 25.11.7": func(u *report.Usage) { u.Rows[1].Memory.Measured = 0 },
	} {
		t.Run(want, func(t *testing.T) {
			u := newUsageFake(t)
			change(&u.sums)
			assert.Contains(t, u.succeeds("usage").stdout, want)
		})
	}
}

func TestUsageRefuses(t *testing.T) {
	u := newUsageFake(t)
	for line, message := range map[string]string{
		"usage --by qos":     `--by is "qos", not account, user or partition`,
		"usage --sort jobs":  `--sort is "jobs", not cpu, memory, gpu or name`,
		"usage --format xml": `--format is "xml", not tabular, json, yaml or csv`,
		"usage --account=":   "--account is empty",
		"usage --user=,":     "--user is empty",
		"usage --since=":     "--since is empty",
		"usage --since 3m":   `--since is "3m", which could be minutes or months; write 3min or 3mo`,
	} {
		u.refuses(2, line, message+"; see `juju slurm usage --help`")
	}
	u.refuses(2, "status --format csv", "--format is \"csv\", not tabular, json or yaml; see `juju slurm status --help`")
	assert.Empty(t, u.asked)

	u.sums.Version++
	u.refuses(1, "usage", "cannot read the controller's usage: install the plugin of the charm's release")
	u.failure = "the accounting database did not answer"
	u.refuses(1, "usage", u.failure)
}
