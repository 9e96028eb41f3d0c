package slurmtest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// listedJob is one line of squeue.
type listedJob struct {
	slurm.Job
	record *job
	now    time.Time
}

// column is a field of --Format.
type column struct {
	header string
	value  func(*call, *listedJob) string
}

var columns = map[string]column{
	"JobArrayID":   {"JOBID", func(_ *call, j *listedJob) string { return j.ID }},
	"JobID":        {"JOBID", func(_ *call, j *listedJob) string { return strconv.Itoa(int(j.Number)) }},
	"UserName":     {"USER", func(_ *call, j *listedJob) string { return j.User }},
	"State":        {"STATE", func(_ *call, j *listedJob) string { return string(j.State) }},
	"Reason":       {"REASON", func(_ *call, j *listedJob) string { return j.Reason }},
	"PriorityLong": {"PRIORITY", func(_ *call, j *listedJob) string { return strconv.Itoa(int(j.Priority)) }},
	"Partition":    {"PARTITION", func(_ *call, j *listedJob) string { return strings.Join(j.Partitions, ",") }},
	"NodeList":     {"NODELIST", func(_ *call, j *listedJob) string { return j.Nodes }},
	"ReqNodes":     {"REQ_NODES", func(_ *call, j *listedJob) string { return j.RequiredNodes }},
	"NumNodes":     {"NODES", func(_ *call, j *listedJob) string { return j.NodeCount }},
	"MaxNodes":     {"MAX_NODES", func(_ *call, j *listedJob) string { return j.NodeCount }},
	"RestartCnt":   {"RESTART_COUNT", func(_ *call, j *listedJob) string { return strconv.Itoa(j.Restarts) }},
	"BatchFlag":    {"BATCH_FLAG", func(_ *call, j *listedJob) string { return digit(j.Batch) }},
	"Requeue":      {"REQUEUE", func(_ *call, j *listedJob) string { return digit(j.Requeue) }},
	"BatchHost":    {"EXEC_HOST", func(_ *call, j *listedJob) string { return cmp.Or(j.BatchHost, "n/a") }},
	"EndTime":      {"END_TIME", func(c *call, j *listedJob) string { return strings.ToUpper(c.timeText(j.EndTime)) }},
	"Account":      {"ACCOUNT", func(_ *call, j *listedJob) string { return orNull(j.record.Account) }},
	"QOS":          {"QOS", func(_ *call, j *listedJob) string { return orNull(j.record.QOS) }},
	"TimeLimit":    {"TIME_LIMIT", func(_ *call, j *listedJob) string { return j.timeLeft(0) }},
	"TimeLeft":     {"TIME_LEFT", func(_ *call, j *listedJob) string { return j.timeLeft(j.elapsed()) }},
	"tres-alloc":   {"TRES_ALLOC", func(_ *call, j *listedJob) string { return j.tres() }},
	"AssocID":      {"ASSOC_ID", func(_ *call, j *listedJob) string { return strconv.Itoa(j.record.association) }},
	"NumCPUs":      {"CPUS", func(_ *call, j *listedJob) string { return fmt.Sprint(j.record.cpuCount()) }},
	"StartTime":    {"START_TIME", func(c *call, j *listedJob) string { return strings.ToUpper(c.timeText(j.record.startedAt)) }},
	"EligibleTime": {"ELIGIBLE_TIME", func(c *call, j *listedJob) string { return strings.ToUpper(c.timeText(j.record.eligibleAt)) }},
}

// blankColumns are those of what no simulated job has, or asks for.
var blankColumns = strings.Fields(`ArrayJobID ArrayTaskID Name MinCpus NumTasks cpus-per-task MinMemory MinTmpDisk MinTime tres-per-node tres-per-job
	tres-per-task Feature Reservation Licenses Dependency Deadline SchedNodes exit_code OverSubscribe Exclusive`)

func columnNamed(name string) (found column, known bool) {
	if slices.Contains(blankColumns, name) {
		return column{strings.ToUpper(name), func(*call, *listedJob) string { return "N/A" }}, true
	}
	found, known = columns[name]
	return found, known
}

func (j *listedJob) elapsed() time.Duration {
	if !j.record.live() {
		return 0
	}
	return j.now.Sub(j.record.startedAt)
}

func (j *listedJob) timeLeft(elapsed time.Duration) string {
	const day = 24 * 60 * 60
	switch seconds := int(max(j.record.TimeLimit-elapsed, 0).Seconds()); {
	case j.record.TimeLimit == 0:
		return "UNLIMITED"
	case seconds >= day:
		return fmt.Sprintf("%d-%02d:%02d:%02d", seconds/day, seconds%day/3600, seconds/60%60, seconds%60)
	case seconds >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	default:
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
}

func (j *listedJob) tres() string {
	return fmt.Sprintf("cpu=%d,node=%d,billing=%[1]d", j.record.cpuCount(), j.record.NodeCount)
}

func digit(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// squeue knows only the form that lists records in fields of no fixed width.
func (c *Cluster) squeue(call *call) host.Output {
	// No simulated job excludes a node.
	if call.has("--format=%A %x") {
		return host.Output{}
	}
	var out bytes.Buffer
	var chosen []column
	var suffixes []string
	for field := range strings.SplitSeq(optionOf(call.Args, "--Format"), ",") {
		name, suffix, _ := strings.Cut(field, ":")
		column, known := columnNamed(name)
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
		if !call.has("--states=all") && j.finished() && len(j.completing) == 0 {
			continue
		}
		view := listedJob{Job: j.view(), record: j, now: c.now}
		byTask := j.array != 0 && call.has("--array")
		lines := 1
		if byTask {
			lines = len(j.tasks)
		}
		for row := range max(lines, 1) {
			if byTask {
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
