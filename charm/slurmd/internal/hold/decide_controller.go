package hold

import (
	"net/netip"
	"slices"
	"strings"

	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// controllerFate is what Juju says will become of the controller.
type controllerFate int

const (
	// controllerUnknown means that Juju was not asked, or could not tell. The hold waits as if the controller stayed.
	controllerUnknown controllerFate = iota
	controllerStays
	controllerLeaves
	// controllerUnseen means that goal-state shows no controller. Either the controller has gone, or only the relation.
	controllerUnseen
)

// mayStay reports whether an answer from slurmctld must be waited for.
func (f controllerFate) mayStay() bool { return f == controllerUnknown || f == controllerStays }

// fateOf reads goal-state. allocated is set if the relation ended while the node had jobs.
func fateOf(goal juju.EndpointGoal, allocated bool) controllerFate {
	for _, state := range goal.Units {
		if !state.Dying() {
			return controllerStays
		}
	}
	switch {
	case len(goal.Units) > 0:
		return controllerLeaves
	case allocated && len(goal.Apps) == 0:
		return controllerUnknown
	}
	return controllerUnseen
}

// controllerAddresses is what a held or unrelated node knows of where its controller is.
type controllerAddresses struct {
	// former is the address that slurmd was set up for.
	former netip.Addr
	// inJuju holds the addresses of the controller units that stay. It is empty if Juju could not tell.
	inJuju []netip.Addr
	// inCache holds those in the last slurm.conf that slurmd was sent. It is empty if that file could not be read.
	inCache []netip.Addr
}

// replaced reports whether Juju has controllers that stay, and slurmd is not known to have been sent any of them.
func (a controllerAddresses) replaced() bool {
	cached := func(address netip.Addr) bool { return slices.Contains(a.inCache, address) }
	return len(a.inJuju) > 0 && !slices.ContainsFunc(a.inJuju, cached)
}

// successors returns the controllers that slurmd must be restarted for, if any.
func (o observation) successors(known controllerAddresses) []netip.Addr {
	if o.answered() {
		return nil
	}
	phase := o.silence.slurmd.phase
	if phase == phaseUnknown || phase == stopped {
		return nil
	}
	// A running slurmd is sent the new address if the new controller has its node. If not, slurmd may never start
	// again. So it is restarted only while it has no work.
	if phase == running {
		busy := len(o.sessions) > 0 || o.silence.jobs.Work().Level == shared.Working
		if busy || !known.replaced() {
			return nil
		}
	}
	var successors []netip.Addr
	for _, addresses := range [][]netip.Addr{known.inJuju, known.inCache} {
		// The former controller may stay, as the standby of a newer one. That matters only to a slurmd that cannot start.
		if phase == starting || !slices.Contains(addresses, known.former) {
			successors = append(successors, addresses...)
		}
	}
	successors = slices.DeleteFunc(successors, func(address netip.Addr) bool { return address == known.former })
	slices.SortFunc(successors, netip.Addr.Compare)
	return slices.Compact(successors)
}

// controllersIn returns the addresses in a slurm.conf's lines of the form SlurmctldHost=name(address).
func controllersIn(slurmConf string) []netip.Addr {
	// Scan, unlike Parse, goes on after a line that it cannot read. Muster names no controller in an included file.
	records, _ := slurmconf.Scan(slurmConf, func(string) (string, error) { return "", nil })
	var addresses []netip.Addr
	for _, record := range records {
		_, rest, _ := strings.Cut(record.Get("SlurmctldHost"), "(")
		if address, err := netip.ParseAddr(strings.TrimSuffix(rest, ")")); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
