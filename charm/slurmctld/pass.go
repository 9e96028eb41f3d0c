package slurmctld

import (
	"cmp"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/clients"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/install"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/remembered"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// pass is what the subjects have decided, merged into one plan.
type pass struct {
	facts
	// observed is the facts as they were read, before any rule adjusted them.
	observed *facts
	role     failover.Role
	plan     step.Plan
	// cluster is nil unless the unit has planned the nodes from what Slurm shows.
	cluster *cluster
}

// decidePass finds the unit's role, and then asks each subject in order. It does no I/O.
func decidePass(observed *facts) *pass {
	p := &pass{facts: *observed, observed: observed, role: failover.DecideRole(observed.forRole())}
	switch p.role {
	case failover.Leaving:
		p.plan = removal.Decide(p.removal, p.forRemoval())
		return p
	case failover.Upgrading:
		p.plan = step.Refuse(p.stoppedForUpgrade)
		return p
	}
	p.plan = p.setUp()
	if p.role != failover.Unready {
		p.serve()
	}
	p.plan.Add(removal.NoteNeighbours(&p.model))
	if p.earlier.pass.IsFirst() && p.unitErr == nil && !p.isAction {
		p.plan = install.Before(p.plan, p.packages)
	}
	p.plan.Again = p.plan.Again && !p.earlier.pass.IsLast()
	return p
}

// serve decides the pass of a unit that knows the primary and has the keys.
func (p *pass) serve() {
	var keptIPv4 step.Plan
	if p.isPrimary() {
		p.self, keptIPv4 = config.KeepIPv4(p.forConfig(), p.formerIPv4)
	}
	fromPrimary := p.peers.FromPrimary
	switch p.role {
	case failover.Restoring:
		fromPrimary = p.continueRestore()
	case failover.Standby:
		p.plan.Add(nodes.FollowOnStandby(p.forCompute()))
		p.plan.Add(failover.StandBy(p.forFailover(), p.forStandby()))
		p.plan.Add(remembered.CopyToApplication(p.forRemembered()))
	default:
		fromPrimary = p.lookAfterCluster()
	}
	p.plan.Add(keptIPv4)

	fromPrimary, control := failover.FollowControl(p.forFailover(), fromPrimary)
	p.plan.Add(control)
	p.plan.Add(clients.Decide(p.forClients(fromPrimary)))
	p.plan.Add(mail.Decide(p.mail))
	p.plan.Add(metrics.Decide(p.forMetrics()))
	p.plan.Add(keys.TieTokenKey(p.forKeys()))
	p.plan.AddUrgent(keys.AdvanceRotation(p.forKeys(), p.primary(), fromPrimary))
}

// setUp has the leader name the first primary and make the keys. Its Err is why the unit is not ready, if it is not.
func (f *facts) setUp() step.Plan {
	plan := step.Refuse(f.whyUnready())
	if !f.unit.Leader || cmp.Or(f.unitErr, f.peers.Err, f.secrets.Err, f.storage.Err) != nil {
		return plan
	}
	naming := failover.NameFirstPrimary(f.forFailover())
	if naming.Err != nil {
		return naming
	}
	plan.Add(naming)
	plan.Add(keys.Create(f.forKeys()))
	return plan
}
