package slurmctld

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/upgrade"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/observe"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// keeper is the controller's part in an upgrade of Slurm. It is made of the backup actions.
type keeper struct{ unit *juju.Unit }

func newKeeper(unit *juju.Unit) upgrade.Keeper { return keeper{unit} }

func (k keeper) look(ctx context.Context) *pass.World {
	return observe.New(k.unit).World(ctx, pass.Earlier{}, pass.ShowConfig{})
}

func (k keeper) Leads(ctx context.Context) (bool, error) {
	w := k.look(ctx)
	return w.IsPrimary(), decide.Unready(w)
}

func (k keeper) Size(ctx context.Context) (int64, error) {
	return state.Open(k.unit.Host(), k.look(ctx).Store()).Size()
}

func (k keeper) CheckSettings(ctx context.Context, trial packages.Trial) error {
	return trial.CheckSlurmConf(ctx, k.look(ctx).Disk.Conf.Files[conffile.SlurmConf])
}

func (k keeper) BackUp(ctx context.Context) (string, error) {
	// A killed action may have stopped slurmctld. Only a running one can list its jobs, for a restore to compare with.
	if !k.Serves(ctx) {
		if err := k.restart(ctx); err != nil {
			return "", err
		}
	}
	made, err := createBackup(ctx, k.unit, pass.CreateBackup{})
	return made.Path, err
}

// restart fails only if slurmctld has no room to save. One that does not come up is backed up as it is.
func (k keeper) restart(ctx context.Context) error {
	h := k.unit.Host()
	if err := state.Open(h, k.look(ctx).Store()).PrepareStop(ctx); err != nil {
		return err
	}
	restarted := systemd.Service{Host: h, Name: "slurmctld"}.Restart(ctx) == nil
	deadline := h.Clock.Now().Add(time.Minute)
	for restarted && !k.Serves(ctx) && h.Clock.Now().Before(deadline) {
		if err := h.Clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

func (k keeper) Serves(ctx context.Context) bool {
	_, err := slurm.NewClient(k.unit.Host()).Partitions(ctx)
	return err == nil
}

func (k keeper) Losses(ctx context.Context, path string) (string, error) {
	w, intent := k.weigh(ctx, path)
	d := decide.Action(w)
	switch {
	case d.Err != nil || d.Losses.Unknown == "":
		return d.Losses.Words(pass.MaxNames), d.Err
	case intent.NeverServed:
		return "", nil
	}
	return "", errors.New(d.Losses.Unknown)
}

// weigh returns the world of a dry run, and the intent that restores the backup.
func (k keeper) weigh(ctx context.Context, path string) (*pass.World, pass.Restore) {
	w := observe.New(k.unit).World(ctx, pass.Earlier{}, pass.Restore{Backup: path, DryRun: true})
	// A release that has never got as far as saving has accepted no job.
	saved, err := state.Open(k.unit.Host(), w.Store()).SavedAt()
	neverServed := !w.Slurm.Known && err == nil && !saved.After(w.Archive.Value.Created.Add(time.Second))
	return w, pass.Restore{Backup: path, Force: true, NeverServed: neverServed}
}

func (k keeper) Restore(ctx context.Context, path string) error {
	_, intent := k.weigh(ctx, path)
	_, err := restore(ctx, k.unit, intent)
	return err
}
