package slurmtest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	alreadyFinished = "Job has already finished"
	notPending      = "Job is no longer pending execution"
	notSupported    = "Requested operation is presently disabled"
)

// eachJob applies a change, which returns Slurm's complaint if it has one, to the records of a list
// such as 3,7_[1-4]. It goes on after an id that fails.
func (c *Cluster) eachJob(list string, change func(*job) (complaint string)) (out host.Output) {
	ids, err := hostlist.Expand(list)
	if err != nil {
		ids = []string{list}
	}
	complain := func(complaint, id string) {
		out = refused(string(out.Stderr) + complaint + " for job " + id)
	}
	changed := map[*job]bool{}
	for _, id := range ids {
		c.splitIfPart(id, ids)
		jobs := c.find(id)
		if len(jobs) == 0 {
			complain(invalidJob, id)
		}
		for _, j := range jobs {
			if changed[j] {
				continue
			}
			changed[j] = true
			if complaint := change(j); complaint != "" {
				complain(complaint, id)
			}
		}
	}
	return out
}

// splitIfPart gives a waiting task a record of its own, unless the list names every task that shares its record.
func (c *Cluster) splitIfPart(id string, list []string) {
	for _, j := range c.find(id) {
		names := j.taskNames()
		unnamed := func(name string) bool { return !slices.Contains(list, name) }
		if at := slices.Index(names, id); at >= 0 && slices.ContainsFunc(names, unnamed) {
			c.splitTask(j, at)
		}
	}
}

func (c *Cluster) updateJob(j *job, settings map[string]string) (complaint string) {
	if j.finished() {
		return alreadyFinished
	}
	if list, given := settings["partition"]; given {
		if j.state != slurm.Pending {
			return notPending
		}
		asked, complaint := c.openPartitions(list)
		if complaint != "" {
			return complaint
		}
		j.Asked = asked
	}
	if count, given := settings["numnodes"]; given {
		least, _, _ := strings.Cut(count, "-")
		n, err := strconv.Atoi(least)
		if err != nil || n < 1 || j.state != slurm.Pending {
			return notSupported
		}
		j.NodeCount = max(n, len(j.Required))
		j.stranded = false
	}
	if limit, given := settings["timelimit"]; given {
		if j.state != slurm.Pending || j.setOption("--time="+limit) != nil {
			return notSupported
		}
	}
	if requeue, given := settings["requeue"]; given {
		j.Requeue = requeue == "1"
	}
	j.reconsider()
	return ""
}

func (c *Cluster) controlJob(j *job, verb string) (complaint string) {
	switch {
	case verb == "requeue":
		return c.requeueOnRequest(j)
	case j.finished():
		return alreadyFinished
	case verb == "hold":
		j.held = slurm.ReasonHeldByAdmin
	case verb == "uhold":
		j.held = slurm.ReasonHeldByUser
	case verb == "release":
		j.held = ""
	case j.together()[0] != j:
		return notWholeJob
	case verb == "suspend" && j.state == slurm.Running:
		c.suspend(j)
	case verb == "resume" && j.state == slurm.Suspended:
		c.resume(j)
	default:
		return notSupported
	}
	return ""
}

const notWholeJob = "Operation not permitted on individual component of heterogeneous job"

func (c *Cluster) suspend(leader *job) {
	for _, j := range leader.together() {
		if j.state == slurm.Running {
			j.state = slurm.Suspended
			j.left = max(j.exitAt.Sub(c.now), time.Second)
			j.setExit(time.Time{})
		}
	}
}

func (c *Cluster) resume(leader *job) {
	for _, j := range leader.together() {
		if j.state != slurm.Suspended {
			continue
		}
		j.state = slurm.Running
		if j.runTime() > 0 {
			j.setExit(c.now.Add(j.left))
		}
	}
}

// requeueOnRequest also revives a finished record, even in a partition that is closed.
func (c *Cluster) requeueOnRequest(j *job) (complaint string) {
	switch {
	case !j.Batch:
		return "Only batch jobs are accepted or processed"
	case j.state == slurm.Pending:
		return "Job is pending execution"
	case !j.Requeue, j.together()[0] != j,
		slices.ContainsFunc(j.Asked, func(name string) bool { return c.partition(name) == nil }),
		slices.ContainsFunc(j.Required, func(name string) bool { return c.nodeByName[name] == nil }):
		return notSupported
	}
	for _, component := range j.together() {
		c.requeue(component, Requested)
	}
	return ""
}

// cancel takes a heterogeneous job's own id for all of it, and refuses a pending component alone.
func (c *Cluster) cancel(id string) host.Output {
	for _, found := range c.find(id) {
		jobs := found.together()
		if found.components != nil && id != strconv.Itoa(int(jobs[0].number)) {
			jobs = []*job{found}
			if found.state == slurm.Pending {
				return refused("scancel: error: Kill job error on job id " + id + ": " + notWholeJob)
			}
		}
		for _, j := range jobs {
			if !j.finished() {
				c.kill(j, slurm.Cancelled, Requested)
			}
		}
	}
	return host.Output{}
}
