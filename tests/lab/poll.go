package lab

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// Retry calls try until it returns nil. If the poll or ctx runs out first, the error wraps try's last one.
func Retry(ctx context.Context, poll host.Poll, try func() error) error {
	var last error
	succeeded, err := poll.Until(ctx, host.Local().Clock, func() (bool, error) {
		last = try()
		return last == nil, nil
	})
	if succeeded {
		return nil
	}
	return fmt.Errorf("%w: %w", cmp.Or(err, context.DeadlineExceeded), last)
}

// within is the poll of a wait for the host's kernel or for a machine's boot.
func within(timeout time.Duration) host.Poll {
	return host.Poll{Interval: 100 * time.Millisecond, Timeout: timeout}
}
