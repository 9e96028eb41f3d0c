package pass

import (
	"fmt"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// Room is the space in which slurmctld saves its state. slurmctld only logs a save that fails, and its next
// start or reconfigure goes on from the last one that worked, without the jobs that came since.
type Room struct {
	Dir string
	// Known is unset if the file system does not say how much is Free. Total is 0 if it does not give its size.
	Known       bool
	Free, Total int64
	// Needed is what one save of the whole state may take.
	Needed int64
	// Reserved gives the size of each reserve that exists.
	Reserved map[Reserve]int64
	// SavedAt is when slurmctld last saved its jobs, or zero.
	SavedAt time.Time
}

// Reserve names a file beside the state that holds space back, and is deleted to let slurmctld save on a full disk.
type Reserve string

// A pass releases RunReserve when the disk is about to fill. Whatever fills the disk may take that space too,
// so StopReserve stays until systemd stops slurmctld, as at a reboot.
const (
	RunReserve  Reserve = "muster-reserve-run"
	StopReserve Reserve = "muster-reserve-stop"
)

// Reserves lists them.
var Reserves = []Reserve{RunReserve, StopReserve}

const (
	smallestReserve = 8 << 20
	// plentyFree is never reported as low, however large the disk.
	plentyFree = 2 << 30
)

// ReserveSize is the size of each reserve. It doubles as the state grows, so that the files are seldom rewritten.
func (r Room) ReserveSize() int64 {
	size := int64(smallestReserve)
	for size < r.Needed {
		size *= 2
	}
	return size
}

// AddBacklog allows for the accounting records that slurmctld writes to its folder when it stops or reconfigures.
func (r *Room) AddBacklog(records int) {
	const recordSize = 1 << 10
	r.Needed += int64(records) * recordSize
}

// Full reports that a save may not fit.
func (r Room) Full() bool { return r.Known && r.Free < r.Needed }

// Low reports that less than a tenth of the disk is free, or little more than the state needs.
func (r Room) Low() bool {
	return r.Known && r.Free < max(4*r.Needed, min(r.Total/10, plentyFree))
}

// Problem is what the operator should know of a disk that is [Room.Low].
func (r Room) Problem() juju.Status {
	free := mebibytes(r.Free)
	if !r.Full() {
		return juju.Active("the disk of %s is nearly full: %s is free", r.Dir, free)
	}
	return juju.Blocked("the disk of %s is full: %s is free, and slurmctld needs %s to save its jobs; make room, and do not reconfigure or restart it until then",
		r.Dir, free, mebibytes(r.Needed))
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// The steps that keep slurmctld able to save.
type (
	// SetReserve gives a reserve a size. With 0 it releases the reserve.
	SetReserve struct {
		Why
		Reserve Reserve
		Size    int64
	}
	// CheckSave asks slurmctld to save its jobs, and reports it if slurmctld does not.
	CheckSave struct{ Why }
)
