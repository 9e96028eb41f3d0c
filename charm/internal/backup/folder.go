package backup

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/typed"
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
	// SHA256 is the checksum of the whole file. Only [Create] sets it.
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
func Locate(text string) string {
	name := typed.Trim(text)
	if path.IsAbs(name) {
		return name
	}
	return Dir + "/" + name
}
