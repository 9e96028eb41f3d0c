package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// maxEventJobs bounds the running jobs that an event of nodes lists.
	maxEventJobs = 1000
	// evictionTakes is far longer than the time from the evict action to its requeues.
	evictionTakes = 10 * time.Minute
)

// change is what nodes must share to share an event.
type change struct {
	kind   report.EventKind
	cause  string
	minute int64
}

// changes collects nodes by what has happened to them.
type changes struct {
	order []change
	nodes map[change][]string
	times map[change]time.Time
}

func (c *changes) add(node string, kind report.EventKind, cause string, at time.Time) {
	key := change{kind, cause, at.Unix() / 60}
	if c.nodes[key] == nil {
		c.order, c.times[key] = append(c.order, key), at
	}
	c.nodes[key] = append(c.nodes[key], node)
}

func (t *telling) tellNodes() {
	t.is.Out, t.is.Leaving = map[string]pass.Outage{}, map[string]time.Time{}
	found := changes{nodes: map[change][]string{}, times: map[change]time.Time{}}
	names := make([]string, len(t.w.Slurm.Nodes))
	for i := range names {
		names[i] = t.w.Slurm.Nodes[i].Name
	}
	var gone []string
	if t.is.Nodes = hostlist.Compress(names); t.is.Nodes != t.was.Nodes && !t.first {
		before, _ := hostlist.Expand(t.was.Nodes)
		for _, name := range without(names, before) {
			found.add(name, report.Join, "its unit has joined", t.is.Started)
		}
		gone = without(before, names)
	}
	for i := range t.c.plan.Nodes {
		if node := &t.c.plan.Nodes[i]; node.Seen != nil {
			t.compareNode(node, &found)
		}
	}
	for _, name := range gone {
		found.add(name, report.Remove, "its unit has left, and no job record or reservation names it", t.is.Started)
	}
	for _, key := range found.order {
		nodes := found.nodes[key]
		t.tell(report.Event{Time: found.times[key], Kind: key.kind, Nodes: hostlist.Compress(nodes), Cause: key.cause, Jobs: t.jobsOn(key.kind, nodes)})
	}
}

func without(names, others []string) []string {
	excluded := setOf(others)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return excluded[name] })
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (t *telling) compareNode(node *membership.NodeStatus, found *changes) {
	name := node.Name
	switch since, wasLeaving := t.was.Leaving[name]; {
	case node.Phase.Leaving():
		if t.is.Leaving[name] = cmp.Or(since, t.now); !wasLeaving {
			found.add(name, report.Leave, "its unit was removed, unrelated or renamed", t.now)
		}
	case wasLeaving:
		found.add(name, report.Join, "a unit has taken the node up again", t.now)
	}
	before, wasOut := t.was.Out[name]
	if node.OutBy == "" {
		if wasOut && before.By == membership.ByOperator {
			found.add(name, report.Resume, "an operator lifted: "+before.Reason, t.now)
		} else if wasOut {
			found.add(name, report.Resume, "it had been out for: "+before.Reason, t.now)
		}
		return
	}
	now := pass.Outage{Kind: report.Drain, By: node.OutBy, Reason: slurm.CleanReason(node.Seen.Reason)}
	if node.Seen.State == slurm.NodeDown {
		now.Kind = report.Down
	}
	if t.is.Out[name] = now; now.Kind == before.Kind && now.Reason == before.Reason {
		return
	}
	switch user := node.Seen.ReasonUser; {
	case node.OutBy == membership.ByMuster:
	case node.OutBy == membership.BySlurm || user == "slurm":
		now.Reason = "slurm: " + now.Reason
	default:
		now.Reason = "operator " + cmp.Or(user, "unknown") + ": " + now.Reason
	}
	// Slurm keeps the time of a drain when the node then goes down.
	found.add(name, now.Kind, now.Reason, map[bool]time.Time{false: node.Seen.ReasonTime}[wasOut])
}

func (t *telling) jobsOn(kind report.EventKind, nodes []string) (ids []string) {
	if kind != report.Drain && kind != report.Down && kind != report.Leave {
		return nil
	}
	t.eachLiveJobOn(setOf(nodes), func(job *slurm.Job, _ string) { ids = append(ids, job.ID) })
	slices.SortFunc(ids, hostlist.Compare)
	return ids[:min(len(ids), maxEventJobs)]
}

func (t *telling) eachLiveJobOn(nodes map[string]bool, visit func(job *slurm.Job, node string)) {
	for i := 0; i < len(t.w.Slurm.Jobs) && len(nodes) > 0; i++ {
		job := &t.w.Slurm.Jobs[i]
		switch {
		case !job.State.Alive():
		case nodes[job.Nodes]:
			visit(job, job.Nodes)
		case strings.ContainsAny(job.Nodes, "[,"):
			names, _ := hostlist.Expand(job.Nodes)
			if at := slices.IndexFunc(names, func(name string) bool { return nodes[name] }); at >= 0 {
				visit(job, names[at])
			}
		}
	}
}

func (t *telling) tellJobs(evicted []uint32) {
	was, is := &t.was, &t.is
	is.Requeued, is.Exposed, is.Evicted = map[uint32]pass.Requeued{}, map[uint32]string{}, map[uint32]time.Time{}
	t.eachLiveJobOn(setOf(slices.Collect(maps.Keys(is.Out))), func(job *slurm.Job, node string) { is.Exposed[job.Number] = node })
	for number, at := range was.Evicted {
		if t.now.Sub(at) < evictionTakes {
			is.Evicted[number] = at
		}
	}
	jobs := map[[2]string][]string{}
	for i := range t.w.Slurm.Jobs {
		job := &t.w.Slurm.Jobs[i]
		if job.Restarts == 0 {
			continue
		}
		before := was.Requeued[job.Number]
		is.Requeued[job.Number] = pass.Requeued{Times: job.Restarts, Logged: cmp.Or(t.w.Slurm.Logged[job.Number], before.Logged)}
		if job.Restarts > before.Times && !t.first {
			node, cause := t.whyRequeued(job.Number)
			jobs[[2]string{node, cause}] = append(jobs[[2]string{node, cause}], job.ID)
			delete(is.Evicted, job.Number)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(jobs), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		t.tell(report.Event{Kind: report.Requeue, Nodes: key[0], Cause: key[1], Jobs: slices.SortedFunc(slices.Values(jobs[key]), hostlist.Compare)})
	}
	for _, number := range evicted {
		is.Evicted[number] = t.now
	}
}

// whyRequeued also returns the node that had to do with it, if one is known.
func (t *telling) whyRequeued(job uint32) (node, cause string) {
	logged, node := t.is.Requeued[job].Logged, t.was.Exposed[job]
	_, failed, hasFailed := strings.Cut(logged, "due to failure of node ")
	switch isNews := logged != t.was.Requeued[job].Logged; {
	case !t.was.Evicted[job].IsZero():
		return node, "an operator ran the evict action"
	case t.was.Restored:
		return node, "the backup had a run that has ended since"
	case isNews && strings.HasSuffix(logged, pass.UnprovenLine):
		return node, "the cause is not known, since the line of slurmctld's log that gives one may be a user's text"
	case isNews && hasFailed:
		return failed, strings.TrimSuffix(fmt.Sprintf("Slurm did, since %s went down: %s", failed, t.is.Out[failed].Reason), ": ")
	case isNews:
		return node, "Slurm did, and logged: " + logged
	case node != "":
		return node, fmt.Sprintf("someone asked Slurm to, while %s was out of service: %s", node, t.was.Out[node].Reason)
	}
	return "", "its owner, an operator or its own exit code asked Slurm to, which does not record who"
}
