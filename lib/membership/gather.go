package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// clockSlack is how far a clock may step back before a recorded time counts as impossible.
	clockSlack    = 5 * time.Minute
	rebuildRemedy = "move the ledger away; it is rebuilt from Slurm"
)

// gatherNodes joins what slurm.conf, Slurm, the model and the ledger say of each node, and marks the nodes that this plan must leave alone.
func (p *planner) gatherNodes() {
	for i := range p.observed.Defined.Nodes {
		defined := &p.observed.Defined.Nodes[i]
		p.node(defined.Name).defined = defined
	}
	for i := range p.observed.Nodes {
		p.node(p.observed.Nodes[i].Name).seen = &p.observed.Nodes[i]
	}
	for i := range p.desired.Members {
		p.addMember(&p.desired.Members[i])
	}
	p.addRecords()
	for _, name := range p.desired.UndecidedNodes {
		p.node(name).leaveAlone = true
	}
	p.leaveUndecidedUnits()
	slices.SortFunc(p.nodes, byNodeName)

	for _, n := range p.nodes {
		p.settleName(n)
		if !n.recorded {
			p.adopt(n)
		}
		if n.record.Guessed && p.observed.Known {
			n.completeFromReason()
		}
		if p.applied(n) {
			n.record.Definition = *n.record.Next
			n.record.Next = nil
		}
		n.record.Applying = false
		n.outBy = takenOutBy(n.seen, n.record.Stale)
		if n.drainedBySlurm() {
			n.outBy = BySlurm
		}
		n.leaveAlone = n.leaveAlone || !p.decided
		p.checkNode(n)
	}
}

func (p *planner) addRecords() {
	for name, record := range p.before.Nodes {
		n := p.node(name)
		n.record = *record
		n.recorded = true
	}
}

// applied reports that Slurm runs the node's next definition, or will when it starts.
func (p *planner) applied(n *node) bool {
	if !n.record.Applying || n.record.Next == nil {
		return false
	}
	return p.loaded || !p.observed.Known && n.defined != nil && !n.defined.disrupts(*n.record.Next)
}

// node returns the node of that name, and adds it if it is new.
func (p *planner) node(name string) *node {
	n := p.nodeByName[name]
	if n == nil {
		n = &node{name: name}
		p.nodeByName[name] = n
		p.nodes = append(p.nodes, n)
	}
	return n
}

func (p *planner) addMember(member *Member) {
	n := p.node(member.Name)
	if n.member == nil {
		n.member = member
	} else {
		n.rivals = append(n.rivals, member)
	}
}

func (p *planner) checkNode(n *node) {
	switch {
	case n.recorded && n.record.Phase.successors() == nil:
		p.setNodeAside(n, fmt.Sprintf("the ledger gives it the phase %q", n.record.Phase), rebuildRemedy)
	case n.record.SilentSince.After(p.now.Add(clockSlack)):
		p.setNodeAside(n, "the ledger gives it a time in the future", "set the clock right, or "+rebuildRemedy)
	case n.seen != nil && n.seen.Unrecognised:
		p.setNodeAside(n, fmt.Sprintf("its state %s is not known to this release", n.seen.StateText), "change the state with scontrol")
	case n.seen != nil && n.seen.Flags.HasAny(slurm.FlagDynamic):
		p.setNodeAside(n, "it is a dynamic node that Muster never defined", "remove it with scontrol delete")
	case n.record.Phase == PhaseForeign && n.member == nil && n.seen != nil:
		p.setAside(n.name, "Muster never defined this node", "take it out of slurm.conf and run scontrol reconfigure")
	}
}

// adopt makes a record for a node that exists without one, so that it is not dropped from slurm.conf.
func (p *planner) adopt(n *node) {
	rebuilding := p.before.Version == 0 || p.before.behind
	exists := n.seen != nil || n.defined != nil && p.trustsFile()
	dynamic := n.seen != nil && n.seen.Flags.HasAny(slurm.FlagDynamic)
	if !exists || dynamic {
		return
	}
	var partitions []string
	if n.seen != nil {
		partitions = n.seen.Partitions
	}
	application := applicationOf(n.name)
	if n.member == nil && !p.definedInPartition(n.name, application) {
		application = cmp.Or(p.applicationHolding(n.name), application)
	}
	n.recorded = true
	n.record = nodeRecord{Phase: PhaseActive, Partition: application, Definition: n.adoptedDefinition()}
	n.record.Attached = len(partitions) > 0 || n.seen == nil && p.definedInAnyPartition(n.name)

	looksOurs := application != "" || n.defined != nil && n.defined.ByHostname
	switch {
	case n.member != nil:
		n.record.Partition = n.member.Partition
	case n.shownCause() == "" && !n.leaveAlone && (!rebuilding || !looksOurs):
		n.record.Phase = PhaseForeign
		n.record.Partition = ""
		if len(partitions) > 0 {
			n.record.Partition = partitions[0]
		}
		return
	}
	n.record.Guessed = true
}

// trustsFile reports whether slurm.conf alone shows that a node or partition exists.
func (p *planner) trustsFile() bool { return p.before.Version == 0 || !p.observed.Known }

// shownCause returns the cause for which Slurm shows the node as drained by Muster, if it does.
func (n *node) shownCause() (cause Cause) {
	if takenOutBy(n.seen, nil) == ByMuster {
		cause, _ = CauseOf(n.seen.Reason)
	}
	return cause
}

// completeFromReason completes an adopted record from the reason that Slurm has kept for the node.
func (n *node) completeFromReason() {
	n.record.Guessed = false
	switch cause := n.shownCause(); cause {
	case CauseNew:
		n.record.Phase = PhaseNew
	case CauseLeaving, CauseLost:
		n.record.Phase = PhaseDraining
	case CauseMaintenance:
		n.record.Maintenance = true
		n.record.Tag = detailOf(n.seen.Reason, cause)
	case CauseHealth:
		n.record.Doubted = true
	default:
	}
}

// adoptedDefinition prefers slurm.conf, and failing that whatever least changes what Slurm runs.
func (n *node) adoptedDefinition() Definition {
	switch {
	case n.defined != nil:
		return n.defined.Definition
	case n.member != nil:
		// Keep Slurm's address for now. settleAddresses checks that the member's is not another node's.
		definition := n.member.Definition
		definition.Hostname = cmp.Or(n.seen.Hostname, n.name)
		definition.Address = cmp.Or(n.seen.Address, departedAddress)
		return definition
	}
	return Definition{
		Hostname: cmp.Or(n.seen.Hostname, n.name), Address: cmp.Or(n.seen.Address, departedAddress),
		Resources: fmt.Sprintf("CPUs=%d RealMemory=%d", max(n.seen.CPUs, 1), max(n.seen.RealMemory, 1)),
	}
}

func (p *planner) definedInAnyPartition(name string) bool {
	return slices.ContainsFunc(p.partitions, func(part *partition) bool { return p.definedInPartition(name, part.name) })
}

func (p *planner) definedInPartition(name, partitionName string) bool {
	part := p.partitionByName[partitionName]
	if part == nil || part.defined == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(part.defined.Nodes, name, hostlist.Compare)
	return found
}

// applicationHolding returns the application in whose partition slurm.conf has a node, or "".
func (p *planner) applicationHolding(name string) string {
	for _, part := range p.partitions {
		if part.spec != nil && !part.spec.Site && p.definedInPartition(name, part.name) {
			return part.name
		}
	}
	return ""
}

// applicationOf returns "compute" for compute-3, and nothing for a name that no unit would have.
func applicationOf(name string) string {
	dash := strings.LastIndexByte(name, '-')
	if dash < 1 || dash == len(name)-1 || strings.Trim(name[dash+1:], "0123456789") != "" {
		return ""
	}
	return name[:dash]
}
