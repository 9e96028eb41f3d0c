package guard

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// exchangeReports records whether there are rivals, and writes this unit's report. problem is why the storage could
// not be read or written.
func (l *look) exchangeReports(ctx context.Context, known state.Guard) (_ state.Guard, problem error) {
	now := l.Host.Clock.Now()
	problem = l.shared.Err
	if problem == nil {
		known.Rivals = len(l.rivals()) > 0
		report := l.report(ctx, known, now)
		problem = l.store.WriteReport(report, lookTimeout)
	}
	if problem != nil {
		known.Problem = problem.Error()
		return known, problem
	}
	known.Problem = ""
	known.Reported = now
	return known, nil
}

// report returns this unit's report. On a standby it also moves FirstJobId on, through [state.Store.FollowJobIDs].
func (l *look) report(ctx context.Context, known state.Guard, now time.Time) state.Report {
	report := state.Report{
		Host:      l.self,
		Time:      now.UTC(),
		Running:   l.alive,
		Key:       l.gate.Key,
		Started:   l.gate.Started,
		InControl: known.InControl(),
	}
	if !l.alive {
		report.Key = state.KeyDigest(l.Host)
		if upgrade.Progress(l.Host, packages.Slurmctld).Stopped {
			report.Problem = state.StoppedForUpgrade
		}
	}
	for _, rival := range l.rivals() {
		standsByForRival := !report.InControl && rival.Unit == l.shared.Control.Unit
		if standsByForRival && !l.Reaches(ctx, rival.Address) {
			report.Problem = "it cannot reach " + rival.Unit
		}
	}
	// The time is limited, since a slow look would delay the pause of a slurmctld that is cut off. The function may
	// outlive that limit, so it must not read report.
	inControl := report.InControl
	ids, err := machine.Within(l.Host, lookTimeout/2, func() (state.JobIDs, error) {
		return l.store.FollowJobIDs(l.shared, l.self.Unit, inControl)
	})
	if err != nil {
		report.Problem = "it cannot keep job ids from being reused: " + err.Error()
	}
	report.JobIDs = ids
	return report
}
