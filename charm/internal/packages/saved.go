package packages

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

func savedDir(version string) string { return CacheDir + "/slurm-" + version }

// Save packs the installed Slurm again, since the repository that it came from may no longer have it.
func Save(ctx context.Context, h host.Host, version string) error {
	const staging = CacheDir + "/saving"
	if machine.Exists(h, savedDir(version)) {
		return nil
	}
	if !machine.Exists(h, "/usr/bin/dpkg-repack") {
		if err := apt.Install(ctx, h, "dpkg-repack"); err != nil {
			return err
		}
	}
	names, err := present(ctx, h)
	if err != nil {
		return err
	}
	if err := emptyDir(h, staging); err != nil {
		return err
	}
	if _, err := h.Run(ctx, host.Command{Name: "dpkg-repack", Args: append([]string{"--deb-option=-Zgzip"}, names...), Dir: staging, Timeout: apt.Timeout}); err != nil {
		return fmt.Errorf("cannot save the installed packages: %w", err)
	}
	if err := machine.SyncAll(ctx, h, staging); err != nil {
		return err
	}
	return h.FS.Rename(staging, savedDir(version))
}

// Revert installs what [Save] has saved, and removes the packages that only the later release has.
func Revert(ctx context.Context, h host.Host, version string) error {
	files, _ := afero.Glob(h.FS, savedDir(version)+"/*.deb")
	if len(files) == 0 {
		return fmt.Errorf("the packages of Slurm %s are no longer in %s", version, savedDir(version))
	}
	names, err := present(ctx, h)
	if err != nil {
		return err
	}
	if err := pin(h, version); err != nil {
		return err
	}
	args := append([]string{"--allow-downgrades", "--fix-broken"}, files...)
	for _, name := range names {
		if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(path.Base(file), name+"_") }) {
			args = append(args, name+"-")
		}
	}
	return apt.Install(ctx, h, args...)
}

// Discard deletes what [Save] has saved.
func Discard(h host.Host, version string) error { return h.FS.RemoveAll(savedDir(version)) }

// emptyDir makes a folder, without whatever a killed action has left in it.
func emptyDir(h host.Host, dir string) error {
	if err := h.FS.RemoveAll(dir); err != nil {
		return err
	}
	return h.FS.MkdirAll(dir, 0o755)
}
