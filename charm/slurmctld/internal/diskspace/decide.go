package diskspace

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Facts is what the rules go by.
type Facts struct {
	Now   time.Time
	Pass  step.Pass
	Space state.DiskSpace
	// Answers is set if slurmctld does, and Started is then when it started.
	Answers bool
	Started time.Time
}

// Decide returns what must come before every other step and problem of the pass, and what may follow them.
func Decide(f Facts) (first, later step.Plan) {
	space := f.Space
	if space.Low() {
		first.Report(space.Problem())
	}
	if space.Known && space.Free < 2*space.Needed && space.Reserved[state.RunReserve] > 0 {
		first.Do(SetReserve{Reserve: state.RunReserve})
		first.Again = true
		return first, later
	}
	if !f.Answers {
		return first, later
	}
	size := space.ReserveSize()
	for _, reserve := range state.Reserves {
		if space.Total > 0 && space.Free >= 4*size && space.Reserved[reserve] < size {
			later.Do(SetReserve{Reserve: reserve, Size: size})
		}
	}
	if f.Pass.IsFirst() && !space.Full() && space.SaveIsOverdue(f.Now, f.Started) {
		later.Do(CheckSave{})
	}
	return first, later
}
