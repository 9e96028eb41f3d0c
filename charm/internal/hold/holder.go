package hold

import (
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Juju destroys a machine with its last unit, and a unit that waits in a hook freezes every other unit there.
// So a leaving unit does not wait if the machine has a holder: another unit whose daemon signs the machine's
// requests to Slurm, and that is sure to get a hook in which to wait. Juju runs one hook at a time on a machine,
// and a unit withdraws its own promise before it looks for a holder, so two units never rely on each other.

const controllerDaemon = "slurmctld"

type holder struct {
	// CharmDir shows whether the unit still exists, since a forced removal runs no hook.
	CharmDir string `json:"charm-dir"`
	Daemon   string `json:"daemon"`
}

// holdersFile lists the holders by the name of their unit.
var holdersFile = stored.File[map[string]holder]{Path: paths.RecordDir + "/keepers.json", Version: 1}

// Promise tells the machine's other units that this unit will wait for the machine's work when it is removed.
// The promise counts for as long as the unit exists and its daemon is set up.
func Promise(unit *juju.Unit, daemon string) error {
	holders, err := otherHolders(unit)
	if err != nil {
		return err
	}
	// An earlier unit may have seen the controllers leave. This unit has a controller again.
	if _, err := unit.Host().RemoveFile(controllersLeaveFile.Path); err != nil {
		return err
	}
	holders[unit.Name()] = holder{CharmDir: unit.CharmDir(), Daemon: daemon}
	return holdersFile.Save(unit.Host(), holders)
}

// Withdraw takes back [Promise]. It is for a unit that is leaving, or that Juju could delete without a hook.
func Withdraw(unit *juju.Unit) {
	h := unit.Host()
	holders, err := otherHolders(unit)
	if err == nil && len(holders) > 0 {
		err = holdersFile.Save(h, holders)
	}
	// Deleting the file works on a full disk too. Without the list each unit waits for itself, which loses nothing.
	if err != nil || len(holders) == 0 {
		_, _ = h.RemoveFile(holdersFile.Path)
	}
}

func otherHolders(unit *juju.Unit) (map[string]holder, error) {
	listed, err := holdersFile.Load(unit.Host())
	others := map[string]holder{}
	for name, other := range listed {
		if name != unit.Name() && machine.Exists(unit.Host(), other.CharmDir) {
			others[name] = other
		}
	}
	return others, err
}

// holdersDaemons returns the daemons of the other units whose promise counts.
func holdersDaemons(unit *juju.Unit) map[string]bool {
	holders, _ := otherHolders(unit)
	daemons := map[string]bool{}
	for _, other := range holders {
		if service(unit.Host(), other.Daemon).Managed() {
			daemons[other.Daemon] = true
		}
	}
	return daemons
}

// ControllerHolds reports whether a controller unit will hold this unit's machine. A wait inside a hook
// would then freeze the controller's hooks for nothing.
func ControllerHolds(unit *juju.Unit) bool {
	holders, _ := otherHolders(unit)
	for _, other := range holders {
		if other.Daemon == controllerDaemon {
			return true
		}
	}
	return false
}

// controllerSigns is [ControllerHolds] for a controller unit that has set slurmctld up. A cold standby has not.
func controllerSigns(unit *juju.Unit) bool { return holdersDaemons(unit)[controllerDaemon] }

func service(h host.Host, name string) systemd.Service {
	return systemd.Service{Host: h, Name: name, Background: true}
}
