package slurmdbd

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const peerEndpoint, peerVersion = "slurmdbd-peer", 2

// peer is a unit's databag in the peer relation, beside its [recordBag].
type peer struct {
	Version int `juju:"version"`
	// Address is set once the unit's slurmdbd has run.
	Address      string `juju:"address"`
	SlurmVersion string `juju:"slurm-version"`
	// Restored is that of the [record] which the unit's slurmdbd has served.
	Restored string `juju:"restored"`
}

type dbdHost struct {
	peer
	unit string
}

// hosts is the two oldest units. Slurm has room for no more, and the roles do not follow Juju's leader,
// whose every change would restart both.
type hosts struct {
	primary, backup dbdHost
	// others is every unit but this one, and leaving is one of them that is being removed, if any is.
	others  []string
	leaving string
	unit    *juju.Unit
	// peers is nil until Juju has made the relation.
	peers *juju.Relation
}

func readHosts(ctx context.Context, unit *juju.Unit) (hosts, error) {
	goal, err := unit.GoalState(ctx)
	if err != nil {
		return hosts{}, juju.Waiting("cannot tell which units there are: %v", err)
	}
	names := slices.SortedFunc(maps.Keys(goal.Units), hostlist.Compare)
	found := hosts{unit: unit}
	var staying []string
	for _, name := range names {
		if name != unit.Name() {
			found.others = append(found.others, name)
		}
		if name != unit.Name() && goal.Units[name].Dying() {
			found.leaving = name
		} else {
			staying = append(staying, name)
		}
	}
	staying = append(staying, "", "")
	found.primary.unit = staying[0]
	found.backup.unit = staying[1]
	if found.peers, err = unit.Relation(ctx, peerEndpoint); errors.Is(err, juju.ErrRelationNotFound) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	for _, host := range []*dbdHost{&found.primary, &found.backup} {
		if host.unit == "" {
			continue
		}
		// A unit that has not joined yet has no databag.
		bag, _ := found.peers.UnitData(ctx, host.unit)
		if address, err := netip.ParseAddr(bag["address"]); err == nil {
			host.peer = peer{Address: address.String(), SlurmVersion: bag["slurm-version"], Restored: bag["restored"]}
		}
	}
	return found, nil
}

func (h hosts) includes(unit string) bool { return unit == h.primary.unit || unit == h.backup.unit }

// stillRunning returns another unit whose slurmdbd has run, and that has not acknowledged a record.
func (h hosts) stillRunning(ctx context.Context, known record) string {
	if h.peers == nil {
		return ""
	}
	for _, name := range h.others {
		bag, _ := h.peers.UnitData(ctx, name)
		seen, _ := decodeRecord(bag)
		if bag["address"] != "" && seen.Serial < known.Serial {
			return name
		}
	}
	return ""
}

// announce tells the other units and the controller that this unit's slurmdbd runs.
func (h hosts) announce(ctx context.Context, controller *juju.Relation, own peer) error {
	if h.primary.unit == h.unit.Name() {
		h.primary.peer = own
	} else {
		h.backup.peer = own
	}
	if h.peers != nil {
		if err := h.peers.SetUnitData(ctx, own); err != nil {
			return err
		}
	}
	return h.publish(ctx, controller)
}

// publish has the leader give the controller both addresses.
func (h hosts) publish(ctx context.Context, controller *juju.Relation) error {
	if leader, err := h.unit.IsLeader(ctx); !leader || controller == nil || h.primary.Address == "" {
		return err
	}
	return controller.SetAppData(ctx, slurmdbd.Daemon{Hostname: h.primary.Address, BackupHostname: h.backup.Address, Restored: h.primary.Restored})
}
