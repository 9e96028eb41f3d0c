package hold

import (
	"context"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	// requeueTimeout is how long a detached hold may take to requeue its jobs once it has been cut short.
	requeueTimeout = 2 * time.Minute
	// goalStateInterval spaces the readings of goal-state, which is slow.
	goalStateInterval = time.Minute
)

// machineFile keeps the record of [Machine] apart from [File], which a detached hold may be using.
var machineFile = stored.File[Record]{Path: stored.BootDir + "/machine-hold.json", Version: 1}

// Machine is the hold of a unit that is being removed and has no jobs of its own. It returns once there is no
// [MachineWork], or an operator has released the machine. It does not wait if another unit keeps the machine.
// Only the end of ctx makes it fail: any other error would let Juju take the machine.
func Machine(ctx context.Context, unit *juju.Unit) error {
	return machineHold{
		unit:        unit,
		controllers: func(goal juju.GoalState) map[string]juju.Goal { return goal.Endpoints[daemon.Endpoint].Units },
		meanwhile:   func() {},
	}.wait(ctx)
}

// End records that the unit's own hold is over. If that was cut short, [Machine] must not wait anew in the
// unit's remaining hooks.
func End(unit *juju.Unit) {
	_ = overFile(unit.Name()).Save(unit.Host(), true)
	_, _ = unit.Host().RemoveFile(lockFile.Path)
}

func overFile(unit string) stored.File[bool] {
	return stored.File[bool]{Path: stored.BootDir + "/hold-over-" + strings.Replace(unit, "/", "-", 1) + ".json", Version: 1}
}

type machineHold struct {
	unit *juju.Unit
	// controllers picks the controller's units from goal-state.
	controllers func(juju.GoalState) map[string]juju.Goal
	// meanwhile is called after each look that has found work.
	meanwhile func()
}

func (m machineHold) wait(ctx context.Context) error {
	h := m.unit.Host()
	Withdraw(m.unit)
	if over, _ := overFile(m.unit.Name()).Load(h); over || len(keepingDaemons(m.unit)) > 0 {
		return ctx.Err()
	}
	awaited := MachineWork(ctx, h)
	if awaited.Name == "" {
		return ctx.Err()
	}
	record := begin(ctx, m.unit, machineFile, instanceOf(m.unit), NoTimeout)
	start := h.Clock.Now()
	askAt := start
	for ; awaited.Name != ""; awaited = MachineWork(ctx, h) {
		if record.CutShort(h) != "" {
			break
		}
		record.GuardLock(ctx, m.unit)
		Show(ctx, m.unit, record.Progress(awaited, "leave", m.unit.MachineID()))
		m.meanwhile()
		if !h.Clock.Now().Before(askAt) {
			askAt = h.Clock.Now().Add(goalStateInterval)
			m.noteControllers(ctx)
		}
		if err := record.Pause(ctx, h.Clock, start); err != nil {
			return err
		}
	}
	if err := awaitRequeue(ctx, h); err != nil {
		return err
	}
	End(m.unit)
	return nil
}

func (m machineHold) noteControllers(ctx context.Context) {
	goal, err := m.unit.RefreshGoalState(ctx)
	if err != nil {
		return
	}
	leave := true
	for _, controller := range m.controllers(goal) {
		leave = leave && controller.Dying()
	}
	_ = controllersLeaveFile.Save(m.unit.Host(), leave)
}

// awaitRequeue lets a detached hold, which the same release has cut short, requeue its jobs before the machine goes.
func awaitRequeue(ctx context.Context, h host.Host) error {
	deadline := h.Clock.Now().Add(requeueTimeout)
	for machine.Exists(h, DetachedFile.Path) && h.Clock.Now().Before(deadline) {
		if err := h.Clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func instanceOf(unit *juju.Unit) string { return unit.ModelUUID() + " " + unit.Name() }
