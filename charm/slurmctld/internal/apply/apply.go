// Package apply carries out a [pass.Decision], step by step, and reports what happened. It holds no rule.
package apply

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Decision carries the steps out on the unit's machine, in Slurm and in Juju.
func Decision(ctx context.Context, unit *juju.Unit, decision *pass.Decision) pass.Outcome {
	h := unit.Host()
	a := &applier{unit: unit, host: h, slurm: slurm.NewClient(h), daemon: systemd.Service{Host: h, Name: "slurmctld"}, store: state.Open(h, decision.Store)}
	for _, step := range decision.Steps {
		if a.outcome.Err = a.do(ctx, step); a.outcome.Err != nil {
			break
		}
	}
	if a.outcome.Again = a.outcome.Err == nil && (decision.Again || a.changedSlurm); !a.outcome.Again {
		for _, step := range decision.Publish {
			a.note(a.do(ctx, step))
		}
	}
	return a.outcome
}

type applier struct {
	unit   *juju.Unit
	host   host.Host
	slurm  *slurm.Client
	daemon systemd.Service
	store  state.Store

	outcome      pass.Outcome
	changedSlurm bool
}

// note keeps a failure that need not end the pass.
func (a *applier) note(err error) {
	if err != nil {
		a.outcome.Problems = append(a.outcome.Problems, err)
	}
}

func (a *applier) do(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.Install:
		version, err := daemon.Install(ctx, a.unit, packages.Slurmctld, step.Source)
		if version == "" {
			return err
		}
		a.note(err)
		return nil
	case pass.SetUpService:
		if a.daemon.Has(a.daemonSpec()) {
			return nil
		}
		_, err := a.ensureDaemon(ctx, a.daemon)
		return err
	case pass.StopDaemon:
		if step.Save {
			a.note(a.stopSaved(ctx))
		}
		return a.stopDaemon(ctx, step.Place)
	case pass.SaveLedger:
		return a.store.WriteLedger(step.Was, step.Text)
	case pass.Record:
		if err := a.store.Record(step); err != nil {
			a.unit.Log().Warn("cannot record the history", "cause", err)
		}
		return nil
	case pass.SaveSettings:
		return a.store.WriteSettings(step.Settings)
	case pass.WriteHosts:
		return hosts.Ensure(ctx, a.host, step.Hosts, hosts.Always)
	case pass.RaiseJobIDs:
		return state.RaiseJobIDs(a.host, step.Floor)
	case pass.SaveScaling:
		return a.store.WriteScaling(step.Scaling)
	case pass.KeepFiles:
		_, err := a.host.WriteFile(step.Key)
		return cmp.Or(err, state.SetFallback(a.host, conffile.Files{}), a.store.Publish(pass.Published{Files: step.Files}))
	case pass.Load:
		return unlessSilent(a.load(ctx, step))
	case pass.Commands:
		return unlessSilent(a.giveCommands(ctx, step))
	case pass.UpdateNodes:
		return a.updateNodes(ctx, step)
	case pass.EvictJobs:
		a.evict(ctx, step)
		return nil
	}
	return a.doSaving(ctx, step)
}

func unlessSilent(err error) error {
	if errors.Is(err, slurm.ErrUnreachable) {
		return pass.NoAnswer(err)
	}
	return err
}

// saveChanged writes a ledger that has changed since it was last on disk.
func (a *applier) saveChanged(ledger pass.Ledger) error {
	text, err := ledger.Encode()
	if err != nil {
		return err
	}
	return a.store.WriteLedger(ledger.OnDisk, text)
}
