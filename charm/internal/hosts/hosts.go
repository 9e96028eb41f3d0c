// Package hosts lets a machine find the cluster's submit hosts by name without DNS.
//
// srun gives Slurm only the short hostname of its machine. slurmctld, or the slurmstepd that manages a
// job's steps, resolves that name under its job lock whenever it has news for srun. Only the hostnames
// of nodes are found in slurm.conf.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

// Path is the file that holds the entries.
const Path = "/etc/hosts"

const (
	// retention is how long a host stays listed after its unit has left. Juju may stop listing a unit that
	// still waits for its sessions.
	retention     = 30 * 24 * time.Hour
	lookupTimeout = 2 * time.Second
	// mostHosts limits how many entries a related application can cause.
	mostHosts = 1000
)

// Policy says which hosts get an entry.
type Policy int

// An entry also changes what a reverse lookup finds, on which host-based ssh and Kerberos depend.
const (
	// Always is for a controller, which must not stall when DNS does. The machine's own name follows [IfUnknown].
	Always Policy = iota
	// IfUnknown leaves out a host that the machine could already resolve when the host was first published.
	IfUnknown
)

// Ensure brings Muster's block of /etc/hosts up to date, and leaves the rest of the file as it is. It skips
// a host that is malformed, or that the site has listed itself.
func Ensure(ctx context.Context, h host.Host, wanted []slurmd.SubmitHost, policy Policy) error {
	file, err := read(h)
	if err != nil {
		return err
	}
	own, _ := machine.Hostname(h)
	entries := map[string]entry{}
	inUse := map[string]bool{}
	for _, submit := range wanted[:min(len(wanted), mostHosts)] {
		if !submit.Valid() || entries[submit.Name].address != "" {
			continue
		}
		next := entry{address: submit.Address}
		before, known := file.entries[submit.Name]
		switch {
		case policy == Always && submit.Name != own:
		case known:
			next.resolved = before.resolved
		default:
			next.resolved = resolves(ctx, h, submit.Name)
		}
		entries[submit.Name] = next
		inUse[submit.Address] = true
	}
	now := h.Clock.Now().UTC()
	for name, departed := range file.entries {
		if departed.left.IsZero() {
			departed.left = now
		}
		if entries[name].address == "" && !inUse[departed.address] && now.Sub(departed.left) < retention {
			entries[name] = departed
		}
	}
	maps.DeleteFunc(entries, func(name string, _ entry) bool { return file.siteLists(name) })
	file.entries = entries
	return write(h, file)
}

// Remove takes the block away, unless the machine still has a daemon that needs it.
func Remove(h host.Host) error {
	isSetUp := func(name string) bool { return systemd.Service{Host: h, Name: name}.Managed() }
	if slices.ContainsFunc([]string{"slurmctld", "slurmd"}, isSetUp) {
		return nil
	}
	file, err := read(h)
	if err != nil {
		return err
	}
	file.entries = nil
	return write(h, file)
}

func resolves(ctx context.Context, h host.Host, name string) bool {
	_, err := h.Run(ctx, host.Command{Name: "getent", Args: []string{"ahosts", name}, Timeout: lookupTimeout})
	return err == nil
}

func read(h host.Host) (file, error) {
	data, err := h.ReadFile(Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file{}, fmt.Errorf("cannot read %s: %w", Path, err)
	}
	return parse(string(data)), nil
}

func write(h host.Host, f file) error {
	text := f.render()
	if text == f.text {
		return nil
	}
	var mode fs.FileMode
	if info, err := h.FS.Stat(Path); err == nil {
		mode = info.Mode().Perm()
	}
	_, err := h.WriteFile(host.File{Path: Path, Data: []byte(text), Mode: cmp.Or(mode, 0o644)})
	// Some containers mount the file itself, which then cannot be replaced.
	if errors.Is(err, syscall.EBUSY) {
		return afero.WriteFile(h.FS, Path, []byte(text), mode)
	}
	return err
}
