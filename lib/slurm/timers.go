package slurm

import (
	"strconv"
	"strings"
	"time"
)

// Timers holds the settings by which slurmctld gives up on a node, a record or a job. Zero is never.
type Timers struct {
	SlurmdTimeout, MinJobAge time.Duration
	// BatchStartTimeout is how long a batch job may run without a process.
	BatchStartTimeout time.Duration
	// PrologUnseen is set if a job shows as running, with no reason, while its Prolog runs.
	PrologUnseen bool
}

// Timers returns the timers that slurmctld runs with.
func (c Config) Timers() Timers {
	seconds := func(key string) time.Duration {
		n, _ := strconv.Atoi(firstWord(c.Get(key)))
		return time.Duration(n) * time.Second
	}
	// Prolog is a list from 24.05. Contain and some other flags imply Alloc, and Slurm shows that.
	hasProlog := c.Get("Prolog") != "" || c.Get("Prolog[0]") != ""
	return Timers{
		SlurmdTimeout: seconds("SlurmdTimeout"), MinJobAge: seconds("MinJobAge"), BatchStartTimeout: seconds("BatchStartTimeout"),
		PrologUnseen: hasProlog && !strings.Contains(c.Get("PrologFlags"), "Alloc"),
	}
}
