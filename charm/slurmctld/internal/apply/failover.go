package apply

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

const guardUnitPath = "/etc/systemd/system/" + pass.GuardService + ".service"

// The guard stops after slurmctld, and both before the storage is unmounted.
const guardUnit = `# Written by Muster; changes are lost.
[Unit]
Description=Keep two Slurm controllers from both being in control
After=remote-fs.target
Before=slurmctld.service

[Service]
ExecStart=` + pass.Program + ` guard
OOMScoreAdjust=-900

[Install]
WantedBy=multi-user.target
`

func (a *applier) doFailover(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.TakePlace:
		return a.takePlace(ctx, step.Place)
	case pass.StandBy:
		return a.standBy(ctx, step)
	case pass.MoveState:
		return a.moveState(ctx, step)
	case pass.DeleteFormer:
		return a.deleteFormer(ctx, step.Place)
	case pass.Claim:
		return a.store.Claim(step.Control)
	case pass.HandOver:
		return a.handOver(ctx, step)
	case pass.InstallProgram:
		return a.installProgram()
	}
	return a.doRetirement(ctx, step)
}

func (a *applier) guard() systemd.Service {
	return systemd.Service{Host: a.host, Name: pass.GuardService}
}

// program is a copy of the binary, since Juju replaces the charm's folder at a refresh.
func (a *applier) program() (host.File, error) {
	binary, err := a.host.ReadFile(a.unit.CharmDir() + "/dispatch")
	return host.File{Path: pass.Program, Data: binary, Mode: 0o755}, err
}

func (a *applier) installProgram() error {
	program, err := a.program()
	if err == nil {
		_, err = a.host.WriteFile(program)
	}
	return err
}

func (a *applier) takePlace(ctx context.Context, place pass.Place) error {
	if err := state.PlaceFile.Save(a.host, place); err != nil {
		return err
	}
	if place.Directory == "" {
		return a.removeGuard(ctx)
	}
	program, err := a.program()
	if err == nil {
		_, err = a.guard().Ensure(ctx, systemd.Spec{Restart: []host.File{program, {Path: guardUnitPath, Data: []byte(guardUnit)}}})
	}
	return err
}

func (a *applier) removeGuard(ctx context.Context) error {
	if err := a.guard().Remove(ctx); err != nil {
		return err
	}
	for _, path := range []string{guardUnitPath, state.GuardFile.Path} {
		if _, err := a.host.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}

// standBy leaves the rest to systemd, which tries slurmctld until the gate lets it start, and to the
// guard, which restarts it for new files or a new key.
func (a *applier) standBy(ctx context.Context, step pass.StandBy) error {
	if _, err := a.host.WriteFile(step.Key); err != nil {
		return err
	}
	// The package's service does not get as far as the gate without this file.
	if !machine.Exists(a.host, state.SlurmConfPath) {
		if _, err := a.host.WriteFile(host.File{Path: state.SlurmConfPath, Data: a.publishedConf()}); err != nil {
			return err
		}
	}
	daemon := a.daemon
	daemon.Background = true
	_, err := a.ensureDaemon(ctx, daemon)
	return cmp.Or(err, a.emptyPlugstack())
}

func (a *applier) publishedConf() []byte {
	return []byte(a.store.ReadShared(time.Minute).Published.Files[conffile.SlurmConf])
}

// moveState switches with one write, so a kill at any point leaves one whole copy in force. Stopping
// slurmctld also disables it, so not even a reboot starts it before the next pass has written its files.
func (a *applier) moveState(ctx context.Context, step pass.MoveState) error {
	if len(step.Partitions) > 0 {
		if changed, err := a.slurmChanged(ctx, step.Partitions, membership.Dropped{}); changed || err != nil {
			return err
		}
	}
	to := state.Open(a.host, pass.Store{Directory: step.Place.Directory, Control: pass.Control{Unit: a.unit.Name(), Term: step.Place.Term}})
	if err := a.copyState(ctx, to); err != nil {
		a.note(juju.Blocked("cannot move the state to %s: %v; it stays where it is", to.Dir(), err))
		a.outcome.MoveFailed = true
		return nil
	}
	a.unit.Log().Info("moved the state", "from", a.store.Dir(), "to", to.Dir())
	return state.PlaceFile.Save(a.host, step.Place)
}

func (a *applier) copyState(ctx context.Context, to state.Store) error {
	owner, err := machine.SlurmUser(ctx, a.host)
	if err != nil {
		return err
	}
	// A target that cannot take the state must not cost a stop of slurmctld at every try.
	if err := a.store.Prepare(ctx, to, owner); err != nil {
		return err
	}
	if err := a.stopSaved(ctx); err != nil {
		return err
	}
	if err := a.store.PreventTakeover(); err != nil {
		return err
	}
	return a.store.CopyTo(ctx, to, owner)
}

func (a *applier) deleteFormer(ctx context.Context, place pass.Place) error {
	owner, err := machine.SlurmUser(ctx, a.host)
	if err != nil {
		return err
	}
	var former pass.Store
	if place.Former != settings.StateSaveLocation {
		former.Directory = place.Former
	}
	if err := state.Open(a.host, former).Delete(owner); err != nil {
		a.unit.Log().Warn("cannot delete the former copy of the state", "directory", place.Former, "cause", err)
	}
	place.Former = ""
	return state.PlaceFile.Save(a.host, place)
}

func (a *applier) handOver(ctx context.Context, step pass.HandOver) error {
	if step.Back {
		return a.takeBack(ctx, step)
	}
	// The heir starts as soon as it sees the files, so slurmctld must have saved its state by then.
	partitions, err := a.store.StopForHeir(ctx)
	if err != nil {
		return err
	}
	return a.store.Publish(pass.Published{Files: step.Files.WithStates(partitions), Fallback: step.Fallback.WithStates(partitions)})
}

func (a *applier) takeBack(ctx context.Context, step pass.HandOver) error {
	if err := a.daemon.Stop(ctx); err != nil {
		return err
	}
	if err := a.store.Publish(pass.Published{Files: step.Files, Fallback: step.Fallback}); err != nil {
		return err
	}
	return a.start(ctx)
}

// stopDaemon also moves slurm.conf away. Slurm's commands on this machine would go on using it, in place of
// the current copy that a compute or login unit here has.
func (a *applier) stopDaemon(ctx context.Context, place pass.Place) error {
	if err := a.stopForGood(ctx); err != nil {
		return err
	}
	if machine.Exists(a.host, state.SlurmConfPath) {
		if err := a.host.FS.Rename(state.SlurmConfPath, state.SlurmConfPath+".old"); err != nil {
			return err
		}
	}
	return state.PlaceFile.Save(a.host, place)
}

func (a *applier) stopForGood(ctx context.Context) error {
	// A daemon that the guard has paused would save its stale state as it stopped.
	if guard, _ := state.GuardFile.Load(a.host); guard.Paused {
		_ = a.daemon.Signal(ctx, "KILL")
	}
	if err := cmp.Or(a.daemon.Remove(ctx), a.removeGuard(ctx), a.runExporter(ctx, pass.RunExporter{})); err != nil {
		return err
	}
	if a.store.Directory != "" {
		// One that stays behind is ignored once it is old.
		_ = a.store.RemoveReport(a.unit.Name())
	}
	for _, path := range []string{pass.Program, pass.DropQueuePath, pass.MailServerPath} {
		if _, err := a.host.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}
