package nodeconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// GPUs says how slurmd can find a machine's GPUs.
type GPUs struct {
	// AutoDetect is [Hardware.AutoDetect].
	AutoDetect string
	// Files holds NVIDIA's device files, in order, such as /dev/nvidia0. Others holds those of other makers.
	Files, Others []string
}

// ErrUnbound means that a node's GPUs have no device files, without which Slurm ignores them.
var ErrUnbound = errors.New("cannot tell which device files its GPUs have; name them in gres-config")

// DeriveGres returns the lines of gres.conf, without NodeName, that back a node's Gres value. What is
// declared stands as it is. Beside [ErrUnbound], it returns lines that only count the GPUs.
func DeriveGres(value string, gpus GPUs, declared Declared) ([]string, error) {
	resources, err := ParseGres(value)
	if err != nil {
		return nil, fmt.Errorf("Gres %w", err) //nolint:staticcheck // Gres is a key of slurm.conf.
	}
	// An onboard graphics chip has a device file too, so other makers' files are used only if their count matches.
	if len(gpus.Files) == 0 && uint64(len(gpus.Others)) == total(resources, "gpu", "") {
		gpus.Files = gpus.Others
	}
	var lines []string
	for _, record := range declared {
		switch name := record.Get("Name"); {
		case name == "" && record.Get("AutoDetect") != "off":
			gpus.AutoDetect = record.Get("AutoDetect")
		case name == "":
			gpus.AutoDetect = ""
		case total(resources, name, "") > 0:
			line, _ := record.Line()
			lines = append(lines, line)
		}
	}
	binder := binder{GPUs: gpus, free: gpus.Files, declared: declared.Resources()}
	if declared.detects() && total(binder.declared, "gpu", "") > 0 {
		lines = slices.Insert(lines, 0, "AutoDetect="+gpus.AutoDetect)
	}
	for _, resource := range resources {
		record, err := binder.bind(resource)
		if err != nil {
			return nil, fmt.Errorf("Gres %w", err) //nolint:staticcheck // Gres is a key of slurm.conf.
		}
		if line, _ := record.Line(); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	lines, err = CheckGres(lines)
	return lines, cmp.Or(err, binder.unbound)
}

// binder hands a machine's device files out to the resources of its node.
type binder struct {
	GPUs
	free     []string
	declared []Resource
	unbound  error
}

// bind returns a resource's line, which is empty if it needs none.
func (b *binder) bind(resource Resource) (slurmconf.Params, error) {
	record := slurmconf.Params{{Key: "Name", Value: resource.Name}}
	if resource.Type != "" {
		record = record.With("Type", resource.Type)
	}
	count, _ := strconv.Atoi(resource.Count)
	switch has := total(b.declared, resource.Name, resource.Type); {
	case resource.Name == "gpu" && resource.Count == "0":
		return nil, nil
	case total(b.declared, resource.Name, "") > 0 && has != resource.amount():
		return nil, fmt.Errorf("counts %s of %s, and gres-config gives %d", resource.Count, strings.TrimSuffix(resource.Name+":"+resource.Type, ":"), has)
	case has > 0:
		return nil, nil
	case resource.Name == "gpu" && b.AutoDetect != "":
		return slurmconf.Params{{Key: "AutoDetect", Value: b.AutoDetect}}, nil
	case resource.Name == "gpu" && len(b.Files) > 0:
		if count < 1 || count > len(b.free) {
			return nil, fmt.Errorf("must count from 1 to the %d GPUs that this machine has", len(b.Files))
		}
		record = record.With("File", strings.Join(b.free[:count], ","))
		b.free = b.free[count:]
		return record, nil
	case resource.Name == "gpu":
		b.unbound = ErrUnbound
	case sharesGPU(resource.Name):
		if b.AutoDetect == "" && len(b.Files) == 0 && total(b.declared, "gpu", "") == 0 {
			return nil, fmt.Errorf("has %s, which needs a GPU on this machine", resource.Name)
		}
		return record.With("Count", resource.Count), nil
	}
	return record.With("Count", resource.Count).With("Flags", "CountOnly"), nil
}
