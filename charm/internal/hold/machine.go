package hold

import (
	"context"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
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
var machineFile = stored.File[Record]{Path: paths.BootDir + "/machine-hold.json", Version: 1}

// Machine is the hold of a unit that is being removed and has no jobs of its own. It returns once there is no
// [MachineWork], or an operator has released the machine. It does not wait if another unit will hold the machine.
// Only the end of ctx makes it fail: any other error would let Juju take the machine.
func Machine(ctx context.Context, unit *juju.Unit) error {
	return machineHold{
		unit:        unit,
		controllers: func(goal juju.GoalState) map[string]juju.Goal { return goal.Endpoints[daemon.Endpoint].Units },
		meanwhile:   func() {},
	}.wait(ctx)
}

// End records that the unit's own hold is over. Even if the hold was cut short, [Machine] must not wait anew in the
// unit's remaining hooks.
func End(unit *juju.Unit) {
	_ = overFile(unit.Name()).Save(unit.Host(), true)
	_, _ = unit.Host().RemoveFile(lockFile.Path)
}

func overFile(unit string) stored.File[bool] {
	return stored.File[bool]{Path: paths.BootDir + "/hold-over-" + strings.Replace(unit, "/", "-", 1) + ".json", Version: 1}
}

type machineHold struct {
	unit *juju.Unit
	// controllers picks the controller's units from goal-state.
	controllers func(juju.GoalState) map[string]juju.Goal
	// meanwhile is called after each check that has found work.
	meanwhile func()
}

func (m machineHold) wait(ctx context.Context) error {
	h := m.unit.Host()
	Withdraw(m.unit)
	if over, _ := overFile(m.unit.Name()).Load(h); over || len(holdersDaemons(m.unit)) > 0 {
		return ctx.Err()
	}
	awaited := MachineWork(ctx, h)
	if awaited.IsNothing() {
		return ctx.Err()
	}
	record := begin(ctx, m.unit, machineFile, instanceOf(m.unit), NoTimeout)
	start := h.Clock.Now()
	askAt := start
	for !awaited.IsNothing() && record.CutShort(h) == "" {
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
		awaited = MachineWork(ctx, h)
	}
	if err := awaitRequeue(ctx, h); err != nil {
		return err
	}
	End(m.unit)
	return nil
}

// noteControllers records for [ControllersLeave] whether every controller unit is being removed.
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

// awaitRequeue gives a detached hold the time to requeue its jobs before the machine goes. The operator's
// release file cuts that hold short too.
func awaitRequeue(ctx context.Context, h host.Host) error {
	poll := host.Poll{Interval: time.Second, Timeout: requeueTimeout}
	_, err := poll.Until(ctx, h.Clock, func() (bool, error) { return !machine.Exists(h, DetachedFile.Path), nil })
	if err != nil {
		return err
	}
	return ctx.Err()
}

func instanceOf(unit *juju.Unit) string { return unit.ModelUUID() + " " + unit.Name() }
