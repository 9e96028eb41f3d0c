package slurmtest

import (
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// schedule starts every job that can start, and notes why the others wait.
func (c *Cluster) schedule() {
	if c.stalled {
		return
	}
	if !c.retryAt.IsZero() && c.due(c.retryAt) {
		c.retryAt = time.Time{}
		for _, j := range c.jobs {
			j.reconsider()
		}
	}
	// Tasks that split off are appended, and have started already.
	for _, j := range c.jobs {
		for more := j.together()[0] == j; more; {
			more = c.start(j)
		}
	}
}

// reconsider lifts BadConstraints, and no other hold.
func (j *job) reconsider() {
	if j.held == slurm.ReasonBadConstraints {
		j.held = ""
	}
}

// start starts a job, or one task of an array, and reports whether it did.
func (c *Cluster) start(leader *job) bool {
	if leader.state != slurm.Pending {
		return false
	}
	components := leader.together()
	var taken []*node
	var places []*partition
	for _, j := range components {
		if j.state != slurm.Pending || j.held != "" || len(j.completing) > 0 || !c.due(j.eligibleAt) {
			return false
		}
		if reason := c.barrier(j); reason != "" {
			j.reason = reason
			return false
		}
		p, nodes := c.place(j, taken)
		if p == nil {
			return false
		}
		taken = append(taken, nodes...)
		places = append(places, p)
	}
	if leader.Batch && c.lacks(c.scriptDir(leader.scriptOwner())) {
		// Real slurmctld exits here. Once it can start again, it fails the job only if the script is still missing.
		if !c.lacks(c.config.stateDir() + "/job_state") {
			for _, j := range components {
				c.failWithoutScript(j)
			}
		}
		return false
	}
	for i, j := range components {
		c.launch(c.splitTask(j, 0), places[i], slices.Clone(taken[:j.NodeCount]))
		taken = taken[j.NodeCount:]
	}
	return true
}

// splitTask gives one of an array's waiting tasks a record of its own. The last keeps the array's.
func (c *Cluster) splitTask(j *job, at int) *job {
	if len(j.tasks) < 2 {
		return j
	}
	task := *j
	task.number = c.takeID()
	task.tasks = []int{j.tasks[at]}
	j.tasks = slices.Delete(j.tasks, at, at+1)
	c.addJob(&task)
	return &task
}

func (c *Cluster) launch(j *job, p *partition, nodes []*node) {
	j.state = slurm.Running
	j.reason = "None"
	j.partition = p.name
	j.nodes = nodes
	j.exitAt = time.Time{}
	j.startedAt = c.now
	j.staleBy = ""
	c.saves.jobsDue = true
	c.beginUsage(j)
	if j.runTime() > 0 {
		j.exitAt = c.now.Add(j.runTime())
		c.due(j.exitAt)
	}
	for _, n := range nodes {
		m := c.machineOf(n)
		// A script runs on its job's first node. The others have no process until it calls srun.
		if len(j.machines) == 0 {
			m.steps[j.number] = j.exitAt
		}
		j.machines = append(j.machines, m)
		n.jobs = append(n.jobs, j)
		n.shownReason = ""
	}
	c.emit(Started, j.id(), "", namesOf(nodes)...)
}

// place finds nodes for a job in the first of its partitions that has them free.
func (c *Cluster) place(j *job, taken []*node) (*partition, []*node) {
	fits := false
	tooFew := false
	stranded := false
	j.reason = "Resources"
	for _, name := range j.Asked {
		p := c.partition(name)
		switch {
		case p == nil || len(j.pick(p, func(*node) bool { return true })) < j.NodeCount:
			tooFew = true
			j.reason = "PartitionConfig"
		case j.stranded:
			stranded = true
		case len(j.pick(p, j.fitsOn)) < j.NodeCount:
		case !p.starts():
			fits = true
			j.reason = "PartitionDown"
		default:
			fits = true
			j.memoryPerCPU = p.memoryPerCPU
			free := func(n *node) bool { return !slices.Contains(taken, n) && c.hasRoom(n, j) }
			if nodes := j.pick(p, free); len(nodes) == j.NodeCount {
				return p, nodes
			}
		}
	}
	if stranded || !fits && !tooFew {
		j.held = slurm.ReasonBadConstraints
	}
	return nil, nil
}

// pick returns up to as many suitable nodes as the job needs, and none if a required one is not among them.
func (j *job) pick(p *partition, suits func(*node) bool) (nodes []*node) {
	for _, name := range j.Required {
		at := slices.IndexFunc(p.nodes, func(n *node) bool { return n.name == name })
		if at < 0 || !suits(p.nodes[at]) {
			return nil
		}
		nodes = append(nodes, p.nodes[at])
	}
	for _, n := range p.nodes {
		if len(nodes) >= j.NodeCount {
			break
		}
		if !slices.Contains(j.Required, n.name) && suits(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (j *job) fitsOn(n *node) bool { return j.CPUs <= n.cpus && j.Memory <= n.memory-n.reserve }

func (c *Cluster) hasRoom(n *node, j *job) bool {
	if !n.takesJobs() || c.reserved(n) {
		return false
	}
	if cpus, memory := n.used(); cpus+j.cpusOn(n) > n.cpus || memory+j.memoryOn(n) > n.memory-n.reserve {
		return false
	}
	// A launch is how slurmctld first learns of some dead nodes.
	n.notResponding = c.machineOf(n) == nil
	return !n.notResponding
}
