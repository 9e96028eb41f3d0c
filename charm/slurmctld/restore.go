package slurmctld

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/lib/membership"
)

// continueRestore decides the pass of a unit whose restore or last backup is unfinished. It returns the primary's announcement.
func (p *pass) continueRestore() peers.Announcement {
	restore := p.forBackups()
	if restore.Stage() != backups.Settling {
		p.plan.Add(backups.Continue(restore))
		return p.peers.FromPrimary
	}
	// The planner would take the closed partitions for an operator's, so it plans as it does for a start.
	unseen := p.facts
	unseen.slurm.Observed = membership.Observed{Defined: p.slurm.Defined}
	unseen.disk = backups.CarriedDisk(restore, p.now)
	c, err := unseen.planCluster()
	if err != nil {
		// The usual pass says what is in the way.
		return p.lookAfterCluster()
	}
	p.settleRestore(restore, c)
	return p.peers.FromPrimary
}

// settleRestore starts slurmctld with every partition closed, then holds jobs and drains nodes, and then opens the partitions.
func (p *pass) settleRestore(restore backups.Facts, c *cluster) {
	p.plan.Add(failover.KeepPlace(p.forFailover(), p.slurm.Known))
	p.plan.Add(backups.WhileSettling())
	p.plan.Report(c.wanted.Problems...)
	switch {
	case !restore.MustStayClosed():
		p.changeSlurm(c)
	case !p.slurm.Loaded.Closed():
		c.wanted = c.wanted.Closed()
		p.changeSlurm(c)
	default:
		_, saving := c.nodes.Save(p.disk.Ledger.OnDisk, "what operators have set since the backup stays")
		p.plan.Add(saving)
		p.plan.Do(backups.DecideSettle(restore))
		p.plan.Again = true
	}
}
