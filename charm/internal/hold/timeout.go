package hold

import (
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
)

// NoTimeout is the drain-timeout with which a hold lasts as long as its jobs.
const NoTimeout = scalar.NoTimeout

// ParseTimeout reads the drain-timeout option.
func ParseTimeout(text string) (time.Duration, error) {
	timeout, valid := scalar.Timeout(text)
	if !valid {
		return 0, fmt.Errorf("drain-timeout: %.40q must be none, or a time with its unit, such as 90m, 24h or 7d, and at most 3650d", text)
	}
	return timeout, nil
}
