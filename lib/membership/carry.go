package membership

import (
	"cmp"
	"maps"
	"time"
)

// CarryOver is for a restore. It returns l, the earlier ledger, with what operators have asked for in the later one: the
// maintenance of nodes, the states of partitions, and the drains of nodes that have left. It also adds the nodes and
// partitions that only the later ledger has, which would otherwise count as foreign. It changes neither ledger.
func (l Ledger) CarryOver(later Ledger) Ledger {
	if l.Missing() {
		return l
	}
	next := l.data
	next.behind = later.Missing()
	next.Nodes = map[string]*nodeRecord{}
	next.Partitions = maps.Clone(next.Partitions)
	next.Parked = merged(next.Parked, later.data.Parked)
	next.ParkedStates = merged(next.ParkedStates, later.data.ParkedStates)
	for name, earlier := range merged(later.data.Nodes, l.data.Nodes) {
		record := *earlier
		if since := later.data.Nodes[name]; since != nil {
			record.Maintenance = since.Maintenance
			record.Tag = since.Tag
			record.Restore = since.Restore
			// The restore sets a health drain again. Without Doubted, the planner would take that for a new failure.
			record.Doubted = record.Doubted || since.Doubted
		}
		record.unpark(later.data.Parked[name].Reason)
		delete(next.Parked, name)
		next.Nodes[name] = &record
	}
	for name, since := range later.data.Partitions {
		record, known := next.Partitions[name]
		switch {
		case !known:
			next.Partitions[name] = since
		case !record.Closing:
			record.Override = since.Override
			record.Written = cmp.Or(record.Override, configuredState(record.Spec))
			next.Partitions[name] = record
		}
	}
	return Ledger{next}
}

// KeepDrain remembers an operator's drain of a node that the ledger lacks, to be set when the node joins.
// With the reason of [CauseMaintenance] it keeps the maintenance, also of a node that the ledger has.
func (l *Ledger) KeepDrain(name, reason string, now time.Time) {
	if l.Missing() {
		return
	}
	record := l.data.Nodes[name]
	if record == nil {
		l.data.Parked = merged(l.data.Parked, map[string]parkedReason{name: {Reason: reason, Since: now.UTC()}})
		return
	}
	kept := *record
	kept.keepMaintenance(reason)
	l.data.Nodes = merged(l.data.Nodes, map[string]*nodeRecord{name: &kept})
}

// KeptDrains gives the reason for each drain of an operator's that Slurm may not show, since its node has left or has yet to join.
func (l Ledger) KeptDrains() map[string]string {
	drains := map[string]string{}
	for name, parked := range l.data.Parked {
		drains[name] = parked.Reason
	}
	for name, record := range l.data.Nodes {
		if record.Restore != "" {
			drains[name] = record.Restore
		}
	}
	return drains
}

// unpark gives the record the maintenance or the drain that was kept for its node.
func (r *nodeRecord) unpark(reason string) {
	if isMaintenance(reason) {
		r.keepMaintenance(reason)
		return
	}
	r.Restore = cmp.Or(r.Restore, reason)
}

// keepMaintenance puts the node into maintenance if the reason is that of one.
func (r *nodeRecord) keepMaintenance(reason string) {
	if isMaintenance(reason) {
		r.Maintenance = true
		r.Tag = detailOf(reason, CauseMaintenance)
	}
}

func isMaintenance(reason string) bool {
	cause, _ := CauseOf(reason)
	return cause == CauseMaintenance
}

func merged[V any](first, second map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}
