package observe

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// stepmgrJobs asks only while a rotation could harm one. Slurm grants stepmgr only under PrologFlags=Contain,
// which several other flags imply.
func (o *Observer) stepmgrJobs(ctx context.Context, w *pass.World) (jobs pass.Check[map[uint32]time.Time]) {
	rotating := w.Keys.Auth.NextKey != "" || w.Keys.Auth.OldKey != ""
	if rotating && len(w.Slurm.Jobs) > 0 && w.Slurm.Version.StepmgrKeepsKeys() && w.Disk.Conf.Globals.Get("PrologFlags") != "" {
		jobs.Value, jobs.Err = o.slurm.StepmgrJobs(ctx)
	}
	return jobs
}
