package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// roll moves each node through Untouched, Draining, Acting, Checking and Returning to Done.
type roll struct {
	Session
	RollSpec
	id      rollID
	outcome *Outcome
	visits  map[string]*visit
	// sessionChecks are by node. The map is nil if the work does not wait for sessions.
	sessionChecks map[string]*sessionCheck
	// enrolled is set once every node carries the roll's tag.
	enrolled bool
	// failure is the first. From then on no work starts, and what is under way is seen through.
	failure error
}

func (r *roll) watched() []string { return r.outcome.at(Draining) }

// nodesAt returns the snapshot's view of the nodes at any of the stages.
func (r *roll) nodesAt(snapshot *cluster.Snapshot, stages ...Stage) []cluster.Node {
	return cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool {
		known := r.outcome.byName[n.Name]
		return known != nil && slices.Contains(stages, known.Stage)
	})
}

func (r *roll) advance(ctx context.Context, snapshot *cluster.Snapshot) ([]string, error) {
	if err := r.dropStrays(snapshot); err != nil {
		return nil, err
	}
	if !r.enrolled {
		if err := r.enrol(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	r.settle(snapshot)
	r.finish(snapshot)
	for _, step := range []func(context.Context, *cluster.Snapshot) error{r.tend, r.start, r.admit} {
		if err := step(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	if waits := r.waits(snapshot); len(waits) > 0 {
		return waits, nil
	}
	if lost := r.nodesAt(snapshot, Untouched); r.failure == nil && len(lost) > 0 {
		return nil, fmt.Errorf("cannot roll %s: Juju has lost the agent", listOf(lost))
	}
	return nil, r.failure
}

// dropStrays lets go of the nodes that have left, and stops if someone else has taken the roll over.
func (r *roll) dropStrays(snapshot *cluster.Snapshot) error {
	for _, known := range r.outcome.Nodes {
		node, exists := snapshot.Node(known.Name)
		switch id, step := rollOf(node); {
		case known.Stage == Done || known.Stage == Skipped:
		case !exists || !available(node):
			known.Stage = Skipped
			r.Progress.Event(fmt.Sprintf("Skipping %s, which is leaving or in other maintenance", known.Name))
		case known.Stage == Returning || known.Stage == Checking && r.visits[known.Name].passed:
		case r.enrolled && (id != r.id || step == ""):
			return fmt.Errorf("cannot go on: someone else has ended or replaced the roll of %s", known.Name)
		}
	}
	return nil
}

// enrol tags the nodes. Those that an earlier run left drained go first, and work on them is tried again.
func (r *roll) enrol(ctx context.Context, snapshot *cluster.Snapshot) error {
	nodes := r.nodesAt(snapshot, Untouched, Draining, Acting, Failed)
	err := r.mark(ctx, nodes, func(n cluster.Node) cluster.Maintenance {
		switch rollStage(n) {
		case Untouched:
			return r.id.at(stepQueued)
		case Draining:
			return r.id.at(stepDraining)
		default:
			return r.id.at(stepActing)
		}
	})
	if err == nil {
		r.enrolled = true
		r.outcome.set(cluster.Filter(nodes, func(n cluster.Node) bool { return n.Maintenance }), Draining)
	}
	return err
}

// settle reads the nodes' stages from their tags, after an action that may or may not have taken effect.
func (r *roll) settle(snapshot *cluster.Snapshot) {
	r.outcome.set(cluster.Filter(r.nodesAt(snapshot, Draining), func(n cluster.Node) bool { return !n.Maintenance }), Untouched)
	r.outcome.set(cluster.Filter(r.nodesAt(snapshot, Checking), func(n cluster.Node) bool { return !n.Maintenance }), Returning)
}

// admit drains further nodes while the budget allows. One that is already out costs none of it.
func (r *roll) admit(ctx context.Context, snapshot *cluster.Snapshot) error {
	if r.failure != nil {
		return r.undrain(ctx, snapshot)
	}
	if r.anyAiling() {
		return nil
	}
	all := r.counted(snapshot)
	limit := r.MaxUnavailable.of(len(all))
	active, out := len(r.nodesAt(snapshot, Draining, Acting, Checking, Returning)), len(r.unavailable(all))
	if r.upgrade != nil {
		// An upgrade must reach every node, however many are out for other causes.
		limit, out = r.upgrade.limit, active
	}
	queue := cluster.Filter(r.nodesAt(snapshot, Untouched), func(n cluster.Node) bool { return !n.Lost })
	slices.SortStableFunc(queue, func(a, b cluster.Node) int {
		return cmp.Or(compareBools(a.InService, b.InService), compareBools(a.Jobs > 0, b.Jobs > 0), view.CompareEnds(a.FreeBy, b.FreeBy))
	})
	var admitted []cluster.Node
	for _, node := range queue {
		if node.InService {
			out++
		}
		if active++; active > limit || node.InService && out > limit {
			break
		}
		admitted = append(admitted, node)
	}
	return r.move(ctx, admitted, Draining, r.id.at(stepDraining), "Draining %s")
}

// unavailable counts the roll's own nodes even before Slurm shows their drain.
func (r *roll) unavailable(all []cluster.Node) []cluster.Node {
	return cluster.Filter(all, func(n cluster.Node) bool {
		known := r.outcome.byName[n.Name]
		return !n.InService || n.Maintenance || known != nil && known.Stage != Untouched && known.Stage != Done && known.Stage != Skipped
	})
}

// undrain gives back the nodes on which no work has begun.
func (r *roll) undrain(ctx context.Context, snapshot *cluster.Snapshot) error {
	spared := cluster.Filter(r.nodesAt(snapshot, Draining), func(n cluster.Node) bool { return rollStage(n) == Draining })
	if len(spared) == 0 {
		return nil
	}
	err := r.Cluster.SetMaintenance(ctx, cluster.Names(spared), r.id.at(stepQueued))
	if err == nil {
		r.outcome.set(spared, Untouched)
		r.Progress.Event("Lifted the drain of " + listOf(spared))
	}
	return err
}

// start begins the work on each node that is empty, unless another has failed or looks as if it will.
func (r *roll) start(ctx context.Context, snapshot *cluster.Snapshot) error {
	if r.failure != nil || r.anyAiling() {
		return nil
	}
	all := r.counted(snapshot)
	limit, ready, event := r.MaxUnavailable.of(len(all)), cluster.Node.Cleared, "Running the command on %s"
	if r.reboots() {
		event = "Rebooting %s"
	} else if r.upgrade != nil {
		limit, ready, event = r.upgrade.limit, r.upgrade.ready, "Installing Slurm "+r.upgrade.release+" on %s"
	}
	empty := cluster.Filter(r.nodesAt(snapshot, Draining), ready)
	if r.sessionChecks != nil {
		var err error
		empty, err = r.withoutSessions(ctx, empty)
		if err != nil {
			return err
		}
	}
	room := max(0, limit-len(r.nodesAt(snapshot, Acting, Checking)))
	empty = empty[:min(room, len(empty))]
	if len(empty) > 0 && r.upgrade != nil {
		if err := r.upgrade.commit(ctx); err != nil {
			return err
		}
	}
	if err := r.move(ctx, empty, Acting, r.id.at(stepActing), event); err != nil {
		return err
	}
	for _, node := range empty {
		r.visits[node.Name] = &visit{deadline: r.Cluster.Now().Add(r.NodeTimeout), excused: r.upgrade != nil && (node.Unhealthy != "" || !node.Responding)}
	}
	for _, node := range empty {
		if err := r.visit(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

// tend looks at the tasks of the nodes under way, and hands back those that have passed their checks.
func (r *roll) tend(ctx context.Context, snapshot *cluster.Snapshot) error {
	var passed []cluster.Node
	for _, node := range r.nodesAt(snapshot, Acting, Checking) {
		if err := r.visit(ctx, node); err != nil {
			return err
		}
		switch v := r.visits[node.Name]; {
		case v.failure != "":
			r.failure = cmp.Or(r.failure, fmt.Errorf("the roll has stopped at %s: %s", node.Name, v.failure))
			if err := r.move(ctx, []cluster.Node{node}, Failed, r.id.at(stepFailed), "Failed on %s"); err != nil {
				return err
			}
		case v.passed:
			passed = append(passed, node)
		}
	}
	return r.move(ctx, passed, Returning, cluster.Maintenance{}, "Checks passed on %s")
}

// finish notes the nodes that are back, or are out for a cause that the roll has no part in.
func (r *roll) finish(snapshot *cluster.Snapshot) {
	for _, node := range r.nodesAt(snapshot, Returning) {
		switch known := r.outcome.byName[node.Name]; {
		case node.InService:
			known.Stage = Done
			r.Progress.Event(node.Name + " is back in service")
		case node.Holder == "operator" || node.Unconfigured || r.visits[node.Name].excused:
			known.Stage = Done
			r.Progress.Event(fmt.Sprintf("%s is done, and stays out of service (%s)", node.Name, node.Reason))
		case !r.Cluster.Now().Before(r.visits[node.Name].deadline):
			known.Stage = Done
			r.failure = cmp.Or(r.failure, fmt.Errorf("the roll has stopped at %s: it has not returned to service within %s (%s)",
				node.Name, r.NodeTimeout, cmp.Or(node.Reason, strings.ToLower(node.State))))
		}
	}
}

// move records a stage with the controller, and takes the nodes to it.
func (r *roll) move(ctx context.Context, nodes []cluster.Node, stage Stage, to cluster.Maintenance, event string) error {
	if len(nodes) == 0 {
		return nil
	}
	if err := r.Cluster.SetMaintenance(ctx, cluster.Names(nodes), to); err != nil {
		if stage == Draining {
			// The action may have had its effect. The next look settles that.
			r.outcome.set(nodes, stage)
		}
		return err
	}
	r.outcome.set(nodes, stage)
	r.Progress.Event(fmt.Sprintf(event, listOf(nodes)))
	return nil
}

func (r *roll) anyAiling() bool {
	return slices.ContainsFunc(r.outcome.at(Checking), func(name string) bool { return r.visits[name].ailment != "" })
}

func (r *roll) waits(snapshot *cluster.Snapshot) (waits []string) {
	if draining := r.nodesAt(snapshot, Draining); len(draining) > 0 && r.failure == nil {
		waits = r.awaitingDrain(snapshot, draining)
	}
	if acting := r.outcome.at(Acting); len(acting) > 0 && r.reboots() {
		waits = append(waits, view.List(acting)+" to reboot")
	} else if len(acting) > 0 && r.upgrade != nil {
		waits = append(waits, "the packages of "+view.List(acting))
	} else if len(acting) > 0 {
		waits = append(waits, "the command on "+view.List(acting))
	}
	if checking := r.outcome.at(Checking); len(checking) > 0 {
		wait := "the checks of " + view.List(checking)
		if i := slices.IndexFunc(checking, func(name string) bool { return r.visits[name].ailment != "" }); i >= 0 {
			wait += ": " + r.visits[checking[i]].ailment
		}
		waits = append(waits, wait)
	}
	if returning := r.outcome.at(Returning); len(returning) > 0 {
		waits = append(waits, view.List(returning)+" to return")
	}
	reachable := slices.ContainsFunc(r.nodesAt(snapshot, Untouched), func(n cluster.Node) bool { return !n.Lost })
	if len(waits) == 0 && r.failure == nil && reachable {
		all := r.counted(snapshot)
		waits = append(waits, fmt.Sprintf("room within --max-unavailable, which %s took", listOf(r.unavailable(all))))
	}
	return waits
}
