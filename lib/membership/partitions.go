package membership

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// gatherPartitions joins what the ledger, slurm.conf, Slurm and the model say of each partition.
func (p *planner) gatherPartitions() {
	for name, record := range p.before.Partitions {
		part := p.partition(name)
		part.record = record
		part.recorded = true
	}
	for i := range p.observed.Defined.Partitions {
		p.partition(p.observed.Defined.Partitions[i].Name).defined = &p.observed.Defined.Partitions[i]
	}
	for i := range p.observed.Partitions {
		p.partition(p.observed.Partitions[i].Name).seen = &p.observed.Partitions[i]
	}
	for _, name := range p.desired.UndecidedPartitions {
		p.partition(name).leaveAlone = true
	}
	for i := range p.desired.Partitions {
		part := p.partition(p.desired.Partitions[i].Name)
		if part.spec != nil {
			part.leaveAlone = true
			p.setAside(part.name, "two partitions have this name", "rename one of them")
		}
		part.spec = &p.desired.Partitions[i]
	}
	slices.SortFunc(p.partitions, func(a, b *partition) int { return cmp.Compare(a.name, b.name) })

	for _, part := range p.partitions {
		part.leaveAlone = part.leaveAlone || !p.decided
		if !part.recorded && (part.seen != nil || part.defined != nil && p.trustsFile()) {
			p.adoptPartition(part)
		}
	}
	for _, spec := range p.desired.Partitions {
		if part := p.partitionByName[spec.Name]; !part.recorded && !part.leaveAlone {
			p.createPartition(part, spec)
		}
	}
}

// createPartition gives a new partition the state that an operator had set on the last one of its name.
func (p *planner) createPartition(part *partition, spec PartitionSpec) {
	record := partitionRecord{Spec: spec, Order: p.nextOrder(), Override: p.parkedStates[spec.Name].State}
	record.Written = cmp.Or(record.Override, configuredState(spec))
	delete(p.parkedStates, spec.Name)
	p.noteEarlierJobs(&record)
	part.record = record
	part.recorded = true
}

func (p *planner) parkState(part *partition) {
	if p.parkedStates == nil {
		p.parkedStates = map[string]parkedState{}
	}
	p.parkedStates[part.name] = parkedState{State: part.record.Override, Since: p.now.UTC()}
}

func (p *planner) partition(name string) *partition {
	part := p.partitionByName[name]
	if part == nil {
		part = &partition{name: name}
		p.partitionByName[name] = part
		p.partitions = append(p.partitions, part)
	}
	return part
}

func (p *planner) nextOrder() int {
	order := 0
	for _, part := range p.partitions {
		order = max(order, part.record.Order)
	}
	return order + 1
}

// adoptPartition makes a record for a partition that exists without one. Until the model asks for it, the partition
// keeps the nodes that it has. If it is closed, that counts as an operator's doing, so only an operator opens it.
func (p *planner) adoptPartition(part *partition) {
	record := partitionRecord{Spec: PartitionSpec{Name: part.name, Site: true}, Order: p.nextOrder()}
	isDefault := false
	if defined := part.defined; defined != nil {
		record.Spec.Selector = hostlist.Compress(defined.Nodes)
		record.Spec.Parameters = defined.Parameters
		record.Written = defined.State
		isDefault = defined.Default
	}
	if seen := part.seen; seen != nil {
		record.Spec.Selector = seen.Nodes
		record.Written = seen.State
		isDefault = seen.Default
	}
	if isDefault {
		record.Order = 0
	}
	if part.spec != nil {
		record.Spec.State = part.spec.State
	}
	record.Written = cmp.Or(record.Written, slurm.PartitionUp)
	if record.Written != configuredState(record.Spec) {
		record.Override = record.Written
	}
	part.record = record
	part.recorded = true
}

func (p *planner) advancePartition(part *partition) {
	if !part.recorded {
		return
	}
	record := &part.record
	if part.seen != nil && !knownState(part.seen.State) {
		p.setAside(part.name, fmt.Sprintf("its state %s is not known to this release", part.seen.State), "change the state with scontrol")
		return
	}
	closedOnDisk := p.loaded && record.Closing
	p.forgetEarlierJobs(record)
	p.followOperator(part)
	if !part.leaveAlone {
		record.Closing = part.spec == nil
		if part.spec != nil {
			if part.spec.State != record.Spec.State {
				record.Override = ""
			}
			record.Spec = *part.spec
		}
	}
	p.settleState(part)
	if !record.Closing {
		record.Watched = nil
		record.Sealed = false
		if p.loaded && part.seen == nil && part.defined != nil {
			// Slurm claims to run the layout, and lacks one of its partitions.
			p.result.Reload = true
		}
		return
	}
	p.busy = true
	if part.seen == nil {
		part.dropped = true
		part.recorded = part.defined != nil
		if !part.recorded && record.Override != "" {
			p.parkState(part)
		}
		return
	}
	closed := !accepts(part.seen.State)
	record.Sealed = record.Sealed && closed
	p.findPartitionBlockers(part)
	record.Sealed = record.Sealed || closed && closedOnDisk
	part.dropped = !part.leaveAlone && record.Sealed && len(part.blockers) == 0 && !p.observed.ReservationsUnread
}

// followOperator adopts a state that an operator has set with scontrol, so that slurm.conf keeps it.
func (p *planner) followOperator(part *partition) {
	record := &part.record
	// Once Slurm has shown the written state, only a start from an old file can bring back an earlier one.
	settled := !record.ShownSince.IsZero() && (p.loaded || record.ShownSince.Equal(p.observed.Started))
	switch {
	case part.seen == nil:
		return
	case part.seen.State == record.Written:
		if p.loaded {
			record.Superseded = nil
		}
	case settled || !slices.Contains(record.Superseded, part.seen.State):
		record.Override = part.seen.State
		if record.Override == configuredState(record.Spec) {
			record.Override = ""
		}
		// A restart from an old file must not be taken for the operator changing the state again.
		if record.Written == slurm.PartitionUp {
			record.supersede()
		}
		record.Written = part.seen.State
	}
	record.ShownSince = time.Time{}
	if part.seen.State == record.Written && len(record.Superseded) > 0 {
		record.ShownSince = p.observed.Started.UTC()
	}
}

// settleState works out the partition's state, and sets it at once rather than at the next reconfigure.
func (p *planner) settleState(part *partition) {
	record := &part.record
	state := cmp.Or(record.Override, configuredState(record.Spec))
	const closing = "it is being removed, so it must accept no more jobs"
	why := "its settings or an operator ask for that state"
	switch {
	case record.Closing && state == slurm.PartitionUp:
		state = slurm.PartitionDrain
		why = closing
	case record.Closing && state == slurm.PartitionDown:
		state = slurm.PartitionInactive
		why = closing
	}
	if state != record.Written {
		record.supersede()
		record.ShownSince = time.Time{}
	}
	record.Written = state
	if part.seen != nil && part.seen.State != state {
		p.result.Steps = append(p.result.Steps, Step{Action: SetPartitionState, Why: why, Partition: part.name, State: state})
	}
}

func (r *partitionRecord) supersede() {
	if !slices.Contains(r.Superseded, r.Written) {
		r.Superseded = append(slices.Clone(r.Superseded), r.Written)
	}
}

func configuredState(spec PartitionSpec) slurm.PartitionState {
	return cmp.Or(spec.State, slurm.PartitionUp)
}

func accepts(state slurm.PartitionState) bool {
	return state == slurm.PartitionUp || state == slurm.PartitionDown
}

func knownState(state slurm.PartitionState) bool {
	return accepts(state) || state == slurm.PartitionDrain || state == slurm.PartitionInactive
}
