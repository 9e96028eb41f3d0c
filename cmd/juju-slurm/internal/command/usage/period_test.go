package usage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// now is a Wednesday.
var now = time.Date(2027, time.March, 31, 12, 30, 0, 500, time.UTC)

func describe(typed typedPeriod) string {
	p, err := typed.resolve(now)
	if err != nil {
		return err.Error()
	}
	const layout = "2006-01-02 15:04Z07:00"
	if p.until.IsZero() {
		return p.since.Format(layout)
	}
	return p.since.Format(layout) + " to " + p.until.Format(layout)
}

func TestPeriodsAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-03-01 00:00Z":                      {"", "this month", "March", "2027-3"},
		"2027-03-31 00:00Z":                      {"today", "31 mar"},
		"2027-03-29 00:00Z":                      {"this week"},
		"2027-03-24 12:30Z":                      {"7d", "7D", "1w", "168h", "7 days", "last 7 days", "7 days ago", "now-7days", "\ufeff 7d\r\n"},
		"2027-03-29 00:30Z":                      {"2d12h"},
		"2027-03-31 11:00Z":                      {"90m", "1h30m", "90 min", "11:00", "today 11:00"},
		"2027-03-31 11:20Z":                      {"1h10m"},
		"2027-02-28 12:30Z":                      {"1mo", "1 month ago"},
		"2026-03-31 12:30Z":                      {"1y", "12 months"},
		"2026-12-01 14:00Z":                      {"2026-12-01 14:00", "2026-12-01T14:00:00Z", "2026-12-01T15:00+01:00", "2026-12-01 09:00 -0500", "1 Dec 2026 14:00 UTC"},
		"2027-03-30 00:00Z to 2027-03-31 00:00Z": {"yesterday", "2027-03-30", "2027/3/30", "20270330", "March 30, 2027", "30-Mar-2027"},
		"2027-03-22 00:00Z to 2027-03-29 00:00Z": {"last week"},
		"2027-02-01 00:00Z to 2027-03-01 00:00Z": {"last month", "Last-Month", "previous month", "2027-02", "feb", "February 2027"},
		"2026-12-01 00:00Z to 2027-01-01 00:00Z": {"december"},
		"2024-02-29 00:00Z to 2024-03-01 00:00Z": {"feb 29"},
		"2026-10-01 00:00Z to 2027-01-01 00:00Z": {"last quarter", "2026-Q4", "q4 2026", "Q4"},
		"2026-01-01 00:00Z to 2027-01-01 00:00Z": {"last year", "2026"},
	} {
		for _, text := range texts {
			assert.Equal(t, want, describe(typedPeriod{whole: text}), "%q", text)
		}
	}
}

func TestBoundsAndZones(t *testing.T) {
	for typed, want := range map[typedPeriod]string{
		{since: "last month"}:                                  "2027-02-01 00:00Z",
		{since: "2026", until: "2026-07-01"}:                   "2026-01-01 00:00Z to 2026-07-01 00:00Z",
		{since: "2d", until: "1d"}:                             "2027-03-29 12:30Z to 2027-03-30 12:30Z",
		{since: "2d", until: "2030-01-01"}:                     "2027-03-29 12:30Z",
		{since: "2d", until: "now"}:                            "2027-03-29 12:30Z",
		{whole: "2026-10", zone: "Europe/Oslo"}:                "2026-10-01 00:00+02:00 to 2026-11-01 00:00+01:00",
		{whole: "today", zone: "Pacific/Auckland"}:             "2027-04-01 00:00+13:00",
		{whole: "2026-09-06", zone: "America/Santiago"}:        "2026-09-06 01:00-03:00 to 2026-09-07 00:00-03:00",
		{since: "2026-10-25 02:30+01:00", zone: "Europe/Oslo"}: "2026-10-25 02:30+01:00",
	} {
		assert.Equal(t, want, describe(typed), "%+v", typed)
	}
	p, _ := typedPeriod{since: "2026-12-01", until: "2026-12-31"}.resolve(now)
	assert.Equal(t, "The period ends as 2026-12-31 begins. To include that day, give --until 2027-01-01.", p.hint)
}

func TestAmbiguousAndImpossiblePeriodsAreRefused(t *testing.T) {
	for typed, want := range map[typedPeriod]string{
		{since: "01/02/2027"}:                            "could have the day or the month first",
		{since: "1.2.27 14:00"}:                          "could have the day or the month first",
		{since: "3m"}:                                    "could be minutes or months; write 3min or 3mo",
		{since: "1y6m"}:                                  "could be minutes or months",
		{since: "2026", until: "december"}:               "could mean its start or its end; give 2026-12-01 or 2027-01-01",
		{since: "2026-10-25 02:30", zone: "Europe/Oslo"}: "came twice when the clocks were put back; add +02:00 or +01:00",
		{since: "2026-03-29 02:30", zone: "Europe/Oslo"}: "the clocks skipped",
		{since: "7"}:                                     "not a time such as 7d",
		{since: "500ms"}:                                 "not a time such as 7d",
		{since: "2027-02-30"}:                            "not a time such as 7d",
		{since: "2027-02-01 25:00"}:                      "not a time such as 7d",
		{since: "2027-02 14:00"}:                         "not a time such as 7d",
		{since: "999999y"}:                               "may start no earlier than 2000",
		{whole: "2027-04"}:                               "has yet to come",
		{since: "2027-03-01", until: "2027-03-01"}:       "give an --until that is later than --since",
		{until: "today"}:                                 "--until needs --since",
		{whole: "2026", since: "7d"}:                     "give either a period",
		{zone: "Mars"}:                                   `--timezone is "Mars", not a zone`,
	} {
		assert.Contains(t, describe(typed), want, "%+v", typed)
	}
}
