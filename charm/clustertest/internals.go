package clustertest

// Go keeps the tests under tests/ from importing charm/internal. This file does for them what needs those packages.

import (
	"io"
	"path"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
)

type (
	// System is a machine's systemd, apt and /proc.
	System = machinetest.Machine
	// Process is an entry of /proc.
	Process = machinetest.Process
	// Manifest says where a backup comes from.
	Manifest = backup.Manifest
)

// WriteReleaseFile ends the holds on the machine, as an operator would.
func (m *Machine) WriteReleaseFile() { m.WriteFile(hold.ReleasePath, "") }

// MarkDetached records that a compute unit has left the machine while its node still had jobs.
func (m *Machine) MarkDetached() { m.WriteFile(hold.DetachedFile.Path, "{}") }

// SlurmctldIsInstalled reports whether a controller's pass on the host would find no package to install.
func SlurmctldIsInstalled(h host.Host) bool { return packages.Slurmctld.UpToDate(h, "") }

// CopyBackup writes a copy of a backup with a changed manifest, and returns the copy's path.
func (m *Machine) CopyBackup(archive string, change func(*Manifest)) string {
	const unpacked = "/unpacked"
	h := m.systemHost()
	var names []string
	manifest, err := backup.Unpack(h, archive, func(file backup.File) error {
		content, err := io.ReadAll(file.Content)
		m.WriteFile(path.Join(unpacked, file.Name), string(content))
		names = append(names, file.Name)
		return err
	})
	if err != nil {
		m.cluster.t.Fatalf("cannot unpack %s: %v", archive, err)
	}
	change(&manifest)
	copied, err := backup.Create(h, manifest, unpacked, names)
	if err != nil {
		m.cluster.t.Fatalf("cannot copy %s: %v", archive, err)
	}
	return copied.Path
}

// AsReleased reduces a manifest to what the first releases wrote of the controller: its jobs.
func AsReleased(manifest *Manifest) { manifest.Controller = backup.Controller{Jobs: manifest.Jobs} }
