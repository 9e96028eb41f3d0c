package scale

import (
	"cmp"
	"slices"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// bin is a node that pending jobs could be placed on.
type bin struct {
	unit  string
	stage Stage
	report.Capacity
	free report.Resources
	used bool
}

// packing places each job on the first nodes that have room.
type packing struct {
	next *report.Capacity
	bins []*bin
	// wanted holds the units that a pending job is counting on.
	wanted map[string]bool
	// usable counts the units that are not out, room those that may be added, and added those that are to be.
	usable, room, added int
}

func newPacking(in Input) *packing {
	p := &packing{next: in.Next, wanted: map[string]bool{}, room: max(0, in.Max-len(in.Units))}
	for _, unit := range in.Units {
		if unit.Stage == Out {
			continue
		}
		p.usable++
		if unit.Stage == Coming && in.Next != nil {
			unit.Capacity = *in.Next
		}
		if !unit.Reserved {
			p.bins = append(p.bins, &bin{unit: unit.Name, stage: unit.Stage, Capacity: unit.Capacity, free: subtract(unit.Resources, unit.Used), used: unit.Stage == Busy})
		}
	}
	order := []Stage{Busy, Idle, Draining, Coming}
	slices.SortStableFunc(p.bins, func(a, b *bin) int { return cmp.Compare(slices.Index(order, a.stage), slices.Index(order, b.stage)) })
	return p
}

// placeAll places the tasks of an array one by one, and returns how many it could.
func (p *packing) placeAll(job report.Request) (placed int) {
	nodes := nodesFor(job, *p.next)
	share := shareOf(job, nodes)
	// Slurm would have started the job on a busy node by now, unless it has yet to look at it.
	candidates := slices.DeleteFunc(slices.Clone(p.bins), func(b *bin) bool {
		return b.stage == Busy && job.Reason != "None" && job.Reason != "BeginTime" || !sharesPartition(job, b.Capacity) || !slurm.Satisfies(b.Features, job.Constraint)
	})
	full := func(b *bin) bool { return job.Exclusive && b.used || !holds(b.free, share) }
	for ; placed < job.Count; placed++ {
		candidates = slices.DeleteFunc(candidates, full)
		short := nodes - len(candidates)
		if short > p.room-p.added {
			p.awaitBusyNodes(candidates, nodes)
			break
		}
		for range short {
			candidates = append(candidates, p.add())
		}
		for _, b := range candidates[:nodes] {
			b.free = subtract(b.free, share)
			b.used = true
			p.wanted[b.unit] = true
			if job.Exclusive {
				b.free = report.Resources{}
			}
		}
	}
	return placed
}

// awaitBusyNodes is for a job that also needs nodes that are now busy. It keeps those that it has, and
// gets new ones only if the application is too small for it.
func (p *packing) awaitBusyNodes(has []*bin, nodes int) {
	for _, b := range has {
		p.wanted[b.unit] = true
	}
	for p.usable+p.added < nodes && p.added < p.room {
		p.add()
	}
}

func (p *packing) add() *bin {
	p.added++
	p.bins = append(p.bins, &bin{stage: Coming, Capacity: *p.next, free: p.next.Resources})
	return p.bins[len(p.bins)-1]
}
