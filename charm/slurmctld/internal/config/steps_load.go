package config

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Load makes slurmctld run new files, and confirms that it does. If slurmctld refuses them, the fallback
// is put back, and the next pass decides what is to blame.
type Load struct {
	Why         string
	How         Method
	Controllers conffile.Controller
	Key         host.File
	// TokenKey is the JWT key, or "" to leave it as it is.
	TokenKey string
	New      Configuration
	IDs      conffile.IDs
	// Fallback is what slurmctld is known to start from. Its files are empty if nothing is known.
	Fallback Configuration
	// RestartOnFallback is set if slurmctld must be started afresh once the fallback is back.
	RestartOnFallback bool
	// Repair is set if the load is only for a running daemon to which no command can authenticate.
	Repair bool
	// Partitions is what the files were planned from. A load would undo a state that an operator has set since.
	Partitions []slurm.Partition
	// Dropped is what the new files leave out. Nothing named it when the pass looked.
	Dropped membership.Dropped
	// Trial names the options that slurmctld has not accepted before.
	Trial []state.Option
	// During is the record to save before the attempt, and After the record to save if it succeeds.
	During, After state.Settings

	// Do sets Tried once it has begun, and Refusal if Slurm would not take the files.
	Tried   bool
	Refusal *Refusal
}

// Configuration is a set of files, with the values that they were rendered from.
type Configuration struct {
	Files  conffile.Files
	Values conffile.Values
}

// Method is how slurmctld comes to read its files.
type Method string

// The methods. Start is for a daemon that does not answer.
const (
	Start       Method = "start"
	Restart     Method = "restart"
	Reconfigure Method = "reconfigure"
)

func (s *Load) Describe() step.Description { return step.Change(string(s.How)+" slurmctld", s.Why) }

func (s *Load) Do(ctx context.Context, env *step.Env) error {
	ready, err := s.prepare(ctx, env)
	if !ready {
		return live.AsNoAnswer(err)
	}
	s.Tried = true
	env.ChangedSlurm()
	err = slurmcheck.Reader{Host: env.Host}.CheckFile(ctx, s.New.Files[conffile.SlurmConf])
	if complaint, refused := errors.AsType[slurmcheck.Complaint](err); refused {
		s.Refusal = &Refusal{Load: s, Cause: complaint.Error()}
		return nil
	}
	if err != nil {
		return juju.Waiting("%v", err)
	}
	err = s.try(ctx, env)
	return live.AsNoAnswer(err)
}

// prepare reports whether the load is still wanted, and would lose nothing.
func (s *Load) prepare(ctx context.Context, env *step.Env) (ready bool, err error) {
	if s.Repair && !staysUnauthenticated(ctx, env) {
		env.LeaveOut("commands can authenticate again")
		env.ChangedSlurm()
		return false, nil
	}
	if s.How == Reconfigure {
		err = env.Store.PrepareReconfigure(ctx)
	} else {
		err = prepareRestart(ctx, env)
	}
	if err != nil {
		return false, err
	}
	if s.How == Start {
		return true, nil
	}
	stale, err := live.IsStale(ctx, env, s.Partitions, s.Dropped)
	return !stale && err == nil, err
}

// prepareRestart fails unless a running slurmctld can save its state, from which its next run goes on.
func prepareRestart(ctx context.Context, env *step.Env) error {
	slurmctld, err := env.Daemon.State(ctx)
	if err != nil || !slurmctld.Running() {
		return err
	}
	return env.Store.PrepareStop(ctx)
}

// try puts the new files on trial.
func (s *Load) try(ctx context.Context, env *step.Env) error {
	if err := state.SetFallback(env.Host, s.Fallback.Files); err != nil {
		return err
	}
	if err := state.SettingsRecord.Save(env.Store, s.During); err != nil {
		return err
	}
	log := watchLog(env, s.New.Values.LogFile())
	if err := s.writeFiles(ctx, env, s.New, s.Fallback.Files); err != nil {
		return err
	}
	loaded, err := s.activate(ctx, env)
	if errors.Is(err, slurm.ErrUnreachable) && len(s.Trial) > 0 {
		err = s.awaitAnswer(ctx, env, log)
	}
	switch {
	case errors.Is(err, errSilent), errors.Is(err, service.ErrExited), errors.Is(err, slurm.ErrBadConfig):
		s.Refusal = &Refusal{Load: s, Cause: cmp.Or(log.complaint(ctx), err.Error())}
		return s.rollBack(ctx, env, s.RestartOnFallback || errors.Is(err, errSilent))
	case err != nil:
		// The load may have worked, so the files stay. The next pass asks Slurm.
		return err
	}
	if err := endTrial(env, s.New.Files); err != nil {
		return err
	}
	if s.How == Reconfigure && loaded.Version.DiesOnSIGTERM() {
		s.After.Reconfigured = loaded.BootTime.UTC()
	}
	return state.SettingsRecord.Save(env.Store, s.After)
}

// activate has slurmctld read the files, and returns what it then runs.
func (s *Load) activate(ctx context.Context, env *step.Env) (loaded slurm.Config, err error) {
	if s.How == Reconfigure {
		err = env.Slurm.Reconfigure(ctx)
	} else {
		err = service.Restart(ctx, env)
	}
	if err != nil {
		return loaded, err
	}
	loaded, err = env.Slurm.Config(ctx)
	if err == nil && conffile.LoadedIDs(loaded) != s.IDs {
		return loaded, service.ErrExited
	}
	return loaded, err
}

func (s *Load) rollBack(ctx context.Context, env *step.Env, restart bool) error {
	if s.Fallback.Files == (conffile.Files{}) {
		return nil
	}
	writeErr := s.writeFiles(ctx, env, s.Fallback, conffile.Files{})
	dropErr := state.SetFallback(env.Host, conffile.Files{})
	if err := errors.Join(writeErr, dropErr); err != nil {
		return err
	}
	s.Refusal.RolledBack = true
	if !restart && !staysUnauthenticated(ctx, env) {
		return nil
	}
	// A daemon that still runs must not be ended with jobs that it could not save.
	if err := prepareRestart(ctx, env); err != nil {
		env.Note(err)
		return nil
	}
	err := service.Restart(ctx, env)
	s.Refusal.FallbackFailed = err != nil
	return nil
}
