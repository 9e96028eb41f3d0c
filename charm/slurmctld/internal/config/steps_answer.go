package config

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// answerPoll lasts longer than the minute for which slurmctld waits for a missing file, and than the largest cluster's start.
var answerPoll = host.Poll{Interval: 3 * time.Second, Timeout: 3 * time.Minute}

var errSilent = errors.New("slurmctld stopped answering")

// awaitAnswer finds out what became of a load that got no answer.
func (s *Load) awaitAnswer(ctx context.Context, env *step.Env, log logWatch) error {
	refusedOr := func(err error) error {
		if log.complaint(ctx) != "" {
			return service.ErrExited
		}
		return err
	}
	loadedIt, err := answerPoll.Until(ctx, env.Host.Clock, func() (bool, error) {
		loaded, err := env.Slurm.Config(ctx)
		switch {
		case errors.Is(err, slurm.ErrNotAuthenticated) && staysUnauthenticated(ctx, env):
			// No answer will come before a restart, so only the log can tell of a refusal.
			return false, refusedOr(err)
		case err != nil:
			return false, nil
		case conffile.LoadedIDs(loaded) == s.IDs:
			return true, nil
		}
		// Without a complaint, the request never arrived.
		return false, refusedOr(slurm.ErrUnreachable)
	})
	if loadedIt || err != nil {
		return err
	}
	// A daemon that is down or masked has not gone silent over the files.
	slurmctld, err := env.Daemon.State(ctx)
	if err != nil || !slurmctld.Running() {
		return slurm.ErrUnreachable
	}
	return errSilent
}

// staysUnauthenticated reports whether commands on this machine go on failing to authenticate. They also fail
// for a moment while slurmctld starts.
func staysUnauthenticated(ctx context.Context, env *step.Env) bool {
	recovered, err := host.Poll{Interval: time.Second, Attempts: 3}.Until(ctx, env.Host.Clock, func() (bool, error) {
		_, err := env.Slurm.Config(ctx)
		return !errors.Is(err, slurm.ErrNotAuthenticated), nil
	})
	return !recovered && err == nil
}

// maxLogRead bounds the search for a complaint, which comes among the first lines that a load adds.
const maxLogRead = 1 << 20

// logWatch is where slurmctld's log ended before a load.
type logWatch struct {
	env    *step.Env
	path   string
	offset int64
}

func watchLog(env *step.Env, logFile string) logWatch {
	watch := logWatch{env: env, path: logFile}
	if info, err := env.Host.FS.Stat(logFile); err == nil {
		watch.offset = info.Size()
	}
	return watch
}

// complaint returns what slurmctld has said against its files since, in its log or else in the journal. It is "" if it has said nothing.
func (w logWatch) complaint(ctx context.Context) string {
	complaint := slurmcheck.FindComplaint(w.added())
	if complaint == "" {
		complaint = slurmcheck.FindComplaint(w.env.Daemon.Complaint(ctx))
	}
	if complaint == "" {
		return ""
	}
	return complaint.Error()
}

func (w logWatch) added() string {
	file, err := w.env.Host.FS.Open(w.path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, w.offset, maxLogRead))
	return string(text)
}
