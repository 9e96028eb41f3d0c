package service

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

const guardUnitPath = paths.SystemdDir + "/" + GuardName + ".service"

// The guard stops after slurmctld, and both stop before the storage is unmounted.
const guardUnit = `# Written by Muster; changes are lost.
[Unit]
Description=Keep two Slurm controllers from both being in control
After=remote-fs.target
Before=slurmctld.service

[Service]
ExecStart=` + Program + ` guard
OOMScoreAdjust=-900

[Install]
WantedBy=multi-user.target
`

func ensureGuard(ctx context.Context, env *step.Env) error {
	program, err := ProgramFile(env)
	if err != nil {
		return err
	}
	spec := systemd.Spec{Restart: []host.File{program, {Path: guardUnitPath, Data: []byte(guardUnit)}}}
	_, err = systemd.Service{Host: env.Host, Name: GuardName}.Ensure(ctx, spec)
	return err
}

func removeGuard(ctx context.Context, h host.Host) error {
	guard := systemd.Service{Host: h, Name: GuardName}
	if err := guard.Remove(ctx); err != nil {
		return err
	}
	return machine.RemoveFiles(h, guardUnitPath, state.GuardFile.Path)
}
