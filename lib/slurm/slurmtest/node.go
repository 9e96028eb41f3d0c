package slurmtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	slurmUser     = "slurm"
	rootUser      = "root"
	notResponding = "Not responding"
	// registrationDelay is how long a node that was resumed shows NOT_RESPONDING.
	registrationDelay = 2 * time.Second
)

type node struct {
	nodeLine
	partitions []string

	// unknown is set until the node first registers or is set down.
	unknown, down, drain, fail    bool
	notResponding, invalid        bool
	rebootRequested, rebootIssued bool
	shownReason, reasonUser       string
	reasonTime                    time.Time
	comment                       string

	// jobs are running or suspended. completing counts those that the node has yet to clear away.
	jobs       []*job
	completing int

	// What the node last registered.
	slurmd   *slurmd
	machine  *Machine
	boots    int
	bootTime time.Time
	// recheck asks for a registration, and recheckAfter delays it.
	recheck      bool
	recheckAfter time.Time
	// askedAt is when a ping next asks for a registration, if that would end a job.
	askedAt time.Time
	// lastResponse is where SlurmdTimeout counts from. noticeAt is when a message to the silent node first fails.
	lastResponse, noticeAt time.Time
}

func namesOf(nodes []*node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.name
	}
	return names
}

func (n *node) setReason(text, user string, now time.Time) {
	n.shownReason = text
	n.reasonUser = user
	n.reasonTime = now.Truncate(time.Second).UTC()
}

// explain gives a reason only to a node that has none, so an old text hides the new cause.
func (n *node) explain(text string, now time.Time) {
	if n.shownReason == "" || n.shownReason == notResponding {
		n.setReason(text, slurmUser, now)
	}
}

// appendReason is how slurmctld itself adds to a reason.
func (n *node) appendReason(text string, now time.Time) {
	switch {
	case strings.HasSuffix(n.shownReason, text):
		text = n.shownReason
	case n.shownReason != "":
		text = n.shownReason + " : " + text
	}
	n.setReason(text, slurmUser, now)
}

// watch simulates slurmctld's ping of one node.
func (c *Cluster) watch(n *node) {
	if n.state == string(slurm.NodeFuture) {
		return
	}
	m := c.machineOf(n)
	if m == nil {
		c.miss(n)
		return
	}
	c.noteAnswer(n, m)
	// After a boot slurmd registers at once, without being asked.
	if n.boots == m.boots && m.slurmd.started.Before(c.now) && !c.due(n.recheckAfter) {
		return
	}
	if n.notResponding {
		n.lastResponse = c.now
	}
	n.notResponding = false
	if n.recheck || n.slurmd != m.slurmd || c.registrationIsDue(n, m) {
		c.register(n, m)
		c.registrationIsDue(n, m)
	}
	if len(m.steps) > 0 {
		c.abortOrphans(n, m)
	}
	if n.rebootRequested && len(n.jobs)+n.completing == 0 {
		n.rebootRequested = false
		n.rebootIssued = true
		n.down = true
		n.appendReason("reboot issued", c.now)
	}
}

// abortOrphans ends the processes of the jobs that slurmctld does not have on the node.
func (c *Cluster) abortOrphans(n *node, m *Machine) {
	for _, id := range slices.Sorted(maps.Keys(m.steps)) {
		hasID := func(j *job) bool { return j.number == id }
		if slices.ContainsFunc(n.jobs, hasID) {
			continue
		}
		delete(m.steps, id)
		if !slices.ContainsFunc(c.jobs, hasID) {
			c.log(fmt.Sprintf("error: Orphan StepId=%d.batch reported on node %s", id, n.name))
		}
	}
}

func (c *Cluster) register(n *node, m *Machine) {
	rebooted := n.machine != nil && (n.machine != m || n.boots != m.boots)
	n.slurmd = m.slurmd
	n.machine = m
	n.boots = m.boots
	n.bootTime = m.bootTime
	n.recheck = false
	n.unknown = false
	n.lastResponse = c.now
	n.askedAt = time.Time{}
	n.recheckAfter = time.Time{}
	shortfall := n.shortfall(m.spec)
	n.invalid = shortfall != ""
	policy := c.config.returnToService
	switch {
	case n.invalid:
		if !n.down && !n.drain && !n.fail {
			n.drain = true
			n.explain(shortfall, c.now)
		}
	case n.rebootIssued && rebooted:
		n.rebootIssued = false
		n.down = false
		if !n.drain {
			n.shownReason = ""
		}
	case n.down && (policy == "2" || policy == "1" && !rebooted && n.shownReason == notResponding):
		n.down = false
	case rebooted && policy != "2":
		n.explain("Node unexpectedly rebooted", c.now)
		n.down = true
	}
	if rebooted {
		c.evict(n, NodeFailed)
	}
	c.endMissingJobs(n, m)
}

func (n *node) shortfall(spec MachineSpec) string {
	switch {
	case spec.CPUs < n.cpus:
		return "Low socket*core*thread count, Low CPUs"
	case spec.RealMemory < n.memory:
		return fmt.Sprintf("Low RealMemory (reported:%d < 100.00%% of configured:%d)", spec.RealMemory, n.memory)
	}
	return ""
}

func (c *Cluster) setDown(n *node, cause Cause) {
	n.down = true
	n.unknown = false
	c.saves.nodesDue = true
	c.evict(n, cause)
}

// setState is `scontrol update state=`, and reports whether the node's state allows it.
func (c *Cluster) setState(n *node, state string) bool {
	switch state {
	case "drain":
		n.drain = true
		n.fail = false
	case "fail":
		n.drain = false
		n.fail = true
	case "down":
		c.setDown(n, NodeSetDown)
	case "undrain":
		if n.invalid {
			return false
		}
		c.bringBack(n)
	default:
		if n.invalid || !n.down && !n.drain && !n.fail && !n.rebootRequested {
			return false
		}
		n.down = false
		n.rebootRequested = false
		n.rebootIssued = false
		c.bringBack(n)
	}
	return true
}

func (c *Cluster) bringBack(n *node) {
	n.drain = false
	n.fail = false
	n.notResponding = true
	n.recheck = true
	n.recheckAfter = c.now.Add(registrationDelay)
	n.lastResponse = c.now
	if c.since(26, 5) && !n.down {
		n.shownReason = ""
	}
}

func (n *node) takesJobs() bool {
	return !n.unknown && !n.down && !n.drain && !n.fail && !n.notResponding && !n.invalid && n.completing == 0
}

// used returns what jobs hold. One that is suspended gives up its CPUs and keeps its memory.
func (n *node) used() (cpus int, memory int64) {
	for _, j := range n.jobs {
		if j.state == slurm.Running {
			cpus += j.cpusOn(n)
		}
		memory += j.memoryOn(n)
	}
	return cpus, memory
}
