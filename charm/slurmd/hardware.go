package slurmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	// The memory kept from jobs is the larger of these, and at most half of the machine's.
	leastReserveMiB = 1024
	reservePercent  = 3

	detectTimeout = time.Minute
)

// detection is kept until the next boot: with GPUs it is slow, and a driver's hiccup must not
// redefine the node.
type detection struct {
	// Output is that of slurmd -C.
	Output   string   `json:"output"`
	GPUFiles []string `json:"gpu-files,omitempty"`
}

var detectionFile = stored.File[detection]{Path: stored.BootDir + "/hardware.json", Version: 1}

// definition is the node as the controller is to write it.
type definition struct {
	// detected is the machine itself, and params the node's line in slurm.conf.
	detected, params slurmconf.Params
	gres             []string
}

func detect(ctx context.Context, h host.Host) (settings.Hardware, settings.GPUs, error) {
	found, err := detectionFile.Load(h)
	if err != nil {
		return settings.Hardware{}, settings.GPUs{}, err
	}
	if found.Output == "" {
		out, err := h.Run(ctx, host.Command{Name: "slurmd", Args: []string{"-C"}, Timeout: detectTimeout})
		if err != nil {
			return settings.Hardware{}, settings.GPUs{}, fmt.Errorf("cannot detect the hardware: %w", err)
		}
		found.Output = string(out)
		found.GPUFiles, _ = afero.Glob(h.FS, "/dev/nvidia[0-9]*")
		slices.SortFunc(found.GPUFiles, hostlist.Compare)
	}
	hardware, err := settings.ParseHardware(found.Output)
	if err != nil {
		return settings.Hardware{}, settings.GPUs{}, err
	}
	return hardware, settings.GPUs{AutoDetect: hardware.AutoDetect, Files: found.GPUFiles}, detectionFile.Save(h, found)
}

func forgetHardware(h host.Host) error {
	_, err := h.RemoveFile(detectionFile.Path)
	return err
}

// define lays the operator's overrides over the hardware.
func (w *worker) define(ctx context.Context) (definition, error) {
	hardware, gpus, err := detect(ctx, w.unit.Host())
	if err != nil {
		return definition{}, err
	}
	hasGPUs := gpus.AutoDetect != "" || len(gpus.Files) > 0
	if w.state.HadGPUs && !hasGPUs {
		// The driver may be late. Meanwhile Slurm keeps a node out that lacks what its definition has.
		missing := juju.Blocked("the GPUs that this machine had are missing; see to their driver, or run set-node-config if they have gone")
		return definition{}, errors.Join(daemon.Watch(missing), forgetHardware(w.unit.Host()))
	}
	w.state.HadGPUs = hasGPUs
	w.state.RealMemory = steadyMemory(number(hardware.Params, "RealMemory"), w.state.RealMemory)
	base := hardware.Params.
		With("RealMemory", strconv.FormatInt(w.state.RealMemory, 10)).
		With("MemSpecLimit", strconv.FormatInt(reserve(w.state.RealMemory), 10))

	overrides, err := w.overrides()
	if err != nil {
		return definition{}, err
	}
	defined := definition{detected: hardware.Params}
	if defined.params, err = settings.MergeNode(base, overrides); err == nil {
		defined.gres, err = settings.DeriveGres(defined.params.Get("Gres"), gpus)
	}
	return defined, err
}

func (w *worker) overrides() (slurmconf.Params, error) {
	records, err := slurmconf.Parse(w.state.Overrides)
	return slices.Concat(records...), err
}

// steadyMemory leaves half a percent of slack and keeps the earlier figure while it is near. A new
// kernel shifts the total by a few MiB, and Slurm refuses a node that is one short.
func steadyMemory(detected, earlier int64) int64 {
	if earlier <= detected && detected-earlier <= detected/50 {
		return earlier
	}
	return detected - detected/200
}

func reserve(memory int64) int64 {
	return min(max(leastReserveMiB, memory*reservePercent/100), memory/2)
}

// number returns 0 for a key that is absent.
func number(params slurmconf.Params, key string) int64 {
	n, _ := strconv.ParseInt(params.Get(key), 10, 64)
	return n
}

// excess says what the definition claims beyond the machine, in the words of Slurm's own reason.
func (d definition) excess() string {
	for _, key := range []string{"RealMemory", "CPUs"} {
		if claimed, has := number(d.params, key), number(d.detected, key); claimed > has {
			return fmt.Sprintf("Low %s: it is set to %d and the machine has %d", key, claimed, has)
		}
	}
	return ""
}
