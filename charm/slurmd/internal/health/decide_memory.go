package health

import (
	"fmt"
	"time"
)

const (
	// Memory can be low for a moment, as just after a job, so one low sample proves nothing.
	memorySamples     = 3
	memorySamplePause = 5 * time.Second

	// The margin of the memory check is the larger of these.
	leastMarginMiB = 256
	marginPercent  = 2
)

// memoryFigures is the amounts that the memory check compares, in MiB.
type memoryFigures struct {
	// available is MemAvailable. expected is what Slurm may hand to jobs.
	available, expected, margin int64
}

func figuresOf(available, realMemory, memSpecLimit int64) memoryFigures {
	return memoryFigures{
		available: available,
		expected:  realMemory - memSpecLimit,
		margin:    max(leastMarginMiB, realMemory*marginPercent/100),
	}
}

// enough reports whether an idle node could give its next job the memory that Slurm promises.
func (m memoryFigures) enough() bool { return m.available >= m.expected-m.margin }

func (m memoryFigures) String() string {
	return fmt.Sprintf("%d MiB of memory available, %d MiB expected", m.available, m.expected)
}
