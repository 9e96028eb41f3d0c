package membership

import (
	"maps"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// parkedFor is how long an operator's reason outlives its node, or a state its partition. Nothing
// tells whether a unit that was unrelated still exists.
const parkedFor = 365 * 24 * time.Hour

// checkMember holds back a member that cannot be admitted yet. Its node then keeps its old address, so
// this must run before settleAddresses.
func (p *planner) checkMember(n *node) {
	if !n.wanted() {
		return
	}
	n.yieldToFormerMachine()
	switch part := p.partitionByName[n.member.Partition]; {
	case n.replaced() && n.occupied():
		// The old machine's jobs come first: they end, or it is found to be lost.
		p.setAside(n.name, "it is both leaving and joining: a new machine has its name while jobs run on the old one",
			"it joins when they have ended")
		n.member = nil
	case n.member.SiteOnly:
	case part == nil || part.spec == nil && !part.leaveAlone:
		p.setNodeAside(n, "its partition "+n.member.Partition+" is not among those that should exist", "add the partition, or remove the unit")
	case !part.recorded || part.record.Closing:
		n.leaveAlone = true
	}
}

// advanceNode moves a node's record one step along its life. It commands nothing.
func (p *planner) advanceNode(n *node) {
	if n.seen != nil {
		p.noteStaleReason(n)
		n.noteSlurmsReason()
	}
	if n.outBy == ByOperator || n.drainLiftedWhilePurging() {
		n.record.Restore = ""
	}
	switch {
	case n.leaveAlone:
		if n.record.Phase == PhasePurging && n.member == nil {
			p.forgetIfGone(n)
		}
	case n.member == nil && !n.recorded:
	case n.member == nil && n.record.Phase == PhaseForeign:
		n.dropped = n.seen == nil
		p.forgetIfGone(n)
	case n.member == nil:
		p.retire(n)
	default:
		p.admit(n)
	}
	// Note this even for a node that is left alone, or two short silences would count as one long one.
	p.noteSilence(n)
	p.noteMissingJobs(n)
}

// drainLiftedWhilePurging reports that the operator has ended the drain that was noted for the node's return.
// A node that Slurm had dropped and then read from an old file would have no reason at all.
func (n *node) drainLiftedWhilePurging() bool {
	return n.record.Phase == PhasePurging && n.seen != nil && (n.outBy == ByMuster || n.seen.Reason == n.record.Restore)
}

// replaced reports that the member is another machine than the one that the node has been.
func (n *node) replaced() bool {
	switch {
	case n.member == nil || !n.recorded:
		return false
	case n.record.Instance != "":
		return n.record.Instance != n.member.Instance
	}
	// A rebuilt ledger has no instances. If a hostname still answers at another address, two machines have it.
	silent := n.seen != nil && n.seen.Flags.HasAny(slurm.FlagNotResponding)
	return !n.member.namedAfterUnit() && n.record.Definition.Address != "" && n.record.Definition.Address != n.member.Address && !silent
}

func (p *planner) admit(n *node) {
	if !n.recorded {
		n.recorded = true
		n.record = nodeRecord{Phase: PhaseNew}
		n.record.unpark(p.parked[n.name].Reason)
		delete(p.parked, n.name)
	}
	n.noteFormerMachine()
	if n.replaced() {
		n.record.Maintenance = false
		n.record.Tag = ""
		n.record.SilentSince = time.Time{}
	}
	// A node that returns starts as a new one, so it must show that it is ready.
	if n.seen == nil || n.replaced() || !n.member.Configured || n.record.Phase != PhaseActive {
		p.move(n, PhaseNew)
	}
	n.record.Unit = n.member.Unit
	n.record.Instance = n.member.Instance
	n.record.Partition = n.member.Partition
	n.record.SiteOnly = n.member.SiteOnly
	n.record.Completing = nil
	p.redefine(n)

	// A queued job would start the moment an undrained node entered a partition. A drain of Slurm's own
	// does not stand in for an operator's that has yet to be restored.
	n.record.Attached = n.seen != nil && (n.record.Attached || n.outBy != "" && n.record.Restore == "")
	ready := n.member.Configured && n.member.Health == Healthy && n.registeredWell()
	if ready && n.record.Attached && n.record.Next == nil {
		p.move(n, PhaseActive)
	}
	if n.record.Phase == PhaseNew && n.member.Configured && n.member.Health != Unhealthy {
		p.busy = true
	}
}

// redefine applies a harmless change of definition at once, and any other when the node is empty.
func (p *planner) redefine(n *node) {
	want := n.member.Definition
	record := &n.record
	if n.seen == nil || !record.Definition.disrupts(want) {
		record.Definition = want
		record.Next = nil
		return
	}
	record.Definition.Hostname = want.Hostname
	record.Definition.Address = want.Address
	record.Definition.Labels = want.Labels
	record.Next = new(want)
	record.Applying = n.empty()
	p.busy = true
}

func (p *planner) retire(n *node) {
	p.busy = true
	n.record.Next = nil
	if !n.record.Phase.Leaving() || !n.empty() {
		p.move(n, PhaseDraining)
	}
	if !n.empty() {
		return
	}
	p.awaitCompletingJobs(n)
	p.move(n, PhasePurging)
	if n.leaveAlone || n.seen != nil && (len(n.references) > 0 || p.observed.ReservationsUnread) {
		return
	}
	// Slurm accepts --nodelist for a drained node, but not for one outside every partition. So the
	// node is dropped only once Slurm has shown it outside every partition, and still nothing names it.
	wasAttached := p.before.Nodes[n.name] != nil && p.before.Nodes[n.name].Attached
	n.record.Attached = false
	n.dropped = n.seen == nil || len(n.seen.Partitions) == 0
	if p.loaded && !n.dropped && !wasAttached {
		// Slurm claims to run a layout that detached the node, and still shows it in a partition.
		p.result.Reload = true
	}
	if n.dropped && n.outBy == ByOperator {
		n.record.Restore = n.seen.Reason
	}
	p.forgetIfGone(n)
}

// forgetIfGone waits until neither Slurm nor the file that it would start from has the node.
func (p *planner) forgetIfGone(n *node) {
	if n.seen != nil || n.defined != nil {
		return
	}
	p.move(n, phaseGone)
	if n.record.Phase != phaseGone {
		return
	}
	n.recorded = false
	if n.record.Restore != "" {
		if p.parked == nil {
			p.parked = map[string]parkedReason{}
		}
		p.parked[n.name] = parkedReason{Reason: n.record.Restore, Since: p.now.UTC()}
	}
}

func (p *planner) expireParked() {
	maps.DeleteFunc(p.parkedStates, func(_ string, parked parkedState) bool { return p.now.Sub(parked.Since) > parkedFor })
	maps.DeleteFunc(p.parked, func(_ string, parked parkedReason) bool { return p.now.Sub(parked.Since) > parkedFor })
}

// responds reports that slurmd has registered and still responds, or that Slurm has powered the node down.
func (n *node) responds() bool {
	return n.seen != nil && n.seen.State != slurm.NodeUnknown && !n.seen.Flags.HasAny(slurm.FlagNotResponding) &&
		(!n.seen.SlurmdStartTime.IsZero() || n.seen.Flags.HasAny(slurm.FlagPowerSaving))
}

// registeredWell reports that the node responds, with hardware that Slurm accepts and no reboot to come.
func (n *node) registeredWell() bool {
	return n.responds() && n.record.FormerStart == nil && !n.seen.Flags.HasAny(slurm.FlagInvalidRegistration|slurm.FlagRebootRequested|slurm.FlagRebootIssued)
}
