package membership

import (
	"cmp"
	"maps"
	"time"
)

// CarryOver returns an earlier ledger with what operators have asked for in a later one: the maintenance of
// nodes, the states of partitions, and the drains of nodes that have left. It also gains the nodes and partitions
// that only the later one has, which would otherwise pass for someone else's. It changes neither ledger.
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
			// The restore sets a drain for health again, which must not pass for a check that has only just failed.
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
	switch record := l.data.Nodes[name]; {
	case l.Missing():
	case record == nil:
		l.data.Parked = merged(l.data.Parked, map[string]parkedReason{name: {Reason: reason, Since: now.UTC()}})
	default:
		kept := *record
		kept.keepMaintenance(reason)
		l.data.Nodes = merged(l.data.Nodes, map[string]*nodeRecord{name: &kept})
	}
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
	if !r.keepMaintenance(reason) {
		r.Restore = cmp.Or(r.Restore, reason)
	}
}

// keepMaintenance reports whether a reason is that of a maintenance, which the record then has.
func (r *nodeRecord) keepMaintenance(reason string) bool {
	if cause, _ := CauseOf(reason); cause != CauseMaintenance {
		return false
	}
	r.Maintenance = true
	r.Tag = detailOf(reason, CauseMaintenance)
	return true
}

func merged[V any](first, second map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}
