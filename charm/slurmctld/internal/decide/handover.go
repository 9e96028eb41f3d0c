package decide

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// handOver gives control to the first unit that can take it, and reports whether there is one. It goes
// through the shared storage, since Juju carries no word from a hook that waits.
func handOver(w *pass.World, d *pass.Decision, record pass.RetirementRecord) bool {
	shared, self := &w.Failover.Shared, w.Failover.Place.Self
	files, fallback := shared.Published.Files, shared.Published.Fallback
	// A load that was cut short leaves files that slurmctld has yet to accept.
	if w.Slurm.Known && fallback != (conffile.Files{}) {
		if files.IDs() != w.Slurm.Loaded {
			files = fallback
		}
		fallback = conffile.Files{}
	}
	isDown := !w.Slurm.Running && !w.Slurm.Known
	leavesForPromotion := isDown && restoreNeedsPromotion(w)
	var heirs []conffile.Host
	for _, report := range shared.Reports {
		if report.Unit == self.Unit || !shared.Fresh(report, w.Now) || w.Model.GoalErr == nil && !stays(w, report.Unit) {
			continue
		}
		if files.Index(report.Host) == 0 && isDown && !leavesForPromotion {
			d.Hold = "handing control over to " + report.Unit
			if report.Problem == pass.StoppedForUpgrade {
				d.Hold = waitingFor(w, report.Unit, howToEndUpgrade(report.Unit))
			}
			return true
		}
		if w.Model.GoalErr == nil && report.Problem == "" && compareRelease(report.SlurmVersion, w.Retirement.StateVersion) == 0 && hostnamePattern.MatchString(report.Entry()) {
			heirs = append(heirs, report.Host)
		}
	}
	switch {
	case files == conffile.Files{}:
	case len(heirs) > 0 && leavesForPromotion:
		return true
	case len(heirs) > 0:
		step := pass.HandOver{Why: "this unit is being removed", Files: files.WithHosts(heirs).WithStates(w.Slurm.Partitions), Fallback: fallback.WithHosts(heirs)}
		d.Steps = append(d.Steps, signSessions(w, record), step)
		d.Hold = "handing control over to " + heirs[0].Unit
		return true
	case w.Retirement.Halfway:
		// A start would convert the state, which the others could not read.
	case files.Index(self) < 0 || isDown && !w.Slurm.Masked:
		alone := []conffile.Host{self}
		d.Steps = append(d.Steps, pass.HandOver{Why: "no other unit has taken control", Files: files.WithHosts(alone), Fallback: fallback.WithHosts(alone), Back: true})
	}
	return false
}
