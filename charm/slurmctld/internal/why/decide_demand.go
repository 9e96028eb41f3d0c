package why

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
)

// demand is what a job asks of its nodes.
type demand struct {
	// maxNodes is 0 if there is no bound.
	nodes, maxNodes                int
	cpus, cpusPerNode, cpusPerTask int
	memoryPerCPU, memoryPerNode    int64
	tmpDisk                        int64
	gresPerNode, gresPerJob        map[string]int
	exclusive                      bool
	constraint, reservation        string
	requiredNodes, excludedNodes   string
	// maxCPUsPerNode is the partition's limit.
	maxCPUsPerNode int
}

func demandOf(job *slurm.JobDetail) demand {
	return demand{
		nodes: job.Nodes, maxNodes: job.MaxNodes, cpus: job.CPUs, cpusPerNode: job.CPUsPerNode, cpusPerTask: max(job.CPUsPerTask, 1),
		memoryPerCPU: job.MemoryPerCPU, memoryPerNode: job.MemoryPerNode, tmpDisk: job.TmpDisk,
		gresPerNode: job.GresPerNode, gresPerJob: job.GresPerJob, exclusive: job.Exclusive,
		constraint: job.Constraint, reservation: job.Reservation, requiredNodes: job.RequiredNodes, excludedNodes: job.ExcludedNodes,
		maxCPUsPerNode: slurm.NoBound,
	}
}

// demandIn allows for a job that has named no amount of memory. It shows one partition's default, and gets each one's own.
func (j *judge) demandIn(w way) demand {
	d := demandOf(w.job)
	d.maxCPUsPerNode = w.partition.MaxCPUsPerNode
	showsDefault := slices.ContainsFunc(w.job.Partitions, func(name string) bool { return j.Partitions[name].DefMemPerCPU == d.memoryPerCPU })
	if showsDefault {
		d.memoryPerCPU = min(d.memoryPerCPU, w.partition.DefMemPerCPU)
	}
	if !strings.Contains(strings.ToUpper(j.Config.Get("SelectTypeParameters")), "MEMORY") {
		d.memoryPerCPU = 0
	}
	return d
}

func (d demand) memoryOnEachNode() int64 {
	return max(d.memoryPerNode, d.memoryPerCPU*int64(d.cpusPerNode))
}

// room is what a node could give a job.
type room struct {
	cpus   int
	memory int64
	gres   map[string]int
}

func wholeRoom(s site) room { return room{cpus: s.CPUs, memory: s.Memory, gres: s.Gres} }

func (d demand) freeRoom(s site) room {
	if d.exclusive && s.Used.CPUs > 0 {
		return room{}
	}
	free := room{cpus: s.CPUs - s.Used.CPUs, memory: s.Memory - s.Used.Memory, gres: maps.Clone(s.Gres)}
	for name := range free.gres {
		free.gres[name] -= s.Used.Gres[name]
	}
	return free
}

// usableCPUs counts those that the job's tasks could fill, given their size and their memory.
func (d demand) usableCPUs(r room) int {
	cpus := min(r.cpus, d.maxCPUsPerNode)
	if d.memoryPerCPU > 0 {
		cpus = min(cpus, int(r.memory/d.memoryPerCPU))
	}
	if d.cpus%d.cpusPerTask == 0 && d.cpusPerNode%d.cpusPerTask == 0 {
		cpus -= cpus % d.cpusPerTask
	}
	return cpus
}

// holds reports whether a node has room for the least that the job needs on each.
func (d demand) holds(r room) bool {
	for name, count := range d.gresPerNode {
		if r.gres[name] < count {
			return false
		}
	}
	for name := range d.gresPerJob {
		// A job that counts its GPUs over all its nodes gets at least one on each.
		if strings.HasPrefix(name, "gpu") && r.gres["gpu"] < 1 {
			return false
		}
	}
	return d.usableCPUs(r) >= max(d.cpusPerNode, 1) && r.memory >= d.memoryPerNode
}

// suits reports whether a node could ever be one of the job's.
func (d demand) suits(s site) bool {
	return d.holds(wholeRoom(s)) && s.TmpDisk >= d.tmpDisk && (d.countsFeatures() || slurm.Satisfies(s.Features, d.constraint))
}

// countsFeatures reports a constraint such as [big*1&small*2], which no single node has to meet.
func (d demand) countsFeatures() bool { return strings.Contains(d.constraint, "*") }

// nodesNeeded returns the fewest of these nodes on which the job fits, or 0 if it does not.
func (d demand) nodesNeeded(sites []site, roomOf func(site) room) int {
	var rooms []room
	required := setOf(d.requiredNodes)
	// If a job lists more nodes than it may get, any of them will do.
	if d.maxNodes > 0 && len(required) > d.maxNodes {
		sites = slices.DeleteFunc(slices.Clone(sites), func(s site) bool { return !required[s.Name] })
		clear(required)
	}
	needed := max(d.nodes, len(required))
	for _, s := range sites {
		if r := roomOf(s); d.holds(r) {
			rooms = append(rooms, r)
			delete(required, s.Name)
		}
	}
	needed = max(needed, fewest(rooms, d.cpus, d.usableCPUs))
	for name, count := range d.gresPerJob {
		needed = max(needed, fewest(rooms, count, func(r room) int { return r.gres[name] }))
	}
	if len(required) > 0 || needed > min(len(rooms), cmp.Or(d.maxNodes, math.MaxInt)) || !d.hasCountedFeatures(sites) {
		return 0
	}
	return needed
}

// fewest returns how many of the largest rooms add up to an amount, or [math.MaxInt] if all of them do not.
func fewest(rooms []room, amount int, of func(room) int) int {
	amounts := make([]int, len(rooms))
	for i, r := range rooms {
		amounts[i] = of(r)
	}
	slices.Sort(amounts)
	count := 0
	for _, each := range slices.Backward(amounts) {
		if amount <= 0 {
			break
		}
		amount -= each
		count++
	}
	if amount > 0 {
		return math.MaxInt
	}
	return count
}

// hasCountedFeatures checks the terms of a constraint such as [big*1&small*2]. It leaves alternatives to Slurm.
func (d demand) hasCountedFeatures(sites []site) bool {
	if !d.countsFeatures() || strings.ContainsAny(d.constraint, "|()") {
		return true
	}
	for term := range strings.FieldsFuncSeq(d.constraint, func(r rune) bool { return strings.ContainsRune("[]&,", r) }) {
		feature, countText, _ := strings.Cut(term, "*")
		count, _ := strconv.Atoi(countText)
		for _, s := range sites {
			if slices.Contains(s.Features, feature) {
				count--
			}
		}
		if count > 0 {
			return false
		}
	}
	return true
}
