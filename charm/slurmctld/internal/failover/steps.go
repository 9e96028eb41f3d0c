package failover

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/mountinfo"
)

// RequestMount tells the mount relation where to mount its file system.
type RequestMount struct{}

func (RequestMount) Describe() step.Description {
	return step.Routine("ask for a mount at "+mountpoint, "the controllers need shared storage")
}

func (RequestMount) Do(ctx context.Context, env *step.Env) error {
	mount, err := env.Unit.Relation(ctx, mountEndpoint)
	if err != nil {
		return err
	}
	return mount.SetAppData(ctx, mountinfo.Request{Mountpoint: mountpoint, NoSUID: true, NoDev: true})
}

// Claim records a promoted unit as the one in control, although its slurmctld is not yet.
type Claim struct{ Control state.Control }

func (s Claim) Describe() step.Description {
	return step.Change(fmt.Sprintf("record that %s is in control in term %d", s.Control.Unit, s.Control.Term), promoted)
}

func (s Claim) Do(_ context.Context, env *step.Env) error { return env.Store.Claim(s.Control) }

// RunStandby runs slurmctld as a standby. systemd tries the daemon until the gate lets it start, and the
// guard restarts it for new files or a new key.
type RunStandby struct{ Key host.File }

func (RunStandby) Describe() step.Description {
	return step.Routine("run slurmctld as a standby", "it takes over if the primary's stops")
}

func (s RunStandby) Do(ctx context.Context, env *step.Env) error {
	if _, err := env.Host.WriteFile(s.Key); err != nil {
		return err
	}
	// Without this file, the package's service does not get as far as the gate.
	if !machine.Exists(env.Host, paths.SlurmConf) {
		published := env.Store.ReadShared(time.Minute).Published.Files
		if _, err := env.Host.WriteFile(host.File{Path: paths.SlurmConf, Data: []byte(published[conffile.SlurmConf])}); err != nil {
			return err
		}
	}
	slurmctld := env.Daemon
	slurmctld.Background = true
	_, serviceErr := service.Ensure(ctx, env, slurmctld)
	plugstackErr := service.EmptyPlugstack(env.Host)
	return cmp.Or(serviceErr, plugstackErr)
}
