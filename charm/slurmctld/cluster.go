package slurmctld

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/accounts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/diskspace"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/history"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/remembered"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/scaling"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// cluster is what the primary concludes about the whole cluster. Passes and actions both start from it.
type cluster struct {
	controllers failover.Controllers
	compute     nodes.Compute
	accounts    accounts.Decision
	scaling     scaling.Followed
	nodes       nodes.Planned
	wanted      config.Wanted

	// A pass adds these.
	loading  config.Loading
	snapshot history.Snapshot
}

// planCluster works out which settings are in force and which nodes should exist, and renders Slurm's files for them.
func (f *facts) planCluster() (*cluster, error) {
	stateDir := conffile.StateDir(f.storage.Place.Directory)
	err := cmp.Or(failover.WhyNoStorage(f.storage, f.removal.Successor), f.disk.Err, f.slurm.SystemdErr, nodes.WhyUnsafe(&f.disk, stateDir))
	if err != nil {
		return nil, err
	}
	c := &cluster{controllers: failover.ListControllers(f.forFailover()), compute: nodes.ReadCompute(f.forCompute())}
	c.accounts = f.decideAccounts()
	resolved, err := config.Resolve(f.forConfig(), f.needsOfSlurmConf(c))
	if err != nil {
		return nil, err
	}
	c.scaling = scaling.Follow(f.forScaling(c.compute))
	c.nodes = nodes.Decide(f.forNodes(c, resolved))
	c.wanted, err = config.Render(f.forConfig(), resolved, c.controllers.Listed, c.nodes.Layout, f.keyFile)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// lookAfterCluster decides the primary's part of a pass, and returns what the primary then says of itself.
func (p *pass) lookAfterCluster() peers.Announcement {
	p.plan.Finally(service.OpenPort{})
	p.plan.Add(failover.KeepPlace(p.forFailover(), p.slurm.Known))
	c, err := p.planCluster()
	if err != nil {
		p.plan.Err = err
		return p.peers.FromPrimary
	}
	p.cluster = c
	p.plan.Add(remembered.Update(p.forRemembered(), &c.nodes.Result, c.compute.State.Related))
	p.plan.Finally(nodes.SaveUnitState{State: c.compute.State})
	p.plan.Add(p.watch(c))

	snapshot, recording := history.Decide(p.forHistory(c), nil)
	c.snapshot = snapshot
	p.plan.Add(recording)
	p.changeSlurm(c)
	if !p.slurm.Known {
		return p.peers.FromPrimary
	}
	announced := p.announcement(c)
	p.plan.Finally(peers.Announce{Why: "the leader publishes on the primary's behalf", Data: announced})
	return announced
}

// watch returns the cluster's problems, and when to look at it again.
func (f *facts) watch(c *cluster) step.Plan {
	unready := c.controllers.Problems()
	return step.Plan{
		Problems: slices.Concat(
			c.wanted.Problems, c.nodes.SettingProblems(), f.target.Problems(), c.wanted.RefusalProblems(&f.slurm), c.nodes.Problems(), unready,
		),
		Poll:      c.wanted.Postponed || f.target.Err != nil || len(unready) > 0,
		LookAgain: c.nodes.LookAgain,
	}
}

// changeSlurm changes the ledger, then Slurm, and then Slurm's files.
func (p *pass) changeSlurm(c *cluster) {
	p.plan.Add(config.Reach(p.forLoad(c)))
	if p.plan.Err != nil {
		return
	}
	saved, saving := c.nodes.Save(p.disk.Ledger.OnDisk, "the ledger must describe a change before the change is made")
	p.plan.Add(saving)
	if p.plan.Err != nil {
		return
	}
	p.plan.Add(c.scaling.Plan)
	p.plan.Add(c.nodes.Commands(saved, p.earlier.pass))
	// A standby that shows the plan cannot tell which ids the primary's machine knows of.
	if p.isPrimary() {
		p.plan.Add(remembered.RaiseJobIDs(p.forRemembered()))
	}
	// A restore may have to move too, since the old storage may be too full to finish it.
	if p.role == failover.Moving || p.role == failover.Restoring {
		move, moves := failover.Move(p.forFailover(), p.forMove(c))
		p.plan.Add(move)
		if moves {
			return
		}
	}
	// The database gets a QOS before slurmctld loads a partition that names it.
	p.plan.Add(c.accounts.Plan)
	p.loadFiles(c)
}

func (p *pass) loadFiles(c *cluster) {
	first, later := diskspace.Decide(p.forDiskSpace())
	p.plan.AddFirst(first)
	p.plan.Add(later)
	if p.slurm.Known {
		p.plan.Report(c.nodes.SubmitProblems()...)
	}
	c.loading = config.DecideLoad(p.forLoad(c))
	p.plan.Add(c.loading.Plan)
}

// announcement returns what the primary says of itself, given an answer from Slurm.
func (f *facts) announcement(c *cluster) peers.Announcement {
	announced := failover.Announcement(f.forFailover(), c.controllers.Listed, f.slurm.Version.String())
	announced.Keys = f.peers.FromPrimary.Keys
	if f.slurm.Loaded.Settings == c.wanted.IDs.Settings {
		announced.Keys = f.secrets.Auth.State()
	}
	if f.secrets.IsRotating() {
		announced.KeysMustStay = keys.WhyMustStay(f.forKeys(), f.holdersOfKeys(c))
	}
	return announced
}
