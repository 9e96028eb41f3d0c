package slurmtest

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// column is a field of --Format.
type column struct {
	header string
	value  func(*call, *slurm.Job) string
}

var columns = map[string]column{
	"JobArrayID":   {"JOBID", func(_ *call, j *slurm.Job) string { return j.ID }},
	"JobID":        {"JOBID", func(_ *call, j *slurm.Job) string { return strconv.Itoa(int(j.Number)) }},
	"UserName":     {"USER", func(_ *call, j *slurm.Job) string { return j.User }},
	"State":        {"STATE", func(_ *call, j *slurm.Job) string { return string(j.State) }},
	"Reason":       {"REASON", func(_ *call, j *slurm.Job) string { return j.Reason }},
	"PriorityLong": {"PRIORITY", func(_ *call, j *slurm.Job) string { return strconv.Itoa(int(j.Priority)) }},
	"Partition":    {"PARTITION", func(_ *call, j *slurm.Job) string { return strings.Join(j.Partitions, ",") }},
	"NodeList":     {"NODELIST", func(_ *call, j *slurm.Job) string { return j.Nodes }},
	"ReqNodes":     {"REQ_NODES", func(_ *call, j *slurm.Job) string { return j.RequiredNodes }},
	"NumNodes":     {"NODES", func(_ *call, j *slurm.Job) string { return j.NodeCount }},
	"MaxNodes":     {"MAX_NODES", func(_ *call, j *slurm.Job) string { return j.NodeCount }},
	"RestartCnt":   {"RESTART_COUNT", func(_ *call, j *slurm.Job) string { return strconv.Itoa(j.Restarts) }},
	"BatchFlag":    {"BATCH_FLAG", func(_ *call, j *slurm.Job) string { return digit(j.Batch) }},
	"Requeue":      {"REQUEUE", func(_ *call, j *slurm.Job) string { return digit(j.Requeue) }},
	"BatchHost":    {"EXEC_HOST", func(_ *call, j *slurm.Job) string { return cmp.Or(j.BatchHost, "n/a") }},
	"EndTime":      {"END_TIME", func(c *call, j *slurm.Job) string { return strings.ToUpper(c.timeText(j.EndTime)) }},
}

func digit(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// squeue knows only the form that lists every record and task in fields of no fixed width.
func (c *Cluster) squeue(call *call) host.Output {
	if !call.has("--states=all") || !call.has("--array") {
		return call.unsupported()
	}
	var out bytes.Buffer
	var chosen []column
	var suffixes []string
	for field := range strings.SplitSeq(optionOf(call.Args, "--Format"), ",") {
		name, suffix, _ := strings.Cut(field, ":")
		column, known := columns[name]
		if !known {
			return call.unsupported()
		}
		chosen = append(chosen, column)
		suffixes = append(suffixes, suffix)
		out.WriteString(column.header + suffix)
	}
	out.WriteByte('\n')

	jobs := c.jobs
	if id := optionOf(call.Args, "--jobs"); id != "" {
		jobs = c.find(id)
		if len(jobs) == 0 {
			return refused("slurm_load_jobs error: " + invalidJob)
		}
	}
	if name := optionOf(call.Args, "--nodelist"); name != "" {
		n := c.nodeByName[name]
		if n == nil {
			return refused("squeue: error: Invalid node name " + name)
		}
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !slices.Contains(j.shownNodes(), n) })
	}
	for _, j := range jobs {
		view := j.view()
		for row := range max(len(j.tasks), 1) {
			if j.array != 0 {
				view.ID = strconv.Itoa(int(j.array)) + "_" + strconv.Itoa(j.tasks[row])
			}
			for i, column := range chosen {
				out.WriteString(column.value(call, &view))
				out.WriteString(suffixes[i])
			}
			out.WriteByte('\n')
		}
	}
	return host.Output{Stdout: out.Bytes()}
}
