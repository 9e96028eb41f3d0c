package daemon

import (
	"errors"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

// RemoveSecrets is the last step of a unit that is being removed, once its daemon is retired.
// It deletes the password of the package-source from which the unit installed sets, and the keys that no other daemon needs.
func RemoveSecrets(h host.Host, sets ...packages.Set) error {
	err := RemoveKeys(h)
	for _, set := range sets {
		// A service that is still set up belongs to another unit.
		if !isSetUp(h, set.Daemon) {
			err = errors.Join(err, set.ForgetPassword(h))
		}
	}
	return err
}

// keyUsers gives the daemons that read each key.
var keyUsers = map[string][]string{
	keys.KeySetPath:    {"slurmctld", "slurmd", "sackd", "slurmdbd"},
	keys.SingleKeyPath: {"slurmctld", "slurmd", "sackd", "slurmdbd"},
	// A site can name this file in the controller's AuthAltParameters.
	keys.JWTPath: {"slurmctld", "slurmdbd"},
}

// RemoveKeys deletes each key whose daemons are all gone from the machine.
func RemoveKeys(h host.Host) error {
	for _, path := range slices.Sorted(maps.Keys(keyUsers)) {
		if slices.ContainsFunc(keyUsers[path], func(name string) bool { return isSetUp(h, name) }) {
			continue
		}
		if _, err := h.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}

func isSetUp(h host.Host, daemon string) bool {
	return systemd.Service{Host: h, Name: daemon}.Managed()
}
