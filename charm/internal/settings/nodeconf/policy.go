// Package nodeconf reads and checks what defines a node: its line of slurm.conf and its lines of gres.conf.
package nodeconf

import (
	"fmt"
	"math"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const stateByAction = "would be applied again at every reconfigure; use the controller's set-node-state action"

// Policy says what a node's line may hold.
var Policy = keyrules.Policy{
	Kind:  slurmconf.Node,
	Extra: []string{switchKey},
	Refused: map[string]string{
		"NodeName": keyrules.Owned, "NodeHostname": keyrules.Owned, "NodeAddr": keyrules.Owned, "BcastAddr": keyrules.Owned, "Port": keyrules.Owned,
		"State": stateByAction, "Reason": stateByAction,
		"OverSubscribe": "does not belong on a node; set it in partition-config",
	},
	Rules: map[string]keyrules.Rule{
		"CPUs": keyrules.Between(1, maxCPUs), "Boards": keyrules.Between(1, maxCPUs), "Sockets": keyrules.Between(1, maxCPUs),
		"SocketsPerBoard": keyrules.Between(1, maxCPUs), "CoresPerSocket": keyrules.Between(1, maxCPUs), "ThreadsPerCore": keyrules.Between(1, maxCPUs),
		"CoreSpecCount": keyrules.Between(0, maxCPUs), "RestrictedCoresPerGPU": keyrules.Between(0, maxCPUs),
		"RealMemory": megabytes(1), "MemSpecLimit": megabytes(0), "TmpDisk": megabytes(0),
		"Weight":      keyrules.Between(0, math.MaxUint32-2),
		"Features":    keyrules.Matching(`^[\w.:=+-]+(,[\w.:=+-]+)*$`, "must be names parted by commas, such as fast,ib"),
		"CpuSpecList": keyrules.Matching(`^\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*$`, "must be CPU numbers, such as 0-1,8"),
		"Gres":        gresRule,
		switchKey:     SwitchName,
	},
}

const maxCPUs = math.MaxUint16 - 2

func megabytes(least uint64) keyrules.Rule {
	return func(value string) string {
		if keyrules.Between(least, math.MaxUint32-2)(value) != "" {
			return fmt.Sprintf("must be a whole number of megabytes, at least %d, with no unit", least)
		}
		return ""
	}
}

// ReadAction reads the parameters of the set-node-config action. The result is sorted.
func ReadAction(installed keyrules.Slurm, text string) (slurmconf.Params, error) {
	params, err := Policy.Read(installed, "set-node-config", text)
	return params.Sorted(), err
}
