package nodeconf

import (
	"strconv"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var topologyKeys = []string{"Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"}

// Merge lays an operator's parameters over the charm's, and drops those of the charm's that
// would contradict them. The result is sorted; its Line is what a unit publishes.
func Merge(base, over slurmconf.Params) (slurmconf.Params, error) {
	has := func(keys ...string) bool { return len(over.Without(keys...)) < len(over) }
	if has("Sockets") {
		base = base.Without("Boards", "SocketsPerBoard")
	}
	if has("Boards", "SocketsPerBoard") {
		base = base.Without("Sockets")
	}
	if has("CPUs") && !cpusFit(base.Merge(over)) {
		base = base.Without(topologyKeys...)
	} else if has(topologyKeys...) {
		base = base.Without("CPUs")
	}
	if has("RealMemory") && number(base, "MemSpecLimit", 0) > number(over, "RealMemory", 1)/2 {
		base = base.Without("MemSpecLimit")
	}
	merged := base.Merge(over).Sorted()
	return merged, checkNode(merged)
}

// number returns a key's value, or absent if the key holds no number.
func number(params slurmconf.Params, key string, absent uint64) uint64 {
	if n, err := strconv.ParseUint(params.Get(key), 10, 64); err == nil {
		return n
	}
	return absent
}

// topology returns a node's total sockets, cores and threads.
func topology(params slurmconf.Params) (sockets, cores, threads uint64) {
	sockets = number(params, "Sockets", number(params, "Boards", 1)*number(params, "SocketsPerBoard", 1))
	cores = sockets * number(params, "CoresPerSocket", 1)
	return sockets, cores, cores * number(params, "ThreadsPerCore", 1)
}

// cpusFit reports whether Slurm would keep CPUs. Otherwise it only logs an error and uses its own count.
func cpusFit(params slurmconf.Params) bool {
	if params.Get("Sockets") == "" && params.Get("SocketsPerBoard") == "" {
		return true
	}
	sockets, cores, threads := topology(params)
	cpus := number(params, "CPUs", threads)
	return cpus == sockets || cpus == cores || cpus == threads
}

// checkNode refuses keys that contradict each other.
func checkNode(params slurmconf.Params) error {
	fault := func(key, format string, args ...any) error { return slurmconf.Param{Key: key}.Errorf(format, args...) }
	_, cores, threads := topology(params)
	memory := number(params, "RealMemory", 1)
	switch {
	case params.Get("Sockets") != "" && params.Get("SocketsPerBoard") != "":
		return fault("Sockets", "and SocketsPerBoard cannot both be set")
	case threads > maxCPUs:
		return fault("CPUs", "would be %d, over Slurm's limit of %d", threads, maxCPUs)
	case !cpusFit(params):
		return fault("CPUs", "must be the number of cores (%d) or threads (%d)", cores, threads)
	case number(params, "MemSpecLimit", 0) >= memory:
		return fault("MemSpecLimit", "must be below RealMemory (%d)", memory)
	case number(params, "CoreSpecCount", 0) >= max(cores, number(params, "CPUs", 1)/number(params, "ThreadsPerCore", 1)):
		return fault("CoreSpecCount", "must leave a core for jobs")
	}
	return nil
}

// CPUs returns the number of CPUs that Slurm gives a node with these parameters.
func CPUs(params slurmconf.Params) uint64 {
	_, _, threads := topology(params)
	return number(params, "CPUs", threads)
}

// MemoryPerCPU returns the megabytes that a node has for jobs, divided by its CPUs.
func MemoryPerCPU(params slurmconf.Params) int {
	_, _, threads := topology(params)
	memory := number(params, "RealMemory", 1)
	return int((memory - min(memory, number(params, "MemSpecLimit", 0))) / max(number(params, "CPUs", threads), 1)) //nolint:gosec // The rules bound it.
}
