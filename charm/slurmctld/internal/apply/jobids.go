package apply

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

// jobIDSettings follow the gate, which may replace slurm.conf. The stamp changes the settings with the charm.
func (a *applier) jobIDSettings() []string {
	return []string{"ExecStartPre=+" + pass.Program + " starting", "ExecStopPost=-+" + pass.Program + " stopped", daemon.ProgramStamp(a.unit)}
}

// ensureDaemon installs the program that slurmctld's service runs, before systemd is told of it.
func (a *applier) ensureDaemon(ctx context.Context, service systemd.Service) (systemd.State, error) {
	if !service.Has(a.daemonSpec()) || !machine.Exists(a.host, pass.Program) {
		if err := a.installProgram(); err != nil {
			return systemd.State{}, err
		}
	}
	return service.Ensure(ctx, a.daemonSpec())
}
