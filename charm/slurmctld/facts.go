package slurmctld

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/accounts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/allocations"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/backups"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/clients"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/diskspace"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/history"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/install"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/metrics"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/remembered"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/removal"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/scaling"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// facts holds what every subject has read. No subject gets it whole: each method below hands one subject its own part.
type facts struct {
	now     time.Time
	earlier progress
	// isAction is set for an action, and demand for a plan action that asks about an application's demand.
	isAction bool
	demand   string

	unit model.Unit
	// unitErr is why the options, the leadership or the unit's state could not be read.
	unitErr error
	leaving bool
	// stoppedForUpgrade is the status of a unit whose slurmctld must stay stopped.
	stoppedForUpgrade error

	options   config.Options
	packages  install.Facts
	peers     peers.Data
	secrets   keys.Secrets
	unitState nodes.UnitState
	storage   state.Storage
	target    failover.Target
	mail      mail.Facts
	monitored bool
	model     model.Model
	backups   backups.Records
	removal   removal.Facts

	self          conffile.Controller
	formerIPv4    string
	keyFile       host.File
	disk          state.Disk
	restoredState string
	nextJobID     uint32

	// The rest is read only by a unit that plans the cluster.
	slurm    live.Slurm
	checks   config.Checks
	space    state.DiskSpace
	scaling  scaling.Record
	history  fact.Of[history.Record]
	evidence history.Evidence
	stepmgr  fact.Of[map[uint32]time.Time]

	// These are read only for a pass, and for the plan action.
	accounts    fact.Of[accounts.Reading]
	allocations fact.Of[allocations.Facts]
	balances    allocations.Record
}

func (f *facts) primary() string { return f.forFailover().Primary() }

func (f *facts) isPrimary() bool { return f.forFailover().IsPrimary() }

// plansCluster reports whether the unit reads the ledger and Slurm. A standby on shared storage does so for an action.
func (f *facts) plansCluster() bool { return f.isPrimary() || f.isAction && f.forFailover().IsListed() }

// snapshot returns the history's snapshot, which is empty if the history cannot be read.
func (f *facts) snapshot() history.Snapshot {
	record, _ := f.history.Get()
	return record.Snapshot
}

// whyUnready returns what keeps the unit from knowing the primary and the keys, or nil.
func (f *facts) whyUnready() error {
	err := cmp.Or(f.unitErr, f.peers.Err, f.storage.Err)
	switch {
	case err != nil:
		return err
	case f.packages.Version == "":
		return f.packages.Err
	case f.peers.Primary == "":
		return juju.Waiting("waiting for the leader to name the primary controller")
	}
	return cmp.Or(f.secrets.WhyMissing(), f.model.Err)
}

func (f *facts) forRole() failover.RoleFacts {
	return failover.RoleFacts{
		Leaving:           f.leaving,
		StoppedForUpgrade: f.stoppedForUpgrade != nil,
		Ready:             f.whyUnready() == nil,
		Restoring:         f.forBackups().Stage() != backups.Done,
		PlansCluster:      f.plansCluster(),
		WantsToMove:       f.forFailover().WantsToMove(),
	}
}

func (f *facts) forFailover() failover.Facts {
	return failover.Facts{
		Now:            f.now,
		Unit:           f.unit,
		Goal:           f.model.Goal,
		Peers:          f.peers,
		Storage:        f.storage,
		Target:         f.target,
		Self:           f.self,
		Files:          f.disk.Conf.Files,
		Key:            f.keyFile,
		NeedsPromotion: f.backups.NeedsPromotion(f.storage),
	}
}

func (f *facts) forStandby() failover.StandbyFacts {
	return failover.StandbyFacts{DiskErr: f.disk.Err, RestoredState: f.restoredState, Keys: f.secrets.Auth.State()}
}

func (f *facts) forMove(c *cluster) failover.MoveFacts {
	return failover.MoveFacts{Pass: f.earlier.pass, Slurm: &f.slurm, HasCommands: len(c.nodes.Steps) > 0, Failed: f.earlier.moveFailed}
}

func (f *facts) forRemoval() removal.Cluster {
	restore := f.forBackups()
	finish, reopen := backups.BeforeRemoval(restore)
	return removal.Cluster{
		Now:           f.now,
		Unit:          f.unit,
		PackageSource: f.options.PackageSource,
		Goal:          f.model.Goal,
		Storage:       f.storage,
		Slurm:         &f.slurm,
		Primary:       f.primary(),
		IsPrimary:     f.isPrimary(),
		FromPrimary:   f.peers.FromPrimary,
		Restore: removal.Restore{
			Finish:         finish,
			Reopen:         reopen,
			Unsettled:      restore.IsUnsettled(),
			Backup:         f.backups.FollowUp.Backup,
			NeedsPromotion: f.backups.NeedsPromotion(f.storage),
		},
	}
}

func (f *facts) forBackups() backups.Facts {
	control := f.forFailover()
	return backups.Facts{
		Records:      f.backups,
		Storage:      f.storage,
		Slurm:        &f.slurm,
		Disk:         &f.disk,
		IsPrimary:    control.IsPrimary(),
		Term:         control.Term(),
		NextTerm:     control.NextTerm(),
		WantsOwnDisk: f.target.Directory == "",
		AfterUnpack:  history.NoteRestore{},
	}
}

func (f *facts) forConfig() config.Facts {
	return config.Facts{
		Options:      f.options,
		SlurmVersion: f.packages.Version,
		Self:         f.self,
		Model:        &f.model,
		Disk:         &f.disk,
		Slurm:        &f.slurm,
		Checks:       f.checks,
		Loads:        f.earlier.loads,
	}
}

func (f *facts) needsOfSlurmConf(c *cluster) config.Needs {
	needed, err := c.accounts.Needs.Get()
	return config.Needs{
		Compute:   c.compute.Compute,
		TokenKey:  keys.TokenKeyForSlurm(f.forKeys()),
		SendsMail: f.mail.Sends(),
		Accounts:  fact.From(config.AccountsNeeds{Values: needed, QOSDigest: c.accounts.QOSDigest}, err),
	}
}

func (f *facts) aroundAccounts() accounts.Cluster {
	partitions := map[string]slurmconf.Params{}
	for _, partition := range f.disk.Conf.Layout.Partitions {
		partitions[partition.Name] = conffile.KeysOf(membership.PartitionSpec{Parameters: partition.Parameters})
	}
	database := fact.From(config.DatabaseInUse(f.forConfig()))
	// Until a restore has ended, the jobs do not show what needs an account.
	if f.forBackups().Stage() != backups.Done {
		database = fact.Failed[string](errors.New("a restore is under way"))
	}
	return accounts.Cluster{
		Option:     f.options.Accounts,
		Values:     f.disk.LastGood(),
		OnDisk:     f.disk.Conf.Globals,
		Partitions: partitions,
		IsRelated:  len(f.model.Accounting) > 0 || f.model.ClientsErr != nil,
		Database:   database,
		Slurm:      &f.slurm,
	}
}

// decideAccounts decides nothing for an action that has not read them.
func (f *facts) decideAccounts() accounts.Decision {
	reading, err := f.accounts.Get()
	if err != nil {
		return accounts.Decision{}
	}
	known := accounts.Facts{Cluster: f.aroundAccounts(), Reading: reading, Now: f.now.UTC(), Pass: f.earlier.pass, Recorded: f.snapshot().LastAccountChange}
	if spent, err := f.allocations.Get(); err == nil {
		decided := allocations.Decide(spent)
		known.Allocations = accounts.Allocations{Limits: decided.Limits, Plan: decided.Plan, Next: decided.Next}
		for _, event := range decided.Events {
			known.Allocations.Events = append(known.Allocations.Events, "account "+event.Account+": "+event.What)
		}
	}
	return accounts.Decide(known)
}

func (f *facts) forLoad(c *cluster) config.LoadFacts {
	return config.LoadFacts{
		Facts:    f.forConfig(),
		Now:      f.now,
		Pass:     f.earlier.pass,
		Wanted:   c.wanted,
		Nodes:    &c.nodes.Result,
		Space:    f.space,
		TokenKey: f.secrets.Token.Key,
		StandsBy: f.forBackups().StillStandsBy(),
	}
}

func (f *facts) forDiskSpace() diskspace.Facts {
	return diskspace.Facts{Now: f.now, Pass: f.earlier.pass, Space: f.space, Answers: f.slurm.Known, Started: f.slurm.Started}
}

func (f *facts) forCompute() nodes.ComputeFacts {
	return nodes.ComputeFacts{Model: &f.model, State: f.unitState, WasRelated: f.peers.Remembered.Related, SlurmVersion: f.packages.Version}
}

func (f *facts) forNodes(c *cluster, resolved config.Resolved) nodes.Facts {
	return nodes.Facts{
		Now:                f.now,
		Compute:            c.compute,
		Slurm:              &f.slurm,
		Ledger:             remembered.StartingLedger(f.forRemembered()),
		Defined:            f.disk.Conf.Layout,
		DefaultPartition:   f.options.DefaultPartition,
		StrandedJobRetries: f.options.StrandedJobRetries,
		Partitions:         resolved.Partitions(),
		Misfit:             resolved.Misfit,
		Growth:             c.scaling.Growth(),
	}
}

func (f *facts) forScaling(compute nodes.Compute) scaling.Facts {
	return scaling.Facts{Record: f.scaling, Relations: f.model.Compute, Compute: compute.Compute, Asked: f.demand}
}

func (f *facts) forRemembered() remembered.Facts {
	return remembered.Facts{Now: f.now, Unit: f.unit, Remembered: f.peers.Remembered, Slurm: &f.slurm, Disk: &f.disk, SavedNextJobID: f.nextJobID}
}

func (f *facts) forKeys() keys.Facts {
	return keys.Facts{Secrets: f.secrets, Unit: f.unit, Model: &f.model}
}

func (f *facts) keysSpread() keys.Spread {
	return keys.FollowSpread(f.forKeys(), keys.Spread(f.snapshot().KeysSpread), f.now)
}

func (f *facts) holdersOfKeys(c *cluster) keys.Holders {
	return keys.Holders{
		Unsure:   c.compute.Unsure,
		Standbys: failover.StandbysWithOtherKeys(f.forFailover(), c.controllers),
		Nodes:    c.nodes.Nodes,
		Jobs:     f.slurm.Jobs,
		Stepmgr:  f.stepmgr,
		Spread:   f.keysSpread(),
	}
}

func (f *facts) forHistory(c *cluster) history.Facts {
	followUp := f.backups.FollowUp
	var accountChanges []history.NumberedEvent
	for _, event := range c.accounts.Events {
		accountChanges = append(accountChanges, history.NumberedEvent(event))
	}
	return history.Facts{
		Now:        f.now,
		Record:     f.history,
		Evidence:   f.evidence,
		Slurm:      &f.slurm,
		Planned:    &c.nodes.Result,
		ModelUUID:  f.unit.ModelUUID,
		Goal:       f.model.Goal,
		Primary:    f.primary(),
		IsPrimary:  f.isPrimary(),
		Options:    c.wanted.Digests(f.forConfig(), f.secrets.Auth.State()),
		Refused:    slices.Sorted(maps.Values(c.wanted.Record.Refused)),
		Accounting: f.disk.LastGood().Accounting != "",
		AuthKeyID:  f.secrets.Auth.KeyID,
		TokenKey:   f.secrets.Token.Key,
		KeysSpread: history.KeysSpread(f.keysSpread()),
		Restore:    history.Restore{Lost: followUp.Lost, Held: followUp.Held, Reservations: followUp.Reservations},
		Accounts:   accountChanges,
	}
}

func (f *facts) forClients(fromPrimary peers.Announcement) clients.Facts {
	return clients.Facts{Leader: f.unit.Leader, Model: &f.model, Primary: fromPrimary, SecretIDs: f.secrets.IDs}
}

func (f *facts) forMetrics() metrics.Facts {
	return metrics.Facts{
		Port:           f.options.MetricsPort,
		Address:        f.options.MetricsAddress,
		Binding:        f.self.Address,
		ClusterInForce: f.disk.Conf.Globals.Get("ClusterName"),
		ClusterOption:  f.options.ClusterName,
		Monitored:      f.monitored,
	}
}
