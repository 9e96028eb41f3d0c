package removal

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
)

// handOver gives control to the first unit that can take it, and reports whether there is such a unit. It goes
// through the shared storage, since Juju carries no word from a hook that waits.
func (r *removal) handOver() (hasSuccessor bool) {
	files, fallback := r.acceptedFiles()
	leavesForPromotion := r.Slurm.IsDown() && r.Restore.NeedsPromotion
	var successors []conffile.Host
	for _, other := range r.liveOthers() {
		if files.Index(other.Host) == 0 && r.Slurm.IsDown() && !leavesForPromotion {
			r.awaitTakeover(other)
			return true
		}
		if r.canTakeOver(other) {
			successors = append(successors, other.Host)
		}
	}
	self := r.Storage.Place.Self
	switch {
	case files == conffile.Files{}:
		// Nothing has been published for another unit to start from.
	case len(successors) > 0 && leavesForPromotion:
		return true
	case len(successors) > 0:
		handed := state.Published{Files: files.WithHosts(successors).WithStates(r.Slurm.Partitions), Fallback: fallback.WithHosts(successors)}
		r.plan.Do(r.signSessions(), HandOver{To: successors[0].Unit, Published: handed})
		r.plan.Hold = "handing control over to " + successors[0].Unit
		return true
	case r.Halfway:
		// A start would convert the state, which the others could then not read.
	case files.Index(self) < 0 || r.Slurm.IsDown() && !r.Slurm.Masked:
		alone := []conffile.Host{self}
		r.plan.Do(TakeBack{Published: state.Published{Files: files.WithHosts(alone), Fallback: fallback.WithHosts(alone)}})
	}
	return false
}

// acceptedFiles returns the files to hand over. A load that was cut short has left files on trial, and a
// slurmctld that answers shows which of the two sets it runs.
func (r *removal) acceptedFiles() (files, fallback conffile.Files) {
	published := r.Storage.Shared.Published
	switch {
	case !r.Slurm.Known || published.Fallback == conffile.Files{}:
		return published.Files, published.Fallback
	case published.Files.IDs() == r.Slurm.Loaded:
		return published.Files, conffile.Files{}
	}
	return published.Fallback, conffile.Files{}
}

// liveOthers returns the fresh reports of the other units, without the units that goal-state shows going.
func (r *removal) liveOthers() (reports []state.Report) {
	for _, other := range r.Storage.Shared.Reports {
		mayStay := r.Goal.Err != nil || r.Goal.Stays(other.Unit)
		if other.Unit != r.Storage.Place.Self.Unit && r.Storage.Shared.Fresh(other, r.Now) && mayStay {
			reports = append(reports, other)
		}
	}
	return reports
}

func (r *removal) canTakeOver(other state.Report) bool {
	sameRelease := slurm.CompareReleases(other.SlurmVersion, r.StateVersion) == 0
	return r.Goal.Err == nil && other.Problem == "" && sameRelease && other.HasValidEntry()
}

// awaitTakeover is for a successor that the published files already list first.
func (r *removal) awaitTakeover(successor state.Report) {
	if successor.Problem == state.StoppedForUpgrade {
		r.waitFor(successor.Unit, howToEndUpgrade(successor.Unit))
		return
	}
	r.plan.Hold = "handing control over to " + successor.Unit
}
