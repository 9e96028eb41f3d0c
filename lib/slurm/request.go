package slurm

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Request is what a pending job asks for.
type Request struct {
	// ID is such as 41 or 7_[3-9%2]. Family is as in [Job].
	ID     string
	Family uint32
	// Tasks counts those of an array, and is otherwise 1. TaskLimit is the array's limit on running ones, or 0.
	Tasks, TaskLimit int
	Partitions       []string
	Reason           string
	Priority         int
	Restarts         int
	// Eligible is the earliest time at which the job may start.
	Eligible time.Time
	// Nodes is the least number, or Slurm's estimate of it. CPUs is the sum over all of them.
	Nodes, CPUs, CPUsPerNode int
	// One of the two is set, in MiB, unless the job takes all of a node's memory.
	MemoryPerCPU, MemoryPerNode int64
	// GresPerNode and GresPerJob are as [CountGres] returns them.
	GresPerNode, GresPerJob map[string]int
	Exclusive               bool
	// Constraint and Reservation are as the user typed them. RequiredNodes is a hostlist.
	Constraint, Reservation, RequiredNodes string
}

var requestColumns = []string{
	"JobArrayID", "ArrayJobID", "ArrayTaskID", "Partition", "Reason", "PriorityLong", "RestartCnt", "EligibleTime", "NumNodes", "NumCPUs", "MinCpus",
	"NumTasks", "MinMemory", "tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "Feature", "Reservation", "ReqNodes",
}

// Requests returns the pending jobs, those of the highest priority first. installed is the version of Slurm's programs.
func (c *Client) Requests(ctx context.Context, installed Version) ([]Request, error) {
	sharing := "OverSubscribe"
	if installed.has(exclusiveColumn) {
		sharing = "Exclusive"
	}
	columns := append(slices.Clone(requestColumns), sharing)
	mark := newMark()
	whole := *c
	// Without the variable, squeue cuts an array's list of tasks short.
	whole.env = append(slices.Clone(c.env), "SLURM_BITSTR_LEN=0")
	out, err := whole.request(ctx, requestTimeout, "squeue", "--all", "--noheader", "--states=PENDING", formatOption(columns, mark))
	if err != nil {
		return nil, cannot("list the pending jobs", err)
	}
	var requests []Request
	cells := strings.Split(string(out.Stdout), mark)
	for values := range slices.Chunk(cells, len(columns)) {
		if len(values) < len(columns) {
			break
		}
		value := func(column string) string {
			at := slices.Index(columns, column)
			if at < 0 || values[at] == "N/A" {
				return ""
			}
			return unlessNull(strings.TrimSpace(values[at]))
		}
		requests = append(requests, parseRequest(value))
	}
	slices.SortStableFunc(requests, func(a, b Request) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Family, b.Family))
	})
	return requests, nil
}

func parseRequest(value func(column string) string) Request {
	number := func(column string) int {
		least, _, _ := strings.Cut(value(column), "-")
		return int(amount(least))
	}
	tasks, limit, _ := strings.Cut(value("ArrayTaskID"), "%")
	r := Request{
		ID: value("JobArrayID"), Family: uint32(number("ArrayJobID")), Tasks: CountTasks(tasks), TaskLimit: int(amount(limit)), //nolint:gosec // Slurm's ids have 32 bits.
		Partitions: strings.Split(value("Partition"), ","), Reason: value("Reason"), Priority: number("PriorityLong"), Restarts: number("RestartCnt"),
		Nodes: number("NumNodes"), CPUs: number("NumCPUs"), CPUsPerNode: number("MinCpus"),
		GresPerNode: CountGres(value("tres-per-node")), GresPerJob: CountGres(value("tres-per-job")),
		Exclusive:  value("OverSubscribe") == "NO" || value("Exclusive") == "NODE",
		Constraint: value("Feature"), Reservation: value("Reservation"), RequiredNodes: value("ReqNodes"),
	}
	r.Eligible, _ = parseTime(value("EligibleTime"))
	for name, count := range CountGres(value("tres-per-task")) {
		r.GresPerJob[name] += count * max(number("NumTasks"), 1)
	}
	// squeue does not say which kind MinMemory is, but the job's total shows it. That may be rounded.
	_, total, _ := strings.Cut(value("tres-alloc"), "mem=")
	total, _, _ = strings.Cut(total, ",")
	memory := mebibytes(value("MinMemory"))
	totalMemory := float64(mebibytes(total))
	totalIfPerCPU := float64(memory * int64(r.CPUs))
	if math.Abs(totalMemory-totalIfPerCPU) <= totalMemory/100 {
		r.MemoryPerCPU = memory
	} else {
		r.MemoryPerNode = memory
	}
	return r
}

// amount reads a number such as 12 or 1.50K, and gives 0 for anything else.
func amount(text string) float64 {
	digits := strings.TrimRight(text, "KMGTP")
	n, _ := strconv.ParseFloat(digits, 64)
	if unit := text[len(digits):]; unit != "" {
		n *= math.Pow(1024, float64(1+strings.Index("KMGTP", unit)))
	}
	return n
}

func mebibytes(text string) int64 {
	if strings.ContainsAny(text, "KMGTP") {
		return int64(amount(text)) >> 20
	}
	return int64(amount(text))
}

// CountTasks counts the tasks in an array's list such as 1-99:2,200%5. An empty list counts as one.
func CountTasks(list string) (count int) {
	list, _, _ = strings.Cut(list, "%")
	for item := range strings.SplitSeq(list, ",") {
		span, step, _ := strings.Cut(item, ":")
		if first, last, isRange := strings.Cut(span, "-"); isRange {
			count += int((amount(last) - amount(first)) / max(1, amount(step)))
		}
		count++
	}
	return count
}

var gresDetail = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:\(null\)|:no_consume|\([^)]*\)|gres[/:]`) })

// CountGres reads a node's or a job's list, such as gpu:a100:4(S:0-1) or gres/gpu=2. A resource that has a
// type is counted twice: as gpu and as gpu:a100.
func CountGres(list string) map[string]int {
	counts := map[string]int{}
	for item := range strings.SplitSeq(gresDetail().ReplaceAllString(list, ""), ",") {
		parts := strings.Split(strings.ReplaceAll(item, "=", ":"), ":")
		count := 1
		if last := parts[len(parts)-1]; len(parts) > 1 && strings.Trim(last, "0123456789KMGTP") == "" {
			parts = parts[:len(parts)-1]
			count = int(amount(last))
		}
		if parts[0] == "" || parts[0] == "cpu" {
			continue
		}
		counts[parts[0]] += count
		if len(parts) > 1 {
			counts[parts[0]+":"+parts[1]] += count
		}
	}
	return counts
}

// Load is how much of a node its jobs hold.
type Load struct {
	Name   string
	CPUs   int
	Memory int64
	// Gres is as [CountGres] returns it.
	Gres map[string]int
	// LastBusy is when the node last became idle.
	LastBusy time.Time
}

// Loads returns the load of some nodes, all of which must exist.
func (c *Client) Loads(ctx context.Context, names []string) (loads []Load, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	text, err := c.scontrol(ctx, "--all", "--json", "show", "node", hostlist.Compress(names))
	if err != nil {
		return nil, cannot("read the nodes' load", err)
	}
	reply, err := parseJSON(text)
	if err != nil {
		return nil, cannot("read the nodes' load", err)
	}
	for _, n := range reply.Nodes {
		loads = append(loads, Load{Name: n.Name, CPUs: n.UsedCPUs, Memory: n.UsedMemory, Gres: CountGres(n.UsedGres), LastBusy: unixTime(int64(n.LastBusy))})
	}
	return loads, nil
}
