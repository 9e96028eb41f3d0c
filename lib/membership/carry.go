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
		}
		record.Restore = cmp.Or(record.Restore, later.data.Parked[name].Reason)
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
func (l *Ledger) KeepDrain(name, reason string, now time.Time) {
	if l.data.Nodes[name] == nil && !l.Missing() {
		l.data.Parked = merged(l.data.Parked, map[string]parkedReason{name: {Reason: reason, Since: now.UTC()}})
	}
}

func merged[V any](first, second map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}
