package slurmd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// holdRecord is on disk because Juju commits nothing of a hook that a reboot ends.
type holdRecord struct {
	Instance string    `json:"instance"`
	Deadline time.Time `json:"deadline"`
	// Detached is set once a process outside Juju has taken the hold over.
	Detached bool `json:"detached,omitempty"`
}

var holdFile = stored.File[holdRecord]{Path: stored.Dir + "/hold.json", Version: 1}

// leave is the pass of a unit that is being removed.
func (w *worker) leave(ctx context.Context) error {
	h := w.unit.Host()
	// Juju 4 throws a blocked unit out of a dying relation, which would end the hold.
	leaving := juju.Maintenance("leaving the cluster")
	tenant, _ := tenancyFile.Load(h)
	switch {
	case daemon.ClientSocket.HeldByAnother(w.unit), w.daemon.Managed() && tenant.Node != w.name && tenant.Node != "":
		return leaving
	case !w.daemon.Managed():
		return errors.Join(cleanUp(ctx, h), leaving)
	}
	_ = w.unit.SetStatus(ctx, leaving)
	record := w.beginHold(ctx)
	if record.Detached || tenant.WithController && w.controllerFate(ctx) != controllerLeaves && w.detach(ctx, record) {
		return leaving
	}
	var shown string
	waiting := hold{host: h, node: w.name, deadline: record.Deadline, controller: w.controllerFate, show: func(progress string) {
		if progress != shown && w.unit.SetStatus(ctx, juju.Maintenance("%s", progress)) == nil {
			shown = progress
		}
	}, machineID: w.unit.MachineID()}
	if err := waiting.wait(ctx); err != nil {
		return err
	}
	return errors.Join(cleanUp(ctx, h), leaving)
}

func (w *worker) beginHold(ctx context.Context) holdRecord {
	h := w.unit.Host()
	record, _ := holdFile.Load(h)
	if record.Instance != w.state.Instance {
		record = holdRecord{Instance: w.state.Instance, Deadline: h.Clock.Now().Add(w.options.drainTimeout).UTC()}
		// A release file from before this removal was not meant for these jobs.
		_, stale := h.RemoveFile(releasePath)
		if err := errors.Join(stale, holdFile.Save(h, record)); err != nil {
			w.unit.Log().WarnContext(ctx, "cannot record the start of the hold", "error", err)
		}
	}
	return record
}

// detach is for the controller's machine, where a hook that waits would freeze the controller's
// hooks. The machine outlives this unit, so the hold can go on in a service of its own.
func (w *worker) detach(ctx context.Context, record holdRecord) (detached bool) {
	h := w.unit.Host()
	// A reboot ends the jobs and that service, and must not bring the node back.
	err := w.daemon.Disable(ctx)
	if err == nil {
		_, err = h.Run(ctx, host.Command{
			Name: "systemd-run", Timeout: time.Minute,
			Args: []string{"--collect", "--description=Wait for the jobs of " + w.name, settings.HealthCheckProgram, holdArgument},
		})
	}
	if err != nil {
		w.unit.Log().WarnContext(ctx, "cannot hold outside the hook, so the controller's hooks wait too", "error", err)
		return false
	}
	record.Detached = true
	// Without the record the next hook only starts a second hold.
	_ = holdFile.Save(h, record)
	return true
}

func holdDetached(ctx context.Context, h host.Host) error {
	tenant, tenantErr := tenancyFile.Load(h)
	record, recordErr := holdFile.Load(h)
	if err := errors.Join(tenantErr, recordErr); err != nil || record.Deadline.IsZero() {
		return err
	}
	waiting := hold{
		host: h, node: tenant.Node, deadline: record.Deadline,
		controller: func(context.Context) fate { return controllerStays }, show: func(string) {},
	}
	if err := waiting.wait(ctx); err != nil {
		return err
	}
	// Another unit may have taken the machine over since.
	if now, err := tenancyFile.Load(h); err != nil || now != tenant {
		return err
	}
	return cleanUp(ctx, h)
}

func cleanUp(ctx context.Context, h host.Host) error {
	if err := daemon.Retire(ctx, daemonOn(h)); err != nil {
		return err
	}
	_, err := h.RemoveFile(holdFile.Path)
	return errors.Join(err, removeChecks(h), forgetHardware(h))
}
