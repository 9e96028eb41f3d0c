package labtest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/tests/lab"
)

const (
	// Timeout limits a wait or a command. It is generous, since it only has to tell slow from stuck.
	Timeout      = 5 * time.Minute
	pollInterval = time.Second
)

// Eventually calls check until it returns nil. If [Timeout] runs out, the test ends with check's
// last error, which should say what was seen.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	start := time.Now()
	err := lab.Retry(context.Background(), host.Poll{Interval: pollInterval, Timeout: Timeout}, check)
	require.NoError(t, err, "waited %s in vain until %s", Timeout, what)
	note(t, start, what)
}

// note shows where a test's time goes, and lines its steps up with the machines' logs.
func note(t testing.TB, start time.Time, what string) {
	t.Helper()
	t.Logf("%s %3.0fs %s", time.Now().UTC().Format(time.TimeOnly), time.Since(start).Seconds(), what)
}

// Expect returns nil if ok, and otherwise an error. It makes a check for [Eventually] one line.
func Expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// withTimeout returns a context that ends after [Timeout]. It does not derive from the test's context, which has ended
// by the time cleanups run.
func withTimeout() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Timeout)
}
