package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// submit is sbatch, and salloc --no-shell. It reads long options, with ":" between components.
func (c *Cluster) submit(call *call) host.Output {
	var components []*job
	for args := call.Args; len(args) > 0; {
		end := slices.Index(args, ":")
		if end < 0 {
			end = len(args)
		}
		j, complaint := c.newJob(call, args[:end])
		if complaint != "" {
			return refused(call.Name + ": error: Batch job submission failed: " + complaint)
		}
		components = append(components, j)
		args = args[min(end+1, len(args)):]
	}
	if len(components) == 0 {
		return call.unsupported()
	}
	for _, j := range components {
		j.number = c.takeID()
		if len(components) > 1 {
			j.components = components
		} else if j.tasks != nil {
			j.array = j.number
		}
	}
	if components[0].Batch {
		err := c.writeScript(components[0].number, optionOf(call.Args, "--wrap"))
		if err != nil {
			return refused("sbatch: error: Batch job submission failed: I/O error writing script/environment to file")
		}
	}
	for _, j := range components {
		c.addJob(j)
	}
	switch id := components[0].number; {
	case call.Name == "salloc":
		return host.Output{Stderr: fmt.Appendf(nil, "salloc: Granted job allocation %d\n", id)}
	case call.has("--parsable"):
		return printed(fmt.Sprintln(id))
	default:
		return printed(fmt.Sprintln("Submitted batch job", id))
	}
}

func (c *Cluster) newJob(call *call, args []string) (j *job, complaint string) {
	batch := call.Name == "sbatch"
	j = &job{state: slurm.Pending, reason: "None", request: request{User: rootUser, NodeCount: 1, CPUs: 1, Batch: batch, Requeue: true}}
	c.submissions++
	j.Submission = c.submissions
	if batch {
		j.Length = scriptLength(optionOf(call.Args, "--wrap"))
	}
	// The components of a job have one owner, and share what the first has asked of accounting.
	for _, name := range []string{"--uid", "--account", "--qos", "--time"} {
		if value := optionOf(call.Args, name); value != "" {
			args = append([]string{name + "=" + value}, args...)
		}
	}
	for _, arg := range args {
		if err := j.setOption(arg); err != nil {
			return nil, fmt.Sprintf("the simulated %s cannot use %s: %v", call.Name, arg, err)
		}
	}
	j.NodeCount = max(j.NodeCount, len(j.Required))
	j.Asked, complaint = c.openPartitions(optionOf(args, "--partition"))
	if complaint != "" {
		return nil, complaint
	}
	j.TimeLimit = cmp.Or(j.TimeLimit, c.partition(j.Asked[0]).defaultTime)
	complaint = c.admit(j)
	if complaint != "" {
		return nil, complaint
	}
	return j, c.checkFit(j)
}

func scriptLength(script string) time.Duration {
	argument := strings.TrimPrefix(script, "sleep ")
	if argument == "infinity" {
		return 0
	}
	seconds, _ := strconv.Atoi(argument)
	return time.Duration(max(seconds, 1)) * time.Second
}

func (j *job) setOption(arg string) (err error) {
	switch name, value, _ := strings.Cut(arg, "="); name {
	case "--nodelist":
		j.Required, err = hostlist.Expand(value)
	case "--nodes":
		j.NodeCount, err = strconv.Atoi(value)
	case "--cpus-per-task":
		j.CPUs, err = strconv.Atoi(value)
	case "--mem":
		j.Memory, err = strconv.ParseInt(value, 10, 64)
	case "--exclusive":
		j.Exclusive = true
	case "--no-requeue":
		j.Requeue = false
	case "--hold":
		j.held = slurm.ReasonHeldByUser
	case "--uid":
		j.User = value
	case "--account":
		j.Account = value
	case "--qos":
		j.QOS = value
	case "--time":
		var seconds int64
		seconds, err = slurmdb.ParseSeconds(value)
		j.TimeLimit = time.Duration(seconds) * time.Second
	case "--array":
		var first, last int
		_, err = fmt.Sscanf(value, "%d-%d", &first, &last)
		for task := first; task <= last; task++ {
			j.tasks = append(j.tasks, task)
		}
	case "--partition", "--wrap", "--parsable", "--no-shell", "--job-name", "--comment", "--output":
	default:
		err = strconv.ErrSyntax
	}
	return err
}

// openPartitions resolves a job's list of partitions, less those that are closed.
func (c *Cluster) openPartitions(list string) (names []string, complaint string) {
	if list == "" {
		at := slices.IndexFunc(c.partitions, func(p *partition) bool { return p.isDefault })
		if at < 0 {
			return nil, "No partition specified or system default partition"
		}
		list = c.partitions[at].name
	}
	for name := range strings.SplitSeq(list, ",") {
		switch p := c.partition(name); {
		case p == nil:
			return nil, invalidPartition
		case p.accepts() && !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, closedPartition
	}
	return names, ""
}

// checkFit refuses a job that no node of its partitions could run, whatever their state, and keeps a
// record of the refusal. A job that is held is not checked.
func (c *Cluster) checkFit(j *job) (complaint string) {
	if slices.ContainsFunc(j.Required, func(name string) bool { return c.nodeByName[name] == nil }) {
		return invalidNode
	}
	for _, name := range j.Asked {
		p := c.partition(name)
		waitsForNodes := len(p.nodes)+len(j.Required) == 0 && c.options.Version.TakesJobsForEmptyPartitions()
		if j.held != "" || len(j.pick(p, j.fitsOn)) > 0 || waitsForNodes {
			return ""
		}
	}
	j.number = c.takeID()
	j.tasks = nil
	j.reason = slurm.ReasonBadConstraints
	if j.Batch {
		// Slurm has stored the script by now, so the record can be requeued.
		_ = c.writeScript(j.number, "")
	}
	c.stop(j, slurm.Failed)
	c.jobs = append(c.jobs, j)
	return "Requested node configuration is not available"
}

// nextFreeID is NEXT_JOB_ID. It wraps at MaxJobId, and passes over ids that have a record.
func (c *Cluster) nextFreeID() uint32 {
	for id := c.nextID; ; id++ {
		if id < c.config.firstJobID || id >= c.config.maxJobID {
			id = c.config.firstJobID
		}
		if id > c.highestID || !slices.ContainsFunc(c.jobs, func(j *job) bool { return j.number == id }) {
			return id
		}
	}
}

func (c *Cluster) takeID() uint32 {
	id := c.nextFreeID()
	c.nextID = id + 1
	c.highestID = max(c.highestID, id)
	return id
}

// addJob makes a record that its owner can see.
func (c *Cluster) addJob(j *job) {
	c.jobs = append(c.jobs, j)
	c.saves.jobsDue = true
	if c.givenIDs[j.number] {
		c.emit(Reissued, strconv.Itoa(int(j.number)), c.lastLoss)
	}
	c.givenIDs[j.number] = true
}
