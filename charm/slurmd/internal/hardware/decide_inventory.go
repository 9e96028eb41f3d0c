package hardware

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// memoryDriftPercent is how far below its node's RealMemory a machine may come without having lost
// any. A new kernel takes a little more or less, and one module of 48 is 2%.
const memoryDriftPercent = 1

// Inventory is a machine's hardware.
type Inventory struct {
	// Parameters is what slurmd -C found, as keys of a node's line.
	Parameters string `json:"parameters,omitempty"`
	// AutoDetect is the mechanism by which slurmd -C found GPUs, if it did.
	AutoDetect string `json:"auto-detect,omitempty"`
	// GPUFiles holds NVIDIA's device files, and OtherGPUFiles those of other makers.
	GPUFiles      []string `json:"gpu-files,omitempty"`
	OtherGPUFiles []string `json:"other-gpu-files,omitempty"`
	// MemoryLimit is how many MiB a container may use, or 0. slurmd -C finds all the memory of the container's host.
	MemoryLimit int64 `json:"-"`
}

func (i Inventory) params() slurmconf.Params {
	params, _ := parseLine(i.Parameters)
	return params
}

// memory returns the MiB that the machine can use.
func (i Inventory) memory() int64 {
	detected := number(i.params(), "RealMemory")
	return min(detected, cmp.Or(i.MemoryLimit, detected))
}

func (i Inventory) gpus() int {
	detected, _ := countGPUs(i.params())
	return max(detected, len(i.GPUFiles))
}

// countGPUs reads a node's Gres. declared is set even by a count of 0.
func countGPUs(params slurmconf.Params) (count int, declared bool) {
	resources, _ := nodeconf.ParseGres(params.Get("Gres"))
	for _, resource := range resources {
		if resource.Name == "gpu" {
			n, _ := strconv.Atoi(resource.Count)
			count += n
			declared = true
		}
	}
	return count, declared
}

// lacks says what the machine has lost of an earlier Inventory, as in "1 of 4 GPUs", or returns "".
// realMemory is the figure that was derived from that inventory.
func (i Inventory) lacks(earlier Inventory, realMemory int64) string {
	unchanged := i.Parameters == earlier.Parameters &&
		len(i.GPUFiles) == len(earlier.GPUFiles) &&
		len(i.OtherGPUFiles) >= len(earlier.OtherGPUFiles)
	if earlier.Parameters == "" || unchanged {
		return ""
	}
	now := i.params()
	before := earlier.params()
	var lost []string
	compare := func(has, had int64, what string) {
		if has < had {
			lost = append(lost, fmt.Sprintf("%d of %d %s", had-has, had, what))
		}
	}
	compare(number(now, "CPUs"), number(before, "CPUs"), "CPUs")
	if has := number(now, "RealMemory"); has < realMemory-realMemory*memoryDriftPercent/100 {
		compare(has, number(before, "RealMemory"), "MiB of memory")
	}
	// A driver can fail and leave its device files, so the detected count comes first.
	detected, _ := countGPUs(now)
	detectedBefore, _ := countGPUs(before)
	if detected < detectedBefore {
		compare(int64(detected), int64(detectedBefore), "GPUs")
	} else {
		compare(int64(len(i.GPUFiles)), int64(len(earlier.GPUFiles)), "GPUs")
	}
	compare(int64(len(i.OtherGPUFiles)), int64(len(earlier.OtherGPUFiles)), "GPUs")
	return strings.Join(lost, " and ")
}
