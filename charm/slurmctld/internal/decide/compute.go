package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// compute is what the model says of the compute applications.
type compute struct {
	// unsure is why Juju's list of units may be incomplete. No node joins or leaves while it is set.
	unsure string
	// applications holds those that have published their partition, the oldest first.
	applications []application
	// These applications and units are staying, but have said nothing usable.
	undecidedPartitions, undecidedUnits []string
	setAside                            []membership.Contradiction
	// inContainer says of each member whether it is in a container.
	inContainer map[string]bool
	// older is set if a member runs an earlier release of Slurm than this unit.
	older bool
	// hasGPUs is set if a member has some, and cannotLaunch if one runs a release of the charm without launchers.
	hasGPUs, cannotLaunch bool
	problems              unitProblems
	state                 pass.UnitState
}

type application struct {
	name       string
	relationID int
	partition  slurmd.Partition
	members    []membership.Member
}

func readCompute(w *pass.World) compute {
	model := &w.Model
	found := compute{inContainer: map[string]bool{}, problems: unitProblems{}}
	found.state.Related = w.Unit.State.Related || w.Peers.Remembered.Related || len(model.Compute) > 0
	switch {
	case model.GoalErr != nil:
		found.unsure = fmt.Sprintf("cannot read goal-state: %v", model.GoalErr)
	case model.Dying:
		found.unsure = "this unit is being removed"
	case !found.state.Related:
		found.unsure = "no compute application is related yet"
	}
	listed, announced := model.Goal.Endpoints[pass.ComputeEndpoint], map[string]bool{}
	for _, name := range w.Unit.State.KnownApps {
		if _, lingers := listed.Apps[name]; lingers || model.GoalErr != nil {
			announced[name] = true
		}
	}
	for _, relation := range model.Compute {
		announced[relation.App] = true
		found.addRelation(relation, w.Packages.Version)
	}
	found.awaitUnannounced(listed, announced)
	found.state.KnownApps = slices.Sorted(maps.Keys(announced))
	for _, relation := range slices.Concat(model.Login, model.REST, model.Accounting) {
		for _, unit := range relation.Units {
			found.problems.add(unit.Name, unit.Node.Problem)
		}
	}
	return found
}

// awaitUnannounced keeps what goal-state lists under a relation that no hook has told of yet.
func (found *compute) awaitUnannounced(goal juju.EndpointGoal, announced map[string]bool) {
	for name, state := range goal.Apps {
		if announced[name] || state.Dying() {
			continue
		}
		found.undecidedPartitions = append(found.undecidedPartitions, name)
		for unit, state := range goal.Units {
			if strings.HasPrefix(unit, name+"/") && !state.Dying() {
				found.undecidedUnits = append(found.undecidedUnits, unit)
			}
		}
	}
}

func (found *compute) addRelation(relation pass.Relation, ownVersion string) {
	switch {
	case errors.Is(relation.Unsure, juju.ErrCrossModel):
		found.putAside(relation.App, "it is in another model, where a departure cannot be told from a delay", "deploy it in this model")
		return
	case relation.Unsure != nil:
		found.unsure = cmp.Or(found.unsure, fmt.Sprintf("cannot tell who is in %s:%d: %v", relation.Endpoint, relation.ID, relation.Unsure))
	case relation.Dying:
		return
	}
	if err := settings.CheckPartitionName(relation.App); err != nil {
		found.putAside(relation.App, "the application's name "+err.Error(), "deploy it under another name")
		return
	}
	if isMalformed(relation.Err) {
		found.putAside(relation.App, "its relation data "+relation.Err.Error(), "see its units' status")
	}
	app := application{name: relation.App, relationID: relation.ID, partition: relation.Partition, members: make([]membership.Member, 0, len(relation.Units))}
	usable := relation.Err == nil && app.partition.Version > 0
	for i := range relation.Units {
		unit := &relation.Units[i]
		if node := &unit.Node; found.accept(unit, ownVersion) && usable {
			app.members = append(app.members, membership.Member{
				Name: node.Name, Unit: unit.Name, Instance: node.Instance, Partition: app.name, SiteOnly: app.partition.None, Definition: unit.Definition,
				Configured: node.Configured, NewReason: app.partition.NewNodeReason,
				Health: verdicts[node.Health], HealthDetail: slurm.CleanReason(node.HealthDetail),
			})
		} else {
			found.undecidedUnits = append(found.undecidedUnits, unit.Name)
		}
	}
	switch {
	case usable:
		found.applications = append(found.applications, app)
	// With no unit to publish a partition, waiting for one would keep a closing partition for good.
	case relation.Err != nil || len(relation.Units) > 0 || relation.Unsure != nil:
		found.undecidedPartitions = append(found.undecidedPartitions, app.name)
	}
}

// verdicts translates a unit's health. Any other value gives the zero one, membership.Unchecked.
var verdicts = map[slurmd.Health]membership.Health{slurmd.Healthy: membership.Healthy, slurmd.Unhealthy: membership.Unhealthy}

// accept reports whether a unit has published a usable node. It sets aside one that is bad.
func (found *compute) accept(unit *pass.RelatedUnit, ownVersion string) bool {
	node := &unit.Node
	if unit.Err == nil {
		found.problems.add(unit.Name, node.Problem)
	}
	var fault string
	switch release := compareRelease(node.SlurmVersion, ownVersion); {
	case isMalformed(unit.Err):
		fault = "its relation data " + unit.Err.Error()
	case unit.Err != nil || node.Version == 0:
		return false
	case node.ByHostname && settings.CheckNodeName(node.Name) != nil:
		fault = "its node name " + settings.CheckNodeName(node.Name).Error()
	case !node.ByHostname && node.Name != slurmd.NodeName(unit.Name):
		fault = fmt.Sprintf("it claims the node name %.64q instead of %s", node.Name, slurmd.NodeName(unit.Name))
	case release > 0:
		fault = fmt.Sprintf("its Slurm %s is newer than the controller's %s", node.SlurmVersion, ownVersion)
	case unit.Invalid != nil:
		fault = unit.Invalid.Error()
	default:
		found.older, found.inContainer[node.Name] = found.older || release < 0, node.Container
		found.cannotLaunch = found.cannotLaunch || !node.Launches
		found.hasGPUs = found.hasGPUs || len(node.Gres) > 0 && strings.Contains(node.Parameters, "gpu")
		return true
	}
	found.putAside(unit.Name, fault, "see that unit's status")
	return false
}

// compareRelease is positive if their Slurm is of a later release than ours, and 0 if that cannot be told.
func compareRelease(theirs, ours string) int {
	if theirs == ours {
		return 0
	}
	their, theirErr := slurm.ParseVersion(theirs)
	our, ourErr := slurm.ParseVersion(ours)
	if theirErr != nil || ourErr != nil {
		return 0
	}
	return their.CompareRelease(our)
}

func isMalformed(err error) bool { return err != nil && errors.As(err, new(pass.Malformed)) }

func (found *compute) putAside(subject, problem, remedy string) {
	found.setAside = append(found.setAside, membership.Contradiction{Subject: subject, Problem: problem, Remedy: remedy})
}

// unitProblems gathers compute and login units under what each asks an operator to put right. Juju 4
// does not wait for a blocked unit that is being removed, so the controller blocks in their place.
type unitProblems map[string][]string

func (p unitProblems) add(unit, problem string) {
	if problem = slurm.CleanReason(problem); problem != "" {
		p[problem] = append(p[problem], unit)
	}
}

func (p unitProblems) statuses() (statuses []juju.Status) {
	for _, problem := range slices.Sorted(maps.Keys(p)) {
		statuses = append(statuses, juju.Blocked("%s: %s", words.List(p[problem], pass.MaxNames), problem))
	}
	return statuses
}
