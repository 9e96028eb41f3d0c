package jujuapi

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/application"
	"github.com/juju/juju/api/client/client"
	"github.com/juju/juju/api/client/machinemanager"
	apicharm "github.com/juju/juju/api/common/charm"
	"github.com/juju/juju/core/constraints"
	"github.com/juju/juju/core/instance"
	"github.com/juju/juju/rpc/params"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

func (m *model) AddUnits(ctx context.Context, name string, count int, machines []string) (units []string, err error) {
	var placement []*instance.Placement
	for _, machine := range machines {
		placement = append(placement, &instance.Placement{Scope: instance.MachineScope, Directive: machine})
	}
	err = m.call(ctx, "add units to "+name, func(ctx context.Context, conn api.Connection) (err error) {
		units, err = application.NewClient(conn).AddUnits(ctx, application.AddUnitsParams{ApplicationName: name, NumUnits: count, Placement: placement})
		return err
	})
	return units, err
}

func (m *model) Machines(ctx context.Context) (machines []cluster.Machine, err error) {
	err = m.call(ctx, "read the model's status", func(ctx context.Context, conn api.Connection) error {
		status, err := client.NewClient(conn, nil).Status(ctx, nil)
		if err == nil {
			machines = machinesOf(status.Machines)
		}
		return err
	})
	return machines, err
}

func machinesOf(shown map[string]params.MachineStatus) []cluster.Machine {
	var machines []cluster.Machine
	for id, machine := range shown {
		agent := machine.AgentStatus
		machines = append(machines, cluster.Machine{
			ID:           id,
			Up:           agent.Status == "started" && agent.Life != "dying" && agent.Life != "dead",
			NeverStarted: agent.Status == "pending",
			Containers:   len(machine.Containers),
		})
		machines = append(machines, machinesOf(machine.Containers)...)
	}
	return machines
}

func (m *model) ForceRemoveMachine(ctx context.Context, id string) error {
	return m.call(ctx, "remove machine "+id, func(ctx context.Context, conn api.Connection) error {
		const (
			force        = true
			keepInstance = false
			dryRun       = false
		)
		var maxWait time.Duration
		results, err := machinemanager.NewClient(conn).DestroyMachinesWithParams(ctx, force, keepInstance, dryRun, &maxWait, id)
		if err == nil && results[0].Error != nil && kindOf(results[0].Error) != entityNotFound {
			return results[0].Error
		}
		return err
	})
}

func (m *model) Option(ctx context.Context, name, option string) (value string, err error) {
	err = m.call(ctx, "read the options of "+name, func(ctx context.Context, conn api.Connection) error {
		settings, err := application.NewClient(conn).Get(ctx, name)
		if err != nil {
			return err
		}
		described, _ := settings.CharmConfig[option].(map[string]any)
		if described["value"] != nil {
			value = fmt.Sprint(described["value"])
		}
		return nil
	})
	return value, err
}

func (m *model) DeployIdle(ctx context.Context, name, like string) error {
	return m.call(ctx, "deploy "+name, func(ctx context.Context, conn api.Connection) error {
		applications := application.NewClient(conn)
		_, origin, err := applications.GetCharmURLOrigin(ctx, like)
		if err != nil {
			return err
		}
		var archive bytes.Buffer
		if err := writeIdleCharm(&archive, name, origin); err != nil {
			return err
		}
		id, err := upload(conn, archive.Bytes(), origin)
		if err != nil {
			return err
		}
		return applications.Deploy(ctx, application.DeployArgs{
			CharmID: id, CharmOrigin: id.Origin, ApplicationName: name, Cons: constraints.Value{Arch: &origin.Architecture},
		})
	})
}

func writeIdleCharm(to io.Writer, name string, like apicharm.Origin) error {
	const purpose = "keeps this machine in the pool of juju slurm autoscale"
	archive := zip.NewWriter(to)
	for path, content := range map[string]string{
		"metadata.yaml": fmt.Sprintf("{name: %s, summary: %s, description: %[2]s}", name, purpose),
		"manifest.yaml": fmt.Sprintf("bases: [{name: %s, channel: %q, architectures: [%s]}]", like.Base.OS, like.Base.Channel.Track, like.Architecture),
		"dispatch":      "#!/bin/sh\nstatus-set active '" + purpose + "' || true",
	} {
		header := &zip.FileHeader{Name: path}
		header.SetMode(0o755)
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = fmt.Fprintln(entry, content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
