// Package nodes turns the compute relations into the planner's input, and the planner's result into commands to
// Slurm. It also holds the actions on nodes: drain, resume, maintenance and evict.
package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// UnitState is what Juju keeps for this unit about the compute relations.
type UnitState struct {
	// Related is set once the unit has seen a compute relation. Before that, as on a controller
	// that was restored from a backup, the lack of a relation does not mean that the nodes have left.
	Related bool `juju:"v1-related"`
	// KnownApps holds the applications that hooks have announced, for as long as goal-state lists them.
	// goal-state goes on calling a relation "joined" after its relation-broken hook.
	KnownApps []string `juju:"v1-announced"`
}

// ComputeFacts is what the compute applications are read from.
type ComputeFacts struct {
	Model *model.Model
	State UnitState
	// WasRelated is set if an earlier primary has had a compute relation.
	WasRelated bool
	// SlurmVersion is the controller's own.
	SlurmVersion string
}

// Compute is what the compute applications ask for, and what is wrong with them.
type Compute struct {
	model.Compute
	// State is the unit's state from now on.
	State UnitState

	setAside []membership.Contradiction
	problems unitProblems
}

// ReadCompute sorts the related units into members, undecided units, and those that are set aside.
func ReadCompute(f ComputeFacts) Compute {
	m := f.Model
	c := Compute{Compute: model.Compute{InContainer: map[string]bool{}}, problems: unitProblems{}}
	c.State.Related = f.State.Related || f.WasRelated || len(m.Compute) > 0
	switch {
	case m.Goal.Err != nil:
		c.Unsure = fmt.Sprintf("cannot read goal-state: %v", m.Goal.Err)
	case m.Goal.Dying:
		c.Unsure = "this unit is being removed"
	case !c.State.Related:
		c.Unsure = "no compute application is related yet"
	}

	listed := m.Goal.Endpoints[model.ComputeEndpoint]
	announced := map[string]bool{}
	for _, name := range f.State.KnownApps {
		if _, lingers := listed.Apps[name]; lingers || m.Goal.Err != nil {
			announced[name] = true
		}
	}
	for _, relation := range m.Compute {
		announced[relation.App] = true
		c.addRelation(relation, f.SlurmVersion)
	}
	c.awaitUnannounced(listed, announced)
	c.State.KnownApps = slices.Sorted(maps.Keys(announced))

	for _, relation := range slices.Concat(m.Login, m.REST, m.Accounting) {
		for _, unit := range relation.Units {
			c.problems.add(unit.Name, unit.Node.Problem)
		}
	}
	return c
}

// awaitUnannounced keeps what goal-state lists under a relation that no hook has announced yet.
func (c *Compute) awaitUnannounced(listed juju.EndpointGoal, announced map[string]bool) {
	for name, app := range listed.Apps {
		if announced[name] || app.Dying() {
			continue
		}
		c.UndecidedPartitions = append(c.UndecidedPartitions, name)
		for unit, goal := range listed.Units {
			if strings.HasPrefix(unit, name+"/") && !goal.Dying() {
				c.UndecidedUnits = append(c.UndecidedUnits, unit)
			}
		}
	}
}

func (c *Compute) addRelation(relation model.Relation, ownVersion string) {
	switch {
	case errors.Is(relation.Unsure, juju.ErrCrossModel):
		c.putAside(relation.App, "it is in another model, where a departure cannot be told from a delay", "deploy it in this model")
		return
	case relation.Unsure != nil:
		c.Unsure = cmp.Or(c.Unsure, fmt.Sprintf("cannot tell who is in %s:%d: %v", relation.Endpoint, relation.ID, relation.Unsure))
	case relation.Dying:
		return
	}
	if err := scalar.CheckPartitionName(relation.App); err != nil {
		c.putAside(relation.App, "the application's name "+err.Error(), "deploy it under another name")
		return
	}
	if model.IsMalformed(relation.Err) {
		c.putAside(relation.App, "its relation data "+relation.Err.Error(), "see its units' status")
	}

	app := model.Application{Name: relation.App, RelationID: relation.ID, Partition: relation.Partition}
	app.Members = make([]membership.Member, 0, len(relation.Units))
	hasPartition := relation.Err == nil && app.Partition.Version > 0
	for i := range relation.Units {
		unit := &relation.Units[i]
		hasNode := c.accept(unit, ownVersion)
		if hasNode && hasPartition {
			app.Members = append(app.Members, memberOf(app, unit))
		} else {
			c.UndecidedUnits = append(c.UndecidedUnits, unit.Name)
		}
	}
	switch {
	case hasPartition:
		c.Applications = append(c.Applications, app)
	// An application without units publishes nothing, and to wait for it would keep a closing partition for good.
	case relation.Err != nil || len(relation.Units) > 0 || relation.Unsure != nil:
		c.UndecidedPartitions = append(c.UndecidedPartitions, app.Name)
	}
}

// healthOf translates a unit's health. Any other value gives the zero value, membership.Unchecked.
var healthOf = map[slurmd.Health]membership.Health{slurmd.Healthy: membership.Healthy, slurmd.Unhealthy: membership.Unhealthy}

func memberOf(app model.Application, unit *model.RelatedUnit) membership.Member {
	return membership.Member{
		Name:         unit.Node.Name,
		Unit:         unit.Name,
		Instance:     unit.Node.Instance,
		Partition:    app.Name,
		SiteOnly:     app.Partition.None,
		Definition:   unit.Definition,
		Configured:   unit.Node.Configured,
		NewReason:    app.Partition.NewNodeReason,
		Health:       healthOf[unit.Node.Health],
		HealthDetail: slurm.CleanReason(unit.Node.HealthDetail),
	}
}

// accept reports whether a unit has published a usable node. It sets aside a unit whose node is bad.
func (c *Compute) accept(unit *model.RelatedUnit, ownVersion string) bool {
	node := &unit.Node
	if unit.Err == nil {
		c.problems.add(unit.Name, node.Problem)
	}
	hasPublished := unit.Err == nil && node.Version != 0
	if !hasPublished && !model.IsMalformed(unit.Err) {
		return false
	}
	if fault := faultOf(unit, ownVersion); fault != "" {
		c.putAside(unit.Name, fault, "see that unit's status")
		return false
	}
	c.InContainer[node.Name] = node.Container
	c.HasOlderSlurm = c.HasOlderSlurm || slurm.CompareReleases(node.SlurmVersion, ownVersion) < 0
	c.LacksLaunchers = c.LacksLaunchers || !node.Launches
	c.HasGPUs = c.HasGPUs || len(node.Gres) > 0 && strings.Contains(node.Parameters, "gpu")
	return true
}

// faultOf returns why what a unit has published cannot be a node, or "".
func faultOf(unit *model.RelatedUnit, ownVersion string) string {
	node := &unit.Node
	switch {
	case unit.Err != nil:
		return "its relation data " + unit.Err.Error()
	case node.ByHostname && scalar.CheckNodeName(node.Name) != nil:
		return "its node name " + scalar.CheckNodeName(node.Name).Error()
	case !node.ByHostname && node.Name != slurmd.NodeName(unit.Name):
		return fmt.Sprintf("it claims the node name %.64q instead of %s", node.Name, slurmd.NodeName(unit.Name))
	case slurm.CompareReleases(node.SlurmVersion, ownVersion) > 0:
		return fmt.Sprintf("its Slurm %s is newer than the controller's %s", node.SlurmVersion, ownVersion)
	case unit.Invalid != nil:
		return unit.Invalid.Error()
	}
	return ""
}

func (c *Compute) putAside(subject, problem, remedy string) {
	c.setAside = append(c.setAside, membership.Contradiction{Subject: subject, Problem: problem, Remedy: remedy})
}

// FollowOnStandby keeps the unit's state current on a unit that plans no nodes.
func FollowOnStandby(f ComputeFacts) step.Plan {
	known := ReadCompute(f).State
	plan := step.Plan{Final: []step.Step{SaveUnitState{State: known}}}
	// No hook fires when goal-state stops listing a relation that has ended.
	if len(known.KnownApps) > len(f.Model.Compute) {
		plan.LookAgain = time.Minute
	}
	return plan
}
