package hold

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	shared "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// observe reads the node's jobs. drainErr is why slurmctld has not confirmed that the node is drained.
func (n *leavingNode) observe(ctx context.Context, drainErr error) observation {
	var seen observation
	err := drainErr
	if err == nil {
		seen.jobs, err = local.Client(n.host).JobsOn(ctx, n.name)
	}
	if err != nil && !errors.Is(err, slurm.ErrNoSuchNode) {
		seen.silence = &silence{err: err}
		seen.silence.jobs = local.ReadJobs(ctx, n.host, n.name)
		seen.silence.slurmd = observeSlurmd(ctx, n.host, n.gate)
	}
	seen.sessions = shared.Sessions(n.host)
	seen.now = n.host.Clock.Now()
	return seen
}

func observeSlurmd(ctx context.Context, h host.Host, gateClosed Gate) slurmdState {
	service := local.Slurmd(h)
	state, err := service.State(ctx)
	slurmd := slurmdState{masked: state.Masked}
	slurmd.neverStarted = gateClosed(h)
	switch {
	case err != nil:
		slurmd.phase = phaseUnknown
	case state.Running():
		slurmd.phase = running
	case state.Stopped():
		slurmd.phase = stopped
	default:
		slurmd.phase = starting
		// systemd may forget that a disabled service has been up.
		if !slurmd.neverStarted && state.Enabled {
			slurmd.neverStarted = neverUp(ctx, h)
		}
		slurmd.turnedAway = slurm.TurnedAway(service.Journal(ctx))
	}
	return slurmd
}

// neverUp reports whether systemd says that slurmd has not been up since the boot.
func neverUp(ctx context.Context, h host.Host) bool {
	const property = "ActiveEnterTimestampMonotonic"
	args := []string{"show", "--property=" + property, "slurmd"}
	out, _ := h.Run(ctx, host.Command{Name: "systemctl", Args: args, Timeout: local.RequestTimeout})
	return strings.Contains(string(out), property+"=0\n")
}

func (n Node) controllerFate(ctx context.Context) controllerFate {
	h := n.Unit.Host()
	if shared.AwaitsOwnController(h) {
		return controllerLeaves
	}
	goal, err := n.Unit.RefreshGoalState(ctx)
	if err != nil {
		return controllerUnknown
	}
	allocated, _ := allocatedFile.Load(h)
	return fateOf(goal.Endpoints[daemon.Endpoint], allocated)
}

// controllersInJuju reads the address that Juju writes into each controller unit's databag. The application's
// databag would not do: it stays as it was when the hook began, while the databag of a newer unit can be read.
func (n Node) controllersInJuju(ctx context.Context) []netip.Addr {
	relation, _ := n.Unit.OptionalRelation(ctx, daemon.Endpoint)
	relation = cmp.Or(relation, n.Unit.BreakingRelation(daemon.Endpoint))
	if relation == nil {
		return nil
	}
	goal, _ := n.Unit.GoalState(ctx)
	units := goal.Endpoints[daemon.Endpoint].Units
	var addresses []netip.Addr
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

// controllersInCache reads the slurm.conf that slurmd was last sent. A new controller sends its own to each of its nodes.
func controllersInCache(h host.Host) []netip.Addr {
	slurmConf, _ := h.ReadFile(paths.CachedConf)
	return controllersIn(string(slurmConf))
}

// localWork is the work that the machine shows by itself. It includes srun and salloc commands, whose requests slurmd signs.
func localWork(ctx context.Context, h host.Host, node string) shared.Work {
	var evidence shared.Evidence
	evidence.Local = local.ReadJobs(ctx, h, node).Work()
	evidence.Sessions = shared.Sessions(h)
	return evidence.Work()
}
