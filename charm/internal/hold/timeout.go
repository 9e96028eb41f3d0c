package hold

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// NoTimeout is the drain-timeout with which a hold lasts as long as its jobs.
	NoTimeout time.Duration = -1

	day            = 24 * time.Hour
	longestTimeout = 10 * 365 * day
)

// ParseTimeout reads the drain-timeout option.
func ParseTimeout(text string) (time.Duration, error) {
	clock := strings.Join(strings.Fields(strings.ToLower(strings.TrimPrefix(text, "\ufeff"))), "")
	if slices.Contains([]string{"", "none", "never", "infinite", "unlimited"}, clock) {
		return NoTimeout, nil
	}
	var days uint64
	var badDays error
	if count, rest, found := strings.Cut(clock, "d"); found {
		days, badDays = strconv.ParseUint(count, 10, 16)
		clock = cmp.Or(rest, "0")
	}
	rest, err := time.ParseDuration(clock)
	if err != nil || badDays != nil || rest < 0 || days > uint64(longestTimeout/day) || rest > longestTimeout-time.Duration(days)*day {
		return 0, fmt.Errorf("drain-timeout: %.40q must be none, or a time with its unit, such as 90m, 24h or 7d, and at most 3650d", text)
	}
	return time.Duration(days)*day + rest, nil
}
