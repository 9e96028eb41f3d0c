package slurmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/identity"
	"github.com/muster-hpc/muster/charm/slurmd/internal/joining"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// unitState is what Juju keeps for this unit. It ends with the unit, so the next unit on the same
// machine or under the same name starts afresh.
type unitState struct {
	// Instance is random, and tells this unit from any other of the same name.
	Instance string `juju:"v1-instance"`
	hardware.Accepted
	lastGood
	// NodeName is set once the unit has joined a controller, and never changes.
	NodeName string `juju:"v1-node-name"`
}

// pass is one run of Reconcile, or one action, on a compute unit.
type pass struct {
	unit    *juju.Unit
	host    host.Host
	state   unitState
	options options
	name    identity.Name
	// statuses collects what the pass has to report. Of two equally grave statuses, the first is shown.
	statuses juju.Statuses
	// watched is set if a watcher will wake the unit once its node is in service.
	watched bool
}

func newPass(ctx context.Context, unit *juju.Unit) (*pass, error) {
	p := &pass{unit: unit, host: unit.Host()}
	var given config
	stateErr := unit.State(ctx, &p.state)
	configErr := unit.Config(ctx, &given)
	if err := errors.Join(stateErr, configErr); err != nil {
		return nil, err
	}
	p.readOptions(given)
	p.recoverNodeName()
	p.chooseName(given.NodeName)
	if p.state.Instance == "" {
		p.state.Instance = rand.Text()
		p.state.DefinesGPUFiles = true
	}
	return p, nil
}

// recoverNodeName completes the state of a unit that joined under the first release, which stored no name.
func (p *pass) recoverNodeName() {
	if p.state.NodeName != "" || p.state.Instance == "" {
		return
	}
	served, _ := daemon.ServedFile.Load(p.host)
	if served.Node == slurmd.NodeName(p.unit.Name()) && local.Slurmd(p.host).Managed() {
		p.state.NodeName = served.Node
	}
}

func (p *pass) chooseName(option string) {
	way, err := oneOf("node-name", "unit", "hostname")(option)
	p.name = identity.Choose(p.host, identity.Request{
		Unit:       p.unit.Name(),
		Joined:     p.state.NodeName,
		ByHostname: way == "hostname",
		OptionErr:  err,
	})
	if p.name.Ignored != nil {
		p.statuses.Add(juju.Blocked("%v", p.name.Ignored))
	}
}

func (p *pass) observeRole(ctx context.Context, removed bool) (roleFacts, *juju.Relation) {
	facts := roleFacts{removed: removed}
	if removed {
		facts.slurmd = p.observeOwnership()
		return facts, nil
	}
	relation, err := p.unit.Relation(ctx, daemon.Endpoint)
	if !errors.Is(err, juju.ErrRelationNotFound) {
		facts.related = relation != nil
		facts.relationErr = err
	}
	return facts, relation
}

func (p *pass) observeOwnership() ownership {
	servedNode, _ := daemon.ServedNode(p.host)
	return ownership{
		claimedByAnother: daemon.ClientSocket.ClaimedByAnother(p.unit),
		setUp:            local.Slurmd(p.host).Managed(),
		servedNode:       servedNode,
		ownNode:          p.name.Node,
	}
}

func (p *pass) hold() hold.Node {
	return hold.Node{Unit: p.unit, Name: p.name.Node, Gate: health.GateClosed}
}

func (p *pass) hardware() hardware.Definer {
	return hardware.Definer{
		Host:     p.host,
		Unit:     p.unit.Name(),
		Node:     p.name.Node,
		Options:  p.options.hardware,
		Accepted: &p.state.Accepted,
		Statuses: &p.statuses,
	}
}

// conclude ends the pass of a unit that stays. stopped is what ended its work early, if anything did.
func (p *pass) conclude(ctx context.Context, stopped error) (juju.Result, error) {
	p.statuses.AddError(stopped)
	if err := p.unit.SetState(ctx, p.state); err != nil {
		return juju.Result{}, err
	}
	result, err := daemon.Conclude(ctx, p.unit, &p.statuses)
	if p.watched {
		result.RequeueAfter = cmp.Or(result.RequeueAfter, joining.Fallback)
		// A new unit's hooks come in a burst, and bring nothing that cannot wait a few seconds.
		result.Coalesce = true
	}
	mayHaveJobs := local.Slurmd(p.host).Managed() && !daemon.ClientSocket.ClaimedByAnother(p.unit)
	if mayHaveJobs {
		result.Status = daemon.NeverBlocked(result.Status)
		daemon.Report(ctx, p.unit, juju.Bag{"problem": daemon.FirstProblem(&p.statuses)})
	}
	return result, err
}

// concludeLeaving ends the pass of a removed unit. Faults in its options no longer matter, so it leaves out p.statuses.
func (p *pass) concludeLeaving(ctx context.Context, failure error) (juju.Result, error) {
	var statuses juju.Statuses
	statuses.AddError(failure)
	statuses.Add(daemon.Leaving())
	result, err := daemon.Conclude(ctx, p.unit, &statuses)
	result.Status = daemon.NeverBlocked(result.Status)
	return result, err
}
