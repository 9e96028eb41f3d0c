package simulations

import (
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
)

// jobStateBytes makes Slurm's state larger than any of Muster's files, as it is on a real cluster.
const jobStateBytes = 48 << 10

var diskFamily = family{name: "disks", moves: []move{
	{(*simulation).fillStateDisk, 5, false},
	{(*simulation).fillNodeDisk, 1, false},
	{(*simulation).makeRoom, 2, false},
	{(*simulation).submit, 3, false},
	{(*simulation).changeSettings, 2, true},
	{(*simulation).backUp, 1, false},
}}

// fillStateDisk leaves the controller's state too little room for a save, or only just enough.
func (sim *simulation) fillStateDisk() {
	free := pick[int64](sim, jobStateBytes/6, jobStateBytes*2/3, jobStateBytes*2/3, jobStateBytes*3/2, 20<<20)
	sim.note("leave %d KiB free where the state is", free>>10)
	sim.run.reached[diskNearlyFull] = true
	sim.beforeSavesFail()
	sim.stateDiskFilled = true
	if sim.sharesState() {
		sim.SetSharedFreeBytes(free)
	} else {
		sim.Machine(sim.primary).SetFreeBytes(free)
	}
	sim.submit()
	sim.linger()
}

func (sim *simulation) fillNodeDisk() {
	withOneOf(sim, sim.someUnits(), func(unit string) {
		if !sim.runsController(unit) {
			sim.note("leave 32 KiB free on the machine of %s", unit)
			sim.Machine(unit).SetFreeBytes(32 << 10)
		}
	})
}

func (sim *simulation) makeRoom() {
	sim.note("make room on every disk")
	for _, m := range sim.Machines() {
		m.SetFreeBytes(clustertest.PlentyOfRoom)
	}
	sim.SetSharedFreeBytes(clustertest.PlentyOfRoom)
	sim.stateDiskFilled = false
}

// linger sometimes leaves a fault in place for longer than statusLimit, so that some status must report it.
func (sim *simulation) linger() {
	if sim.oneIn(4) {
		sim.Advance(statusLimit + 20*time.Second)
	}
}
