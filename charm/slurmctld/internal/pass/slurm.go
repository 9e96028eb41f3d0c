package pass

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/membership"
)

// Slurm is one reading of slurmctld.
type Slurm struct {
	// Err is why Slurm did not answer. Running and Masked then come from systemd, unless SystemdErr is set.
	Err, SystemdErr error
	Running, Masked bool
	membership.Observed
	Loaded conffile.IDs
	// NextJobID is the id that the next job gets.
	NextJobID uint32
	// Logged has slurmctld's own word on why it requeued a job, by the job's number.
	Logged map[uint32]string
}
