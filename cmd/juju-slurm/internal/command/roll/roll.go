package roll

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/internal/words"
)

// request is the roll that an operator has asked for.
type request struct {
	targets        []string
	maxUnavailable amount.Amount
	work           work
	nodeTimeout    time.Duration
}

func (req request) subject() string { return strings.Join(req.targets, " ") }

// roll takes the targets' nodes through the work, a few at a time. It continues an unfinished
// roll of the same work, and replaces any other. The result is nil if it came to no choice of nodes.
func roll(ctx context.Context, s engine.Session, req request) (engine.Result, error) {
	snapshot, err := s.Cluster.ObserveSlurm(ctx, nil)
	if err != nil {
		return nil, err
	}
	all, err := selectTargets(snapshot, req.targets)
	if err != nil {
		return nil, err
	}
	if err := s.Cluster.CheckAdmin(ctx); err != nil {
		return nil, fmt.Errorf("cannot roll %s: %w", req.subject(), err)
	}
	chosen := choose(all, tag.NewRollID(req.work.name(), s.Cluster.Now()))
	counted := rolling.Staying(all)
	if err := req.checkRoom(counted, chosen.nodes); err != nil {
		return nil, err
	}
	snapshot, err = s.Cluster.ObserveSlurm(ctx, cluster.Names(chosen.nodes))
	if err != nil {
		return nil, err
	}
	outcome := engine.NewOutcome(chosen.nodes, snapshot.Plan.Running, rolling.StageOf)
	req.preview(s, snapshot, len(counted), chosen)
	begun, err := s.Begin(ctx)
	if !begun {
		return outcome, err
	}
	spec := rolling.Spec{
		ID: chosen.id, Work: req.work, Targets: req.targets, MaxUnavailable: req.maxUnavailable, NodeTimeout: req.nodeTimeout,
		AwaitSessions: req.work.endsSessions(),
	}
	if err := rolling.Run(ctx, s, spec, outcome); err != nil {
		req.suggest(s, outcome)
		return outcome, err
	}
	s.Progress.Event("Rolled " + words.Count(len(outcome.At(engine.Done)), "node"))
	return outcome, nil
}

// selectTargets accepts an unknown target only if a roll has begun, during which that node may have left.
func selectTargets(snapshot *cluster.Snapshot, targets []string) ([]cluster.Node, error) {
	selection, err := snapshot.Select(targets)
	if err != nil {
		return nil, err
	}
	if len(selection.Unknown) > 0 && !slices.ContainsFunc(selection.Nodes, tag.InRoll) {
		return nil, snapshot.UnknownError(selection.Unknown)
	}
	for _, node := range selection.Nodes {
		if node.Unit == "" {
			return nil, fmt.Errorf("cannot roll %s: no unit stands behind it", node.Name)
		}
	}
	return selection.Nodes, nil
}

// choice is the nodes to roll, the roll's id, and what the operator should know about them.
type choice struct {
	id    tag.RollID
	nodes []cluster.Node
	notes []string
}

// choose continues an unfinished roll of the same work under its own id, and else starts one with newID.
func choose(all []cluster.Node, newID tag.RollID) choice {
	chosen := choice{id: newID, nodes: cluster.Filter(all, rolling.Eligible)}
	if skipped := cluster.Without(all, rolling.Eligible); len(skipped) > 0 {
		chosen.notes = append(chosen.notes, fmt.Sprintf("This skips %s: leaving, or in other maintenance.", cluster.List(skipped)))
	}
	begun := cluster.Filter(chosen.nodes, tag.InRoll)
	if len(begun) == 0 {
		return chosen
	}
	earlier, _ := tag.RollOf(begun[0])
	inAnotherRoll := func(n cluster.Node) bool {
		id, _ := tag.RollOf(n)
		return id != earlier
	}
	if earlier.Work != newID.Work || slices.ContainsFunc(begun, inAnotherRoll) {
		chosen.notes = append(chosen.notes, "This replaces an unfinished roll of other work, and starts from the first node.")
		return chosen
	}
	chosen.id = earlier
	chosen.nodes = begun
	chosen.notes = append(chosen.notes, "This continues an unfinished roll, with the nodes that are left.")
	return chosen
}

// checkRoom refuses a new roll that could not take a single node out of service. A roll that has begun
// waits instead, since the nodes that it has just finished may still be out.
func (req request) checkRoom(counted, nodes []cluster.Node) error {
	if len(nodes) == 0 {
		return fmt.Errorf("cannot roll %s: all its nodes are leaving or in other maintenance", req.subject())
	}
	if slices.ContainsFunc(nodes, tag.InRoll) {
		return nil
	}
	inService := func(n cluster.Node) bool { return n.InService }
	out := cluster.Without(counted, inService)
	limit := req.maxUnavailable.Of(len(counted))
	if len(out) >= limit && slices.ContainsFunc(nodes, inService) {
		return fmt.Errorf("cannot roll %s: %s (%s) already out of service, and --max-unavailable allows %d",
			req.subject(), words.Count(len(out), "node"), cluster.List(out), limit)
	}
	return nil
}

func (req request) preview(s engine.Session, snapshot *cluster.Snapshot, total int, chosen choice) {
	limit := min(req.maxUnavailable.Of(total), total)
	s.Preview.Say(fmt.Sprintf("%s %s in model %s, with at most %d of %s out of service.",
		req.work.verb(), cluster.List(chosen.nodes), snapshot.Model, limit, words.Count(total, "node")))
	for _, note := range chosen.notes {
		s.Preview.Say(note)
	}
	if held := cluster.Filter(chosen.nodes, cluster.Node.HeldByOperator); len(held) > 0 {
		s.Preview.Say(fmt.Sprintf("An operator's drain on %s stays afterwards.", cluster.List(held)))
	}
	if jobs := snapshot.Plan.Running; len(jobs) > 0 {
		s.Preview.Say(fmt.Sprintf("Each node first waits for its jobs: at present %s.", view.JobsInBrief(jobs, s.Cluster.Now())))
	}
}

// suggest gives the commands to continue and to abort.
func (req request) suggest(s engine.Session, outcome *engine.Outcome) {
	outcome.SetUnfinished()
	if len(outcome.At(engine.Done, rolling.Skipped, rolling.Returning)) == len(outcome.Nodes) {
		return // No tag is left, so the same command would start a new roll.
	}
	args := slices.Concat(req.targets, []string{"--max-unavailable", req.maxUnavailable.String()}, req.work.flags())
	if req.nodeTimeout != rolling.DefaultNodeTimeout {
		args = append(args, "--node-timeout", req.nodeTimeout.String())
	}
	outcome.Continue = s.CommandLine("roll", args...)
	outcome.Abort = s.CommandLine("roll", append([]string{"--abort"}, req.targets...)...)
}
