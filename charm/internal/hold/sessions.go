package hold

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// Sessions returns the srun and salloc commands that run on the machine, as in "srun (pid 812)". A
// session's job, running or queued, ends with the command.
func Sessions(h host.Host) []string { return sessionsAmong(machine.Processes(h)) }

func sessionsAmong(processes []machine.Process) (sessions []string) {
	var commands []machine.Process
	for _, p := range processes {
		if p.Name == "srun" || p.Name == "salloc" {
			commands = append(commands, p)
		}
	}
	slices.SortFunc(commands, func(a, b machine.Process) int { return cmp.Compare(a.PID, b.PID) })
	for _, p := range commands {
		// srun forks a helper under its own name.
		if !slices.ContainsFunc(commands, func(parent machine.Process) bool { return parent.PID == p.Parent }) {
			sessions = append(sessions, fmt.Sprintf("%s (pid %d)", p.Name, p.PID))
		}
	}
	return sessions
}
