package slurm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Jobs returns every job record, finished ones included, in no set order. The tasks of an array
// that have no record of their own yet come as one job, such as 7_[3-9].
func (c *Client) Jobs(ctx context.Context) ([]Job, error) {
	jobs, err := c.squeue(ctx)
	return jobs, cannot("list jobs", err)
}

// JobsOn returns the records of the jobs that hold the node or ended on it. It leaves out pending
// jobs, even those that require the node. An unknown node gives [ErrNoSuchNode].
func (c *Client) JobsOn(ctx context.Context, node string) ([]Job, error) {
	var jobs []Job
	err := checkName("node", node)
	if err == nil {
		jobs, err = c.squeue(ctx, "--nodelist="+node)
	}
	return jobs, cannot("list the jobs on "+node, err)
}

// The columns that the client asks squeue for.
const (
	columnID = iota
	columnNumber
	columnUser
	columnState
	columnReason
	columnPriority
	columnPartitions
	columnNodes
	columnRequiredNodes
	columnMinNodes
	columnMaxNodes
	columnRestarts
	columnBatch
	columnRequeue
	columnEndTime
	columnBatchHost
	columnCount
)

var columnNames = [columnCount]string{
	"JobArrayID", "JobID", "UserName", "State", "Reason", "PriorityLong", "Partition", "NodeList", "ReqNodes",
	"NumNodes", "MaxNodes", "RestartCnt", "BatchFlag", "Requeue", "EndTime", "BatchHost",
}

// squeue reads text: scontrol's JSON takes gigabytes at 50,000 jobs, and is empty when slurmctld is down.
func (c *Client) squeue(ctx context.Context, filters ...string) ([]Job, error) {
	mark := newMark()

	// Without --array, squeue merges separate records of an array and shows the fields of only one.
	// The header stays, as proof that an empty list is squeue's answer.
	args := append([]string{"--all", "--states=all", "--array", formatOption(columnNames[:], mark)}, filters...)
	out, err := c.request(ctx, requestTimeout, "squeue", args...)
	if err != nil {
		return nil, err
	}
	return parseJobs(string(out.Stdout), mark)
}

// formatOption has squeue end each column with mark, and cut none short.
func formatOption(columns []string, mark string) string {
	return "--Format=" + strings.Join(columns, ":"+mark+",") + ":" + mark
}

type row [columnCount]string

// read fills the row from the start of text, and returns the rest.
func (r *row) read(text, mark string) (rest string, ok bool) {
	for i := range r {
		r[i], text, ok = strings.Cut(text, mark)
		if !ok {
			return "", false
		}
	}
	return strings.CutPrefix(text, "\n")
}

func parseJobs(text, mark string) ([]Job, error) {
	var r row
	rest, ok := r.read(text, mark)
	if !ok || r[columnID] != "JOBID" {
		return nil, badOutput("not a list of jobs", text)
	}
	jobs := make([]Job, 0, strings.Count(rest, mark+"\n"))
	lists := nameLists{}
	// tasks holds the array indexes of the last job, whose record squeue prints once for each.
	var tasks []uint32
	for rest != "" {
		text = rest
		rest, ok = r.read(text, mark)
		if !ok {
			return nil, badOutput("incomplete job", text)
		}
		job, task, err := r.job(lists)
		if err != nil {
			return nil, badOutput("bad job: "+err.Error(), r[columnID])
		}
		if len(jobs) == 0 || jobs[len(jobs)-1].Number != job.Number {
			foldTasks(jobs, tasks)
			jobs = append(jobs, job)
			tasks = tasks[:0]
		}
		tasks = append(tasks, task)
	}
	foldTasks(jobs, tasks)
	return jobs, nil
}

// job parses the row. It also returns the array index, if the row has one.
func (r *row) job(lists nameLists) (job Job, task uint32, err error) {
	number := func(text string) uint32 {
		n, problem := strconv.ParseUint(text, 10, 32)
		if problem != nil {
			err = problem
		}
		return uint32(n)
	}
	job = Job{
		ID: r[columnID], Number: number(r[columnNumber]), User: r[columnUser],
		State: JobState(r[columnState]), Reason: r[columnReason], Priority: number(r[columnPriority]),
		Partitions: lists.split(r[columnPartitions]),
		Nodes:      unlessNull(r[columnNodes]), RequiredNodes: unlessNull(r[columnRequiredNodes]),
		NodeCount: r[columnMinNodes], Restarts: int(number(r[columnRestarts])),
		Batch: number(r[columnBatch]) != 0, Requeue: number(r[columnRequeue]) != 0,
	}
	least := r[columnMinNodes]
	most := r[columnMaxNodes]
	if most != least && most != "0" && !strings.Contains(least, "-") {
		job.NodeCount += "-" + most
	}
	if job.Batch && job.State.Stage() != StageQueued && r[columnBatchHost] != "n/a" {
		job.BatchHost = r[columnBatchHost]
	}
	job.Family = job.Number
	array, index, inArray := strings.Cut(job.ID, "_")
	leader, _, heterogeneous := strings.Cut(job.ID, "+")
	switch {
	case inArray:
		job.Family = number(array)
		// The record of an array whose tasks were all cancelled can show no index.
		if n, problem := strconv.ParseUint(index, 10, 32); problem == nil {
			task = uint32(n)
		}
	case heterogeneous:
		job.HetLeader = number(leader)
	default:
		// This only checks that the id is a number.
		number(job.ID)
	}
	if err == nil && job.State == "" {
		err = errors.New("no state")
	}
	if err == nil {
		job.EndTime, err = parseTime(r[columnEndTime])
	}
	return job, task, err
}

// foldTasks names the last job after all of its tasks, as in 7_[1-3,9].
func foldTasks(jobs []Job, tasks []uint32) {
	if len(tasks) < 2 {
		return
	}
	job := &jobs[len(jobs)-1]
	var ranges []string
	for len(tasks) > 0 {
		n := 1
		for n < len(tasks) && tasks[n] == tasks[n-1]+1 {
			n++
		}
		text := fmt.Sprint(tasks[0])
		if n > 1 {
			text += fmt.Sprintf("-%d", tasks[n-1])
		}
		ranges = append(ranges, text)
		tasks = tasks[n:]
	}
	job.ID = fmt.Sprintf("%d_[%s]", job.Family, strings.Join(ranges, ","))
}

// newMark returns a random separator for squeue's columns. A user must not be able to guess it, since
// Slurm keeps some fields as a user typed them.
func newMark() string {
	return "|" + strconv.FormatUint(1<<32|uint64(rand.Uint32()), 36) //nolint:gosec // The runtime seeds it securely.
}
