package scenarios

import (
	"github.com/muster-hpc/muster/lib/slurm"
)

// shortTimers lets a test of some minutes see purges, timeouts and requeues.
const shortTimers = "MinJobAge=10 SlurmdTimeout=120 AuthInfo=cred_expire=10\n"

var slurmVersions = []slurm.Version{{Major: 23, Minor: 11}, {Major: 24, Minor: 11}, {Major: 25, Minor: 11}, {Major: 26, Minor: 5}}

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}
