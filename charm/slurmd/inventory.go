package slurmd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	detectTimeout = time.Minute
	// memoryDriftPercent is how far below its node's RealMemory a machine may come without having lost
	// any. A new kernel takes a little more or less, and one module of 48 is 2%.
	memoryDriftPercent = 1
)

// detection is kept until the next boot: with GPUs it is slow, and a driver's hiccup must not
// redefine the node.
type detection struct {
	// Output is that of slurmd -C.
	Output   string   `json:"output"`
	GPUFiles []string `json:"gpu-files,omitempty"`
}

var detectionFile = stored.File[detection]{Path: stored.BootDir + "/hardware.json", Version: 1}

// inventory is a machine's hardware.
type inventory struct {
	// Parameters is what slurmd -C found, as keys of a node's line.
	Parameters string `json:"parameters,omitempty"`
	// AutoDetect is the mechanism by which it found GPUs, if it did.
	AutoDetect string   `json:"auto-detect,omitempty"`
	GPUFiles   []string `json:"gpu-files,omitempty"`
}

func detect(ctx context.Context, h host.Host) (inventory, error) {
	found, err := detectionFile.Load(h)
	if err != nil {
		return inventory{}, err
	}
	fresh := found.Output == ""
	if fresh {
		out, err := h.Run(ctx, host.Command{Name: "slurmd", Args: []string{"-C"}, Timeout: detectTimeout})
		if err != nil {
			return inventory{}, fmt.Errorf("cannot detect the hardware: %w", err)
		}
		found.Output = string(out)
		found.GPUFiles, _ = afero.Glob(h.FS, "/dev/nvidia[0-9]*")
		slices.SortFunc(found.GPUFiles, hostlist.Compare)
	}
	hardware, err := settings.ParseHardware(found.Output)
	if err != nil {
		return inventory{}, err
	}
	line, err := hardware.Params.Line()
	if err == nil && fresh {
		err = detectionFile.Save(h, found)
	}
	return inventory{Parameters: line, AutoDetect: hardware.AutoDetect, GPUFiles: found.GPUFiles}, err
}

func forgetHardware(h host.Host) error {
	_, err := h.RemoveFile(detectionFile.Path)
	return err
}

func (i inventory) params() slurmconf.Params {
	records, _ := slurmconf.Parse(i.Parameters)
	return slices.Concat(records...)
}

func (i inventory) gpus() int {
	detected, _ := countGPUs(i.params())
	return max(detected, len(i.GPUFiles))
}

// countGPUs reads a node's Gres. declared is set even by a count of 0.
func countGPUs(params slurmconf.Params) (count int, declared bool) {
	resources, _ := settings.ParseGres(params.Get("Gres"))
	for _, resource := range resources {
		if resource.Name == "gpu" {
			n, _ := strconv.Atoi(resource.Count)
			count, declared = count+n, true
		}
	}
	return count, declared
}

// lacks says what the machine has lost of an earlier inventory, as in "1 of 4 GPUs", or returns "".
// memory is the RealMemory that was derived from that inventory.
func (i inventory) lacks(earlier inventory, memory int64) string {
	if earlier.Parameters == "" || i.Parameters == earlier.Parameters && len(i.GPUFiles) == len(earlier.GPUFiles) {
		return ""
	}
	now, before := i.params(), earlier.params()
	var lost []string
	note := func(has, had int64, what string) bool {
		if has < had {
			lost = append(lost, fmt.Sprintf("%d of %d %s", had-has, had, what))
		}
		return has < had
	}
	note(number(now, "CPUs"), number(before, "CPUs"), "CPUs")
	if has := number(now, "RealMemory"); has < memory-memory*memoryDriftPercent/100 {
		note(has, number(before, "RealMemory"), "MiB of memory")
	}
	// A driver can fail and leave its device files.
	detected, _ := countGPUs(now)
	detectedBefore, _ := countGPUs(before)
	if !note(int64(detected), int64(detectedBefore), "GPUs") {
		note(int64(len(i.GPUFiles)), int64(len(earlier.GPUFiles)), "GPUs")
	}
	return strings.Join(lost, " and ")
}
