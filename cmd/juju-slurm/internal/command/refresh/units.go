package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// showCharm prints the URL of the charm that a unit has unpacked. Juju 4's status shows the application's instead.
	showCharm = "cat .juju-charm"
	// settleTime allows for Juju showing a unit as idle between unpacking a charm and running its upgrade-charm hook.
	settleTime = 10 * time.Second
	// hookRetryTime allows for Juju running a failed hook again.
	hookRetryTime = 2 * time.Minute
)

// unitProgress is what is known of one unit's refresh.
type unitProgress struct {
	engine.Query
	// askedInError is set if the unit was in error when it was last asked for its charm, and answeredInError once it
	// has answered in that state.
	askedInError, answeredInError bool
	// hasCharm is set once an answer has named the new charm.
	hasCharm     bool
	failingSince time.Time
}

func (r *refresh) progressOf(unit cluster.Unit) *unitProgress {
	if r.units[unit.Name] == nil {
		r.units[unit.Name] = &unitProgress{}
	}
	return r.units[unit.Name]
}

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

// excuse says until when a unit takes no new charm, if the refresh does not wait for it. Every unit of a
// stateful application is waited for, since the applications that follow rely on its new charm.
func (r *refresh) excuse(target *refreshTarget, unit cluster.Unit) string {
	progress := r.progressOf(unit)
	switch {
	case target.Stateful():
		return ""
	case unit.Dying:
		return "before it has gone"
	case unit.Lost:
		return "until its agent is back"
	case unit.Allocating:
		return "until its machine is up"
	case r.heldMachines[unit.Machine]:
		return "until the hold on its machine has ended"
	case unit.Trouble != "" && !progress.hasCharm && (progress.answeredInError || !target.hasCharm()):
		return "until its error is resolved"
	}
	return ""
}

func (r *refresh) nameExcusedUnits() {
	for _, target := range r.targets {
		excused := map[string][]cluster.Unit{}
		for _, unit := range r.unconfirmedUnits(target) {
			if until := r.excuse(target, unit); until != "" {
				excused[until] = append(excused[until], unit)
			}
		}
		for _, until := range slices.Sorted(maps.Keys(excused)) {
			r.Preview.Say(fmt.Sprintf("%s takes no new charm %s.", words.Names(unitNames(excused[until])), until))
		}
	}
}

func (r *refresh) unconfirmedUnits(target *refreshTarget) []cluster.Unit {
	return slices.DeleteFunc(slices.Clone(target.Units), func(u cluster.Unit) bool { return r.progressOf(u).hasCharm })
}

// awaitUnits waits until the units have run the new charm's first hooks with success.
func (r *refresh) awaitUnits(ctx context.Context, target *refreshTarget) error {
	lastPending := r.Cluster.Now()
	pauses := engine.Pauses()
	pauses.Max = settleTime
	return r.Cluster.Poll(ctx, pauses, func() (bool, error) {
		if err := r.update(ctx, target); err != nil {
			return false, err
		}
		pending, err := r.pendingUnits(ctx, target)
		if err != nil {
			return false, err
		}
		now := r.Cluster.Now()
		if len(pending) > 0 {
			lastPending = now
			r.Progress.Waiting(fmt.Sprintf("Waiting for %s to run the new charm", words.Names(unitNames(pending))))
		}
		return now.Sub(lastPending) >= settleTime || len(target.Units) == 0, nil
	})
}

// pendingUnits returns the units that have yet to run the new charm. A hook that keeps failing is an error, so that
// a faulty charm reaches no further application.
func (r *refresh) pendingUnits(ctx context.Context, target *refreshTarget) (pending []cluster.Unit, err error) {
	for _, unit := range target.Units {
		if r.excuse(target, unit) != "" {
			continue
		}
		progress := r.progressOf(unit)
		// Judge the unit before reading its answer: a status from before that answer may not show the new charm's hooks yet.
		if !progress.hasCharm || unit.Trouble != "" || unit.Hook == "upgrade-charm" || unit.Hook == "config-changed" {
			pending = append(pending, unit)
		}
		if err := r.askForCharm(ctx, target, unit); err != nil {
			return nil, err
		}
		switch now := r.Cluster.Now(); {
		case unit.Trouble == "":
		case progress.failingSince.IsZero():
			progress.failingSince = now
		case now.Sub(progress.failingSince) >= hookRetryTime:
			return nil, fmt.Errorf("the refresh has stopped at %s: %s; see `juju debug-log --replay --include %[1]s`", unit.Name, unit.Trouble)
		}
	}
	return pending, nil
}

func (r *refresh) askForCharm(ctx context.Context, target *refreshTarget, unit cluster.Unit) error {
	progress := r.progressOf(unit)
	if progress.hasCharm {
		return nil
	}
	task, err := progress.Check(ctx, r.Cluster, unit.Lost, func() (string, error) {
		progress.askedInError = unit.Trouble != ""
		return r.Cluster.StartCommand(ctx, unit.Name, showCharm, time.Minute)
	})
	if url := strings.TrimSpace(task.Results["stdout"]); task.Finished && url != "" {
		progress.answeredInError = progress.askedInError
		progress.hasCharm = strings.HasPrefix(url, "local:") && strings.HasSuffix(url, fmt.Sprint("-", target.has.Revision))
	}
	return err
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
