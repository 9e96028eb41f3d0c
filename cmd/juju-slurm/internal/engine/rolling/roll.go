package rolling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/words"
)

// roll moves each node through Untouched, Draining, Acting, Checking and Returning to Done.
type roll struct {
	engine.Session
	Spec
	outcome *engine.Outcome
	// visits and sessionChecks are by node name.
	visits        map[string]*visit
	sessionChecks map[string]*sessionCheck
	// enrolled is set once every node carries the roll's tag.
	enrolled bool
	// failure is the first failure. From then on no work starts, and work that is under way is completed.
	failure error
}

// Run rolls the nodes of an outcome, which must start at the stages that [StageOf] gives. It keeps the
// outcome up to date, also if it fails.
func Run(ctx context.Context, session engine.Session, spec Spec, outcome *engine.Outcome) error {
	r := &roll{Session: session, Spec: spec, outcome: outcome, visits: map[string]*visit{}, sessionChecks: map[string]*sessionCheck{}}
	return session.Follow(ctx, r)
}

func (r *roll) Watched() []string { return r.outcome.At(engine.Draining) }

func (r *roll) Advance(ctx context.Context, snapshot *cluster.Snapshot) ([]string, error) {
	if err := r.skipIneligible(snapshot); err != nil {
		return nil, err
	}
	if !r.enrolled {
		if err := r.enrol(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	r.correctStages(snapshot)
	r.finishReturned(snapshot)
	if err := r.checkWork(ctx, snapshot); err != nil {
		return nil, err
	}
	if err := r.startWork(ctx, snapshot); err != nil {
		return nil, err
	}
	if err := r.drainMore(ctx, snapshot); err != nil {
		return nil, err
	}
	if waits := r.waits(snapshot); len(waits) > 0 {
		return waits, nil
	}
	if r.failure != nil {
		return nil, r.failure
	}
	if lost := r.nodesAt(snapshot, engine.Untouched); len(lost) > 0 {
		return nil, fmt.Errorf("cannot roll %s: Juju has lost the agent", cluster.List(lost))
	}
	return nil, nil
}

// nodesAt returns the snapshot's nodes at any of the stages.
func (r *roll) nodesAt(snapshot *cluster.Snapshot, stages ...engine.Stage) []cluster.Node {
	return cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return slices.Contains(stages, r.outcome.StageOf(n.Name)) })
}

// fail stops the roll at a node, unless it has stopped already.
func (r *roll) fail(node, why string) {
	if r.failure == nil {
		r.failure = fmt.Errorf("the roll has stopped at %s: %s", node, why)
	}
}

// skipIneligible skips the nodes that have left or are in other maintenance. It returns an error if someone else
// has taken the roll over.
func (r *roll) skipIneligible(snapshot *cluster.Snapshot) error {
	for _, known := range r.outcome.Nodes {
		node, exists := snapshot.Node(known.Name)
		id, step := tag.RollOf(node)
		switch {
		case known.Stage == engine.Done || known.Stage == Skipped:
		case !exists || !Eligible(node):
			known.Stage = Skipped
			r.Progress.Event(fmt.Sprintf("Skipping %s, which is leaving or in other maintenance", known.Name))
		case known.Stage == Returning || known.Stage == Checking && r.visits[known.Name].passed:
			// This roll may have removed the tag itself.
		case r.enrolled && (id != r.ID || step == ""):
			return fmt.Errorf("cannot go on: someone else has ended or replaced the roll of %s", known.Name)
		}
	}
	return nil
}

// enrol tags the nodes. Those that an earlier run left drained go first, and work on them is tried again.
func (r *roll) enrol(ctx context.Context, snapshot *cluster.Snapshot) error {
	nodes := r.nodesAt(snapshot, engine.Untouched, engine.Draining, Acting, Failed)
	err := r.Mark(ctx, nodes, func(n cluster.Node) cluster.Maintenance {
		switch StageOf(n) {
		case engine.Untouched:
			return r.ID.At(tag.Queued)
		case engine.Draining:
			return r.ID.At(tag.Draining)
		default:
			return r.ID.At(tag.Acting)
		}
	})
	if err != nil {
		return err
	}
	r.enrolled = true
	r.outcome.Set(cluster.Filter(nodes, inMaintenance), engine.Draining)
	return nil
}

func inMaintenance(n cluster.Node) bool { return n.Maintenance }
func isLost(n cluster.Node) bool        { return n.Lost }

// correctStages finds out whether a set-maintenance action took effect, if its answer was lost.
func (r *roll) correctStages(snapshot *cluster.Snapshot) {
	notDrained := cluster.Without(r.nodesAt(snapshot, engine.Draining), inMaintenance)
	r.outcome.Set(notDrained, engine.Untouched)
	released := cluster.Without(r.nodesAt(snapshot, Checking), inMaintenance)
	r.outcome.Set(released, Returning)
}

// finishReturned finishes the nodes that are back in service, or are out for a cause that is not the roll's.
func (r *roll) finishReturned(snapshot *cluster.Snapshot) {
	for _, node := range r.nodesAt(snapshot, Returning) {
		switch {
		case node.InService:
			r.Progress.Event(node.Name + " is back in service")
		case node.HeldByOperator() || node.Unconfigured || r.visits[node.Name].excused:
			r.Progress.Event(fmt.Sprintf("%s is done, and stays out of service (%s)", node.Name, node.Reason))
		case !r.Cluster.Now().Before(r.visits[node.Name].deadline):
			reason := cmp.Or(node.Reason, strings.ToLower(node.State))
			r.fail(node.Name, fmt.Sprintf("it has not returned to service within %s (%s)", r.NodeTimeout, reason))
		default:
			continue
		}
		r.outcome.SetOne(node.Name, engine.Done)
	}
}

// checkWork follows the tasks of the nodes under way, and lifts the drain of those that have passed their checks.
func (r *roll) checkWork(ctx context.Context, snapshot *cluster.Snapshot) error {
	var passed []cluster.Node
	for _, node := range r.nodesAt(snapshot, Acting, Checking) {
		if err := r.visit(ctx, node); err != nil {
			return err
		}
		switch v := r.visits[node.Name]; {
		case v.failure != "":
			r.fail(node.Name, v.failure)
			if err := r.move(ctx, []cluster.Node{node}, Failed, r.ID.At(tag.Failed), "Failed on %s"); err != nil {
				return err
			}
		case v.passed:
			passed = append(passed, node)
		}
	}
	return r.move(ctx, passed, Returning, cluster.Maintenance{}, "Checks passed on %s")
}

// startWork begins the work on each node that is ready, unless another has failed or fails its checks.
func (r *roll) startWork(ctx context.Context, snapshot *cluster.Snapshot) (err error) {
	if r.failure != nil || r.healthProblem() != "" {
		return nil
	}
	ready := cluster.Filter(r.nodesAt(snapshot, engine.Draining), r.readyForWork)
	if r.AwaitSessions {
		ready, err = r.withoutSessions(ctx, ready)
		if err != nil {
			return err
		}
	}
	limit := r.MaxUnavailable.Of(len(r.counted(snapshot)))
	room := max(0, limit-len(r.nodesAt(snapshot, Acting, Checking)))
	ready = ready[:min(room, len(ready))]
	if len(ready) > 0 && r.BeforeWork != nil {
		if err := r.BeforeWork(ctx); err != nil {
			return err
		}
	}
	if err := r.move(ctx, ready, Acting, r.ID.At(tag.Acting), r.Work.Wording().Starting); err != nil {
		return err
	}
	// Every node at Acting needs its visit, even if a task cannot be queued.
	for _, node := range ready {
		r.visits[node.Name] = &visit{
			deadline: r.Cluster.Now().Add(r.NodeTimeout),
			excused:  r.ExcuseUnhealthy && (node.Unhealthy != "" || !node.Responding),
		}
	}
	for _, node := range ready {
		if err := r.visit(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

// readyForWork reports whether work may begin on a node that has been told to drain.
func (r *roll) readyForWork(n cluster.Node) bool {
	if r.UnderJobs && n.Maintenance && n.Holder != "" {
		return true
	}
	return n.Cleared()
}

// drainMore drains further nodes while MaxUnavailable allows. Draining a node that is already out of service
// makes none more unavailable.
func (r *roll) drainMore(ctx context.Context, snapshot *cluster.Snapshot) error {
	if r.failure != nil {
		return r.undrain(ctx, snapshot)
	}
	if r.healthProblem() != "" {
		return nil
	}
	counted := r.counted(snapshot)
	limit := r.MaxUnavailable.Of(len(counted))
	active := len(r.nodesAt(snapshot, engine.Draining, Acting, Checking, Returning))
	out := len(r.unavailable(counted))
	if r.IgnoreOtherDrains {
		out = active
	}
	queue := cluster.Without(r.nodesAt(snapshot, engine.Untouched), isLost)
	slices.SortStableFunc(queue, func(a, b cluster.Node) int {
		return cmp.Or(
			engine.CompareBools(a.InService, b.InService),
			engine.CompareBools(a.Jobs > 0, b.Jobs > 0),
			view.CompareEnds(a.FreeBy, b.FreeBy),
		)
	})
	var next []cluster.Node
	for _, node := range queue {
		active++
		if node.InService {
			out++
		}
		if active > limit || node.InService && out > limit {
			break
		}
		next = append(next, node)
	}
	return r.move(ctx, next, engine.Draining, r.ID.At(tag.Draining), "Draining %s")
}

// counted returns the nodes that MaxUnavailable is about.
func (r *roll) counted(snapshot *cluster.Snapshot) []cluster.Node {
	selection, _ := snapshot.Select(r.Targets) // The targets were valid when the roll began.
	return Staying(selection.Nodes)
}

// unavailable returns the nodes that are out of service, and the roll's own even before Slurm shows their drain.
func (r *roll) unavailable(nodes []cluster.Node) []cluster.Node {
	underWay := []engine.Stage{engine.Draining, Acting, Checking, Returning, Failed}
	return cluster.Filter(nodes, func(n cluster.Node) bool {
		return !n.InService || n.Maintenance || slices.Contains(underWay, r.outcome.StageOf(n.Name))
	})
}

// undrain lifts the drain of the nodes on which no work has begun.
func (r *roll) undrain(ctx context.Context, snapshot *cluster.Snapshot) error {
	spared := cluster.Filter(r.nodesAt(snapshot, engine.Draining), func(n cluster.Node) bool { return StageOf(n) == engine.Draining })
	return r.move(ctx, spared, engine.Untouched, r.ID.At(tag.Queued), "Lifted the drain of %s")
}

// move records a stage with the controller, and takes the nodes to it. The event has one %s for the nodes.
func (r *roll) move(ctx context.Context, nodes []cluster.Node, stage engine.Stage, to cluster.Maintenance, event string) error {
	if len(nodes) == 0 {
		return nil
	}
	if err := r.Cluster.SetMaintenance(ctx, cluster.Names(nodes), to); err != nil {
		if stage == engine.Draining {
			// The action may have taken effect. If it has not, correctStages finds that out.
			r.outcome.Set(nodes, stage)
		}
		return err
	}
	r.outcome.Set(nodes, stage)
	r.Progress.Event(fmt.Sprintf(event, cluster.List(nodes)))
	return nil
}

// healthProblem returns what the first node that fails its checks after the work has reported, or "".
func (r *roll) healthProblem() string {
	for _, name := range r.outcome.At(Checking) {
		if problem := r.visits[name].healthProblem; problem != "" {
			return problem
		}
	}
	return ""
}

func (r *roll) waits(snapshot *cluster.Snapshot) (waits []string) {
	if draining := r.nodesAt(snapshot, engine.Draining); len(draining) > 0 && r.failure == nil {
		waits = r.drainWaits(snapshot, draining)
	}
	if acting := r.outcome.At(Acting); len(acting) > 0 {
		waits = append(waits, fmt.Sprintf(r.Work.Wording().Awaited, words.Names(acting)))
	}
	if checking := r.outcome.At(Checking); len(checking) > 0 {
		wait := "the checks of " + words.Names(checking)
		if problem := r.healthProblem(); problem != "" {
			wait += ": " + problem
		}
		waits = append(waits, wait)
	}
	if returning := r.outcome.At(Returning); len(returning) > 0 {
		waits = append(waits, words.Names(returning)+" to return")
	}
	queue := cluster.Without(r.nodesAt(snapshot, engine.Untouched), isLost)
	if len(waits) == 0 && r.failure == nil && len(queue) > 0 {
		out := r.unavailable(r.counted(snapshot))
		waits = append(waits, fmt.Sprintf("room within --max-unavailable, which %s took", cluster.List(out)))
	}
	return waits
}
