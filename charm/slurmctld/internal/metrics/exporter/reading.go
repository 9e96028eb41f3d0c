package exporter

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// requestTimeout outlasts Slurm's own retries, and sinfo on the largest cluster.
const requestTimeout = time.Minute

// resource is one thing that nodes have, with the states that it is counted in.
type resource struct {
	name, help string
	states     []string
}

var (
	shares    = []string{"allocated", "idle", "unavailable"}
	resources = [...]resource{
		{"nodes", "Nodes", []string{"idle", "mixed", "allocated", "draining", "drained", "down", "unknown"}},
		{"cpus", "CPUs", shares}, {"memory_bytes", "Memory", shares}, {"gpus", "GPUs", shares},
	}
)

// usage gives, for each of the resources, its amount in each state.
type usage [len(resources)]map[string]float64

// jobKind is what jobs are counted by. reason is set for pending ones alone.
type jobKind struct{ partition, state, reason string }

// reading is one look at Slurm.
type reading struct {
	// whole counts each node once, in however many partitions it is.
	whole      usage
	partitions map[string]*usage
	jobs       map[jobKind]float64
	// backlog is nil without accounting.
	backlog *backlog
}

func readSlurm(ctx context.Context, h host.Host) (*reading, error) {
	r := &reading{partitions: map[string]*usage{}, jobs: map[jobKind]float64{}}
	counted := map[string]bool{}
	err := eachRow(ctx, h, "sinfo", []string{"--Node"}, "NodeList PartitionName StateComplete CPUsState Memory AllocMem Gres GresUsed", func(row []string) {
		name := row[0]
		partition := row[1]
		if r.partitions[partition] == nil {
			r.partitions[strings.Clone(partition)] = &usage{}
		}
		r.partitions[partition].addNode(row[2:])
		if !counted[name] {
			counted[name] = true
			r.whole.addNode(row[2:])
		}
	})
	if err != nil {
		return nil, err
	}
	r.backlog = readBacklog(ctx, h)
	return r, eachRow(ctx, h, "squeue", []string{"--states=all"}, "State ArrayTaskID Reason Partition", r.addJob)
}

// eachRow runs one of Slurm's programs, and visits the lines that have every column.
func eachRow(ctx context.Context, h host.Host, program string, args []string, columns string, visit func(row []string)) error {
	format := strings.ReplaceAll(columns, " ", ":|,") + ":|"
	out, err := h.Run(ctx, host.Command{
		// Without the variable, squeue cuts an array's list of tasks short.
		Name: program, Args: append(args, "--all", "--noheader", "--Format="+format), Env: []string{"SLURM_BITSTR_LEN=0"}, Timeout: requestTimeout,
	})
	for line := range bytes.Lines(out) {
		if row := strings.Split(string(line), "|"); err == nil && len(row) == strings.Count(format, "|")+1 {
			visit(row)
		}
	}
	return err
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n
}

// addNode takes the columns from StateComplete on.
func (u *usage) addNode(row []string) {
	state := nodeState(row[0])
	cpus := strings.Split(row[1], "/")
	amounts := [len(resources)]struct{ used, all float64 }{
		1: {number(cpus[0]), number(cpus[len(cpus)-1])}, 2: {number(row[3]) * (1 << 20), number(row[2]) * (1 << 20)}, 3: {gpus(row[5]), gpus(row[4])},
	}
	free := "unavailable"
	if state == "idle" || state == "mixed" || state == "allocated" {
		free = "idle"
	}
	for i, amount := range amounts {
		if u[i] == nil {
			u[i] = map[string]float64{}
		}
		if i == 0 {
			u[i][state]++
			continue
		}
		u[i]["allocated"] += amount.used
		u[i][free] += max(0, amount.all-amount.used)
	}
}

// nodeState sums up such as mixed+drain in one word.
func nodeState(complete string) string {
	words := strings.Split(strings.ToLower(strings.TrimSpace(complete)), "+")
	has := func(word string) bool { return slices.Contains(words, word) }
	base := words[0]
	drained := has("drain") || has("fail")
	switch {
	case base == "down":
		return "down"
	case drained && (base == "mixed" || base == "allocated" || has("completing")):
		return "draining"
	case drained:
		return "drained"
	case has("not_responding"):
	case base == "idle", base == "mixed", base == "allocated":
		return base
	}
	return "unknown"
}

func gpus(gres string) float64 {
	if !strings.Contains(gres, "gpu") {
		return 0
	}
	return float64(slurm.CountGres(strings.TrimSpace(gres))["gpu"])
}

// addJob keeps free text out of the labels. A job counts in the first of its partitions.
func (r *reading) addJob(row []string) {
	isWord := func(text string) bool {
		return text != "" && len(text) <= 48 && !strings.ContainsFunc(text, func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && c != '_' })
	}
	partition, _, _ := strings.Cut(row[3], ",")
	if !isWord(row[0]) {
		return
	} else if r.partitions[partition] == nil {
		partition = ""
	}
	kind := jobKind{partition: partition, state: strings.ToLower(row[0])}
	if reason, _, _ := strings.Cut(row[2], ","); kind.state == "pending" {
		switch {
		case isWord(reason):
			kind.reason = reason
		case strings.HasPrefix(reason, "Nodes required for job are"):
			kind.reason = "NodesUnavailable"
		default:
			kind.reason = "Other"
		}
	}
	r.jobs[kind] += float64(slurm.CountTasks(row[1]))
}
