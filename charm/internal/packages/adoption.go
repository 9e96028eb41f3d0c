package packages

import (
	"context"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

// EnsureAdoption installs pam_slurm_adopt, from the vendor of the installed slurmd.
func EnsureAdoption(ctx context.Context, h host.Host) error {
	for _, dir := range []string{"/usr/lib/*-linux-gnu/security/", "/usr/lib/security/"} {
		if found, _ := afero.Glob(h.FS, dir+"pam_slurm_adopt.so"); len(found) > 0 {
			return nil
		}
	}
	installed, err := Slurmd.query(ctx, h)
	if err != nil {
		return err
	}
	vendor, _ := installed.vendor()
	name := "libpam-slurm-adopt"
	if vendor == schedMD {
		name = "slurm-smd-libpam-slurm-adopt"
	}
	// Naming the version keeps apt from upgrading Slurm along with the module.
	return apt.Ensure(ctx, h, name+"="+installed[vendor.names(Slurmd)[0]])
}
