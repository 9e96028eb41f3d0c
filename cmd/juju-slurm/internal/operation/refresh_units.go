package operation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// settleTime allows for Juju showing a unit as refreshed and idle just before its upgrade-charm hook starts.
	settleTime = 10 * time.Second
	// hookRetryTime allows for Juju running a failed hook again.
	hookRetryTime = 2 * time.Minute
)

func heldMachines(applications []cluster.Application) map[string]bool {
	held := map[string]bool{}
	for _, application := range applications {
		for _, unit := range application.Units {
			if unit.Holding() {
				held[unit.Machine] = true
			}
		}
	}
	return held
}

// excuse says until when a unit keeps the old charm, if the refresh does not wait for it. Every unit of a
// stateful application is waited for, since the applications that follow rely on its new charm.
func (r *refresh) excuse(application cluster.Application, unit cluster.Unit) string {
	switch {
	case application.Stateful():
		return ""
	case unit.Dying:
		return "until its removal has ended"
	case unit.Lost:
		return "until its agent is back"
	case r.heldMachines[unit.Machine]:
		return "until the hold on its machine has ended"
	case unit.Trouble != "" && unit.OldCharm:
		return "until its error is resolved"
	}
	return ""
}

func (r *refresh) nameExcused(application cluster.Application, units []cluster.Unit) {
	excused := map[string][]cluster.Unit{}
	for _, unit := range units {
		unit.OldCharm = true
		if until := r.excuse(application, unit); until != "" {
			excused[until] = append(excused[until], unit)
		}
	}
	for _, until := range slices.Sorted(maps.Keys(excused)) {
		r.Preview.Say(fmt.Sprintf("%s keeps the old charm %s.", view.List(unitNames(excused[until])), until))
	}
}

// pendingUnits returns the units that have yet to run the new charm's first hooks with success.
func (r *refresh) pendingUnits(application cluster.Application) []cluster.Unit {
	var pending []cluster.Unit
	for _, unit := range application.Units {
		unfinished := unit.OldCharm || unit.Trouble != "" || unit.Hook == "upgrade-charm" || unit.Hook == "config-changed"
		if unfinished && r.excuse(application, unit) == "" {
			pending = append(pending, unit)
		}
	}
	return pending
}

// awaitUnits stops the refresh at a hook that keeps failing, before a faulty charm reaches further applications.
func (r *refresh) awaitUnits(ctx context.Context, target *refreshTarget) error {
	lastPending := r.Cluster.Now()
	firstFailure := map[string]time.Time{}
	for {
		if err := r.update(ctx, target); err != nil {
			return err
		}
		now := r.Cluster.Now()
		pending := r.pendingUnits(target.Application)
		for _, unit := range pending {
			switch since, known := firstFailure[unit.Name]; {
			case unit.Trouble == "":
			case !known:
				firstFailure[unit.Name] = now
			case now.Sub(since) >= hookRetryTime:
				return fmt.Errorf("the refresh has stopped at %s: %s; see `juju debug-log --replay --include %[1]s`", unit.Name, unit.Trouble)
			}
		}
		if len(pending) > 0 {
			lastPending = now
			r.Progress.Waiting(fmt.Sprintf("Waiting for %s to run the new charm", view.List(unitNames(pending))))
		}
		if now.Sub(lastPending) >= settleTime || len(target.Units) == 0 {
			return nil
		}
		if err := r.Cluster.Sleep(ctx, minPause); err != nil {
			return err
		}
	}
}

// update reads the target's units again. An application that has gone has none.
func (r *refresh) update(ctx context.Context, target *refreshTarget) error {
	applications, err := r.Cluster.MusterApplications(ctx)
	if err != nil {
		return err
	}
	r.heldMachines = heldMachines(applications)
	target.Units = nil
	for _, application := range applications {
		if application.Name == target.Name {
			target.Units = application.Units
		}
	}
	return nil
}

func unitNames(units []cluster.Unit) []string {
	var names []string
	for _, unit := range units {
		names = append(names, unit.Name)
	}
	slices.SortFunc(names, hostlist.Compare)
	return names
}
