package hold

import (
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Juju takes a machine with its last unit, and a unit that waits in a hook freezes every other unit there.
// So a unit may leave its wait to a keeper: a unit whose daemon signs the machine's requests to Slurm, and
// that is sure to get a hook in which to wait. Juju runs one hook at a time on a machine, and a unit
// withdraws before it looks for a keeper, so two units never rely on each other.

const controllerDaemon = "slurmctld"

type keeper struct {
	// CharmDir shows whether the unit still exists, since a forced removal runs no hook.
	CharmDir string `json:"charm-dir"`
	Daemon   string `json:"daemon"`
}

// keepersFile lists the keepers by the name of their unit.
var keepersFile = stored.File[map[string]keeper]{Path: stored.Dir + "/keepers.json", Version: 1}

// Keep promises the machine's other units that this unit will wait for [MachineWork] when it is removed.
// The promise counts for as long as the unit exists and its daemon is set up.
func Keep(unit *juju.Unit, daemon string) error {
	keepers, err := otherKeepers(unit)
	if err != nil {
		return err
	}
	// An earlier unit's view of the controllers does not hold for this one.
	if _, err := unit.Host().RemoveFile(controllersLeaveFile.Path); err != nil {
		return err
	}
	keepers[unit.Name()] = keeper{CharmDir: unit.CharmDir(), Daemon: daemon}
	return keepersFile.Save(unit.Host(), keepers)
}

// Withdraw takes back [Keep]. It is for a unit that is leaving, or that Juju could delete without a hook.
func Withdraw(unit *juju.Unit) {
	h := unit.Host()
	keepers, err := otherKeepers(unit)
	if err == nil && len(keepers) > 0 {
		err = keepersFile.Save(h, keepers)
	}
	// A removal succeeds on a full disk too. Without the list each unit waits for itself, which loses nothing.
	if err != nil || len(keepers) == 0 {
		_, _ = h.RemoveFile(keepersFile.Path)
	}
}

func otherKeepers(unit *juju.Unit) (map[string]keeper, error) {
	listed, err := keepersFile.Load(unit.Host())
	others := map[string]keeper{}
	for name, k := range listed {
		if name != unit.Name() && machine.Exists(unit.Host(), k.CharmDir) {
			others[name] = k
		}
	}
	return others, err
}

// keepingDaemons returns the daemons of the other units whose promise counts.
func keepingDaemons(unit *juju.Unit) map[string]bool {
	keepers, _ := otherKeepers(unit)
	daemons := map[string]bool{}
	for _, k := range keepers {
		if service(unit.Host(), k.Daemon).Managed() {
			daemons[k.Daemon] = true
		}
	}
	return daemons
}

// ControllerKeeps reports whether a controller unit will hold this unit's machine. A wait inside a hook
// would then freeze the controller's hooks for nothing.
func ControllerKeeps(unit *juju.Unit) bool {
	keepers, _ := otherKeepers(unit)
	for _, k := range keepers {
		if k.Daemon == controllerDaemon {
			return true
		}
	}
	return false
}

// controllerSigns is [ControllerKeeps] for a controller unit that runs slurmctld, and does not only stand by.
func controllerSigns(unit *juju.Unit) bool { return keepingDaemons(unit)[controllerDaemon] }

func service(h host.Host, name string) systemd.Service {
	return systemd.Service{Host: h, Name: name, Background: true}
}
