package hardware

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	// The memory kept from jobs is the larger of these, and at most half of the machine's.
	leastReserveMiB = 1024
	reservePercent  = 3
)

// Accepted is the hardware and the settings that the node is defined from. It is part of the unit's state.
type Accepted struct {
	// Configured is set once the node may enter service. From then on, lost hardware is a fault.
	Configured bool `juju:"v1-configured"`
	// Overrides is the sum of the set-node-config actions.
	Overrides string `juju:"v1-overrides"`
	// NodeConfig and GresConfig are this node's part of the last good values of those options.
	NodeConfig string   `juju:"v1-node-config"`
	GresConfig []string `juju:"v1-gres-config,omitempty"`
	// RealMemory is the figure last derived from the hardware.
	RealMemory int64 `juju:"v1-real-memory"`
	// Hardware is empty until the next detection is accepted.
	Hardware Inventory `juju:"v1-hardware,json"`
	// DefinesGPUFiles is set if the node gets a GPU for each device file where Slurm detects none. It is never
	// turned on unasked for a node in service, whose jobs may be using GPUs that they have not requested.
	DefinesGPUFiles bool `juju:"v1-defines-gpu-files,omitempty"`
	// HadGPUs is set once GPUs have been found.
	HadGPUs bool `juju:"v1-had-gpus,omitempty"`
}

// Configure marks the node as ready for jobs, and accepts whatever the next detection finds, even if that is less.
func (a Accepted) Configure() Accepted {
	a.Configured = true
	a.DefinesGPUFiles = true
	a.Hardware = Inventory{}
	a.HadGPUs = false
	return a
}

// Definition is the node as the controller is to write it.
type Definition struct {
	// Params is the node's line in slurm.conf, and Gres its lines in gres.conf.
	Params slurmconf.Params
	Gres   []string
	// Lost says what the machine lacks of the hardware that the node is defined from.
	Lost string
	// Excess says what the line claims beyond the machine, in the words of Slurm's own reason.
	Excess string
	// undefinedGPUs counts the machine's GPUs, if the node's Gres leaves them out.
	undefinedGPUs int
	// unbound is set if the node's GPUs have no device files, and the operator has not chosen that.
	unbound bool
	// sources says where each key of Params has come from.
	sources map[string]string
}

// RealMemory returns the value of that key, in MiB.
func (d Definition) RealMemory() int64 { return number(d.Params, "RealMemory") }

// MemSpecLimit returns the value of that key, in MiB.
func (d Definition) MemSpecLimit() int64 { return number(d.Params, "MemSpecLimit") }

// CPUs returns how many CPUs Slurm gives the node.
func (d Definition) CPUs() uint64 { return nodeconf.CPUs(d.Params) }

// define lays the application's options and then the unit's overrides over the hardware. It also returns what is
// accepted from now on. A node that has lost hardware keeps its definition, and Params is empty if that is not on record.
func define(found Inventory, accepted Accepted) (Definition, Accepted, error) {
	var defined Definition
	if accepted.Configured {
		defined.Lost = found.lacks(accepted.Hardware, accepted.RealMemory)
	}
	if defined.Lost == "" {
		if accepted.Configured && accepted.HadGPUs && found.gpus() == 0 {
			return Definition{Lost: "all its GPUs"}, accepted, nil
		}
		accepted.Hardware = found
		accepted.HadGPUs = found.gpus() > 0
		accepted.RealMemory = steadyMemory(found.memory(), accepted.RealMemory)
	}
	hardware := accepted.Hardware
	declared := nodeconf.ReadDeclared(accepted.GresConfig)
	var err error
	defined.Params, defined.sources, err = layer(accepted.baseParams(), declared, accepted)
	if err != nil {
		return defined, accepted, err
	}
	if _, hasGPUKey := countGPUs(defined.Params); !hasGPUKey {
		defined.undefinedGPUs = hardware.gpus()
	}
	defined.Excess = excess(defined.Params, found.params())
	gpus := nodeconf.GPUs{AutoDetect: hardware.AutoDetect, Files: hardware.GPUFiles, Others: hardware.OtherGPUFiles}
	defined.Gres, err = nodeconf.DeriveGres(defined.Params.Get("Gres"), gpus, declared)
	// Forget the device files that the node is not defined from, so that losing one later does not count.
	if len(gpus.Others) > 0 && (len(declared) > 0 || !strings.Contains(strings.Join(defined.Gres, " "), gpus.Others[0])) {
		accepted.Hardware.OtherGPUFiles = nil
	}
	defined.unbound = errors.Is(err, nodeconf.ErrUnbound)
	if err != nil && !defined.unbound {
		return defined, accepted, fmt.Errorf("%s: %w", defined.sources["Gres"], err)
	}
	if err := declared.CheckCores(defined.Params); err != nil {
		return defined, accepted, fmt.Errorf("gres-config: %w", err)
	}
	return defined, accepted, nil
}

// baseParams returns the node's line before any option or override.
func (a Accepted) baseParams() slurmconf.Params {
	base := a.Hardware.params().
		With("RealMemory", strconv.FormatInt(a.RealMemory, 10)).
		With("MemSpecLimit", strconv.FormatInt(reserve(a.RealMemory), 10))
	// Before 24.11, slurmd -C does not look for GPUs.
	if base.Get("Gres") == "" && len(a.Hardware.GPUFiles) > 0 && a.DefinesGPUFiles {
		base = base.With("Gres", "gpu:"+strconv.Itoa(len(a.Hardware.GPUFiles)))
	}
	return base
}

// layer returns the node's line, and the source of each key.
func layer(params slurmconf.Params, declared nodeconf.Declared, accepted Accepted) (slurmconf.Params, map[string]string, error) {
	sources := map[string]string{}
	for _, param := range params {
		sources[param.Key] = "detected"
	}
	sources["MemSpecLimit"] = "the charm's default"
	if len(declared.Resources()) > 0 {
		params = params.With("Gres", declared.Over(params.Get("Gres")))
		sources["Gres"] = "gres-config"
	}
	for _, setting := range []struct{ source, line string }{
		{"node-config", accepted.NodeConfig},
		{"set-node-config", accepted.Overrides},
	} {
		over, err := parseLine(setting.line)
		if err == nil {
			params, err = nodeconf.Merge(params, over)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", setting.source, err)
		}
		for _, param := range over {
			sources[param.Key] = setting.source
		}
	}
	return params, sources, nil
}

// checkOptions returns why the node-config and gres-config in next must not replace those in current, or nil.
// missing is a device file that next names and the machine lacks, or "".
func checkOptions(found Inventory, current, next Accepted, missing string) error {
	before, _, _ := define(found, current)
	defined, _, err := define(found, next)
	switch {
	case err != nil:
		return err
	case missing != "":
		return fmt.Errorf("gres-config: this machine has no %s", missing)
	case defined.unbound && defined.sources["Gres"] == "node-config":
		return fmt.Errorf("node-config: the node %w", nodeconf.ErrUnbound)
	case defined.Excess != "" && defined.Excess != before.Excess:
		// Slurm would drain every node of the application.
		return errors.New("node-config: " + defined.Excess)
	}
	return nil
}

// mergeOverrides returns the line of overrides with the given keys set.
func mergeOverrides(overrides string, given slurmconf.Params) (string, error) {
	earlier, err := parseLine(overrides)
	if err != nil {
		return "", err
	}
	return earlier.Merge(given).Sorted().Line()
}

func parseLine(line string) (slurmconf.Params, error) {
	records, err := slurmconf.Parse(line)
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

func excess(line, detected slurmconf.Params) string {
	line = line.With("CPUs", strconv.FormatUint(nodeconf.CPUs(line), 10))
	for _, key := range []string{"RealMemory", "CPUs"} {
		claimed := number(line, key)
		has := number(detected, key)
		if claimed > has {
			return fmt.Sprintf("Low %s: it is set to %d and the machine has %d", key, claimed, has)
		}
	}
	return ""
}
