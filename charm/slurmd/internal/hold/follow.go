package hold

import (
	"context"
	"net/netip"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
)

// followController points slurmd at a controller that has replaced the one that slurmd was set up for. No hook
// brings that news to a held or unrelated unit, and a slurmd that cannot start would lose its jobs.
// If this fails, the next round tries again.
func (n Node) followController(ctx context.Context, seen observation) {
	inJuju := n.controllersInJuju(ctx)
	if _, err := repoint(ctx, n.Unit.Host(), seen, inJuju); err != nil {
		n.Unit.Log().WarnContext(ctx, "cannot give slurmd the address of the new controller", "error", err)
	}
}

// followDetached is [Node.followController] for a detached hold, whose slurmd must not come back at a boot.
func followDetached(ctx context.Context, h host.Host, seen observation) {
	moved, _ := repoint(ctx, h, seen, nil)
	if moved {
		_ = local.Slurmd(h).Disable(ctx)
	}
}

// repoint gives slurmd the controller's new addresses, if the controller has moved.
func repoint(ctx context.Context, h host.Host, seen observation, inJuju []netip.Addr) (moved bool, err error) {
	serving, err := daemon.ServedFile.Load(h)
	former, _ := netip.ParseAddrPort(serving.Server)
	if !former.IsValid() {
		// The record cannot be read, or has no server.
		return false, err
	}
	known := controllerAddresses{former: former.Addr(), inJuju: inJuju, inCache: controllersInCache(h)}
	successors := seen.successors(known)
	if len(successors) == 0 {
		return false, nil
	}
	var controllers []string
	for _, address := range successors {
		controllers = append(controllers, netip.AddrPortFrom(address, former.Port()).String())
	}
	// The former controller stays in the list, since the cached slurm.conf can be older than the record.
	controllers = append(controllers, serving.Server)
	servers, err := daemon.ConfServer(controllers)
	if err != nil {
		return true, err
	}
	if err := local.SetServers(h, servers); err != nil {
		return true, err
	}
	_, err = local.Slurmd(h).Ensure(ctx, local.SlurmdSpec(serving.Node, servers))
	return true, err
}
