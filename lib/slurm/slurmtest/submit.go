package slurmtest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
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
		components, args = append(components, j), args[min(end+1, len(args)):]
	}
	if len(components) == 0 {
		return call.unsupported()
	}
	for _, j := range components {
		c.lastJob++
		j.number = c.lastJob
		if len(components) > 1 {
			j.components = components
		} else if j.tasks != nil {
			j.array = j.number
		}
	}
	c.jobs = append(c.jobs, components...)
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
	j = &job{state: slurm.Pending, reason: "None", request: request{user: rootUser, nodeCount: 1, cpus: 1, batch: batch, requeue: true}}
	if batch {
		j.length = scriptLength(optionOf(call.Args, "--wrap"))
	}
	for _, arg := range args {
		if err := j.setOption(arg); err != nil {
			return nil, fmt.Sprintf("the simulated %s cannot use %s: %v", call.Name, arg, err)
		}
	}
	j.nodeCount = max(j.nodeCount, len(j.required))
	if j.asked, complaint = c.openPartitions(optionOf(args, "--partition")); complaint != "" {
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
		j.required, err = hostlist.Expand(value)
	case "--nodes":
		j.nodeCount, err = strconv.Atoi(value)
	case "--cpus-per-task":
		j.cpus, err = strconv.Atoi(value)
	case "--mem":
		j.memory, err = strconv.ParseInt(value, 10, 64)
	case "--exclusive":
		j.exclusive = true
	case "--no-requeue":
		j.requeue = false
	case "--hold":
		j.held = slurm.ReasonHeldByUser
	case "--uid":
		j.user = value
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
	if slices.ContainsFunc(j.required, func(name string) bool { return c.nodeByName[name] == nil }) {
		return invalidNode
	}
	for _, name := range j.asked {
		p := c.partition(name)
		if j.held != "" || len(j.pick(p, j.fitsOn)) > 0 || len(p.nodes)+len(j.required) == 0 && c.since(26, 5) {
			return ""
		}
	}
	c.lastJob++
	j.number, j.tasks, j.reason = c.lastJob, nil, slurm.ReasonBadConstraints
	c.stop(j, slurm.Failed)
	c.jobs = append(c.jobs, j)
	return "Requested node configuration is not available"
}
