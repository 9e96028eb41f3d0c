package slurmctld

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// BeforeStart is what systemd runs before each start of slurmctld, so that no job id is given out twice.
// It also refuses a start that would run a restored queue before its jobs are held.
func BeforeStart(h host.Host) error {
	if err := state.CheckRestored(h); err != nil {
		return err
	}
	return state.BeforeStart(h)
}

// AfterStop is what systemd runs after each end of slurmctld. getenv gives systemd's account of that end.
func AfterStop(h host.Host, getenv func(string) string) error {
	switch getenv("EXIT_CODE") + " " + getenv("EXIT_STATUS") {
	case "exited 0":
		return state.AfterStop(h, state.Stopped)
	case "killed TERM":
		return state.AfterStop(h, state.Terminated)
	case "exited 1":
		return state.AfterStop(h, state.Fatal)
	}
	return state.AfterStop(h, state.Crashed)
}
