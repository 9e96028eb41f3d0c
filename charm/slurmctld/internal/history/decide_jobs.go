package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// evictionTakes is far longer than the time from the evict action to its requeues.
const evictionTakes = 10 * time.Minute

// requeueCause is what jobs must have in common to share an event.
type requeueCause struct{ node, text string }

func (d *diff) compareJobs(evicted []uint32) {
	d.is.Exposed = map[uint32]string{}
	outOfService := setOf(slices.Collect(maps.Keys(d.is.Out)))
	d.eachLiveJobOn(outOfService, func(job *slurm.Job, node string) { d.is.Exposed[job.Number] = node })

	d.is.Evicted = map[uint32]time.Time{}
	for number, at := range d.was.Evicted {
		if d.Now.Sub(at) < evictionTakes {
			d.is.Evicted[number] = at
		}
	}
	d.compareRequeues()
	for _, number := range evicted {
		d.is.Evicted[number] = d.Now
	}
}

func (d *diff) compareRequeues() {
	d.is.Requeued = map[uint32]Requeued{}
	ids := map[requeueCause][]string{}
	for i := range d.Slurm.Jobs {
		job := &d.Slurm.Jobs[i]
		if job.Restarts == 0 {
			continue
		}
		before := d.was.Requeued[job.Number]
		d.is.Requeued[job.Number] = Requeued{Times: job.Restarts, Logged: cmp.Or(d.Evidence.Requeues[job.Number], before.Logged)}
		if job.Restarts > before.Times && !d.isFirst {
			cause := d.whyRequeued(job.Number)
			ids[cause] = append(ids[cause], job.ID)
			delete(d.is.Evicted, job.Number)
		}
	}
	inOrder := func(a, b requeueCause) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.text, b.text)) }
	for _, cause := range slices.SortedFunc(maps.Keys(ids), inOrder) {
		slices.SortFunc(ids[cause], hostlist.Compare)
		d.add(report.Event{Kind: report.Requeue, Nodes: cause.node, Cause: cause.text, Jobs: ids[cause]})
	}
}

// whyRequeued also gives the node that had to do with the requeue, if one is known.
func (d *diff) whyRequeued(job uint32) requeueCause {
	logged := d.is.Requeued[job].Logged
	isNews := logged != d.was.Requeued[job].Logged
	_, failedNode, hasFailed := strings.Cut(logged, "due to failure of node ")
	node := d.was.Exposed[job]
	switch {
	case !d.was.Evicted[job].IsZero():
		return requeueCause{node, "an operator ran the evict action"}
	case d.was.Restored:
		return requeueCause{node, "the backup had a run that has ended since"}
	case isNews && strings.HasSuffix(logged, unprovenLine):
		return requeueCause{node, "the cause is not known, since the line of slurmctld's log that gives one may be a user's text"}
	case isNews && hasFailed:
		text := fmt.Sprintf("Slurm did, since %s went down: %s", failedNode, d.is.Out[failedNode].Reason)
		return requeueCause{failedNode, strings.TrimSuffix(text, ": ")}
	case isNews:
		return requeueCause{node, "Slurm did, and logged: " + logged}
	case node != "":
		return requeueCause{node, fmt.Sprintf("someone asked Slurm to, while %s was out of service: %s", node, d.was.Out[node].Reason)}
	}
	return requeueCause{text: "its owner, an operator or its own exit code asked Slurm to, which does not record who"}
}
