package clustertest

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/muster-hpc/muster/charm/sackd"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/charm/slurmdbd"
	"github.com/muster-hpc/muster/charm/slurmrestd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// The charms, as they are packed.
var (
	ControllerCharm = sync.OnceValue(func() jujutest.Charm { return jujutest.LoadCharm(nil, slurmctld.New(), repository()) })
	ComputeCharm    = packed(slurmd.New(), "slurmd")
	LoginCharm      = packed(sackd.New(), "sackd")
	RESTCharm       = packed(slurmrestd.New(), "slurmrestd")
	AccountingCharm = packed(slurmdbd.New(), "slurmdbd")
)

func packed(code juju.Charm, folder string) func() jujutest.Charm {
	return sync.OnceValue(func() jujutest.Charm {
		return jujutest.LoadCharm(nil, code, filepath.Join(repository(), "charm", folder))
	})
}

func repository() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}
