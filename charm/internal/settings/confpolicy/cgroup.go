package confpolicy

import (
	"math"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var cgroupPolicy = keyrules.Policy{
	Kind: slurmconf.Cgroup,
	// Only slurmd uses these, so a bad one would stop every node after the controller had accepted it.
	Refused: map[string]string{"CgroupMountpoint": keyrules.Owned},
	Rules: map[string]keyrules.Rule{
		"CgroupPlugin":    keyrules.OneOf("autodetect", "cgroup/v1", "cgroup/v2", "disabled"),
		"AllowedRAMSpace": keyrules.AtLeast(50, "jobs would be killed far below the memory they asked for"),
		"MaxRAMPercent":   keyrules.AtLeast(50, "jobs would be killed far below the memory they asked for"),
		"SystemdTimeout":  keyrules.Between(100, math.MaxInt32),

		"MemorySwappiness": keyrules.Between(0, 100),
		"ConstrainCores":   keyrules.YesOrNo, "ConstrainDevices": keyrules.YesOrNo, "ConstrainRAMSpace": keyrules.YesOrNo, "ConstrainSwapSpace": keyrules.YesOrNo,
		"IgnoreSystemd": keyrules.YesOrNo, "IgnoreSystemdOnFailure": keyrules.YesOrNo, "EnableControllers": keyrules.YesOrNo,
		"SignalChildrenProcesses": keyrules.YesOrNo,
	},
}

// ReadCgroup reads the cgroup-parameters option.
func ReadCgroup(installed keyrules.Slurm, text string) (slurmconf.Params, error) {
	return cgroupPolicy.Read(installed, "cgroup-parameters", text)
}
