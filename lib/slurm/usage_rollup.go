package slurm

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// On each hour slurmdbd rolls the job records up into sums for each association, by hour, day and month. sreport reads
// those sums. It rounds a period to hours of local time, and reads days or months only if both ends allow it.

// RolledUp returns the hours of a period that sreport can tell of. If there are none, it is empty and lies at the period's start.
func (c *Client) RolledUp(ctx context.Context, period Period) (Period, error) {
	rolledUp, err := c.findRollup(ctx, wholeHours(period))
	if rolledUp.IsEmpty() {
		rolledUp = Period{period.Since, period.Since}
	}
	return rolledUp, cannot("find how far usage is rolled up", err)
}

// findRollup searches the sums themselves. `sacctmgr show stats` has the time of the last roll-up, but forgets it at a restart.
func (c *Client) findRollup(ctx context.Context, hours Period) (Period, error) {
	if hours.IsEmpty() {
		return Period{}, nil
	}
	// A day is rolled up a little later than its last hour, so look at the sum that will be read.
	pieces := tablePieces(hours)
	last := lastSum(pieces[len(pieces)-1])
	if found, err := c.hasRollup(ctx, last); found || err != nil {
		return hours, err
	}
	hours.Until = hourStart(hours.Until.Add(-time.Second))
	if found, err := c.hasRollup(ctx, hours); !found || err != nil {
		return Period{}, err
	}
	// Some hour from low on is rolled up, and none from high on.
	low := hours.Since
	high := hours.Until
	for middle := nextHour(low); middle.Before(high); middle = later(nextHour(low), hourStart(low.Add(high.Sub(low)/2))) {
		found, err := c.hasRollup(ctx, Period{middle, high})
		if err != nil {
			return Period{}, err
		}
		if found {
			low = middle
		} else {
			high = middle
		}
	}
	return Period{hours.Since, high}, nil
}

// hasRollup reports whether any part of a period is rolled up. An hour without jobs has a sum too.
func (c *Client) hasRollup(ctx context.Context, hours Period) (bool, error) {
	if hours.IsEmpty() {
		return false, nil
	}
	out, err := c.sreport(ctx, "cpu", "Utilization", hours, "format=Reported")
	return out != "", err
}

// Charged is whom slurmdbd charges for a job, or for the idle time of a reservation.
type Charged struct{ Account, User string }

// ChargedToAccounts returns sreport's sums for hours that are [Client.RolledUp]. Each account includes its sub-accounts.
func (c *Client) ChargedToAccounts(ctx context.Context, hours Period) (map[string]TRESSeconds, error) {
	// Without users the report is many times quicker.
	charges, err := c.charges(ctx, hours, "AccountUtilizationByUser", "users=")
	byAccount := make(map[string]TRESSeconds, len(charges))
	for charged, used := range charges {
		byAccount[charged.Account] = used
	}
	return byAccount, err
}

// ChargedToUsers is like [Client.ChargedToAccounts], for the users of some accounts. It may return users of other accounts too.
// Its cost grows with the square of the number of users, to minutes for 10,000.
func (c *Client) ChargedToUsers(ctx context.Context, hours Period, accounts []string) (map[Charged]TRESSeconds, error) {
	if list := nameList(accounts); list != "" {
		return c.charges(ctx, hours, "UserUtilizationByAccount", "accounts="+list)
	}
	return c.charges(ctx, hours, "UserUtilizationByAccount")
}

// nameList joins names for a filter. It returns "" if they are too many, or if Slurm could misread one.
func nameList(names []string) string {
	const maxNames = 200
	misread := func(name string) bool { return checkName("account", name) != nil || strings.Contains(name, `\`) }
	if len(names) > maxNames || slices.ContainsFunc(names, misread) {
		return ""
	}
	return strings.Join(names, ",")
}

func (c *Client) charges(ctx context.Context, hours Period, report string, filters ...string) (map[Charged]TRESSeconds, error) {
	const what = "read the usage that is rolled up"
	charges := map[Charged]TRESSeconds{}
	for _, piece := range tablePieces(hours) {
		out, err := c.sreport(ctx, "ALL", report, piece, append(filters, "format=TresName,Used,Login,Account")...)
		if err != nil {
			return nil, cannot(what, err)
		}
		if err := addCharges(charges, out); err != nil {
			return nil, cannot(what, err)
		}
	}
	return charges, nil
}

func addCharges(charges map[Charged]TRESSeconds, out string) error {
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 4)
		if len(fields) != 4 {
			return badOutput("too few fields", line)
		}
		seconds, err := strconv.ParseInt(fields[1], 10, 64)
		if err != nil {
			return badOutput("no number of seconds", line)
		}
		if seconds > 0 && fields[0] != energy {
			addTo(charges, Charged{Account: fields[3], User: fields[2]}, TRESSeconds{fields[0]: seconds})
		}
	}
	return nil
}

func (c *Client) sreport(ctx context.Context, tres, report string, hours Period, options ...string) (string, error) {
	args := []string{"--local", "--noheader", "--parsable2", "-t", "seconds", "--tres=" + tres, "cluster", report,
		"start=" + timeArgument(hours.Since), "end=" + timeArgument(hours.Until)}
	return c.askForUsage(ctx, "sreport", append(args, options...)...)
}

// tablePieces cuts whole hours into at most five pieces, so that sreport reads months and days wherever it can.
func tablePieces(hours Period) []Period {
	days := inward(hours, dayStart, 0, 1)
	months := inward(days, monthStart, 1, 0)
	cuts := []time.Time{hours.Since, days.Since, months.Since, months.Until, days.Until, hours.Until}
	var pieces []Period
	for i := range len(cuts) - 1 {
		if piece := (Period{cuts[i], cuts[i+1]}); !piece.IsEmpty() {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// inward returns the whole days or months within a period. If there are none, it is empty and lies at the period's start.
func inward(p Period, start func(time.Time) time.Time, months, days int) Period {
	inner := Period{start(p.Since), start(p.Until)}
	if inner.Since.Before(p.Since) {
		inner.Since = start(inner.Since.Add(12*time.Hour).AddDate(0, months, days))
	}
	// In a few time zones the clock is put forward or back at midnight.
	if inner.IsEmpty() || !isPlainHour(inner.Since) || !isPlainHour(inner.Until) {
		return Period{p.Since, p.Since}
	}
	return inner
}

// lastSum returns the last month, day or hour of a piece, whichever sreport reads for it.
func lastSum(piece Period) Period {
	for _, start := range []func(time.Time) time.Time{monthStart, dayStart} {
		if start(piece.Since).Equal(piece.Since) && start(piece.Until).Equal(piece.Until) {
			return Period{start(piece.Until.Add(-time.Second)), piece.Until}
		}
	}
	return Period{hourStart(piece.Until.Add(-time.Second)), piece.Until}
}

func wholeHours(p Period) Period {
	return Period{nextHour(p.Since.Add(-time.Second)), hourStart(p.Until)}
}

// hourStart returns the last start of an hour, at or before t, that sreport can be given.
func hourStart(t time.Time) time.Time {
	local := t.Local()
	start := local.Truncate(time.Second).Add(-time.Duration(local.Minute())*time.Minute - time.Duration(local.Second())*time.Second)
	if !isPlainHour(start) {
		return hourStart(start.Add(-time.Second))
	}
	return start
}

// nextHour returns the first start of an hour after t that sreport can be given.
func nextHour(t time.Time) time.Time {
	next := hourStart(t)
	for ahead := t; !next.After(t); next = hourStart(ahead) {
		ahead = ahead.Add(time.Hour)
	}
	return next
}

// isPlainHour is false for an hour that comes twice, as the clock is put back. sreport may take either for the other.
func isPlainHour(t time.Time) bool {
	t = t.Local()
	return t.Minute() == 0 && t.Add(time.Hour).Hour() != t.Hour() && t.Add(-time.Hour).Hour() != t.Hour()
}

func dayStart(t time.Time) time.Time {
	year, month, day := t.Local().Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.Local)
}

func monthStart(t time.Time) time.Time {
	year, month, _ := t.Local().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.Local)
}
