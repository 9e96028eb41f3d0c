package hardware

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const detectTimeout = time.Minute

// detection is kept until the next boot, since detecting GPUs is slow, and a driver's hiccup must not
// redefine the node.
type detection struct {
	// Output is that of slurmd -C.
	Output        string   `json:"output"`
	GPUFiles      []string `json:"gpu-files,omitempty"`
	OtherGPUFiles []string `json:"other-gpu-files,omitempty"`
}

var detectionFile = stored.File[detection]{Path: paths.BootDir + "/hardware.json", Version: 1}

// detect returns what the machine has.
func detect(ctx context.Context, h host.Host) (Inventory, error) {
	found, err := detectionFile.Load(h)
	if err != nil {
		return Inventory{}, err
	}
	fresh := found.Output == ""
	if fresh {
		out, err := h.Run(ctx, host.Command{Name: "slurmd", Args: []string{"-C"}, Timeout: detectTimeout})
		if err != nil {
			return Inventory{}, fmt.Errorf("cannot detect the hardware: %w", err)
		}
		found.Output = string(out)
		found.GPUFiles = deviceFiles(h, "/dev/nvidia[0-9]*")
		found.OtherGPUFiles = deviceFiles(h, "/dev/dri/renderD[0-9]*")
	}
	parsed, err := nodeconf.ParseHardware(found.Output)
	if err != nil {
		return Inventory{}, err
	}
	line, err := parsed.Params.Line()
	if err != nil {
		return Inventory{}, err
	}
	if fresh {
		if err := detectionFile.Save(h, found); err != nil {
			return Inventory{}, err
		}
	}
	return Inventory{
		Parameters:    line,
		AutoDetect:    parsed.AutoDetect,
		GPUFiles:      found.GPUFiles,
		OtherGPUFiles: found.OtherGPUFiles,
		MemoryLimit:   memoryLimit(h),
	}, nil
}

func deviceFiles(h host.Host, pattern string) []string {
	files, _ := afero.Glob(h.FS, pattern)
	slices.SortFunc(files, hostlist.Compare)
	return files
}

// missingFile returns a device file that the lines of gres-config name and the machine lacks, or "".
func missingFile(h host.Host, gresConfig []string) string {
	for _, file := range nodeconf.ReadDeclared(gresConfig).Files() {
		if !machine.Exists(h, file) {
			return file
		}
	}
	return ""
}

// memoryLimit returns a container's limit in MiB, or 0. LXD shows the limit in /proc/meminfo. Any container
// with a cgroup namespace shows it at the root of its cgroups. The limit can change at any time, so it is not cached.
func memoryLimit(h host.Host) (mib int64) {
	if !machine.IsContainer(h) {
		return 0
	}
	meminfo, _ := h.ReadFile("/proc/meminfo")
	if kib, err := strconv.ParseInt(machine.ProcValue(meminfo, "MemTotal"), 10, 64); err == nil {
		mib = kib >> 10
	}
	limit, _ := h.ReadFile("/sys/fs/cgroup/memory.max")
	if bytes, err := strconv.ParseInt(strings.TrimSpace(string(limit)), 10, 64); err == nil {
		mib = min(bytes>>20, cmp.Or(mib, bytes>>20))
	}
	return mib
}

// Forget drops the cached detection, so that the hardware is detected again.
func Forget(h host.Host) error {
	_, err := h.RemoveFile(detectionFile.Path)
	return err
}
