package hold

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/internal/typed"
)

// NoTimeout is the drain-timeout with which a hold lasts as long as its jobs.
const NoTimeout time.Duration = -1

// ParseTimeout reads the drain-timeout option.
func ParseTimeout(text string) (time.Duration, error) {
	word := strings.Join(strings.Fields(strings.ToLower(typed.Trim(text))), "")
	if slices.Contains([]string{"", "none", "never", "infinite", "unlimited"}, word) {
		return NoTimeout, nil
	}
	timeout, valid := settings.Duration(text)
	if !valid {
		return 0, fmt.Errorf("drain-timeout: %.40q must be none, or a time with its unit, such as 90m, 24h or 7d, and at most 3650d", text)
	}
	return timeout, nil
}
