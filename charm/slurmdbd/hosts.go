package slurmdbd

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const peerEndpoint = "slurmdbd-peer"

// dbdHost is a unit that runs slurmdbd, with what it has announced.
type dbdHost struct {
	peer
	unit string
}

// hosts names the primary and the standby, which are the two oldest units. Slurm allows no third. The roles do
// not follow Juju's leader, since each change of leader would then restart both daemons.
type hosts struct {
	primary, standby dbdHost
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
	found.standby.unit = staying[1]
	found.peers, err = unit.Relation(ctx, peerEndpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	for _, host := range []*dbdHost{&found.primary, &found.standby} {
		if host.unit == "" {
			continue
		}
		// A unit that has not joined yet has no databag.
		bag, _ := found.peers.UnitData(ctx, host.unit)
		host.peer = decodePeer(bag)
	}
	return found, nil
}

func (h hosts) includes(unit string) bool { return unit == h.primary.unit || unit == h.standby.unit }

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
		h.standby.peer = own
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
	return controller.SetAppData(ctx, slurmdbd.Daemon{Hostname: h.primary.Address, BackupHostname: h.standby.Address, Restored: h.primary.Restored})
}
