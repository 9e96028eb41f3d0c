package labtest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// Patience is how long a wait or a command may take. It only has to tell slow from stuck.
	Patience     = 5 * time.Minute
	pollInterval = time.Second
)

// Eventually calls check until it returns nil. If [Patience] runs out, the test ends with check's
// last error, which should say what was seen.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for {
		err := check()
		if err == nil {
			note(t, start, what)
			return
		}
		if time.Since(start) > Patience {
			require.NoError(t, err, "waited %s in vain until %s", Patience, what)
		}
		time.Sleep(pollInterval)
	}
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

// patient does not derive from the test's context, which has ended by the time cleanups run.
func patient() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Patience)
}
