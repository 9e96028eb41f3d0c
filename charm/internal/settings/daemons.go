package settings

import (
	"context"
	"math"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

var cgroupPolicy = policy{
	kind: slurmconf.Cgroup,
	// Only slurmd uses these, so a bad one would stop every node after the controller had accepted it.
	refused: map[string]string{"CgroupMountpoint": owned},
	rules: map[string]rule{
		"CgroupPlugin":    oneOf("autodetect", "cgroup/v1", "cgroup/v2", "disabled"),
		"AllowedRAMSpace": atLeast(50, "jobs would be killed far below the memory they asked for"),
		"MaxRAMPercent":   atLeast(50, "jobs would be killed far below the memory they asked for"),
		"SystemdTimeout":  between(100, math.MaxInt32),

		"MemorySwappiness": between(0, 100),
		"ConstrainCores":   yesOrNo, "ConstrainDevices": yesOrNo, "ConstrainRAMSpace": yesOrNo, "ConstrainSwapSpace": yesOrNo,
		"IgnoreSystemd": yesOrNo, "IgnoreSystemdOnFailure": yesOrNo, "EnableControllers": yesOrNo,
		"SignalChildrenProcesses": yesOrNo,
	},
}

// Cgroup reads the cgroup-parameters option.
func (r Reader) Cgroup(ctx context.Context, text string) (slurmconf.Params, error) {
	return r.read(ctx, "cgroup-parameters", cgroupPolicy, text)
}

const fromDatabase = "is set by the charm from the database relation; remove it"

var slurmdbdPolicy = policy{
	kind: slurmconf.Slurmdbd,
	refused: map[string]string{
		"StorageType": fromDatabase, "StorageHost": fromDatabase, "StorageBackupHost": fromDatabase,
		"StoragePort": fromDatabase, "StorageLoc": fromDatabase, "StorageUser": fromDatabase, "StoragePass": fromDatabase,

		"AuthType": owned, "TLSType": owned, "DbdHost": owned, "DbdAddr": owned, "DbdBackupHost": owned, "DbdPort": owned,
		"SlurmUser": owned, "PidFile": owned, "PluginDir": owned,
	},
	rules: map[string]rule{
		"MessageTimeout":          globalPolicy.rules["MessageTimeout"],
		"TCPTimeout":              globalPolicy.rules["TCPTimeout"],
		"CommunicationParameters": globalPolicy.rules["CommunicationParameters"],
		"AuthInfo":                authInfo,
		"LogFile":                 absolutePath,
	},
}

// Slurmdbd reads the slurmdbd-conf-parameters option.
func (r Reader) Slurmdbd(ctx context.Context, text string) (slurmconf.Params, error) {
	return r.read(ctx, "slurmdbd-conf-parameters", slurmdbdPolicy, text)
}
