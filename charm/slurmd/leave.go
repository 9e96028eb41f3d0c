package slurmd

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	sharedhold "github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/identity"
	"github.com/muster-hpc/muster/charm/slurmd/internal/joining"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/charm/slurmd/internal/logins"
	"github.com/muster-hpc/muster/lib/host"
)

// finishRelation takes the node out of its cluster if this is the relation's last hook, and the unit stays.
// It reports whether the unit is being removed.
func (p *pass) finishRelation(ctx context.Context) (removed bool, err error) {
	removed = daemon.TearingDown(ctx, p.unit)
	relation := p.unit.BreakingRelation(daemon.Endpoint)
	if removed || relation == nil {
		return removed, nil
	}
	sharedhold.Withdraw(p.unit)
	if !p.observeOwnership().isOwn() {
		return false, nil
	}
	return p.hold().LeaveRelation(ctx, relation, &p.statuses)
}

// leave is the pass of a removed unit that has a node.
func (p *pass) leave(ctx context.Context) error {
	sharedhold.Withdraw(p.unit)
	detached, err := p.hold().Leave(ctx, p.state.Instance, p.options.drainTimeout)
	if err != nil || detached {
		return err
	}
	return cleanUp(ctx, p.host)
}

// leaveWithoutNode is the pass of a removed unit that has no slurmd. It may be the last unit on a machine that has other work.
func (p *pass) leaveWithoutNode(ctx context.Context) error {
	if err := sharedhold.Machine(ctx, p.unit); err != nil {
		return err
	}
	if local.Slurmd(p.host).Managed() || daemon.ClientSocket.ClaimedByAnother(p.unit) {
		return nil
	}
	return cleanUp(ctx, p.host)
}

// cleanUp stops slurmd for good, and then removes the files of every subject.
func cleanUp(ctx context.Context, h host.Host) error {
	if err := daemon.Retire(ctx, local.Slurmd(h)); err != nil {
		return err
	}
	var failures []error
	for _, remove := range []func(host.Host) error{
		hold.ForgetRecord,
		identity.Forget,
		logins.AllowAny,
		hold.ForgetAllocation,
		removeChecks,
		hardware.Forget,
		joining.Forget,
		hosts.Remove,
		removeSecrets,
	} {
		err := remove(h)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func removeChecks(h host.Host) error {
	if err := local.RemoveProgram(h); err != nil {
		return err
	}
	return health.Forget(h)
}

func removeSecrets(h host.Host) error { return daemon.RemoveSecrets(h, packages.Slurmd) }
