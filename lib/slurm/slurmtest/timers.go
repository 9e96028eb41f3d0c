package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// slurmctld's timers count from its start, and a reconfigure is a start.
const (
	// firstPingDelay lets the nodes register by themselves first.
	firstPingDelay = 3 * time.Second
	// pingsPerRegistration is how often a ping asks a node of a small cluster to register.
	pingsPerRegistration = 20
	// batchStartTimeout is how long after its launch, or slurmctld's start, a batch job need have no process.
	batchStartTimeout = 20 * time.Second
)

// timer fires at first, and then once in each period.
type timer struct {
	first  time.Time
	period time.Duration
}

// next returns the first firing that is not before at.
func (t timer) next(at time.Time) time.Time {
	if !at.After(t.first) {
		return t.first
	}
	return t.first.Add((at.Sub(t.first) + t.period - 1).Truncate(t.period))
}

func (c *Cluster) every(period time.Duration) timer { return timer{c.started.Add(period), period} }

func (c *Cluster) pingTimer() timer {
	return timer{c.started.Add(firstPingDelay), cmp.Or(c.config.slurmdTimeout/3, 100*time.Second)}
}

func (c *Cluster) purgeTimer() timer {
	return c.every(min(max(c.config.minJobAge, 10*time.Second), time.Minute))
}

// contacts lists the timers that send a message to every node that responds.
func (c *Cluster) contacts() []timer {
	timers := []timer{c.pingTimer()}
	for _, period := range []time.Duration{c.config.healthCheckInterval, c.config.acctGatherNodeFreq} {
		if period > 0 {
			timers = append(timers, c.every(period))
		}
	}
	return timers
}

// restartTimers is what a start does to a node. Every node is asked to register.
func (c *Cluster) restartTimers(n *node) {
	n.recheck = true
	n.noticeAt = time.Time{}
	n.recheckAfter = time.Time{}
	n.notResponding = false
	if c.machineOf(n) != nil {
		return
	}
	// The state has neither NOT_RESPONDING nor what the node last registered.
	n.slurmd = nil
	n.unknown = !n.down && len(n.jobs)+n.completing == 0
	n.noticeAt = c.pingTimer().first.Add(retryTime)
	// The order to reconfigure expects no answer, so slurmctld counts even its failure as a response.
	if c.reconfigured || n.lastResponse.IsZero() {
		n.lastResponse = c.now
	}
}

// miss records that a node has not answered slurmctld.
func (c *Cluster) miss(n *node) {
	if n.noticeAt.IsZero() {
		c.noteSilence(n)
	}
	n.notResponding = n.notResponding || c.due(n.noticeAt)
	timeout := c.config.slurmdTimeout
	if n.down || timeout == 0 {
		return
	}
	// A ping sets a node down if it had been silent for the whole timeout at the ping before.
	pings := c.pingTimer()
	if c.due(pings.next(n.lastResponse.Add(timeout)).Add(pings.period)) {
		n.appendReason(notResponding, c.now)
		c.setDown(n, NodeFailed)
	}
}

// noteSilence works out when a node that has just fallen silent last answered, and when a message first fails.
func (c *Cluster) noteSilence(n *node) {
	var failures []time.Time
	for _, t := range c.contacts() {
		next := t.next(c.now)
		failures = append(failures, next.Add(retryTime))
		if last := next.Add(-t.period); last.After(n.lastResponse) && !n.notResponding {
			n.lastResponse = last
		}
	}
	n.noticeAt = slices.MinFunc(failures, time.Time.Compare)
}

// noteAnswer is for a silent node that can be reached again. Unless it registers by itself, slurmctld
// learns that only from the next ping.
func (c *Cluster) noteAnswer(n *node, m *Machine) {
	if !n.noticeAt.IsZero() && n.notResponding && !n.down && m.slurmd.started.Before(c.now) {
		n.recheckAfter = c.pingTimer().next(c.now)
	}
	n.noticeAt = time.Time{}
}

// lacksProcess reports a batch job that Slurm shows on a node where its script is not.
func (j *job) lacksProcess(n *node, m *Machine) bool {
	_, runs := m.steps[j.number]
	return !runs && j.Batch && j.nodes[0] == n && j.together()[0] == j
}

// registrationIsDue reports that a ping asks the node to register, which matters only if it lacks a job.
func (c *Cluster) registrationIsDue(n *node, m *Machine) bool {
	if !slices.ContainsFunc(n.jobs, func(j *job) bool { return j.lacksProcess(n, m) }) {
		n.askedAt = time.Time{}
		return false
	}
	if n.askedAt.IsZero() {
		pings := c.pingTimer()
		period := pingsPerRegistration * pings.period
		n.askedAt = timer{pings.first.Add(period - pings.period), period}.next(c.now.Add(time.Second))
	}
	return c.due(n.askedAt)
}

// endMissingJobs is slurmctld's only check for jobs without a process, made when their node registers.
func (c *Cluster) endMissingJobs(n *node, m *Machine) {
	for _, j := range slices.Clone(n.jobs) {
		if !j.live() || !j.lacksProcess(n, m) || min(c.now.Sub(j.startedAt), c.now.Sub(c.started)) <= batchStartTimeout {
			continue
		}
		line := fmt.Sprintf("Batch JobId=%d missing from batch node %s (not found BatchStartTime after startup)", j.number, n.name)
		if j.Requeue {
			line += ", Requeuing job"
		}
		c.log(line)
		c.evictJob(j, cmp.Or(j.staleBy, ProcessLost), n)
	}
}

// KillStep ends a job's processes on the machine together with its slurmstepd, so that nobody is told.
func (m *Machine) KillStep(job uint32) { m.cluster.change(func() { delete(m.steps, job) }) }
