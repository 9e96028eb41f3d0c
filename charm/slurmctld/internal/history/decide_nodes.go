package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// maxEventJobs bounds the running jobs that an event of nodes lists.
const maxEventJobs = 1000

// nodeChange is what nodes must have in common to share an event.
type nodeChange struct {
	kind   report.EventKind
	cause  string
	minute int64
}

// nodeChanges collects nodes by what has happened to them.
type nodeChanges struct {
	order []nodeChange
	nodes map[nodeChange][]string
	times map[nodeChange]time.Time
}

func (c *nodeChanges) add(node string, kind report.EventKind, cause string, at time.Time) {
	change := nodeChange{kind: kind, cause: cause, minute: at.Unix() / 60}
	if c.nodes[change] == nil {
		c.order = append(c.order, change)
		c.times[change] = at
	}
	c.nodes[change] = append(c.nodes[change], node)
}

func (d *diff) compareNodes() {
	d.is.Out = map[string]Outage{}
	d.is.Leaving = map[string]time.Time{}
	found := nodeChanges{nodes: map[nodeChange][]string{}, times: map[nodeChange]time.Time{}}
	joined, gone := d.compareNames()
	for _, name := range joined {
		found.add(name, report.Join, "its unit has joined", d.is.Started)
	}
	for i := range d.Planned.Nodes {
		if node := &d.Planned.Nodes[i]; node.Seen != nil {
			d.comparePhase(node, &found)
			d.compareService(node, &found)
		}
	}
	for _, name := range gone {
		found.add(name, report.Remove, "its unit has left, and no job record or reservation names it", d.is.Started)
	}
	for _, change := range found.order {
		names := found.nodes[change]
		d.add(report.Event{Time: found.times[change], Kind: change.kind, Nodes: hostlist.Compress(names), Cause: change.cause, Jobs: d.jobsOn(change.kind, names)})
	}
}

func (d *diff) compareNames() (joined, gone []string) {
	names := make([]string, len(d.Slurm.Nodes))
	for i := range names {
		names[i] = d.Slurm.Nodes[i].Name
	}
	d.is.Nodes = hostlist.Compress(names)
	if d.isFirst || d.is.Nodes == d.was.Nodes {
		return nil, nil
	}
	before, _ := hostlist.Expand(d.was.Nodes)
	return without(names, before), without(before, names)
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

func (d *diff) comparePhase(node *membership.NodeStatus, found *nodeChanges) {
	since, wasLeaving := d.was.Leaving[node.Name]
	isLeaving := node.Phase.Leaving()
	if isLeaving {
		d.is.Leaving[node.Name] = cmp.Or(since, d.Now)
	}
	switch {
	case isLeaving && !wasLeaving:
		found.add(node.Name, report.Leave, "its unit was removed, unrelated or renamed", d.Now)
	case wasLeaving && !isLeaving:
		found.add(node.Name, report.Join, "a unit has taken the node up again", d.Now)
	}
}

func (d *diff) compareService(node *membership.NodeStatus, found *nodeChanges) {
	before, wasOut := d.was.Out[node.Name]
	switch {
	case node.OutBy == "" && !wasOut:
		return
	case node.OutBy == "" && before.By == membership.ByOperator:
		found.add(node.Name, report.Resume, "an operator lifted: "+before.Reason, d.Now)
		return
	case node.OutBy == "":
		found.add(node.Name, report.Resume, "it had been out for: "+before.Reason, d.Now)
		return
	}
	now := Outage{Kind: report.Drain, By: node.OutBy, Reason: slurm.CleanReason(node.Seen.Reason)}
	if node.Seen.State == slurm.NodeDown {
		now.Kind = report.Down
	}
	d.is.Out[node.Name] = now
	if now.Kind == before.Kind && now.Reason == before.Reason {
		return
	}
	// Slurm keeps the time of a drain when the node then goes down, so that time dates only the first change.
	var at time.Time
	if !wasOut {
		at = node.Seen.ReasonTime
	}
	found.add(node.Name, now.Kind, whoseReason(node)+now.Reason, at)
}

// whoseReason is empty for Muster, whose reasons name it already.
func whoseReason(node *membership.NodeStatus) string {
	switch {
	case node.OutBy == membership.ByMuster:
		return ""
	case node.OutBy == membership.BySlurm || node.Seen.ReasonUser == "slurm":
		return "slurm: "
	}
	return "operator " + cmp.Or(node.Seen.ReasonUser, "unknown") + ": "
}

func (d *diff) jobsOn(kind report.EventKind, names []string) (ids []string) {
	if kind != report.Drain && kind != report.Down && kind != report.Leave {
		return nil
	}
	d.eachLiveJobOn(setOf(names), func(job *slurm.Job, _ string) { ids = append(ids, job.ID) })
	slices.SortFunc(ids, hostlist.Compare)
	return ids[:min(len(ids), maxEventJobs)]
}

// eachLiveJobOn visits each job once, with the first of its nodes that is in the set.
func (d *diff) eachLiveJobOn(set map[string]bool, visit func(job *slurm.Job, node string)) {
	if len(set) == 0 {
		return
	}
	for i := range d.Slurm.Jobs {
		job := &d.Slurm.Jobs[i]
		switch {
		case !job.State.Alive():
		case set[job.Nodes]:
			visit(job, job.Nodes)
		case strings.ContainsAny(job.Nodes, "[,"):
			names, _ := hostlist.Expand(job.Nodes)
			if at := slices.IndexFunc(names, func(name string) bool { return set[name] }); at >= 0 {
				visit(job, names[at])
			}
		}
	}
}
