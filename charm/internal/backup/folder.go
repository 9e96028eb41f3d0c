package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Dir holds a machine's backups.
const Dir = "/var/backups/muster"

const suffix = ".tar.gz"

// Archive is a backup on this machine.
type Archive struct {
	Manifest
	Path string
	Size int64
	// SHA256 is that of the whole file. Only [Create] gives it.
	SHA256 string
}

// CreateResult is what the create-backup action returns.
type CreateResult struct {
	Backup string `juju:"backup"`
	Path   string `juju:"path"`
	Size   int64  `juju:"size"`
	SHA256 string `juju:"sha256"`
}

// Result describes an archive that has just been made.
func (a Archive) Result() CreateResult {
	return CreateResult{Backup: path.Base(a.Path), Path: a.Path, Size: a.Size, SHA256: a.SHA256}
}

// ListResult is what the list-backups action returns: a line for each backup, the oldest first.
type ListResult struct {
	Backups string `juju:"backups"`
}

// List returns the paths of a daemon's backups on this machine.
func List(h host.Host, daemon string) ([]string, error) {
	return afero.Glob(h.FS, Dir+"/"+daemon+"-*"+suffix)
}

// ListAction returns the list-backups action of a daemon's charm.
func ListAction(daemon string) juju.Action {
	return juju.NewAction("list-backups", func(_ context.Context, unit *juju.Unit, _ struct{}) (ListResult, error) {
		paths, err := List(unit.Host(), daemon)
		lines := make([]string, len(paths))
		for i, path := range paths {
			lines[i] = describe(unit.Host(), path)
		}
		return ListResult{Backups: cmp.Or(strings.Join(lines, "\n"), "none")}, err
	}).ReadOnly()
}

func describe(h host.Host, file string) string {
	r, err := open(h, file)
	if err != nil {
		return err.Error()
	}
	defer r.file.Close()
	info, err := r.file.Stat()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s  cluster %s, Slurm %s, %d bytes", path.Base(file), strings.Join(r.manifest.Clusters, ","), r.manifest.SlurmVersion, info.Size())
}

// Locate returns the path of a backup that an operator has named, by its name in [Dir] or by its path.
func Locate(typed string) string {
	name := strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff"))
	if path.IsAbs(name) {
		return name
	}
	return Dir + "/" + name
}

// Pending is a daemon's restore that has begun. While it exists, the daemon's data is neither the old nor the new.
type Pending struct {
	Host   host.Host
	Daemon string
}

// Path is that of the restore's own copy of the archive.
func (p Pending) Path() string { return Dir + "/.restoring-" + p.Daemon }

// Exists reports whether a restore is unfinished.
func (p Pending) Exists() bool { return machine.Exists(p.Host, p.Path()) }

// Begin copies an archive, so that it cannot change or go before the restore has ended. The copy must
// be sound, and be the one that the caller has checked.
func (p Pending) Begin(path string, checked Manifest) error {
	const copied = Dir + "/.copied"
	file, err := p.Host.FS.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := place(p.Host, copied, func(to io.Writer) error { _, err := io.Copy(to, file); return err }); err != nil {
		return fmt.Errorf("cannot copy the backup: %w", err)
	}
	if manifest, err := Check(p.Host, copied); err != nil || !manifest.Created.Equal(checked.Created) {
		return errors.Join(fmt.Errorf("%s has changed since it was checked", path), p.Host.FS.Remove(copied))
	}
	if err := p.Host.FS.Rename(copied, p.Path()); err != nil {
		return err
	}
	return syncDir(p.Host)
}

// End notes that the restore is complete. That must outlast a power cut, or it would be done again.
func (p Pending) End() error {
	if err := p.Host.FS.Remove(p.Path()); err != nil {
		return err
	}
	return syncDir(p.Host)
}
