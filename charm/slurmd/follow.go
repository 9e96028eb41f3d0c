package slurmd

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"regexp"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/lib/host"
)

// followController points slurmd at a controller that has replaced the one which it was set up for. No hook brings
// that news to a unit that is held or unrelated, and its jobs would be lost with a slurmd that cannot start.
// If this fails, the next look tries again.
func (w *worker) followController(ctx context.Context, look decide.Look) {
	if _, err := repoint(ctx, w.unit.Host(), look, w.controllersInJuju(ctx)); err != nil {
		w.unit.Log().WarnContext(ctx, "cannot give slurmd the address of the new controller", "error", err)
	}
}

// followDetached is that for a hold outside Juju, whose slurmd must not come back at a boot.
func followDetached(ctx context.Context, h host.Host, look decide.Look) {
	if moved, _ := repoint(ctx, h, look, nil); moved {
		_ = observe.Daemon(h).Disable(ctx)
	}
}

// repoint reports whether the controller has moved.
func repoint(ctx context.Context, h host.Host, look decide.Look, inJuju []netip.Addr) (moved bool, err error) {
	serving, err := daemon.ServedFile.Load(h)
	// The first release recorded no server.
	former, _ := netip.ParseAddrPort(serving.Server)
	if !former.IsValid() {
		return false, err
	}
	successors := look.Successors(decide.ControllerAddresses{Former: former.Addr(), InJuju: inJuju, InCache: controllersInCache(h)})
	if len(successors) == 0 {
		return false, nil
	}
	var controllers []string
	for _, address := range successors {
		controllers = append(controllers, netip.AddrPortFrom(address, former.Port()).String())
	}
	// The former one stays in the list, since the cached file can be older than it.
	servers, err := daemon.ConfServer(append(controllers, serving.Server))
	if err == nil {
		err = claim.SetServers(h, servers)
	}
	if err == nil {
		_, err = observe.Daemon(h).Ensure(ctx, daemonSpec(serving.Node, servers))
	}
	return true, err
}

// controllersInJuju reads the address that Juju writes into each unit's databag. Within a hook the application's
// databag stays as it was, but that of a unit which has come since can be read.
func (w *worker) controllersInJuju(ctx context.Context) (addresses []netip.Addr) {
	relation, _ := w.unit.OptionalRelation(ctx, daemon.Endpoint)
	relation = cmp.Or(relation, w.unit.BreakingRelation(daemon.Endpoint))
	if relation == nil {
		return nil
	}
	goal, _ := w.unit.GoalState(ctx)
	units := goal.Endpoints[daemon.Endpoint].Units
	for _, unit := range slices.Sorted(maps.Keys(units)) {
		if units[unit].Dying() {
			continue
		}
		bag, _ := relation.UnitData(ctx, unit)
		if address, err := netip.ParseAddr(bag["ingress-address"]); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

var controllerLine = regexp.MustCompile(`(?m)^SlurmctldHost=\S+\((\S+)\)$`)

// controllersInCache reads the slurm.conf that a controller last sent. A new one sends it to every node that it has.
func controllersInCache(h host.Host) (addresses []netip.Addr) {
	text, _ := h.ReadFile(claim.CachedConfPath)
	for _, match := range controllerLine.FindAllSubmatch(text, -1) {
		if address, err := netip.ParseAddr(string(match[1])); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
