package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// sacct lists the runs of a period, without steps. It shows no queued job and no suspension.
func (c *Cluster) sacct(call *call) host.Output {
	since, badSince := parseUTS(optionOf(call.Args, "--starttime"))
	until, badUntil := parseUTS(optionOf(call.Args, "--endtime"))
	if !call.has("--allocations") || !call.has("--parsable") || cmp.Or(badSince, badUntil) != nil {
		return call.unsupported()
	}
	c.closeRunaways()
	delimiter := cmp.Or(optionOf(call.Args, "--delimiter"), "|")
	var out strings.Builder
	for _, r := range c.database.runs {
		if r.Start.After(until) || !r.End.IsZero() && r.End.Before(since) {
			continue
		}
		fields := r.fields(call, c.now)
		for _, name := range itemsOf(optionOf(call.Args, "--format")) {
			field, known := fields[name]
			if !known {
				return call.unsupported()
			}
			out.WriteString(field + delimiter)
		}
		out.WriteString("\n")
	}
	return printed(out.String())
}

func parseUTS(text string) (time.Time, error) {
	seconds, err := strconv.ParseInt(strings.TrimPrefix(text, "uts"), 10, 64)
	return time.Unix(seconds, 0), err
}

func (r run) fields(call *call, now time.Time) map[string]string {
	state := "COMPLETED"
	if r.End.IsZero() {
		state = "RUNNING"
	}
	return map[string]string{
		"JobIDRaw": fmt.Sprint(r.Job), "State": state, "Suspended": "00:00:00",
		"Submit": call.timeText(r.Start), "Start": call.timeText(r.Start), "End": call.timeText(r.End),
		"ElapsedRaw": fmt.Sprint(cmp.Or(r.End, now).Unix() - r.Start.Unix()),
		"AllocTRES":  fmt.Sprintf("billing=%d,cpu=%[1]d,node=%d", r.CPUs, r.Nodes),
		"AssocID":    fmt.Sprint(r.Association), "User": r.User, "Account": r.Account, "Partition": r.Partition,
	}
}

// closeRunaways ends each run that slurmctld has lost, with no time used, as an operator would have sacctmgr do.
func (c *Cluster) closeRunaways() {
	for i, r := range c.database.runs {
		isIt := func(j *job) bool { return j.live() && r.is(c.runOf(j)) }
		if r.End.IsZero() && !slices.ContainsFunc(c.jobs, isIt) && !slices.ContainsFunc(c.unsent, r.is) {
			c.database.runs[i].End = r.Start
		}
	}
}
