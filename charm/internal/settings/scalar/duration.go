package scalar

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/typed"
)

const (
	day     = 24 * time.Hour
	maxDays = 3650
)

// NoTimeout is what [Timeout] returns for a wait without a limit.
const NoTimeout time.Duration = -1

// Duration reads a time with its units, such as 90m or 2d12h, of at most 3650 days.
func Duration(text string) (_ time.Duration, valid bool) {
	clock := compact(text)
	var whole time.Duration
	if count, rest, found := strings.Cut(clock, "d"); found {
		days, err := strconv.ParseUint(count, 10, 16)
		if err != nil || days > maxDays {
			return 0, false
		}
		whole = time.Duration(days) * day
		clock = cmp.Or(rest, "0")
	}
	rest, err := time.ParseDuration(clock)
	if err != nil || rest < 0 || rest > maxDays*day-whole {
		return 0, false
	}
	return whole + rest, true
}

// Timeout is like [Duration], but returns [NoTimeout] for an empty text and for words such as "none".
func Timeout(text string) (_ time.Duration, valid bool) {
	switch compact(text) {
	case "", "none", "never", "infinite", "unlimited":
		return NoTimeout, true
	}
	return Duration(text)
}

// compact returns text in lower case, without white space.
func compact(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(typed.Trim(text))), "")
}
