package usage

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/typed"
)

// unit is a part of the calendar.
type unit int

const (
	instant unit = iota
	day
	week
	month
	quarter
	year
)

// span is what a typed time stands for: a part of the calendar, or an instant, whose end is zero.
type span struct {
	start, end time.Time
	unit       unit
}

// errOtherForm means that a text is not in the form that a function reads.
var errOtherForm = errors.New("not a time such as 7d, yesterday, last month, 2026-12, 2026-12-01 or '2026-12-01 14:00'")

// parseSpan reads a time in now's zone. The subject names it in an error.
func parseSpan(subject, text string, now time.Time) (span, error) {
	plain := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return typed.IsSpace(r) || r == ',' }), " ")
	var err error
	for _, parse := range []func(string, time.Time) (span, error){parseRelative, parseCalendar, parseQuarter, parseAge, parseInstant} {
		var parsed span
		parsed, err = parse(plain, now)
		if err == nil {
			return parsed, nil
		}
		if !errors.Is(err, errOtherForm) {
			break
		}
	}
	return span{}, fmt.Errorf("%s is %.40q, %w", subject, text, err)
}

// calendarSpan returns the part of the calendar that holds a date, or one that many parts later. A week starts on Monday.
func calendarSpan(u unit, date time.Time, later int, zone *time.Location) span {
	y, m, d := date.Date()
	start := func(n int) time.Time {
		switch u {
		case week:
			return midnight(y, m, d-(int(date.Weekday())+6)%7+7*n, zone)
		case month:
			return midnight(y, m+time.Month(n), 1, zone)
		case quarter:
			return midnight(y, m-(m-1)%3+time.Month(3*n), 1, zone)
		case year:
			return midnight(y+n, time.January, 1, zone)
		default:
			return midnight(y, m, d+n, zone)
		}
	}
	return span{start: start(later), end: start(later + 1), unit: u}
}

// midnight returns the start of a day, which is 01:00 where the clock is put forward at midnight.
func midnight(y int, m time.Month, d int, zone *time.Location) time.Time {
	start := time.Date(y, m, d, 0, 0, 0, 0, zone)
	if start.Hour() == 23 {
		return start.Add(time.Hour)
	}
	return start
}

var (
	relativeForm = regexp.MustCompile(`^(this|last|previous)[ _-]?(week|month|quarter|year)$`)
	unitNames    = map[string]unit{"week": week, "month": month, "quarter": quarter, "year": year}
)

func parseRelative(text string, now time.Time) (span, error) {
	match := relativeForm.FindStringSubmatch(text)
	switch {
	case text == "now":
		return span{start: now}, nil
	case text == "today":
		return calendarSpan(day, now, 0, now.Location()), nil
	case text == "yesterday":
		return calendarSpan(day, now, -1, now.Location()), nil
	case match == nil:
		return span{}, errOtherForm
	case match[1] == "this":
		return calendarSpan(unitNames[match[2]], now, 0, now.Location()), nil
	}
	return calendarSpan(unitNames[match[2]], now, -1, now.Location()), nil
}

var (
	calendarLayouts = map[unit][]string{
		year:  {"2006"},
		month: {"2006-1", "2006/1", "Jan 2006", "Jan"},
		day:   {"2006-1-2", "2006/1/2", "20060102", "2 Jan 2006", "2-Jan-2006", "Jan 2 2006", "2 Jan", "Jan 2"},
	}
	yearLastForm = regexp.MustCompile(`^\d\d?[-/.]\d\d?([-/.]\d{2,4})?\b`)
)

// parseCalendar reads a year, a month or a day. Without a year, it takes the last that has begun.
func parseCalendar(text string, now time.Time) (span, error) {
	for u, layouts := range calendarLayouts {
		for _, layout := range layouts {
			date, err := time.Parse(layout, text)
			if err != nil {
				date, err = time.Parse(strings.Replace(layout, "Jan", "January", 1), text)
			}
			if err != nil {
				continue
			}
			if !strings.Contains(layout, "2006") {
				date = lastBegun(date, now)
			}
			return calendarSpan(u, date, 0, now.Location()), nil
		}
	}
	if yearLastForm.MatchString(text) {
		return span{}, errors.New("which could have the day or the month first; write it as 2026-12-01")
	}
	return span{}, errOtherForm
}

func lastBegun(date, now time.Time) time.Time {
	for y := now.Year(); ; y-- {
		// February 29 is not in every year.
		if start := midnight(y, date.Month(), date.Day(), now.Location()); !start.After(now) && start.Month() == date.Month() {
			return start
		}
	}
}

var quarterForm = regexp.MustCompile(`^(?:(\d{4})[ /-]?)?q([1-4])(?:[ /-](\d{4}))?$`)

func parseQuarter(text string, now time.Time) (span, error) {
	match := quarterForm.FindStringSubmatch(text)
	if match == nil || match[1] != "" && match[3] != "" {
		return span{}, errOtherForm
	}
	number, _ := strconv.Atoi(match[2])
	y, err := strconv.Atoi(match[1] + match[3])
	date := time.Date(y, time.Month(3*number-2), 1, 0, 0, 0, 0, time.UTC)
	if err != nil {
		date = lastBegun(date, now)
	}
	return calendarSpan(quarter, date, 0, now.Location()), nil
}

var (
	ageForm = regexp.MustCompile(`^(?:last|past|now-)?((?:\d{1,6}[a-z]+?)+)(?:ago)?$`)
	agePart = regexp.MustCompile(`(\d+)([a-z]+)`)
	// An age's units are either so many seconds or so many months.
	ageUnits = map[string]struct{ seconds, months int64 }{
		"s": {seconds: 1}, "sec": {seconds: 1}, "second": {seconds: 1},
		"m": {seconds: 60}, "min": {seconds: 60}, "minute": {seconds: 60},
		"h": {seconds: 3600}, "hr": {seconds: 3600}, "hour": {seconds: 3600},
		"d": {seconds: 86400}, "day": {seconds: 86400}, "w": {seconds: 7 * 86400}, "week": {seconds: 7 * 86400},
		"mo": {months: 1}, "month": {months: 1}, "y": {months: 12}, "yr": {months: 12}, "year": {months: 12},
	}
)

// parseAge reads how long ago, such as 2d12h or "3 months ago".
func parseAge(text string, now time.Time) (span, error) {
	const mostMonths = 24 // Nobody writes more months than this as "m".
	match := ageForm.FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	if match == nil {
		return span{}, errOtherForm
	}
	parts := agePart.FindAllStringSubmatch(match[1], -1)
	hasHours := strings.ContainsAny(match[1], "hds")
	var seconds, months int64
	for _, part := range parts {
		count, _ := strconv.ParseInt(part[1], 10, 64)
		size, known := ageUnits[part[2]]
		if !known && len(part[2]) > 2 {
			size, known = ageUnits[strings.TrimSuffix(part[2], "s")]
		}
		switch {
		case !known:
			return span{}, errOtherForm
		case part[2] == "m" && count <= mostMonths && !hasHours:
			return span{}, fmt.Errorf("which could be minutes or months; write %dmin or %dmo", count, count)
		}
		seconds += count * size.seconds
		months += count * size.months
	}
	return span{start: time.Unix(monthsBefore(now, int(months)).Unix()-seconds, 0).In(now.Location())}, nil
}

// monthsBefore takes a month before March 31 to be the last of February.
func monthsBefore(now time.Time, months int) time.Time {
	if months == 0 {
		return now
	}
	then := now.AddDate(0, -months, 0)
	if then.Day() != now.Day() {
		return then.AddDate(0, 0, -then.Day())
	}
	return then
}

var instantForm = regexp.MustCompile(`^(?:(.+?)[ t])?(\d\d?:\d\d)(:\d\d)?(?:\.\d+)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?$`)

// parseInstant reads a time of day, after a day or else for today.
func parseInstant(text string, now time.Time) (span, error) {
	match := instantForm.FindStringSubmatch(text)
	if match == nil {
		return span{}, errOtherForm
	}
	date, err := parseRelative(cmp.Or(match[1], "today"), now)
	if err != nil {
		date, err = parseCalendar(match[1], now)
	}
	if err != nil {
		return span{}, err
	}
	wall := date.start.Format(time.DateOnly) + " " + match[2] + cmp.Or(match[3], ":00")
	asUTC, err := time.Parse(time.DateTime, wall)
	if err != nil || date.unit != day {
		return span{}, errOtherForm
	}
	if match[4] == "" {
		return inZone(asUTC, now.Location())
	}
	offset := strings.NewReplacer("z", "+00", "utc", "+00", ":", "").Replace(match[4]) + "00"
	zoned, err := time.Parse(time.DateTime+"-0700", wall+offset[:len("-0700")])
	if err != nil {
		return span{}, errOtherForm
	}
	return span{start: zoned.In(now.Location())}, nil
}

// inZone returns the one instant at which a zone's clocks showed a time.
func inZone(wall time.Time, zone *time.Location) (span, error) {
	var found []time.Time
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(nearby).In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if candidate.Format(time.DateTime) == wall.Format(time.DateTime) {
			found = append(found, candidate)
		}
	}
	switch {
	case len(found) == 0:
		return span{}, errors.New("which the clocks skipped when they were put forward")
	case !found[0].Equal(found[len(found)-1]):
		return span{}, fmt.Errorf("which came twice when the clocks were put back; add %s or %s", found[0].Format("-07:00"), found[1].Format("-07:00"))
	}
	return span{start: found[0]}, nil
}
