package slurmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	// The memory kept from jobs is the larger of these, and at most half of the machine's.
	leastReserveMiB = 1024
	reservePercent  = 3
)

// definition is the node as the controller is to write it.
type definition struct {
	// detected is the machine itself, and params the node's line in slurm.conf.
	detected, params slurmconf.Params
	gres             []string
	// lost says what the machine lacks of the hardware that the node is defined from.
	lost string
	// undefinedGPUs counts the machine's GPUs, if the node's Gres leaves them out.
	undefinedGPUs int
}

// define lays the operator's overrides over the hardware. A node that has lost some keeps its definition.
func (w *worker) define(ctx context.Context) (definition, error) {
	found, err := detect(ctx, w.unit.Host())
	if err != nil {
		return definition{}, err
	}
	defined := definition{detected: found.params()}
	if w.state.Configured {
		defined.lost = found.lacks(w.state.Hardware, w.state.RealMemory)
	}
	switch {
	case defined.lost != "":
		// A driver may only be late, so the next pass looks again.
		w.note(forgetHardware(w.unit.Host()))
	case w.state.HadGPUs && found.gpus() == 0 && w.state.Configured:
		// Its state has no inventory to define the node from, so the definition that it last published stays.
		return definition{}, errors.Join(w.lostHardware("all its GPUs"), forgetHardware(w.unit.Host()))
	default:
		w.state.Hardware, w.state.HadGPUs = found, found.gpus() > 0
		w.state.RealMemory = steadyMemory(number(defined.detected, "RealMemory"), w.state.RealMemory)
	}
	hardware := w.state.Hardware
	base := hardware.params().
		With("RealMemory", strconv.FormatInt(w.state.RealMemory, 10)).
		With("MemSpecLimit", strconv.FormatInt(reserve(w.state.RealMemory), 10))
	// Before 24.11, slurmd -C does not look for GPUs.
	if base.Get("Gres") == "" && len(hardware.GPUFiles) > 0 && w.state.DefinesGPUFiles {
		base = base.With("Gres", "gpu:"+strconv.Itoa(len(hardware.GPUFiles)))
	}
	overrides, err := w.overrides()
	if err != nil {
		return definition{}, err
	}
	if defined.params, err = settings.MergeNode(base, overrides); err != nil {
		return definition{}, err
	}
	if _, declared := countGPUs(defined.params); !declared {
		defined.undefinedGPUs = hardware.gpus()
	}
	defined.gres, err = settings.DeriveGres(defined.params.Get("Gres"), settings.GPUs{AutoDetect: hardware.AutoDetect, Files: hardware.GPUFiles})
	return defined, err
}

func (w *worker) lostHardware(what string) error {
	return daemon.Watch(juju.Blocked("this machine has lost %s; repair it, or run `juju run %s node-configured` to accept that", what, w.unit.Name()))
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
