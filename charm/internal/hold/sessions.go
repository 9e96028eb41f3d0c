package hold

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/host"
)

// Sessions returns the srun and salloc commands that run on the machine, as in "srun (pid 812)". The
// job of each, running or queued, ends with it.
func Sessions(h host.Host) []string { return sessionsAmong(machine.Processes(h)) }

func sessionsAmong(processes []machine.Process) (sessions []string) {
	commands := slices.DeleteFunc(slices.Clone(processes), func(p machine.Process) bool { return p.Name != "srun" && p.Name != "salloc" })
	slices.SortFunc(commands, func(a, b machine.Process) int { return cmp.Compare(a.PID, b.PID) })
	for _, p := range commands {
		// srun forks a helper under its own name.
		if !slices.ContainsFunc(commands, func(parent machine.Process) bool { return parent.PID == p.Parent }) {
			sessions = append(sessions, fmt.Sprintf("%s (pid %d)", p.Name, p.PID))
		}
	}
	return sessions
}

// ForSessions is the wait for what [Sessions] has returned.
func ForSessions(sessions []string) Awaited {
	if len(sessions) == 0 {
		return Awaited{}
	}
	return Awaited{Name: words.List(sessions, Listed), Brief: words.Count(len(sessions), "interactive job")}
}

// Listed is how many jobs or sessions a status names before it counts the rest.
const Listed = 5
