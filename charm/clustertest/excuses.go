package clustertest

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// Excuse is a cause for the loss of a job that no charm could prevent. It comes from what the test
// did, never from what a charm says.
type Excuse string

// The excuses.
const (
	PowerLost  Excuse = "its machine lost power"
	Isolated   Excuse = "its machine was cut off from the network"
	Forced     Excuse = "its machine was removed with --force"
	TimedOut   Excuse = "the operator's drain-timeout ran out"
	Released   Excuse = "the operator ended the hold"
	Strayed    Excuse = "its slurmd was down and unrelated when the controller moved"
	Unreported Excuse = "it ended while the last controller was down and being removed"
)

// reconnectGrace lets a command that was decided while a machine was cut off still arrive.
const reconnectGrace = 30 * time.Second

// excusedRun allows one job to be lost through one node. The excuse ends with the job's run, or at until if that is set.
type excusedRun struct {
	why         Excuse
	job, node   string
	from, until time.Time
	granted     time.Time
}

// wholeJob maps the components of a heterogeneous job, which share their fate, to one id.
func wholeJob(id string) string {
	leader, _, _ := strings.Cut(id, "+")
	return leader
}

// Excuse allows the loss of each job that is on the machine now.
func (m *Machine) Excuse(why Excuse) { m.excuseFrom(why, m.cluster.Now()) }

func (m *Machine) excuseFrom(why Excuse, from time.Time) {
	c := m.cluster
	node := m.node
	if why != Isolated && !m.GivenUp() {
		m.givenUp = from
	}
	for _, job := range c.Slurm.Jobs() {
		if allocated, _ := hostlist.Contains(job.Nodes, node); allocated && job.State.Stage() == slurm.StageLive {
			c.watch.grant(why, job.ID, node, c.Now(), from)
		}
	}
}

// GivenUp reports whether the test has allowed all work on the machine to end. That lasts until it boots or gets a new unit.
func (m *Machine) GivenUp() bool { return !m.givenUp.IsZero() && !m.givenUp.After(m.cluster.Now()) }

// Usable reports whether the machine has power and a network.
func (m *Machine) Usable() bool { return m.Juju.IsOn() && !m.isolated }

func (w *watch) grant(why Excuse, job, node string, now, from time.Time) {
	w.excusedRuns = append(w.excusedRuns, excusedRun{why: why, job: wholeJob(job), node: node, from: from, granted: now})
}

// Isolate cuts the machine off from the network, or connects it again, which ends that excuse.
func (m *Machine) Isolate(isolated bool) {
	if isolated {
		m.Excuse(Isolated)
	}
	m.isolated = isolated
	m.Slurm.Isolate(isolated)
	if isolated {
		return
	}
	for i := range m.cluster.watch.excusedRuns {
		run := &m.cluster.watch.excusedRuns[i]
		if run.why == Isolated && run.node == m.node && run.until.IsZero() {
			run.until = m.cluster.Now().Add(reconnectGrace)
		}
	}
}

// ExpectTimeout tells the checker that a unit with a drain-timeout is being removed. Each job on the unit's node is
// excused once the timeout has run out.
func (c *Cluster) ExpectTimeout(unit string, timeout time.Duration) {
	m := c.Machine(unit)
	m.timedUnit = c.Model.Unit(unit)
	m.deadline = c.Now().Add(timeout)
	m.excuseFrom(TimedOut, m.deadline)
}

// ForceRemoveUnit is juju remove-unit --force. If Juju then destroys the machine, its jobs are excused.
func (c *Cluster) ForceRemoveUnit(unit string) {
	c.Machine(unit).forcedUnit = c.Model.Unit(unit)
	c.Model.ForceRemoveUnit(unit)
}

// ForceUnrelate is juju remove-relation --force. Until a unit has joined another relation, Juju 4 can
// destroy its machine without running a hook, which excuses the jobs there.
func (c *Cluster) ForceUnrelate(app string) {
	for _, unit := range c.Model.Units(app) {
		if c.spec.Juju.Juju != jujutest.Juju3 {
			c.Machine(unit.Name()).forcedOut = unit
		}
	}
	c.Model.ForceRemoveRelation(ControllerApp, app)
}

func (c *Cluster) noteJoining(op jujutest.Operation) {
	if op.Index == 1 && op.Hook == "install" && !c.Machine(op.Unit).hasDyingUnit() {
		c.Machine(op.Unit).givenUp = time.Time{}
	}
	if op.Index == 1 && op.Hook == "slurmctld-relation-created" && c.Model.Relation(ControllerApp, path.Dir(op.Unit)) != nil {
		c.Machine(op.Unit).forcedOut = nil
	}
}

func (m *Machine) hasDyingUnit() bool {
	return slices.ContainsFunc(m.cluster.watch.units, func(name string) bool {
		unit := m.cluster.Model.Unit(name)
		return unit.Machine() == m.Juju && unit.Life() == jujutest.Dying
	})
}

// excuseIfForced is called as the machine goes off.
func (m *Machine) excuseIfForced() {
	for _, unit := range []*jujutest.Unit{m.forcedUnit, m.forcedOut} {
		if unit != nil && unit.Life() == jujutest.Gone && !m.cluster.spec.Juju.KeepMachines {
			m.Excuse(Forced)
		}
	}
}

// beginRun ends the excuses of a job's earlier run.
func (c *Cluster) beginRun(event slurmtest.Event) {
	w := &c.watch
	job := wholeJob(event.Subject)
	w.excusedRuns = slices.DeleteFunc(w.excusedRuns, func(run excusedRun) bool { return run.job == job && run.granted.Before(event.Time) })
	for _, m := range c.all {
		if m.timedUnit != nil && m.timedUnit.Life() != jujutest.Gone && slices.Contains(event.Where, m.node) {
			w.grant(TimedOut, job, m.node, event.Time, m.deadline)
		}
	}
}

// excuses reports whether a job may be lost in this way now.
func (w *watch) excuses(event slurmtest.Event) bool {
	if event.Cause != slurmtest.NodeFailed && event.Cause != slurmtest.NodeSetDown && event.Cause != slurmtest.ProcessLost {
		return false
	}
	why := w.excuseFor(event.Subject, event.Where, event.Time)
	if why != "" {
		w.excused[why]++
	}
	return why != ""
}

// excuseFor returns why a job may lose one of these nodes, or "".
func (w *watch) excuseFor(job string, nodes []string, at time.Time) Excuse {
	for _, run := range w.excusedRuns {
		inForce := !at.Before(run.from) && (run.until.IsZero() || !at.After(run.until))
		if inForce && run.job == wholeJob(job) && slices.Contains(nodes, run.node) {
			return run.why
		}
	}
	return ""
}

// ExcuseEndedJobs allows the loss of each job whose processes on the machine have exited before Slurm knows of it.
func (m *Machine) ExcuseEndedJobs() {
	c := m.cluster
	for _, job := range c.Slurm.Jobs() {
		if slices.Contains(m.Slurm.Steps(), slurmtest.Step{Job: job.Number, Exited: true}) {
			c.watch.grant(Unreported, job.ID, m.node, c.Now(), c.Now())
		}
	}
}

// UnexcusedJobs lists the jobs that have processes on the machine, and no excuse to lose it.
func (m *Machine) UnexcusedJobs() (ids []string) {
	c := m.cluster
	for _, job := range c.Slurm.Jobs() {
		allocated, _ := hostlist.Contains(job.Nodes, m.node)
		runs := allocated && job.State.Alive() && slices.Contains(m.Slurm.Steps(), slurmtest.Step{Job: job.Number})
		if runs && c.watch.excuseFor(job.ID, []string{m.node}, c.Now()) == "" {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// Excused counts the losses of jobs that each excuse has covered.
func (c *Cluster) Excused() map[Excuse]int { return maps.Clone(c.watch.excused) }

// Tolerate allows every loss of a job that has the given cause. Use it only in a test of that loss.
func (c *Cluster) Tolerate(cause slurmtest.Cause) {
	c.watch.tolerated = append(c.watch.tolerated, cause)
}
