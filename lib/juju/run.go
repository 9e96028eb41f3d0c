package juju

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/muster-hpc/muster/internal/version"
)

// exitFailedPass differs from the 1 with which juju-exec says that it could not reach the agent.
const exitFailedPass = 3

// Main runs a charm for the hook or action that Juju started this process for, and exits. With the argument
// --version it prints the one that the charm was packed with.
//
// It leaves signals alone: Juju runs a hook again if a signal ended it, but marks one that exits
// with an error as failed.
func Main(charm Charm) {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println(version.String())
		os.Exit(0)
	}
	env, release := LocalEnvironment()
	err := Dispatch(context.Background(), charm, env)
	release()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(exitFailedPass)
	}
	os.Exit(0)
}

// Dispatch runs a charm for the hook or action that env describes. An error stands for a failed
// hook. It is what [Main] and simulators call.
func Dispatch(ctx context.Context, charm Charm, env Environment) error {
	u := &Unit{env: env, trigger: readTrigger(env.Getenv), relations: map[string][]*Relation{}}
	if !unitNamePattern.MatchString(u.Name()) {
		return errors.New("cannot run the charm: JUJU_UNIT_NAME names no unit; this program is for Juju to run")
	}
	u.log = slog.New(newLogHandler(u))
	u.loadMemory()

	if u.trigger.provesDying(u.Name()) {
		u.markDying(ctx)
	}
	if u.trigger.hook == "leader-elected" {
		// Another leader may have set the application's status meanwhile.
		u.memory.AppStatus = Status{}
	}

	if u.trigger.hook == "install" {
		u.memory.SettingUp = true
	}

	var err error
	if u.trigger.action != "" {
		err = u.runAction(ctx, charm)
	} else {
		err = u.runHook(ctx, charm)
	}
	u.warn(ctx, u.saveMemory())
	return err
}

func (u *Unit) runHook(ctx context.Context, charm Charm) error {
	postponed := u.coalesce(ctx)
	if postponed {
		return nil
	}
	return u.runPass(ctx, charm)
}

// runPass reconciles once, and arranges the next pass.
func (u *Unit) runPass(ctx context.Context, charm Charm) error {
	if u.trigger.mayBeTeardown() {
		// This may be the unit's last hook, so find out whether to remove the timer. The charm reads goal-state anew.
		_, _ = u.Dying(ctx)
		u.goal = nil
	}
	if !u.memory.Dying {
		u.warn(ctx, u.installServices())
	}
	if u.trigger.hook == "upgrade-charm" {
		u.warn(ctx, u.abandonTick(ctx))
	}
	start := u.Host().Clock.Now()
	result, err := charm.Reconcile(ctx, u)
	if status, ok := asStatus(err); ok {
		result.Status = status
		result.RequeueAfter = cmp.Or(result.RequeueAfter, u.memory.Requeue)
		err = nil
	}
	if err == nil {
		err = u.commit(ctx, result)
	}
	if u.removedMeanwhile(err) {
		u.log.WarnContext(ctx, "Juju has removed the unit during its hook", "error", err)
		u.markDying(ctx)
		u.warn(ctx, u.removeServices(ctx))
		return nil
	}
	if err != nil {
		u.log.ErrorContext(ctx, "cannot reconcile", "error", err)
		u.withdrawSecrets(ctx)
		if u.relationDeletedMeanwhile(err) {
			// Juju would retry the hook with the same deleted relation. A timed pass is tied to no relation.
			return u.setTimer(ctx, minQuiet)
		}
		u.warn(ctx, u.scheduleRetry(ctx))
		return err
	}
	took := u.Host().Clock.Now().Sub(start)
	u.warn(ctx, u.schedule(ctx, result, took))

	if u.trigger.hook != "install" && !u.trigger.mayPrecedeStart() {
		u.memory.SettingUp = false
	}
	return nil
}

// warn logs a failure of the library's own upkeep, which the next pass tries again.
func (u *Unit) warn(ctx context.Context, err error) {
	if err != nil {
		u.log.WarnContext(ctx, err.Error())
	}
}

// commit hands the outcome of a pass to the agent. The statuses go first: Juju keeps what a failed
// timed pass has written, so as little as possible may fail once the writes have begun.
func (u *Unit) commit(ctx context.Context, result Result) error {
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return u.showStatus(ctx, result.Status) },
		func(ctx context.Context) error { return u.showAppStatus(ctx, result.AppStatus) },
		u.pruneSecretRevision, u.flushPorts, u.flushSecrets, u.flushState, u.flushRelations, u.flushDeferred,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// atFlush puts off a hook tool call until the pass has succeeded.
func (u *Unit) atFlush(tool string, args ...string) {
	u.deferred = append(u.deferred, ToolCall{Name: tool, Args: args})
}

func (u *Unit) flushDeferred(ctx context.Context) error {
	for _, call := range u.deferred {
		if _, err := u.call(ctx, call); err != nil && !errors.Is(err, ErrRelationNotFound) {
			return err
		}
	}
	return nil
}
