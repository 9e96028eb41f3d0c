package slurmctld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// compute is what Juju says of the compute applications.
type compute struct {
	// unsure is why an absence proves nothing in this pass. It is empty if Juju's answer is whole.
	unsure string
	// applications holds those that have published their partition, the oldest first.
	applications []application
	// undecided holds the applications and nodes that are staying, but have said nothing usable.
	undecidedPartitions, undecidedNodes []string
	setAside                            []membership.Contradiction
	// inContainer says of each member whether it is in a container.
	inContainer map[string]bool
	// problems holds what units ask an operator to put right.
	problems unitProblems
	// dying holds the nodes of the units that Juju has yet to remove.
	dying []string
	// older is set if a member runs an earlier release of Slurm than this unit.
	older bool

	definer settings.Definer
	// verdicts holds Slurm's own on each set of node parameters.
	verdicts map[[2]string]error
}

// outdated reports that a member has drained itself to leave, which goal-state may have learnt since.
func (found *compute) outdated(nodes []slurm.Node) bool {
	leaving := map[string]bool{}
	for i := range nodes {
		if cause, _ := membership.CauseOf(nodes[i].Reason); cause == membership.CauseLeaving {
			leaving[nodes[i].Name] = true
		}
	}
	return len(leaving) > 0 && slices.ContainsFunc(found.applications, func(app application) bool {
		return slices.ContainsFunc(app.members, func(member membership.Member) bool { return leaving[member.Name] })
	})
}

type application struct {
	name       string
	relationID int
	partition  slurmd.Partition
	members    []membership.Member
}

// unitState is what Juju keeps for this unit.
type unitState struct {
	// Related is set once the unit has seen a compute relation. Before that, as on a controller
	// that was restored from a backup, the lack of one does not mean that the nodes have left.
	Related bool `juju:"v1-related"`
	// Announced holds the applications that hooks have told of, for as long as goal-state lists them.
	// It goes on calling a relation "joined" after the relation-broken hook.
	Announced []string `juju:"v1-announced"`
}

// readCompute reads goal-state afresh. Call it after reading Slurm.
func (c *controller) readCompute(ctx context.Context, defined membership.Layout) (*compute, error) {
	relations, err := c.unit.Relations(ctx, slurmdEndpoint)
	if err != nil {
		return nil, err
	}
	var state unitState
	if err := c.unit.State(ctx, &state); err != nil {
		return nil, err
	}
	state.Related = state.Related || len(relations) > 0

	found := &compute{definer: settings.Definer{}, verdicts: map[[2]string]error{}, inContainer: map[string]bool{}, problems: unitProblems{}}
	for _, node := range defined.Nodes {
		found.verdicts[[2]string{node.Resources, node.Labels}] = nil
	}
	goal, err := c.unit.RefreshGoalState(ctx)
	dying := false
	if err == nil {
		dying, err = c.unit.Dying(ctx)
	}
	switch {
	case err != nil:
		found.unsure = fmt.Sprintf("cannot read goal-state: %v", err)
	case dying:
		found.unsure = "this unit is being removed"
	case !state.Related:
		found.unsure = "no compute application is related yet"
	}
	listed := goal.Endpoints[slurmdEndpoint]
	announced := map[string]bool{}
	for _, name := range state.Announced {
		if _, lingers := listed.Apps[name]; lingers || err != nil {
			announced[name] = true
		}
	}
	for _, relation := range relations {
		announced[relation.App] = true
		if err := c.readRelation(ctx, relation, found); err != nil {
			return nil, err
		}
	}
	found.awaitUnannounced(listed, announced)
	for unit, state := range listed.Units {
		if state.Dying() {
			found.dying = append(found.dying, slurmd.NodeName(unit))
		}
	}
	c.readLoginProblems(ctx, found.problems)
	state.Announced = slices.Sorted(maps.Keys(announced))
	return found, c.unit.SetState(ctx, state)
}

// awaitUnannounced keeps what goal-state lists under a relation that no hook has told of yet.
func (found *compute) awaitUnannounced(goal juju.EndpointGoal, announced map[string]bool) {
	awaited := map[string]bool{}
	for name, state := range goal.Apps {
		if !announced[name] && !state.Dying() {
			awaited[name] = true
			found.undecidedPartitions = append(found.undecidedPartitions, name)
		}
	}
	for unit, state := range goal.Units {
		if awaited[applicationOf(unit)] && !state.Dying() {
			found.undecidedNodes = append(found.undecidedNodes, slurmd.NodeName(unit))
		}
	}
}

func (c *controller) readRelation(ctx context.Context, relation *juju.Relation, found *compute) error {
	view, err := relation.Membership(ctx)
	switch {
	case err != nil:
		return err
	case errors.Is(view.Err, juju.ErrCrossModel):
		found.putAside(relation.App, "it is in another model, where a departure cannot be told from a delay", "deploy it in this model")
		return nil
	case view.Err != nil:
		found.unsure = cmp.Or(found.unsure, fmt.Sprintf("cannot tell who is in %s: %v", relation, view.Err))
	case view.Dying:
		return nil
	}
	if err := settings.CheckPartitionName(relation.App); err != nil {
		found.putAside(relation.App, "the application's name "+err.Error(), "deploy it under another name")
		return nil
	}

	app := application{name: relation.App, relationID: relation.ID, members: make([]membership.Member, 0, len(view.Members))}
	bag, err := relation.AppData(ctx)
	if err == nil {
		if err = decode(bag, slurmd.Version, &app.partition); err != nil {
			found.putAside(app.name, "its relation data "+err.Error(), "see its units' status")
		}
	}
	usable := err == nil && app.partition.Version > 0
	for _, unit := range view.Members {
		if !stays(unit) {
			continue
		}
		if member, ok := c.readMember(ctx, relation, unit, found); ok && usable {
			member.NewReason = app.partition.NewNodeReason
			app.members = append(app.members, member)
		} else {
			found.undecidedNodes = append(found.undecidedNodes, slurmd.NodeName(unit.Unit))
		}
	}
	switch {
	case usable:
		found.applications = append(found.applications, app)
	// With no unit to publish a partition, waiting for one would keep a closing partition for good.
	case err != nil || slices.ContainsFunc(view.Members, stays) || view.Err != nil:
		found.undecidedPartitions = append(found.undecidedPartitions, app.name)
	}
	return nil
}

func stays(unit juju.Member) bool { return unit.State != juju.MemberLeaving }

func (found *compute) putAside(subject, problem, remedy string) {
	found.setAside = append(found.setAside, membership.Contradiction{Subject: subject, Problem: problem, Remedy: remedy})
}
