// Package diskspace keeps slurmctld able to save its state, and says so well before it cannot.
package diskspace

import "github.com/muster-hpc/muster/charm/slurmctld/internal/state"

// Observe measures the state's folder. backlog counts the accounting records that slurmctld would write there.
func Observe(store state.Store, backlog int) state.DiskSpace {
	// A folder that cannot be read stops a load later, since the load measures it again.
	space, _ := store.ReadDiskSpace()
	space.AddBacklog(backlog)
	return space
}
