// Package slurmd is the charm of a compute node.
//
// Each subject has a package under internal: hold, health, hardware, identity, joining and logins. No subject
// imports another. This package decides the unit's role, calls the subjects in order, and hands on their results.
package slurmd

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/lib/juju"
)

// New returns the charm.
func New() juju.Charm { return charm{} }

type charm struct{}

func (charm) Actions() []juju.Action {
	return []juju.Action{
		juju.NewAction("node-configured", nodeConfigured),
		juju.NewAction("set-node-config", setNodeConfig),
		juju.NewAction("check-health", checkHealth),
		upgrade.Action(packages.Slurmd, nil),
	}
}

func (charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	p, err := newPass(ctx, unit)
	if err != nil {
		return juju.Result{}, err
	}
	// In the relation's last hook this can wait for the node's jobs, and the unit can be removed meanwhile.
	removed, err := p.finishRelation(ctx)
	if err != nil {
		return juju.Result{}, err
	}
	facts, relation := p.observeRole(ctx, removed)
	switch decideRole(facts) {
	case leaving:
		err = p.leave(ctx)
		return p.concludeLeaving(ctx, err)
	case leavingWithoutNode:
		err = p.leaveWithoutNode(ctx)
		return p.concludeLeaving(ctx, err)
	case serving:
		err = p.serve(ctx, relation)
	case unrelated:
		err = p.serveNobody(ctx)
	case relationUnknown:
		err = p.waitForJuju(ctx, facts.relationErr)
	}
	return p.conclude(ctx, err)
}
