package hold

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// NeedsRelation reports whether Juju waits for a removed unit's hooks only while the unit is in a relation.
func NeedsRelation(unit *juju.Unit) bool { return !strings.HasPrefix(unit.JujuVersion(), "3.") }

// Stay keeps a unit in a relation that is being removed, by not ending its relation-broken hook. Juju 4
// deletes a removed unit that is in no relation without running a hook, so a unit with jobs must stay.
//
// busy says what the unit waits for, which is nothing once it may go. Stay also ends if the relation is
// removed by force, or if the unit is removed meanwhile, which sets dying.
func Stay(ctx context.Context, unit *juju.Unit, relation *juju.Relation, busy func() Awaited) (dying bool, err error) {
	clock := unit.Host().Clock
	start := clock.Now()
	askAt := start
	for {
		awaited := busy()
		if awaited.IsNothing() {
			return false, ctx.Err()
		}
		// goal-state is slow, and every unit of a large application may be waiting.
		if now := clock.Now(); !now.Before(askAt) {
			askAt = now.Add(min(now.Sub(start)/10, time.Minute))
			_, _ = unit.RefreshGoalState(ctx)
			dying, _ := unit.Dying(ctx)
			if dying || relation.Deleted(ctx) {
				return dying, ctx.Err()
			}
		}
		command := fmt.Sprintf("juju remove-relation --force %s %s", relation.App, unit.App())
		Show(ctx, unit, awaited.status("relate again, first run", command))
		if err := (Record{}).Pause(ctx, clock, start); err != nil {
			return false, err
		}
	}
}
