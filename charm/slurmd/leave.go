package slurmd

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// ownsDaemon reports whether the slurmd on the machine is this unit's, and returns what it runs as.
func (w *worker) ownsDaemon() (tenant tenancy, owns bool) {
	tenant, _ = tenancyFile.Load(w.unit.Host())
	return tenant, !daemon.ClientSocket.HeldByAnother(w.unit) && w.daemon.Managed() && (tenant.Node == w.name || tenant.Node == "")
}

func (w *worker) drainFor(reason string) *drain {
	return &drain{host: w.unit.Host(), node: w.name, reason: reason, controller: w.controllerFate, sessions: true, needsSlurmd: true}
}

// leave is the pass of a unit that is being removed.
func (w *worker) leave(ctx context.Context) error {
	h := w.unit.Host()
	leaving := juju.Maintenance("leaving the cluster")
	tenant, owns := w.ownsDaemon()
	switch {
	case !w.daemon.Managed() && !daemon.ClientSocket.HeldByAnother(w.unit):
		return errors.Join(cleanUp(ctx, h), leaving)
	case !owns:
		return leaving
	}
	hold.Show(ctx, w.unit, leaving.Message)
	record := hold.Begin(ctx, w.unit, w.state.Instance, w.options.drainTimeout)
	if record.Detached || tenant.WithController && w.controllerFate(ctx) != controllerLeaves && w.detach(ctx, record) {
		return leaving
	}
	err := w.drainFor(membership.CauseLeaving.Reason("")).hold(ctx, record, func(found work) {
		hold.Show(ctx, w.unit, record.Progress(found.awaited(), found.fateIfCutShort(), w.unit.MachineID()))
	})
	if err != nil {
		return err
	}
	return errors.Join(cleanUp(ctx, h), leaving)
}

// detach is for the controller's machine, where a hook that waits would freeze the controller's
// hooks. The machine outlives this unit, so the hold can go on in a service of its own.
func (w *worker) detach(ctx context.Context, record hold.Record) (detached bool) {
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
	_ = hold.File.Save(h, record)
	return true
}

func holdDetached(ctx context.Context, h host.Host) error {
	tenant, tenantErr := tenancyFile.Load(h)
	record, recordErr := hold.File.Load(h)
	if err := errors.Join(tenantErr, recordErr); err != nil || record.Instance == "" {
		return err
	}
	// Commands on this machine go through slurmctld, so they do not need this slurmd.
	leaving := drain{host: h, node: tenant.Node, reason: membership.CauseLeaving.Reason(""), controller: func(context.Context) fate { return controllerStays }}
	if err := leaving.hold(ctx, record, func(work) {}); err != nil {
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
	_, err := h.RemoveFile(hold.File.Path)
	return errors.Join(err, forgetAllocation(h), removeChecks(h), forgetHardware(h))
}
