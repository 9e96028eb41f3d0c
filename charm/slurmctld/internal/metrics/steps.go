package metrics

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/charm/slurmctld/monitoring"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	"github.com/muster-hpc/muster/lib/juju"
)

const exporterUnitPath = paths.SystemdDir + "/" + service.ExporterName + ".service"

const exporterUnit = `# Written by Muster; changes are lost.
[Unit]
Description=Serve the metrics of a Slurm cluster
After=network-online.target

[Service]
User=` + service.ExporterName + `
RuntimeDirectory=` + service.ExporterName + `
NoNewPrivileges=yes
Environment=GOMEMLIMIT=24MiB
# This covers sinfo and squeue too, which grow with the cluster. The exporter dies before slurmctld would.
MemoryMax=25%
OOMScoreAdjust=500

[Install]
WantedBy=multi-user.target
`

// RunExporter runs the exporter at Address, which is host:port. It stops the exporter if Address is empty.
type RunExporter struct{ Address, Cluster string }

func (s RunExporter) Describe() step.Description {
	if s.Address == "" {
		return step.Routine("run no exporter", "metrics-port is 0")
	}
	return step.Routine("run the exporter at "+s.Address, "metrics-port asks for it")
}

func (s RunExporter) Do(ctx context.Context, env *step.Env) error {
	unit := systemd.Service{Host: env.Host, Name: service.ExporterName}
	if s.Address == "" {
		return unit.Remove(ctx)
	}
	spec := systemd.Spec{Command: service.Program + " exporter " + s.Address + " " + s.Cluster, Settings: []string{daemon.ProgramStamp(env.Unit)}}
	// systemd keeps the folder in /run only while the exporter runs.
	if unit.IsCurrent(spec) && machine.Exists(env.Host, service.Program) && machine.Exists(env.Host, "/run/"+service.ExporterName) {
		return nil
	}
	program, programErr := service.ProgramFile(env)
	_, userErr := users.Ensure(ctx, env.Host, users.User{Name: service.ExporterName})
	if err := cmp.Or(programErr, userErr); err != nil {
		return fmt.Errorf("cannot set the exporter up: %w", err)
	}
	spec.Restart = []host.File{program, {Path: exporterUnitPath, Data: []byte(exporterUnit)}}
	started, err := unit.Ensure(ctx, spec)
	if err != nil || started.Running() {
		return err
	}
	return juju.Waiting("the exporter does not start; is %s in use? See journalctl -u %s", s.Address, service.ExporterName)
}

// Offer gives cos-agent the alerts, the dashboards, and the address to scrape, if there is one.
type Offer struct{ Address string }

func (Offer) Describe() step.Description {
	return step.Routine("offer the metrics, alerts and dashboards", "cos-agent is related")
}

func (s Offer) Do(ctx context.Context, env *step.Env) error {
	relation, err := env.Unit.Relation(ctx, endpoint)
	if err != nil {
		return err
	}
	source := monitoring.Source{Model: env.Unit.ModelName(), ModelUUID: env.Unit.ModelUUID(), Application: env.Unit.App()}
	offer, err := monitoring.Offer(source, s.Address)
	if err != nil {
		return err
	}
	return relation.SetUnitData(ctx, offer)
}

// SaveFigures leaves a hook's figures for the exporter. If they cannot be written, their age shows it.
func SaveFigures(unit *juju.Unit, figures Figures) {
	figures.Version = 1
	encoded, _ := json.Marshal(figures)
	if _, err := unit.Host().WriteFile(host.File{Path: FiguresPath, Data: encoded}); err != nil {
		unit.Log().Warn("cannot save the figures of the pass", "cause", err)
	}
}
