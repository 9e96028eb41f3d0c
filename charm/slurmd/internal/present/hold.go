// Package present puts a compute node's state into the words of its unit's status. It does no I/O.
package present

import (
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
)

// Work names the jobs or sessions, as in "jobs 41, 57".
func Work(w decide.Work) string {
	if len(w.Sessions) > 0 {
		return hold.ForSessions(w.Sessions).Name
	}
	return hold.ForJobs(w.Jobs).Name
}

// Awaited says what a hold waits for.
func Awaited(w decide.Work) hold.Awaited {
	switch {
	case w.Level <= decide.Unconfirmed && w.Masked:
		const unmask = "`systemctl unmask slurmd`"
		return hold.Awaited{Name: unmask + ", without which slurmctld cannot confirm that no job is here", Brief: unmask}
	case w.Level <= decide.Unconfirmed:
		return hold.ForAnswer()
	case len(w.Sessions) > 0:
		return hold.ForSessions(w.Sessions)
	case len(w.Jobs) == 0:
		return hold.ForJobs(nil)
	}
	awaited := hold.ForJobs(w.Jobs)
	awaited.Limit = w.Limit
	awaited.Unlimited = w.Unlimited
	return awaited
}

// IfCutShort says what ending the wait does.
func IfCutShort(w decide.Work) string {
	if w.Level <= decide.Unconfirmed || len(w.Sessions) > 0 {
		return "leave"
	}
	return "requeue"
}
