package apply

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/monitoring"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

const exporterUnitPath = "/etc/systemd/system/" + pass.ExporterService + ".service"

const exporterUnit = `# Written by Muster; changes are lost.
[Unit]
Description=Serve the metrics of a Slurm cluster
After=network-online.target

[Service]
User=` + pass.ExporterService + `
RuntimeDirectory=` + pass.ExporterService + `
NoNewPrivileges=yes
Environment=GOMEMLIMIT=24MiB
# This covers sinfo and squeue too, which grow with the cluster. The exporter dies before slurmctld would.
MemoryMax=25%
OOMScoreAdjust=500

[Install]
WantedBy=multi-user.target
`

const mailScript = "#!/bin/sh\n# Written by Muster.\nexec " + pass.Program + ` mail "$@"` + "\n"

func (a *applier) runHelper(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.RunExporter:
		return a.runExporter(ctx, step)
	case pass.OfferMetrics:
		relation, err := a.unit.Relation(ctx, pass.MonitoringEndpoint)
		if err != nil {
			return err
		}
		offer, err := monitoring.Offer(monitoring.Source{Model: a.unit.ModelName(), ModelUUID: a.unit.ModelUUID(), Application: a.unit.App()}, step.Address)
		if err != nil {
			return err
		}
		return relation.SetUnitData(ctx, offer)
	case pass.SetTokenKey:
		secret, err := a.unit.Secret(ctx, shared.JWTKeyLabel)
		if err != nil {
			return err
		}
		return secret.Set(ctx, step.Key)
	case pass.SetMailServer:
		return a.setMailServer(ctx, step.Server)
	}
	return fmt.Errorf("cannot apply a step of type %T", step)
}

func (a *applier) runExporter(ctx context.Context, step pass.RunExporter) error {
	exporter := systemd.Service{Host: a.host, Name: pass.ExporterService}
	if step.Address == "" {
		return exporter.Remove(ctx)
	}
	spec := systemd.Spec{Command: pass.Program + " exporter " + step.Address + " " + step.Cluster, Settings: []string{daemon.ProgramStamp(a.unit)}}
	// systemd keeps the folder only while the exporter runs.
	if exporter.IsCurrent(spec) && machine.Exists(a.host, pass.Program) && machine.Exists(a.host, "/run/"+pass.ExporterService) {
		return nil
	}
	program, err := a.program()
	_, userErr := users.Ensure(ctx, a.host, users.User{Name: pass.ExporterService})
	if err = cmp.Or(err, userErr); err != nil {
		return fmt.Errorf("cannot set the exporter up: %w", err)
	}
	spec.Restart = []host.File{program, {Path: exporterUnitPath, Data: []byte(exporterUnit)}}
	if state, err := exporter.Ensure(ctx, spec); err != nil || state.Running() {
		return err
	}
	return juju.Waiting("the exporter does not start; is %s in use? See journalctl -u %s", step.Address, pass.ExporterService)
}

func (a *applier) setMailServer(ctx context.Context, server pass.MailServer) error {
	if server == (pass.MailServer{}) {
		_, err := a.host.RemoveFile(pass.MailServerPath)
		return err
	}
	script := []byte(mailScript + daemon.ProgramStamp(a.unit) + "\n")
	if current, _ := a.host.ReadFile(conffile.MailProgram); !bytes.Equal(current, script) || !machine.Exists(a.host, pass.Program) {
		if err := a.installProgram(); err != nil {
			return err
		}
	}
	owner, err := machine.SlurmUser(ctx, a.host)
	encoded, _ := json.Marshal(server)
	for _, file := range []host.File{{Path: conffile.MailProgram, Data: script, Mode: 0o755}, {Path: pass.MailServerPath, Data: encoded, Mode: 0o600, Owner: &owner}} {
		if err == nil {
			_, err = a.host.WriteFile(file)
		}
	}
	return err
}

// removeSecrets is the last step of a controller that is being removed. The JWT key on shared storage stays for the others.
func (a *applier) removeSecrets() error {
	_, err := a.host.RemoveFile(conffile.StateDir("") + "/" + conffile.TokenKeyFile)
	return errors.Join(err, daemon.RemoveSecrets(a.host, packages.Slurmctld))
}

// Figures leaves a pass's figures for the exporter. If they cannot be written, their age shows it.
func Figures(unit *juju.Unit, figures pass.Figures) {
	encoded, _ := json.Marshal(figures)
	if _, err := unit.Host().WriteFile(host.File{Path: pass.FiguresPath, Data: encoded}); err != nil {
		unit.Log().Warn("cannot save the figures of the pass", "cause", err)
	}
}
