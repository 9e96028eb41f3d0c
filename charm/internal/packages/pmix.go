package packages

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

// pmixRetry keeps a machine whose repositories lack the library from running apt in every hook.
const pmixRetry = time.Hour

// pmixRecord says whether Slurm's MPI plugin has its library.
type pmixRecord struct {
	Ready bool `json:"ready,omitempty"`
	// Failure is why the installation failed when it was last Tried.
	Failure string    `json:"failure,omitempty"`
	Tried   time.Time `json:"tried,omitzero"`
}

func (r pmixRecord) due(h host.Host) bool {
	return !r.Ready && h.Clock.Now().Sub(r.Tried).Abs() >= pmixRetry
}

func (r pmixRecord) problem() error {
	if r.Failure == "" {
		return nil
	}
	return errors.New("srun --mpi=pmix will not work: " + r.Failure)
}

// ensurePMIx installs the library that Slurm's MPI plugin opens. Ubuntu 24.04's packages do not depend on
// it. Older plugins open it by a name that only the -dev package has.
func (s Set) ensurePMIx(ctx context.Context, h host.Host, last pmixRecord) pmixRecord {
	if last.Ready {
		return last
	}
	files := plugins(h, "mpi_pmix_v*")
	if s == Slurmdbd || len(files) == 0 {
		return pmixRecord{Ready: true}
	}
	library := "libpmix.so.2"
	name := "libpmix2t64"
	if plugin, _ := h.ReadFile(files[0]); bytes.Contains(plugin, []byte("libpmix.so\x00")) {
		library = "libpmix.so"
		name = "libpmix-dev"
	}
	if found, _ := afero.Glob(h.FS, "/usr/lib/*-linux-gnu/"+library); len(found) > 0 {
		return pmixRecord{Ready: true}
	}
	if !last.due(h) {
		return last
	}
	if err := apt.Ensure(ctx, h, name); err != nil {
		return pmixRecord{Failure: err.Error(), Tried: h.Clock.Now().UTC()}
	}
	return pmixRecord{Ready: true}
}
