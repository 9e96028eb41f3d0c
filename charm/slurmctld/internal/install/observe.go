// Package install keeps Slurm's packages installed.
package install

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
)

// Facts is the installed Slurm.
type Facts struct {
	// Source is the option package-source.
	Source string
	// Version is set whenever Slurm can run, even beside Err.
	Version string
	Err     error
	// UpToDate is set if apt has nothing to do.
	UpToDate bool
}

// Observe looks at the packages.
func Observe(ctx context.Context, h host.Host, source string) Facts {
	f := Facts{Source: source, UpToDate: packages.Slurmctld.UpToDate(h, source)}
	f.Version, f.Err = packages.Slurmctld.Inspect(ctx, h, source)
	return f
}
