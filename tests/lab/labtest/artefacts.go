package labtest

import (
	"fmt"
	"os/exec"
	"path"
	"testing"

	"github.com/muster-hpc/muster/tests/lab"
)

// Charm is a packed charm: the path at which machines see it.
type Charm string

// Charm returns one of Muster's charms, such as "slurmd", as `make pack` writes it.
func (s *Suite) Charm(t testing.TB, name string) Charm {
	t.Helper()
	const dist = lab.Shared + "/dist"
	file := path.Join(dist, name+".charm")
	s.once(t, file, func() error {
		return s.inRepository("make", "DIST="+s.lab.HostPath(dist), s.lab.HostPath(file))
	})
	return Charm(file)
}

// Pack packs any other charm, from the directory of its metadata.yaml and its main package. Both
// are relative to the root of the repository.
func (s *Suite) Pack(t testing.TB, dir, mainPackage string) Charm {
	t.Helper()
	file := path.Join(lab.Shared, "packed", dir+".charm")
	s.once(t, file, func() error {
		return s.inRepository("go", "run", "-buildvcs=false", "./cmd/charm-pack", "-main", "./"+path.Clean(mainPackage), "-o", s.lab.HostPath(file), dir)
	})
	return Charm(file)
}

// Install builds a main package, such as "cmd/juju-slurm", onto the PATH of every machine's
// commands, and returns where machines see it.
func (s *Suite) Install(t testing.TB, mainPackage string) string {
	t.Helper()
	file := path.Join(lab.Shared, "bin", path.Base(mainPackage))
	s.once(t, file, func() error {
		// Default flags, so that Juju's API client comes from the build cache.
		return s.inRepository("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", s.lab.HostPath(file), "./"+path.Clean(mainPackage))
	})
	return file
}

func (s *Suite) inRepository(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = s.repository
	if _, err := lab.Output(cmd); err != nil {
		return fmt.Errorf("cannot run %s: %w", cmd, err)
	}
	return nil
}
