package hold

import (
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// A hold waits for a silent slurmctld, unless no answer can come. The hold then waits only for the machine's
// processes. These files say that no answer can come, since a detached hold cannot ask Juju.
var (
	// controllersLeaveFile is true once no controller unit stays.
	controllersLeaveFile = stored.File[bool]{Path: paths.BootDir + "/controllers-leave.json", Version: 1}
	// noSuccessorFile holds the charm folder of a controller unit that must go before a standby can take over.
	noSuccessorFile = stored.File[string]{Path: paths.BootDir + "/no-heir.json", Version: 1}
)

// NoControllerUntilGone tells every hold on the machine that no slurmctld can answer while this unit exists.
func NoControllerUntilGone(unit *juju.Unit) error {
	return noSuccessorFile.Save(unit.Host(), unit.CharmDir())
}

// AwaitsOwnController reports whether [NoControllerUntilGone] is in force. A hold that waited for an answer
// would keep that unit from going.
func AwaitsOwnController(h host.Host) bool {
	charmDir, _ := noSuccessorFile.Load(h)
	return charmDir != "" && machine.Exists(h, charmDir)
}

// ControllersLeave reports whether a unit on this machine has seen that no slurmctld will answer a hold.
func ControllersLeave(h host.Host) bool {
	leave, _ := controllersLeaveFile.Load(h)
	return leave || AwaitsOwnController(h)
}
