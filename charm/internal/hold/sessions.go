package hold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// Sessions returns the srun and salloc commands that run on the machine, as in "srun (pid 812)". The
// job of each, running or queued, ends with it.
func Sessions(h host.Host) (sessions []string) {
	commands := slices.DeleteFunc(machine.Processes(h), func(p machine.Process) bool { return p.Name != "srun" && p.Name != "salloc" })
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
	return Awaited{Name: List(sessions), Brief: Count(len(sessions), "interactive job")}
}

// Count returns a form such as "1 job" or "3 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names the first few of some jobs or sessions, and counts the rest.
func List(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
