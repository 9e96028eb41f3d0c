package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// load makes slurmctld run the new files, and confirms that it does. If it refuses them, the fallback is
// put back and the refusal goes into the outcome, for the next pass to decide what is to blame.
func (a *applier) load(ctx context.Context, load pass.Load) error {
	if load.Repair && !a.staysUnauthenticated(ctx) {
		a.changedSlurm = true
		return nil
	}
	if err := a.prepare(ctx, load.How); err != nil {
		return err
	}
	if load.How != pass.Start {
		if changed, err := a.slurmChanged(ctx, load.Partitions, load.Dropped); changed || err != nil {
			return err
		}
	}
	a.unit.Log().Info(string(load.How)+" slurmctld", "why", load.Reason())
	a.changedSlurm, a.outcome.Reloaded = true, load.How != pass.Start
	a.outcome.Started = load.How == pass.Start
	err := settings.Reader{Host: a.host}.CheckFile(ctx, load.New.Files[conffile.SlurmConf])
	if complaint, refused := errors.AsType[settings.Complaint](err); refused {
		a.outcome.Refusal = &pass.Refusal{Load: load, Cause: complaint.Error()}
		return nil
	} else if err != nil {
		return juju.Waiting("%v", err)
	}
	if err := state.SetFallback(a.host, load.Fallback.Files); err != nil {
		return err
	}
	if err := a.store.WriteSettings(load.During); err != nil {
		return err
	}
	causeOf := a.watchLog(ctx, load.New.Values.LogFile())
	if err := a.install(ctx, load, load.New, load.Fallback.Files); err != nil {
		return err
	}
	loaded, err := a.activate(ctx, load)
	if errors.Is(err, slurm.ErrUnreachable) && len(load.Trial) > 0 {
		err = a.awaitAnswer(ctx, load, causeOf)
	}
	switch {
	case errors.Is(err, errSilent):
		load.RestartOnFallback = true
		return a.rollBack(ctx, &pass.Refusal{Load: load, Cause: causeOf(err)})
	case errors.Is(err, errRefused), errors.Is(err, slurm.ErrBadConfig):
		return a.rollBack(ctx, &pass.Refusal{Load: load, Cause: causeOf(err)})
	case err != nil:
		// It may have worked, so the files stay. The next pass asks Slurm.
		return err
	}
	if err := cmp.Or(state.SetFallback(a.host, conffile.Files{}), a.store.Publish(pass.Published{Files: load.New.Files})); err != nil {
		return err
	}
	if load.How == pass.Reconfigure && loaded.Version.DiesOnSIGTERM() {
		load.After.Reconfigured = loaded.BootTime.UTC()
	}
	return a.store.WriteSettings(load.After)
}

// prepare fails unless a slurmctld that runs can save its state, from which its next run goes on.
func (a *applier) prepare(ctx context.Context, how pass.LoadMethod) error {
	if how == pass.Reconfigure {
		return a.store.PrepareReconfigure(ctx)
	}
	daemon, err := a.daemon.State(ctx)
	if err != nil || !daemon.Running() {
		return err
	}
	return a.store.PrepareStop(ctx)
}

// slurmChanged reports that the load would undo what someone has done since Slurm was observed, which can be
// seconds ago: set a partition's state, or named something that the new files drop.
func (a *applier) slurmChanged(ctx context.Context, seen []slurm.Partition, dropped membership.Dropped) (bool, error) {
	named, err := a.namedSince(ctx, dropped)
	if err != nil {
		return false, pass.NoAnswer(err)
	}
	partitions, err := a.slurm.Partitions(ctx)
	if err != nil {
		return false, pass.NoAnswer(err)
	}
	a.outcome.SlurmChanged = named || !slices.Equal(partitions, seen)
	return a.outcome.SlurmChanged, nil
}

func (a *applier) namedSince(ctx context.Context, dropped membership.Dropped) (bool, error) {
	if dropped.Empty() {
		return false, nil
	}
	jobs, err := a.slurm.Jobs(ctx)
	if err != nil {
		return false, err
	}
	reservations, err := a.slurm.Reservations(ctx)
	return dropped.NamedBy(jobs, reservations), err
}

// activate returns what slurmctld then runs.
func (a *applier) activate(ctx context.Context, load pass.Load) (loaded slurm.Config, err error) {
	if load.How == pass.Reconfigure {
		err = a.slurm.Reconfigure(ctx)
	} else {
		err = a.start(ctx)
	}
	if err != nil {
		return loaded, err
	}
	loaded, err = a.slurm.Config(ctx)
	if err == nil && conffile.ReadIDs(loaded.Get("SlurmctldParameters")) != load.IDs {
		return loaded, errRefused
	}
	return loaded, err
}

// silencePatience is longer than the minute for which slurmctld waits for a missing file, and than the largest cluster's start.
const silencePatience = 3 * time.Minute

var errSilent = errors.New("slurmctld stopped answering")

// awaitAnswer finds out what became of a load that got no answer.
func (a *applier) awaitAnswer(ctx context.Context, load pass.Load, causeOf func(error) string) error {
	for deadline := a.host.Clock.Now().Add(silencePatience); a.host.Clock.Now().Before(deadline); {
		switch loaded, err := a.slurm.Config(ctx); {
		case errors.Is(err, slurm.ErrNotAuthenticated) && a.staysUnauthenticated(ctx):
			// No answer will come before a restart, so only the log can tell of a refusal.
			if causeOf(err) != err.Error() {
				return errRefused
			}
			return err
		case err != nil:
		case conffile.ReadIDs(loaded.Get("SlurmctldParameters")) == load.IDs:
			return nil
		case causeOf(slurm.ErrUnreachable) != slurm.ErrUnreachable.Error():
			return errRefused
		default:
			// The request never arrived.
			return slurm.ErrUnreachable
		}
		if err := a.host.Clock.Sleep(ctx, 3*time.Second); err != nil {
			return err
		}
	}
	// One that is down or masked has not gone silent over the files.
	if daemon, err := a.daemon.State(ctx); err != nil || !daemon.Running() {
		return slurm.ErrUnreachable
	}
	return errSilent
}

func (a *applier) rollBack(ctx context.Context, refusal *pass.Refusal) error {
	load := refusal.Load
	a.outcome.Refusal = refusal
	if load.Fallback.Files == (conffile.Files{}) {
		return nil
	}
	if err := errors.Join(a.install(ctx, load, load.Fallback, conffile.Files{}), state.SetFallback(a.host, conffile.Files{})); err != nil {
		return err
	}
	refusal.RolledBack = true
	if load.RestartOnFallback || a.staysUnauthenticated(ctx) {
		// A daemon that still runs must not be ended with jobs that it could not save.
		if err := a.prepare(ctx, pass.Restart); err != nil {
			a.note(err)
			return nil
		}
		refusal.FallbackFailed = a.start(ctx) != nil
	}
	return nil
}

// install puts files in place, with the key and the state that must agree with them.
func (a *applier) install(ctx context.Context, load pass.Load, configuration pass.Configuration, fallback conffile.Files) error {
	// The backups get them first, since one that took over with fewer nodes or partitions would lose jobs.
	if err := a.store.Publish(pass.Published{Files: configuration.Files, Fallback: fallback}); err != nil {
		return err
	}
	if _, err := a.host.WriteFile(load.Key); err != nil {
		return err
	}
	if err := cmp.Or(a.store.WriteTokenKey(load.TokenKey.Key, load.Key.Owner), a.emptyPlugstack(), a.matchClusterName(ctx, load, configuration.Values)); err != nil {
		return err
	}
	return state.WriteFiles(a.host, conffile.Dir, configuration.Files)
}

// emptyPlugstack empties the packages' own plugstack.conf, whose include of nothing logs an error for each job.
func (a *applier) emptyPlugstack() error {
	const path = conffile.Dir + "/plugstack.conf"
	data, _ := a.host.ReadFile(path)
	included, _ := afero.Glob(a.host.FS, path+".d/*.conf")
	if len(included) > 0 || strings.TrimSpace(string(data)) != "include "+path+".d/*.conf" {
		return nil
	}
	_, err := a.host.WriteFile(host.File{Path: path})
	return err
}

// matchClusterName makes the saved name and id agree with the files, since slurmctld exits if they do
// not. Without an id it answers nobody until slurmdbd gives it one, so only a wrong id is removed. No load
// is decided while the name is another controller's.
func (a *applier) matchClusterName(ctx context.Context, load pass.Load, values conffile.Values) error {
	saved, err := a.store.ReadSaved()
	name, id := saved.ClusterName, saved.ClusterID
	wrongID := id != "" && values.Accounting != "" && a.slurmdbdDisagrees(ctx, load, values, name, id)
	if name == "" || name == values.ClusterName && !wrongID {
		return err
	}
	return a.store.WriteClusterName(values.ClusterName, load.Key.Owner)
}

func (a *applier) slurmdbdDisagrees(ctx context.Context, load pass.Load, values conffile.Values, name, id string) bool {
	if clusters, err := state.ListRegistrations(ctx, a.host, values, load.Controller); err == nil {
		return clusters.Named(name).ID != id
	}
	// A slurmctld that is down can sign no request, but has said why it exited.
	daemon, err := a.daemon.State(ctx)
	return err == nil && !daemon.Running() && strings.Contains(a.daemon.Complaint(ctx), "CLUSTER ID MISMATCH")
}
