package histories

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
)

// jobStateBytes makes Slurm's state larger than any of Muster's files, as it is on a real cluster.
const jobStateBytes = 48 << 10

var diskFamily = family{name: "disks", moves: []move{
	{(*history).fillStateDisk, 5, false},
	{(*history).fillNodeDisk, 1, false},
	{(*history).makeRoom, 2, false},
	{(*history).submit, 3, false},
	{(*history).changeSettings, 2, true},
	{(*history).backUp, 1, false},
}}

// fillStateDisk leaves the controller's state too little room for a save, or only just enough.
func (h *history) fillStateDisk() {
	free := pick[int64](h, jobStateBytes/6, jobStateBytes*2/3, jobStateBytes*2/3, jobStateBytes*3/2, 20<<20)
	h.note("leave %d KiB free where the state is", free>>10)
	h.run.reached[diskNearlyFull] = true
	h.beforeSavesFail()
	h.stateDiskFilled = true
	if h.sharesState() {
		h.SetSharedFreeBytes(free)
	} else {
		h.Machine(h.primary).SetFreeBytes(free)
	}
	h.submit()
	h.linger()
}

func (h *history) fillNodeDisk() {
	with(h, h.someUnits(), func(unit string) {
		if !h.runsController(unit) {
			h.note("leave 32 KiB free on the machine of %s", unit)
			h.Machine(unit).SetFreeBytes(32 << 10)
		}
	})
}

func (h *history) makeRoom() {
	h.note("make room on every disk")
	for _, m := range h.Machines() {
		m.SetFreeBytes(clustertest.PlentyOfRoom)
	}
	h.SetSharedFreeBytes(clustertest.PlentyOfRoom)
	h.stateDiskFilled = false
}

// linger at times leaves a fault in place for longer than the statuses may be silent about it.
func (h *history) linger() {
	if h.oneIn(4) {
		h.Advance(statusLimit + 20*time.Second)
	}
}
