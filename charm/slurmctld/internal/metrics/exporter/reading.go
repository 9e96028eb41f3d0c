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

// requestTimeout is longer than Slurm's own retries, and than sinfo takes on the largest cluster.
const requestTimeout = time.Minute

// resource is one thing that nodes have, with the states that it is counted in.
type resource struct {
	name, help string
	states     []string
}

// The indexes of resources.
const (
	nodesIndex = iota
	cpusIndex
	memoryIndex
	gpusIndex
)

var (
	shares    = []string{"allocated", "idle", "unavailable"}
	resources = [...]resource{
		nodesIndex:  {"nodes", "Nodes", []string{"idle", "mixed", "allocated", "draining", "drained", "down", "unknown"}},
		cpusIndex:   {"cpus", "CPUs", shares},
		memoryIndex: {"memory_bytes", "Memory", shares},
		gpusIndex:   {"gpus", "GPUs", shares},
	}
)

// usage gives, for each of the resources, its amount in each state.
type usage [len(resources)]map[string]float64

// jobKind is what jobs are counted by. reason is set for pending ones alone.
type jobKind struct{ partition, state, reason string }

// reading is the result of one round of queries to Slurm.
type reading struct {
	// whole is the usage of the cluster. A node in several partitions counts once.
	whole      usage
	partitions map[string]*usage
	jobs       map[jobKind]float64
	// backlog is nil without accounting.
	backlog *backlog
}

func readSlurm(ctx context.Context, h host.Host) (*reading, error) {
	r := &reading{partitions: map[string]*usage{}, jobs: map[jobKind]float64{}}
	counted := map[string]bool{}
	const nodeColumns = "NodeList PartitionName StateComplete CPUsState Memory AllocMem Gres GresUsed"
	err := eachRow(ctx, h, "sinfo", []string{"--Node"}, nodeColumns, func(row []string) {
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
	err = eachRow(ctx, h, "squeue", []string{"--states=all"}, "State ArrayTaskID Reason Partition", r.addJob)
	return r, err
}

// eachRow runs one of Slurm's programs, and visits the lines that have every column.
func eachRow(ctx context.Context, h host.Host, program string, args []string, columns string, visit func(row []string)) error {
	format := strings.ReplaceAll(columns, " ", ":|,") + ":|"
	out, err := h.Run(ctx, host.Command{
		Name: program,
		Args: append(args, "--all", "--noheader", "--Format="+format),
		// Without this variable, squeue truncates an array's list of tasks.
		Env:     []string{"SLURM_BITSTR_LEN=0"},
		Timeout: requestTimeout,
	})
	if err != nil {
		return err
	}
	fields := strings.Count(format, "|") + 1
	for line := range bytes.Lines(out) {
		if row := strings.Split(string(line), "|"); len(row) == fields {
			visit(row)
		}
	}
	return nil
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n
}

// addNode counts one node. row holds StateComplete, CPUsState, Memory, AllocMem, Gres and GresUsed.
func (u *usage) addNode(row []string) {
	state := nodeState(row[0])
	// CPUsState is allocated/idle/other/total.
	cpus := strings.Split(row[1], "/")
	const mebibyte = 1 << 20
	amounts := [len(resources)]struct{ used, all float64 }{
		cpusIndex:   {used: number(cpus[0]), all: number(cpus[len(cpus)-1])},
		memoryIndex: {used: number(row[3]) * mebibyte, all: number(row[2]) * mebibyte},
		gpusIndex:   {used: gpus(row[5]), all: gpus(row[4])},
	}
	free := "unavailable"
	if state == "idle" || state == "mixed" || state == "allocated" {
		free = "idle"
	}
	for i, amount := range amounts {
		if u[i] == nil {
			u[i] = map[string]float64{}
		}
		if i == nodesIndex {
			u[i][state]++
			continue
		}
		u[i]["allocated"] += amount.used
		u[i][free] += max(0, amount.all-amount.used)
	}
}

// nodeState reduces a state with flags, such as mixed+drain, to one word.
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
		return "unknown"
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

// addJob counts one job, in the first of its partitions. row holds State, ArrayTaskID, Reason and Partition.
func (r *reading) addJob(row []string) {
	if !isWord(row[0]) {
		return
	}
	partition, _, _ := strings.Cut(row[3], ",")
	if r.partitions[partition] == nil {
		partition = ""
	}
	kind := jobKind{partition: partition, state: strings.ToLower(row[0])}
	if kind.state == "pending" {
		kind.reason = reasonLabel(row[2])
	}
	r.jobs[kind] += float64(slurm.CountTasks(row[1]))
}

// reasonLabel returns the label for a pending job's reason. Free text is kept out, since each value makes a new series.
func reasonLabel(text string) string {
	reason, _, _ := strings.Cut(text, ",")
	switch {
	case isWord(reason):
		return reason
	case strings.HasPrefix(reason, "Nodes required for job are"):
		return "NodesUnavailable"
	}
	return "Other"
}

// isWord reports whether text looks like one of Slurm's own names for a state or a reason.
func isWord(text string) bool {
	const longest = 48
	isForeign := func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && c != '_' }
	return text != "" && len(text) <= longest && !strings.ContainsFunc(text, isForeign)
}
