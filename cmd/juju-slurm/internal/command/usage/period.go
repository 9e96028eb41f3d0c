package usage

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/typed"
)

// earliestYear is before any of Slurm's records, and catches a year that lacks a digit.
const earliestYear = 2000

// typedPeriod is the period as the command line has it.
type typedPeriod struct{ whole, since, until, zone string }

// period has its times in the zone that is shown. A zero until is now.
type period struct {
	since, until time.Time
	// hint is set if the period may not be the one that was meant.
	hint string
}

func (t typedPeriod) resolve(now time.Time) (period, error) {
	if t.zone != "" {
		zone, err := loadZone(typed.Trim(t.zone))
		if err != nil {
			return period{}, err
		}
		now = now.In(zone)
	}
	now = now.Truncate(time.Second)
	p, err := t.bounds(now)
	switch {
	case err != nil:
		return period{}, err
	case p.since.Year() < earliestYear:
		return period{}, fmt.Errorf("the period starts in %d, and may start no earlier than %d", p.since.Year(), earliestYear)
	case !p.since.Before(now):
		return period{}, fmt.Errorf("the period starts at %s, which has yet to come", p.since.Format(zonedLayout))
	case !p.until.IsZero() && !p.since.Before(p.until):
		return period{}, fmt.Errorf("the period would start at %s and end at %s; give an --until that is later than --since",
			p.since.Format(zonedLayout), p.until.Format(zonedLayout))
	case !p.until.Before(now):
		return period{since: p.since}, nil
	}
	return p, nil
}

const zonedLayout = "2006-01-02 15:04 MST"

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("--timezone is %.40q, not a zone such as UTC or Europe/Oslo", name)
	}
	return zone, nil
}

func (t typedPeriod) bounds(now time.Time) (period, error) {
	switch {
	case t.whole != "" && cmp.Or(t.since, t.until) != "":
		return period{}, fmt.Errorf("give either a period, such as %.40q, or --since and --until", t.whole)
	case t.since == "" && t.until != "":
		return period{}, errors.New("--until needs --since")
	case t.since == "":
		whole, err := parseSpan("the period", cmp.Or(t.whole, "this month"), now)
		return period{since: whole.start, until: whole.end}, err
	}
	since, err := parseSpan("--since", t.since, now)
	if err != nil || t.until == "" {
		return period{since: since.start}, err
	}
	until, err := parseSpan("--until", t.until, now)
	if err != nil {
		return period{}, err
	}
	p := period{since: since.start, until: until.start}
	switch {
	case until.unit > day:
		return period{}, fmt.Errorf("--until is %q, which could mean its start or its end; give %s or %s",
			t.until, until.start.Format(time.DateOnly), until.end.Format(time.DateOnly))
	case until.unit == day && until.end.Day() == 1:
		p.hint = fmt.Sprintf("The period ends as %s begins. To include that day, give --until %s.",
			until.start.Format(time.DateOnly), until.end.Format(time.DateOnly))
	}
	return p, nil
}
