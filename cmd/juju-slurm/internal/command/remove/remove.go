package remove

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// The stages that only a removal has. A node counts as being removed as soon as that is asked for, so that an
// interruption never hides a change.
var (
	removing = engine.Stage{Name: "removing", Meaning: "Juju is asked to remove the unit"}
	purging  = engine.Stage{Name: "purging", Meaning: "the unit has gone; the controller finishes by itself"}
	removed  = engine.Stage{Name: "removed", Meaning: "removed"}
)

// removal drains nodes, removes each unit once its node is empty, and waits until Slurm has forgotten the node.
type removal struct {
	engine.Session
	outcome *engine.Outcome
	// marked is set once the drains are recorded. If a node then loses its tag, someone has aborted its removal.
	marked bool
	// lastConnected is when each unit's agent was last seen connected to Juju.
	lastConnected map[string]time.Time
}

// lostGrace allows for the agent of a dying unit, which shows as lost for some seconds at its end.
const lostGrace = time.Minute

// remove removes the nodes that targets name or, if count is not zero, that many nodes of the
// application that is the only target. The result is nil if it came to no choice of nodes.
func remove(ctx context.Context, s engine.Session, targets []string, count int) (engine.Result, error) {
	snapshot, err := s.Cluster.ObserveSlurm(ctx, nil)
	if err != nil {
		return nil, err
	}
	nodes, notes, err := choose(snapshot, targets, count)
	if err != nil {
		return nil, err
	}
	snapshot, err = s.Cluster.ObserveSlurm(ctx, cluster.Names(nodes))
	if err != nil {
		return nil, err
	}
	r := &removal{Session: s, lastConnected: map[string]time.Time{}}
	r.outcome = engine.NewOutcome(nodes, snapshot.Plan.Running, func(n cluster.Node) engine.Stage { return stageOf(snapshot, n) })
	preview(s, snapshot, nodes, notes)
	begun, err := s.Begin(ctx)
	if !begun {
		return r.outcome, err
	}
	err = s.Follow(ctx, r)
	if err != nil {
		r.suggest()
	}
	return r.outcome, err
}

func stageOf(snapshot *cluster.Snapshot, n cluster.Node) engine.Stage {
	_, hasUnit := snapshot.Units[n.Unit]
	switch {
	case !hasUnit:
		return purging
	case n.Dying:
		return removing
	case tag.InRemoval(n):
		return engine.Draining
	}
	return engine.Untouched
}

func (r *removal) Watched() []string {
	return slices.Concat(r.outcome.At(engine.Untouched), r.outcome.At(engine.Draining))
}

func (r *removal) Advance(ctx context.Context, snapshot *cluster.Snapshot) ([]string, error) {
	staying, err := r.update(snapshot)
	if err != nil {
		return nil, err
	}
	if !r.marked {
		r.outcome.Set(staying, engine.Draining)
		if err := r.Mark(ctx, staying, tag.ForRemoval); err != nil {
			return nil, err
		}
		r.marked = true
		if len(staying) > 0 {
			r.Progress.Event("Draining " + cluster.List(staying))
			// This snapshot is from before the drain, so it cannot show that a node is empty.
			return r.Session.Advance(ctx, r)
		}
	}
	if empty := cluster.Filter(staying, readyToRemove); len(empty) > 0 {
		r.outcome.Set(empty, removing)
		if err := r.Cluster.RemoveUnits(ctx, cluster.UnitNames(empty)); err != nil {
			return nil, err
		}
		r.Progress.Event(fmt.Sprintf("No job is left on %s; removing %s", cluster.List(empty), words.Names(cluster.UnitNames(empty))))
	}
	return r.waits(snapshot, staying), nil
}

// readyToRemove holds back a unit whose agent is lost. Juju would wait for that agent for ever, whereas the drain
// can still be undone.
func readyToRemove(n cluster.Node) bool { return n.Cleared() && !n.Lost }

// update brings the stages up to date, and returns the nodes whose units are not yet going.
func (r *removal) update(snapshot *cluster.Snapshot) (staying []cluster.Node, err error) {
	var gone, purged []string
	for _, known := range r.outcome.Nodes {
		node, inSlurm := snapshot.Node(known.Name)
		// Another machine may have taken the node over.
		inSlurm = inSlurm && cmp.Or(node.Unit, known.Unit) == known.Unit
		unit, inJuju := snapshot.Units[known.Unit]
		before := known.Stage
		switch {
		case !inJuju && !inSlurm:
			known.Stage = removed
		case !inJuju:
			known.Stage = purging
		case unit.Dying || before == removing:
			known.Stage = removing
		case !inSlurm || r.marked && !tag.InRemoval(node):
			known.Stage = engine.Released
			err = fmt.Errorf("cannot go on: the removal of %s was called off, or its unit was unrelated", known.Name)
		default:
			staying = append(staying, node)
		}
		if !inJuju && before != purging && before != removed {
			gone = append(gone, known.Unit)
		}
		if known.Stage == removed && before != removed {
			purged = append(purged, known.Name)
		}
	}
	if len(gone) > 0 {
		r.Progress.Event("Juju has removed " + words.Names(gone))
	}
	if len(purged) > 0 {
		r.Progress.Event("Slurm has forgotten " + words.Names(purged))
	}
	return staying, err
}

func (r *removal) waits(snapshot *cluster.Snapshot, staying []cluster.Node) (waits []string) {
	if busy := cluster.Without(staying, cluster.Node.Cleared); len(busy) > 0 {
		waits = append(waits, r.DescribeDrain(snapshot, busy))
	}
	var dying, lost []string
	for _, node := range r.outcome.Nodes {
		unit := snapshot.Units[node.Unit]
		if !unit.Lost {
			r.lastConnected[node.Unit] = r.Cluster.Now()
		}
		switch {
		case unit.Lost && (node.Stage != removing || r.Cluster.Now().Sub(r.lastConnected[node.Unit]) >= lostGrace):
			lost = append(lost, unit.Name)
		case node.Stage == removing:
			dying = append(dying, unit.Name)
		}
	}
	if len(lost) > 0 {
		waits = append(waits, fmt.Sprintf("the lost agent of %s; %s", words.Names(lost), lostRemedy(snapshot, lost[0])))
	}
	if len(dying) > 0 {
		waits = append(waits, "Juju to remove "+words.Names(dying))
	}
	if names := r.outcome.At(purging); len(names) > 0 {
		wait := "Slurm to forget " + words.Names(names)
		for _, name := range names {
			node, _ := snapshot.Node(name)
			if blockers := view.Blockers(node.Blocked, r.Cluster.Now(), false); len(blockers) > 0 {
				wait += ", held by " + blockers[0]
				break
			}
		}
		waits = append(waits, wait)
	}
	return waits
}

func lostRemedy(snapshot *cluster.Snapshot, unit string) string {
	return fmt.Sprintf("start its machine, or run `juju remove-machine --force %s`", snapshot.Units[unit].Machine)
}

// suggest gives the commands to continue and to abort. They name the nodes, since repeating --count would choose more.
func (r *removal) suggest() {
	r.outcome.SetUnfinished()
	draining := r.outcome.At(engine.Draining)
	if begun := slices.Concat(draining, r.outcome.At(removing), r.outcome.At(purging)); len(begun) > 0 {
		r.outcome.Continue = r.CommandLine("remove", hostlist.Compress(append(begun, r.outcome.At(engine.Untouched)...)))
	}
	if len(draining) > 0 {
		r.outcome.Abort = r.CommandLine("remove", "--abort", hostlist.Compress(draining))
	}
}

// abort lifts the drains that a removal has put on the targets or, with none, on any node.
func abort(ctx context.Context, s engine.Session, targets []string) (engine.Result, error) {
	snapshot, err := s.Cluster.ObserveSlurm(ctx, nil)
	if err != nil {
		return nil, err
	}
	nodes := snapshot.Nodes
	if len(targets) > 0 {
		nodes, _, err = selectTargets(snapshot, targets)
		if err != nil {
			return nil, err
		}
	}
	nodes = cluster.Filter(nodes, tag.InRemoval)
	outcome := engine.NewOutcome(nodes, nil, func(n cluster.Node) engine.Stage { return stageOf(snapshot, n) })
	onlyDraining := func(n cluster.Node) bool { return outcome.StageOf(n.Name) == engine.Draining }
	if late := cluster.Without(nodes, onlyDraining); len(late) > 0 {
		s.Preview.Say(fmt.Sprintf("It is too late for %s: Juju cannot take back the removal of a unit.", cluster.List(late)))
	}
	err = s.Release(ctx, outcome, cluster.Filter(nodes, onlyDraining), tag.BeforeRemoval)
	return outcome, err
}
