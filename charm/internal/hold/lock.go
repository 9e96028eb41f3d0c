package hold

import (
	"context"
	"slices"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Juju marks a unit's subordinates as dying before the unit's hold begins. Their stop hooks would unmount homes
// or stop sssd under the jobs, and cannot run only because the hold's hook has the machine lock. A restart of the
// agent ends that hook. So a process outside Juju queues for the lock too, and keeps the lock in the hook's place.

// LockArgument makes a charm's program run [KeepLock].
const LockArgument = "keep-machine-lock"

// answerTimeout is how long [KeepLock] waits for slurmctld while the machine shows no work. Only the hook
// can ask Juju whether that controller will ever answer.
const answerTimeout = 5 * time.Minute

// lockFile holds the record of the hold for which [KeepLock] stands by.
var lockFile = stored.File[Record]{Path: paths.BootDir + "/keep-lock.json", Version: 1}

// subordinateEndpoints are those of Muster's charms that a subordinate may be related to.
var subordinateEndpoints = []string{"juju-info", "cos-agent", "mount"}

// HasSubordinates reports whether other units would be torn down with this one. It assumes so if Juju cannot tell.
func HasSubordinates(ctx context.Context, unit *juju.Unit) bool {
	goal, err := unit.GoalState(ctx)
	return err != nil || slices.ContainsFunc(subordinateEndpoints, func(name string) bool { return len(goal.Endpoints[name].Units) > 0 })
}

// GuardLock has [KeepLock] stand by, if the unit has subordinates. Call it whenever a hold may have work, and
// [End] when the hold is over.
func (r Record) GuardLock(ctx context.Context, unit *juju.Unit) {
	h := unit.Host()
	if guarded, _ := lockFile.Load(h); guarded.Instance == r.Instance || !HasSubordinates(ctx, unit) {
		return
	}
	err := lockFile.Save(h, r)
	if err == nil {
		err = queueForLock(ctx, unit)
	}
	if err != nil {
		_, _ = h.RemoveFile(lockFile.Path)
		unit.Log().WarnContext(ctx, "cannot keep the subordinates waiting through a restart of the agent", "error", err)
	}
}

// queueForLock uses juju-exec, which gives up after five minutes without the lock. systemd then restarts it.
// The shell command ends in "|| true", so that the restarts stop if the unit's program has gone by then.
func queueForLock(ctx context.Context, unit *juju.Unit) error {
	program := shellquote.Join(unit.CharmDir() + "/dispatch")
	_, err := unit.Host().Run(ctx, host.Command{Name: "systemd-run", Timeout: time.Minute, Args: []string{
		"--collect", "--description=Keep the subordinates of " + unit.Name() + " waiting",
		"--property=Restart=on-failure", "--property=RestartSec=100ms",
		"/usr/bin/juju-exec", "--no-context", program + " " + LockArgument + " || true",
	}})
	return err
}

// KeepLock runs under Juju's machine lock. If a hold's hook has been killed, KeepLock waits for as long as that
// hook would have. Juju then runs the hook again.
func KeepLock(ctx context.Context, h host.Host) error {
	record, err := lockFile.Load(h)
	if record.Instance == "" {
		return err
	}
	start := h.Clock.Now()
	lastWork := start
	for record.CutShort(h) == "" && h.Clock.Now().Sub(lastWork) < answerTimeout {
		awaited := MachineWork(ctx, h)
		if awaited.IsNothing() {
			break
		}
		if awaited != ForAnswer() {
			lastWork = h.Clock.Now()
		}
		if err := record.Pause(ctx, h.Clock, start); err != nil {
			return err
		}
	}
	_, err = h.RemoveFile(lockFile.Path)
	return err
}
