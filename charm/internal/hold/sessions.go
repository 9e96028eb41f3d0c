package hold

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// unreadProcesses stands for the sessions and jobs that a failed read of /proc may have missed.
const unreadProcesses = "processes that /proc fails to show"

// Sessions returns the srun and salloc commands that run on the machine, as in "srun (pid 812)". A
// session's job, running or queued, ends with the command. The list is empty only if /proc has shown that
// there is no session: after a failed read, an entry says so.
func Sessions(h host.Host) []string { return sessionsAmong(machine.ReadProcesses(h)) }

func sessionsAmong(processes []machine.Process, readErr error) (sessions []string) {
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
	if len(sessions) == 0 && readErr != nil {
		return []string{unreadProcesses}
	}
	return sessions
}
