package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// epilog is how long a job is COMPLETING on a node that answers.
const epilog = time.Second

const timeout slurm.JobState = "TIMEOUT"

// request is what a job asks for. It is saved as it is.
type request struct {
	// Submission tells two jobs apart that have had the same id.
	Submission      int64
	User            string
	Asked, Required []string
	NodeCount, CPUs int
	// Memory is in MiB for each node. Without it the partition's default serves, or else all that there is.
	Memory                    int64
	Exclusive, Batch, Requeue bool
	// Length is 0 for a job that never ends.
	Length time.Duration
	// TimeLimit is 0 for none. Account stays empty if the job named none, and its user had no association.
	TimeLimit    time.Duration `json:",omitzero"`
	Account, QOS string        `json:",omitzero"`
}

// runTime is how long a job runs, or 0 for ever.
func (r *request) runTime() time.Duration {
	if r.Length == 0 || r.TimeLimit > 0 && r.TimeLimit < r.Length {
		return r.TimeLimit
	}
	return r.Length
}

type job struct {
	request
	number uint32
	// array is the id of the job's array, whose own record holds every task that has not started.
	array uint32
	tasks []int
	// components lists a heterogeneous job, its leader first.
	components []*job

	state  slurm.JobState
	reason string
	// held is the reason for which the job has priority 0, if it has.
	held     string
	stranded bool
	restarts int
	// memoryPerCPU is the default of the partition that the job was last tried in.
	memoryPerCPU int64
	// partition, nodes and machines are set from its start until it is requeued.
	partition  string
	nodes      []*node
	machines   []*Machine
	completing []*node

	// association is the id of the one that the job is charged to, or 0. It has been charged until chargedAt.
	association int
	chargedAt   time.Time
	// recordedAt is when the database knows of the job's association. It is zero if the job was submitted without one.
	recordedAt time.Time

	// staleBy is set if the record comes from a file that had missed changes, so its process may have gone.
	staleBy Cause

	eligibleAt, startedAt, stoppedAt time.Time
	// exitAt is when the script exits, or zero; left is what remains of a suspended job.
	exitAt time.Time
	left   time.Duration
}

func (j *job) id() string {
	switch {
	case j.components != nil:
		return fmt.Sprintf("%d+%d", j.components[0].number, slices.Index(j.components, j))
	case j.array != 0:
		return hostlist.Compress(j.taskNames())
	}
	return strconv.Itoa(int(j.number))
}

// taskNames gives the id of each task that the record holds.
func (j *job) taskNames() (names []string) {
	for _, task := range j.tasks {
		names = append(names, fmt.Sprintf("%d_%d", j.array, task))
	}
	return names
}

func (j *job) live() bool     { return j.state == slurm.Running || j.state == slurm.Suspended }
func (j *job) finished() bool { return j.state != slurm.Pending && !j.live() }

// shownPartitions hides the others of a job that has started in one.
func (j *job) shownPartitions() []string {
	if j.partition != "" {
		return []string{j.partition}
	}
	return j.Asked
}

// shownNodes narrows, while a job is completing, to the nodes that have yet to clear it away.
func (j *job) shownNodes() []*node {
	if len(j.completing) > 0 {
		return j.completing
	}
	return j.nodes
}

// together returns the records that start and stop as one.
func (j *job) together() []*job {
	if j.components != nil {
		return j.components
	}
	return []*job{j}
}

func (j *job) cpusOn(n *node) int {
	if j.Exclusive {
		return n.cpus
	}
	return j.CPUs
}

func (j *job) memoryOn(n *node) int64 {
	return cmp.Or(j.Memory, j.memoryPerCPU*int64(j.CPUs), n.memory-n.reserve)
}

// find returns the records that an id addresses: 7 is a whole array, and 7_2 the record with that task.
func (c *Cluster) find(id string) []*job {
	family, task, _ := strings.Cut(id, "_")
	index, notOne := strconv.Atoi(task)
	return slices.DeleteFunc(slices.Clone(c.jobs), func(j *job) bool {
		whole := strconv.Itoa(int(j.number)) == id || strconv.Itoa(int(j.array)) == id
		holds := notOne == nil && strconv.Itoa(int(j.array)) == family && slices.Contains(j.tasks, index)
		return !whole && !holds && j.id() != id
	})
}

// Finish makes the script of each running record of a job exit now, and with it any processes of the
// job that slurmctld has lost track of.
func (c *Cluster) Finish(id string) {
	c.change(func() {
		number, _ := strconv.ParseUint(id, 10, 32)
		for _, m := range c.machines {
			if _, runs := m.steps[uint32(number)]; runs {
				m.steps[uint32(number)] = c.now
			}
		}
		for _, found := range c.find(id) {
			for _, j := range found.together() {
				if j.state == slurm.Running {
					j.setExit(c.now)
				}
			}
		}
	})
}

func (j *job) setExit(at time.Time) {
	j.exitAt = at
	for _, m := range j.machines {
		if _, alive := m.steps[j.number]; alive {
			m.steps[j.number] = at
		}
	}
}

// progress ends a job whose script has exited, once its first node can say so. Every component ends with its leader.
func (c *Cluster) progress(j *job) {
	if j.state == slurm.Running && !j.exitAt.IsZero() && c.due(j.exitAt) {
		if _, ran := j.machines[0].steps[j.number]; ran && c.machineOf(j.nodes[0]) != nil {
			c.complete(j)
		}
	}
	if j.state == slurm.Running && (j.together()[0].state == slurm.Completed || j.together()[0].state == timeout) {
		c.complete(j)
	}
	c.clearAway(j)
}

func (c *Cluster) complete(j *job) {
	c.log("_job_complete: JobId=" + j.id() + " done")
	if j.TimeLimit > 0 && j.TimeLimit != j.Length && c.now.Sub(j.startedAt) >= j.TimeLimit {
		c.stop(j, timeout)
	} else {
		c.stop(j, slurm.Completed)
	}
}

func (c *Cluster) clearAway(j *job) {
	j.completing = slices.DeleteFunc(j.completing, func(n *node) bool {
		answers := c.machineOf(n) != nil
		if !n.down && (!answers || !c.due(j.stoppedAt.Add(epilog))) {
			n.notResponding = n.notResponding || !answers
			return false
		}
		n.completing--
		return true
	})
}

// stop takes a job off its nodes. Its processes survive on those that do not answer.
func (c *Cluster) stop(j *job, state slurm.JobState) {
	if j.live() {
		c.endUsage(j)
		for _, n := range j.nodes {
			n.jobs = slices.DeleteFunc(n.jobs, func(other *job) bool { return other == j })
			n.completing++
			if m := c.machineOf(n); m != nil {
				delete(m.steps, j.number)
			}
		}
		j.completing = slices.Clone(j.nodes)
		j.reason = "None"
	}
	j.state = state
	j.stoppedAt = c.now
	c.saves.jobsDue = true
}

func (c *Cluster) kill(j *job, state slurm.JobState, cause Cause, where ...string) {
	c.stop(j, state)
	c.emit(Killed, j.id(), cause, where...)
}

func (c *Cluster) requeue(j *job, cause Cause, where ...string) {
	c.stop(j, slurm.Pending)
	j.partition = ""
	j.nodes = nil
	j.machines = nil
	j.reason = "BeginTime"
	j.eligibleAt = c.now.Add(c.config.requeueDelay)
	j.restarts++
	if cause == NodeSetDown || cause == NodeFailed {
		c.log(fmt.Sprintf("requeue job JobId=%d due to failure of node %s", j.number, strings.Join(where, ",")))
	}
	j.stranded = c.options.StrandRequeuedJobs && cause != Requested
	c.emit(Requeued, j.id(), cause, where...)
}

// evict requeues the jobs on a node, and kills those that do not allow it.
func (c *Cluster) evict(n *node, cause Cause) {
	for _, victim := range slices.Clone(n.jobs) {
		if m := c.machineOf(n); cause == NodeSetDown && m != nil && victim.live() && victim.lacksProcess(n, m) {
			c.evictJob(victim, cmp.Or(victim.staleBy, ProcessLost), n)
		} else {
			c.evictJob(victim, cause, n)
		}
	}
}

func (c *Cluster) evictJob(victim *job, cause Cause, n *node) {
	whole := !slices.ContainsFunc(victim.together(), (*job).finished)
	for _, j := range victim.together() {
		switch {
		case !j.live():
		case j.Batch && j.Requeue && whole:
			c.requeue(j, cause, n.name)
		default:
			c.kill(j, slurm.NodeFail, cause, n.name)
		}
	}
}

// purge forgets the records that are older than MinJobAge, at the sweep after that.
func (c *Cluster) purge() {
	sweeps := c.purgeTimer()
	expired := func(j *job) bool {
		return j.finished() && len(j.completing) == 0 && c.due(sweeps.next(j.stoppedAt.Add(c.config.minJobAge+1)))
	}
	if !slices.ContainsFunc(c.jobs, expired) {
		return
	}
	// An array's own record waits for its tasks, and a component for the others.
	pinned := map[uint32]bool{}
	for _, j := range c.jobs {
		if !expired(j) {
			pinned[j.array] = true
			for _, component := range j.together() {
				pinned[component.number] = true
			}
		}
	}
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool {
		if !pinned[j.number] {
			c.removeScript(j.number)
		}
		return !pinned[j.number]
	})
}
