package membership

import (
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Slurm sets a silent node down only at a ping, up to 200 s after SlurmdTimeout, and counts again from
// each reconfigure. So the planner keeps the time itself.
const (
	// lostAfter is far longer than a node shows NOT_RESPONDING for when it has only missed one message.
	lostAfter = time.Minute
	// noticeDelay estimates the time from a node's last answer until Slurm shows NOT_RESPONDING. It assumes that slurmctld
	// contacts the nodes every 20 s, and it covers Slurm's 10 s of retries and the probe.
	noticeDelay = 40 * time.Second
	// registrationTime is how long after slurmctld's start a working node has registered.
	registrationTime = 10 * time.Second
	// longestGap is how long the planner may go without seeing a silent node, and still take the silence for unbroken.
	longestGap = 3 * time.Minute
)

// noteSilence keeps the time since which the node has not answered.
func (p *planner) noteSilence(n *node) {
	record := &n.record
	// checkNode reports a time in the future.
	if record.SilentSince.After(p.now) && n.leaveAlone {
		return
	}
	unwatched := !record.SilenceSeen.IsZero() && p.now.Sub(record.SilenceSeen) > longestGap
	record.SilenceSeen = time.Time{}
	if !p.isSilent(n) {
		record.SilentSince = time.Time{}
		record.LastHeard = time.Time{}
		return
	}
	if record.SilentSince.IsZero() || unwatched {
		record.SilentSince = p.now.UTC()
		record.LastHeard = latest(p.now.Add(-noticeDelay), p.observed.Started).UTC()
		// Most silences are short, as after a resume.
		if p.jobsAtRisk(n.seen) {
			p.busy = true
		}
	}
	if p.jobsAtRisk(n.seen) {
		record.SilenceSeen = p.now.Truncate(time.Minute).UTC()
	}
}

func (p *planner) isSilent(n *node) bool {
	if n.seen == nil || n.silenceExpected() {
		return false
	}
	// A start of slurmctld clears NOT_RESPONDING and every registration, so a node that has not registered again is silent too.
	shouldHaveRegistered := !n.record.SilentSince.IsZero() || p.now.Sub(p.observed.Started) >= registrationTime
	if !n.seen.Flags.HasAny(slurm.FlagNotResponding) && (!n.seen.SlurmdStartTime.IsZero() || !shouldHaveRegistered) {
		return false
	}
	if probe, probed := p.observed.Probes[n.name]; probed && !probe.Silent {
		return false
	}
	// A node that stays has no timeout while no job is at risk, or while Slurm has yet to learn its new address.
	return n.record.Phase.Leaving() || p.jobsAtRisk(n.seen) && n.record.Definition.Address == n.seen.Address
}

// jobsAtRisk reports that setting the node down would requeue a job, or keep one from being sent there.
func (p *planner) jobsAtRisk(seen *slurm.Node) bool {
	return seen.State != slurm.NodeDown && (!seen.OutOfService() || seen.Busy() || len(p.jobsOn()[seen.Name]) > 0)
}

// silenceExpected reports that Slurm is rebooting the node or has powered it down.
func (n *node) silenceExpected() bool {
	return n.seen.Flags.HasAny(slurm.FlagRebootIssued | slurm.FlagPowerSaving)
}

// lostAt returns when a silent node counts as lost, or zero for never. A reconfigure puts that off by lostAfter.
func (p *planner) lostAt(record *nodeRecord, name string) time.Time {
	if record.SilentSince.IsZero() {
		return time.Time{}
	}
	at := latest(record.SilentSince, p.observed.Started).Add(lostAfter)
	timeout := p.observed.Timers.SlurmdTimeout
	switch {
	// If only slurmd has stopped, the jobs run on, and even a leaving node has the whole timeout.
	case record.Phase.Leaving() && !p.observed.Probes[name].MachineUp:
		return at
	case timeout == 0 || p.observed.Probes == nil || record.LastHeard.IsZero():
		return time.Time{}
	}
	return latest(at, record.LastHeard.Add(timeout))
}

// overdue reports that the node has been silent for long enough, as far as slurmctld knows.
func (p *planner) overdue(record *nodeRecord, seen *slurm.Node) bool {
	at := p.lostAt(record, seen.Name)
	return !at.IsZero() && !p.now.Before(at) && seen.State != slurm.NodeDown && seen.Flags.HasAny(slurm.FlagNotResponding)
}

// lost reports a node that is to be set down. slurmctld asks a silent node again only every 100 s, so
// the node may be back. If jobs are at risk, a probe must confirm the silence.
func (p *planner) lost(n *node) bool {
	if !p.overdue(&n.record, n.seen) {
		return false
	}
	return p.observed.Probes == nil || p.observed.Probes[n.name].Silent || !p.jobsAtRisk(n.seen)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
