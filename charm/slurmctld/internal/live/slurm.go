// Package live reads what the running slurmctld says.
package live

import (
	"errors"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Slurm is one reading of slurmctld. If any query has failed, Known is unset and the reading has no nodes or jobs.
type Slurm struct {
	membership.Observed
	// Loaded identifies the files that slurmctld runs.
	Loaded conffile.IDs
	// NextJobID is the id that the next job gets.
	NextJobID uint32

	// Err is why Slurm did not answer. Running and Masked then come from systemd, unless SystemdErr is set.
	Err, SystemdErr error
	Running, Masked bool
}

// IsDown reports a slurmctld that neither answers nor runs.
func (s *Slurm) IsDown() bool { return !s.Known && !s.Running }

// ErrNotRunning is the cause of a failed reading if systemd shows no slurmctld.
var ErrNotRunning = errors.New("slurmctld is not running")

// NoAnswerError ends a pass that cannot reach slurmctld.
type NoAnswerError struct{ Cause error }

func (e NoAnswerError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the status.
func (e NoAnswerError) Unwrap() error {
	return juju.Waiting("no answer from Slurm, so nothing changes; see systemctl status slurmctld: %v", e.Cause)
}

// AsNoAnswer turns the error of a command that did not reach slurmctld into a [NoAnswerError]. It keeps any other.
func AsNoAnswer(err error) error {
	if errors.Is(err, slurm.ErrUnreachable) {
		return NoAnswerError{Cause: err}
	}
	return err
}
