package nodes

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Facts is what the nodes and partitions are planned from.
type Facts struct {
	Now     time.Time
	Compute Compute
	Slurm   *live.Slurm
	Ledger  membership.Ledger
	// Defined is the layout in slurm.conf.
	Defined membership.Layout

	// DefaultPartition and StrandedJobRetries are the options, as typed.
	DefaultPartition   string
	StrandedJobRetries int
	// Partitions is the settings in force for each partition.
	Partitions []membership.PartitionSpec
	// Misfit says why a node does not suit the cluster's settings, if it does not.
	Misfit func(node string) (problem, remedy string)
	Growth []membership.Growth
}

// Planned is where the nodes and partitions stand, and their next step.
type Planned struct {
	// Result is the planner's. Its SetAside also holds the units that never reached the planner.
	membership.Result

	facts Facts
	// misfits holds the members that do not suit the cluster, and are in it already.
	misfits unitProblems
}

// Decide works out which nodes should exist, and has the planner take the next step towards them.
func Decide(f Facts) Planned {
	want := desire(f)
	result := membership.Plan(want.Desired, f.Slurm.Observed, f.Ledger, f.Now)
	result.SetAside = slices.Concat(f.Compute.setAside, want.keptOut, result.SetAside)
	return Planned{Result: result, facts: f, misfits: want.misfits}
}

// wanted is the cluster that should exist, and the members that do not suit its settings.
type wanted struct {
	membership.Desired
	// keptOut holds the misfits that stay out of the cluster, and misfits those that are in it already.
	keptOut []membership.Contradiction
	misfits unitProblems
}

func desire(f Facts) wanted {
	want := wanted{misfits: unitProblems{}, Desired: membership.Desired{
		Complete:            f.Compute.Unsure == "",
		Members:             make([]membership.Member, 0, len(f.Compute.InContainer)),
		Partitions:          f.Partitions,
		UndecidedUnits:      slices.Clip(f.Compute.UndecidedUnits),
		UndecidedPartitions: f.Compute.UndecidedPartitions,
		DefaultPartition:    strings.TrimSpace(f.DefaultPartition),
		StrandedRetries:     max(f.StrandedJobRetries, 0),
		HealthLimits:        map[string]int{},
		Growth:              f.Growth,
	}}
	reasons := drainReasons(f.Slurm.Nodes)
	for _, app := range f.Compute.Applications {
		for _, member := range app.Members {
			// goal-state does not show that a relation is being removed, so the node's own drain may be the first sign.
			if !membership.UnrelatedFrom(reasons[member.Name], app.RelationID) {
				want.admit(f, member)
			}
		}
		if limit, valid := amount.Parse(app.Partition.HealthDrainLimit); valid {
			want.HealthLimits[app.Name] = limit.Of(len(app.Members))
		}
	}
	for _, partition := range want.Partitions {
		if strings.EqualFold(partition.Name, want.DefaultPartition) {
			want.DefaultPartition = partition.Name
		}
	}
	return want
}

func drainReasons(seen []slurm.Node) map[string]string {
	reasons := map[string]string{}
	for i := range seen {
		if node := &seen[i]; node.Flags.HasAny(slurm.FlagDrain) {
			reasons[node.Name] = node.Reason
		}
	}
	return reasons
}

// admit keeps out a member that does not suit the cluster. A member that is in already may be running jobs,
// so it is still looked after.
func (want *wanted) admit(f Facts, member membership.Member) {
	problem, remedy := f.Misfit(member.Name)
	switch {
	case problem == "":
	case defines(f.Defined, member.Name):
		want.misfits.add(member.Unit, problem+"; "+remedy)
	default:
		want.keptOut = append(want.keptOut, membership.Contradiction{Subject: member.Unit, Problem: problem, Remedy: remedy})
		want.UndecidedUnits = append(want.UndecidedUnits, member.Unit)
		return
	}
	want.Members = append(want.Members, member)
}

func defines(layout membership.Layout, node string) bool {
	_, found := slices.BinarySearchFunc(layout.Nodes, node, func(defined membership.LayoutNode, name string) int {
		return hostlist.Compare(defined.Name, name)
	})
	return found
}

// WhyUnsafe refuses to plan for saved jobs when nothing says which nodes they need.
func WhyUnsafe(disk *state.Disk, stateDir string) error {
	if disk.Ledger.Missing() && !disk.Conf.Usable && disk.Saved.HasJobs {
		return juju.Blocked("found job state but neither the ledger nor slurm.conf, and starting without its nodes would "+
			"lose the jobs; restore one of the two, or empty %s", stateDir)
	}
	return nil
}

// Save returns the step that saves the planner's ledger, if that has changed, and the ledger as it will then be on disk.
func (p *Planned) Save(onDisk []byte, why string) (state.Ledger, step.Plan) {
	text, err := p.Ledger.Encode()
	saved := state.Ledger{Ledger: p.Ledger, OnDisk: text}
	if err != nil || bytes.Equal(text, onDisk) {
		return saved, step.Refuse(err)
	}
	return saved, step.Of(SaveLedger{Why: why, Was: onDisk, Text: text})
}

// Commands returns the step that gives Slurm the planner's commands. The last pass of a hook leaves them to the timer.
func (p *Planned) Commands(saved state.Ledger, pass step.Pass) step.Plan {
	switch {
	case pass.IsLast():
		return step.Plan{Poll: true}
	case len(p.Steps) == 0:
		return step.Plan{}
	}
	return step.Of(Commands{Steps: p.Steps, Seen: p.facts.Slurm.Nodes, Ledger: saved})
}

func (p *Planned) byName() map[string]*membership.NodeStatus {
	statuses := make(map[string]*membership.NodeStatus, len(p.Nodes))
	for i := range p.Nodes {
		statuses[p.Nodes[i].Name] = &p.Nodes[i]
	}
	return statuses
}
