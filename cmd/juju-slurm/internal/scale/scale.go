// Package scale decides how many nodes an application should have. It does no I/O.
package scale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Bounds are the operator's limits on the number of nodes, and on how long one may be idle.
type Bounds struct {
	Min, Max int
	IdleFor  time.Duration
}

// Stage is what a unit can do for the queue.
type Stage int

// The stages. Each unit counts against the maximum, whatever its stage.
const (
	// Coming units have yet to enter service, and count as idle nodes.
	Coming Stage = iota
	Idle
	Busy
	// Draining units were drained to be removed, and can still be kept.
	Draining
	// Out units are leaving, or out of service for a cause that is not the autoscaler's.
	Out
)

// Unit is a unit of the application.
type Unit struct {
	Name  string
	Stage Stage
	// NodeLoad is empty until it has a node.
	report.NodeLoad
}

// Input is all that a decision goes by.
type Input struct {
	Bounds
	Now   time.Time
	Units []Unit
	// Next is what a new node would be, or nil if that is not known.
	Next *report.Capacity
	// Jobs are pending, the highest priority first.
	Jobs []report.Request
}

// Decision is what to do now.
type Decision struct {
	Add int
	// Remove lists the units to drain and remove, and Keep the draining ones that are wanted after all.
	Remove, Keep      []string
	WhyAdd, WhyRemove string
	// Unfit names the jobs that the application could not run at its largest.
	Unfit []string
	// Unserved counts the jobs that must wait, since there is no room for their nodes.
	Unserved int
}

// Decide places the pending jobs on the nodes that are idle or coming, and adds nodes for the rest.
func Decide(in Input) (d Decision) {
	p := newPacking(in)
	var served []string
	count := 0
	for _, job := range in.Jobs {
		switch wait := waitOf(job, in.Now); {
		case wait == forOther || in.Next == nil || !sharesPartition(job, *in.Next):
		case wait == forEver || nodesFor(job, *in.Next) > in.Max:
			d.Unfit = append(d.Unfit, job.ID)
		default:
			before := p.added
			placed := p.placeAll(job)
			d.Unserved += job.Count - placed
			if p.added > before {
				served = append(served, job.ID)
				count += max(placed, 1)
			}
		}
	}
	d.Add = p.added
	d.WhyAdd = fmt.Sprintf("%s could start on them: %s", words.Count(count, "pending job"), brief(served))
	if short := min(in.Min-p.usable, p.room); short > d.Add {
		d.Add = short
		d.WhyAdd = fmt.Sprintf("--min is %d", in.Min)
	}
	if in.Next == nil && p.usable == 0 && p.room > 0 && d.Add == 0 {
		d.Add = 1
		d.WhyAdd = "Slurm can accept jobs for the application only once it has seen one of its nodes"
	}
	d.shrink(in, p)
	return d
}

// shrink chooses the nodes that no pending job wants, the longest idle first.
func (d *Decision) shrink(in Input, p *packing) {
	units := slices.Clone(in.Units)
	slices.SortStableFunc(units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(b.Stage, a.Stage), a.LastBusy.Compare(b.LastBusy), hostlist.Compare(b.Name, a.Name))
	})
	surplus := p.usable + d.Add - in.Min
	excess := p.usable - in.Max
	for _, unit := range units {
		spare := surplus > 0 && !unit.Reserved && (!p.wanted[unit.Name] || excess > 0)
		switch {
		case unit.Stage == Draining && (!spare || unit.Used.CPUs > 0):
			d.Keep = append(d.Keep, unit.Name)
		case spare && (unit.Stage == Draining || unit.Stage == Idle && (excess > 0 || in.Now.Sub(unit.LastBusy) >= in.IdleFor)):
			if len(d.Remove) == 0 {
				d.WhyRemove = fmt.Sprintf("idle for %s, and no pending job needs it", in.Now.Sub(unit.LastBusy).Round(time.Second))
				if excess > 0 {
					d.WhyRemove = fmt.Sprintf("--max is %d", in.Max)
				}
			}
			d.Remove = append(d.Remove, unit.Name)
			surplus--
			excess--
		}
	}
}

// brief names the first few jobs.
func brief(ids []string) string {
	const shown = 5
	if len(ids) > shown {
		return strings.Join(ids[:shown], ", ") + ", ..."
	}
	return strings.Join(ids, ", ")
}
