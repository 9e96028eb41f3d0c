package slurmctld

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
)

// BeforeStart is what systemd runs before each start of slurmctld, so that no job id is given out twice.
func BeforeStart(h host.Host) error { return state.BeforeStart(h) }

// AfterStop is what systemd runs after each end of slurmctld. getenv gives systemd's account of that end.
func AfterStop(h host.Host, getenv func(string) string) error {
	switch getenv("EXIT_CODE") + " " + getenv("EXIT_STATUS") {
	case "exited 0":
		return state.AfterStop(h, state.Stopped)
	case "exited 1":
		return state.AfterStop(h, state.Fatal)
	}
	return state.AfterStop(h, state.Crashed)
}
