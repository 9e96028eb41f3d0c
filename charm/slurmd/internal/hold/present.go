package hold

import (
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/juju"
)

// awaited says what a hold that is not over waits for.
func (v verdict) awaited() shared.Awaited {
	switch {
	case v.work.Level > shared.Unconfirmed:
		return v.work.Awaited()
	case v.masked:
		const unmask = "`systemctl unmask slurmd`"
		return shared.Awaited{Name: unmask + ", without which slurmctld cannot confirm that no job is here", Brief: unmask}
	}
	return shared.ForAnswer()
}

// ifCutShort says what ending the wait does.
func (v verdict) ifCutShort() string {
	if v.work.Level <= shared.Unconfirmed || len(v.work.Sessions) > 0 {
		return "leave"
	}
	return "requeue"
}

func waitingForEarlier(work shared.Work) juju.Status {
	return juju.Waiting("waiting for %s, started here under an earlier unit or controller", work.Awaited().Name)
}
