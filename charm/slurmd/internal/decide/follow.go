package decide

import (
	"net/netip"
	"slices"
)

// ControllerAddresses is what a held or unrelated node knows of where its controller is.
type ControllerAddresses struct {
	// Former is the one that slurmd was set up for.
	Former netip.Addr
	// InJuju holds those of the controller's units that stay, and InCache those in the last slurm.conf that slurmd was sent.
	// Either is empty if it could not be read.
	InJuju, InCache []netip.Addr
}

// Replaced reports whether Juju has controllers that stay, and the cached slurm.conf names none of them.
func (a ControllerAddresses) Replaced() bool {
	cached := func(address netip.Addr) bool { return slices.Contains(a.InCache, address) }
	return len(a.InJuju) > 0 && !slices.ContainsFunc(a.InJuju, cached)
}

// Successors returns the controllers that slurmd must be restarted for, if any.
func (l Look) Successors(known ControllerAddresses) []netip.Addr {
	if l.Answered() || l.Slurmd.Unknown || l.Slurmd.Stopped {
		return nil
	}
	// A slurmd that runs is sent the new address if the controller has its node. It may not start again if not.
	if l.Slurmd.Running {
		if !known.Replaced() || len(l.Sessions) > 0 || l.Machine.Work().Level == Working {
			return nil
		}
	}
	var successors []netip.Addr
	for _, addresses := range [][]netip.Addr{known.InJuju, known.InCache} {
		// The former one may stay, and be the backup of one that was added since.
		if !l.Slurmd.Running || !slices.Contains(addresses, known.Former) {
			successors = append(successors, addresses...)
		}
	}
	successors = slices.DeleteFunc(successors, func(address netip.Addr) bool { return address == known.Former })
	slices.SortFunc(successors, netip.Addr.Compare)
	return slices.Compact(successors)
}
