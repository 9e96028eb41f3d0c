// Package observe reads Juju, Slurm and the disk into a [pass.World]. It decides nothing, and writes
// only the scratch files with which it asks the installed Slurm about an option.
package observe

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Observer reads the world for each pass of one hook.
type Observer struct {
	unit          *juju.Unit
	host          host.Host
	slurm         *slurm.Client
	daemon, guard systemd.Service
	last          *pass.World
}

// New returns an observer for the hook or action that the unit is running.
func New(unit *juju.Unit) *Observer {
	h := unit.Host()
	return &Observer{unit: unit, host: h, slurm: slurm.NewClient(h), daemon: systemd.Service{Host: h, Name: "slurmctld"}, guard: systemd.Service{Host: h, Name: pass.GuardService}}
}

// World reads all that a pass or an action goes by.
func (o *Observer) World(ctx context.Context, earlier pass.Earlier, intent pass.Intent) *pass.World {
	w := &pass.World{Earlier: earlier, Intent: intent, Unit: pass.Unit{Name: o.unit.Name(), App: o.unit.App(), MachineID: o.unit.MachineID()}}
	w.Unit.ModelUUID = o.unit.ModelUUID()
	if leaving, _ := o.unit.TearingDown(ctx); leaving && intent == nil {
		o.readLeaving(ctx, w)
	} else {
		o.read(ctx, w)
	}
	w.Now, o.last = o.host.Clock.Now(), w
	return w
}

func (o *Observer) read(ctx context.Context, w *pass.World) {
	if progress := upgrade.Progress(o.host, packages.Slurmctld); progress.Stopped {
		if w.Unit.StoppedForUpgrade = upgrade.StoppedStatus(progress); w.Intent == nil {
			return
		}
	}
	readSlurm, wait := o.beginSlurm(ctx, w.Needs())
	defer wait()
	if w.Unit.Err = o.unit.Config(ctx, &w.Unit.Options); w.Unit.Err != nil {
		return
	}
	source := w.Unit.Options.PackageSource
	w.Packages.UpToDate = packages.Slurmctld.UpToDate(o.host, source)
	if w.Packages.Version, w.Packages.Err = packages.Slurmctld.Inspect(ctx, o.host, source); w.Packages.Version == "" {
		return
	}
	if w.Unit.Leader, w.Unit.Err = o.unit.IsLeader(ctx); w.Unit.Err != nil {
		return
	}
	if w.Peers = o.peers(ctx); w.Peers.Err != nil {
		return
	}
	if w.Unit.Leader {
		w.Peers.Problems = peerProblems(o.otherPeers(ctx))
	}
	w.Keys, w.Unit.Err = o.keys(ctx, w.Unit.Leader), o.unit.State(ctx, &w.Unit.State)
	if w.Failover = o.failover(ctx, w); w.Failover.Err != nil {
		return
	}
	if w.Unit.Leader && (w.Failover.Joined() || w.Peers.Directory != "" || w.Failover.Wanted != "") {
		w.Peers.Latest, w.Peers.LatestData = latestAnnouncement(o.otherPeers(ctx))
	}
	w.Helpers = o.helpers(ctx)
	if restore, asked := w.Intent.(pass.Restore); asked {
		w.Archive.Value, w.Archive.Err = backup.Check(o.host, backup.Locate(restore.Backup))
	}
	switch {
	case w.Needs() == pass.NeedsDisk:
		w.Disk = o.disk(ctx, w)
	case w.Keys.Auth.Key == "":
		w.Model = o.model(ctx, w)
	case w.Needs() == pass.NeedsModel || !w.SeesCluster() || w.Failover.Joined() && w.Failover.Shared.Err != nil:
		w.Model, w.Disk = o.model(ctx, w), o.disk(ctx, w)
	default:
		o.readCluster(ctx, w, readSlurm)
	}
	if w.Failover.Place.Retired {
		w.Retirement.Heir = o.heir(ctx, w)
	}
	w.Backups = o.backups(ctx, w)
	w.Stepmgr = o.stepmgrJobs(ctx, w)
}

func (o *Observer) readCluster(ctx context.Context, w *pass.World, readSlurm func() pass.Slurm) {
	w.Disk = o.disk(ctx, w)
	earlier := o.modelBeforeSlurm(ctx, w)
	w.Slurm = readSlurm()
	// Before a drain is lifted, goal-state must have been read after Slurm. Otherwise a unit could begin to
	// leave and drain its node in between, and that drain would look like one whose cause has passed.
	if earlier != nil && !slices.ContainsFunc(w.Slurm.Nodes, earlier.isStale) {
		w.Model = earlier.Model
	} else {
		w.Model = o.model(ctx, w)
	}
	w.Slurm = o.withReservations(ctx, w)
	w.Slurm.Probes = o.probeNodes(ctx, w)
	w.Slurm.Defined, w.Slurm.Logged = w.Disk.Conf.Layout, o.loggedRequeues(w)
	if w.Disk.Err == nil {
		w.Checks = o.checks(ctx, w)
	}
	if plan, _ := w.Intent.(pass.Plan); plan.Demand != "" && w.Slurm.Known {
		w.Queue.Value, w.Queue.Err = o.queue(ctx, w, plan.Demand)
	}
}

func (o *Observer) keys(ctx context.Context, leader bool) (keys pass.Keys) {
	rest, _ := o.unit.Relations(ctx, pass.RESTEndpoint)
	accounting, _ := o.unit.Relations(ctx, pass.AccountingEndpoint)
	usesTokens := len(rest)+len(accounting) > 0 || o.unit.BreakingRelation(pass.RESTEndpoint) != nil
	if !leader {
		if err := o.unit.ReadSecretByLabel(ctx, shared.AuthKeysLabel, &keys.Auth); err != nil {
			keys.Err = juju.Waiting("waiting for the leader's key: %v", err)
		}
		if usesTokens {
			// Until the leader has made it, tokens stay as they are.
			_ = o.unit.ReadSecretByLabel(ctx, shared.JWTKeyLabel, &keys.Token)
		}
		return keys
	}
	labels := []string{shared.AuthKeysLabel}
	if usesTokens {
		labels = append(labels, shared.JWTKeyLabel)
	}
	keys.SecretIDs = map[string]string{}
	for _, label := range labels {
		secret, err := o.unit.Secret(ctx, label)
		switch {
		case errors.Is(err, juju.ErrSecretNotFound):
			continue
		case err != nil:
		case label == shared.AuthKeysLabel:
			err = secret.Read(ctx, &keys.Auth)
		default:
			err = secret.Read(ctx, &keys.Token)
		}
		if err != nil {
			return pass.Keys{Err: err}
		}
		keys.SecretIDs[label] = secret.ID
	}
	return keys
}
