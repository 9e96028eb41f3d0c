package decide

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// overdueSave is twice the interval at which slurmctld saves its jobs even if none has changed.
const overdueSave = 10 * time.Minute

// keepRoom keeps slurmctld able to save its state, and says so well before it cannot.
func keepRoom(w *pass.World, d *pass.Decision) {
	room := w.Checks.Room
	if room.Low() {
		d.Problems = slices.Insert(d.Problems, 0, room.Problem())
	}
	if room.Known && room.Free < 2*room.Needed && room.Reserved[pass.RunReserve] > 0 {
		// It comes first, since the other steps need room too.
		release := pass.SetReserve{Why: "slurmctld needs the room to save its state", Reserve: pass.RunReserve}
		d.Steps = slices.Insert(d.Steps, 0, pass.Step(release))
		d.Again = true
		return
	}
	if !w.Slurm.Known {
		return
	}
	for _, reserve := range pass.Reserves {
		if room.Total > 0 && room.Free >= 4*room.ReserveSize() && room.Reserved[reserve] < room.ReserveSize() {
			d.Steps = append(d.Steps, pass.SetReserve{Why: "slurmctld must be able to save once the disk is full", Reserve: reserve, Size: room.ReserveSize()})
		}
	}
	if w.Earlier.Passes == 0 && !room.Full() && saveIsOverdue(w) {
		d.Steps = append(d.Steps, pass.CheckSave{Why: "slurmctld has not saved its jobs for longer than it should"})
	}
}

func saveIsOverdue(w *pass.World) bool {
	savedAt := w.Checks.Room.SavedAt
	// The interval counts from its start.
	return !savedAt.IsZero() && w.Now.Sub(savedAt) > overdueSave && w.Now.Sub(w.Slurm.Started) > overdueSave
}
