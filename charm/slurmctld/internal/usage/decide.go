// Package usage answers the usage action: who had how much of the cluster, and how much of that they used.
//
// Job records give the hours and the efficiency. sreport's sums also have what no record shows, which is the idle
// time of reservations and the jobs that were purged, so the difference is added.
package usage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Params is the parameters of the usage action. Each list is separated by commas.
type Params struct {
	Since      string `juju:"since"`
	Until      string `juju:"until"`
	By         string `juju:"by"`
	Accounts   string `juju:"accounts"`
	Users      string `juju:"users"`
	Partitions string `juju:"partitions"`
	Efficiency bool   `juju:"efficiency"`
}

// Question is the action's parameters, once they are checked.
type Question struct {
	period     slurm.Period
	by         []report.UsageGrouping
	efficiency bool
	// A filter that is empty lets everything through.
	accounts, users, partitions filter
}

// filter holds names in lower case.
type filter []string

func (f filter) allows(name string) bool {
	return len(f) == 0 || slices.Contains(f, strings.ToLower(name))
}

// Ask checks the parameters. The period ends no later than now.
func Ask(params Params, now time.Time) (Question, error) {
	q := Question{
		efficiency: params.Efficiency,
		accounts:   names(params.Accounts), users: names(params.Users), partitions: names(params.Partitions),
	}
	for _, name := range names(params.By) {
		if !slices.Contains(report.UsageGroupings, report.UsageGrouping(name)) {
			return Question{}, fmt.Errorf("by: %.40q is not account, user or partition", name)
		}
		q.by = append(q.by, report.UsageGrouping(name))
	}
	var err error
	q.period, err = parsePeriod(params, now.Truncate(time.Second))
	return q, err
}

func parsePeriod(params Params, now time.Time) (slurm.Period, error) {
	since, err := parseTime("since", params.Since)
	if err != nil {
		return slurm.Period{}, err
	}
	period := slurm.Period{Since: since, Until: now}
	if typed.Trim(params.Until) != "" {
		until, err := parseTime("until", params.Until)
		if err != nil {
			return slurm.Period{}, err
		}
		period = period.Within(slurm.Period{Since: since, Until: until})
	}
	if period.IsEmpty() {
		return slurm.Period{}, fmt.Errorf("since: %s is not before the period's end, %s",
			since.Format(time.RFC3339), period.Until.In(since.Location()).Format(time.RFC3339))
	}
	return period, nil
}

func parseTime(parameter, text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(typed.Trim(text)))
	if err != nil || t.Unix() < 0 {
		return time.Time{}, fmt.Errorf("%s: %.40q is not a time such as 2026-12-01T00:00:00Z", parameter, text)
	}
	return t.Truncate(time.Second), nil
}

func names(list string) (all filter) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		if trimmed := typed.Trim(name); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}
