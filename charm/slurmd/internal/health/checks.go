// Package health checks a compute node, keeps the verdict, and drains or undrains the node when the verdict
// changes. Slurm, systemd and the charm all run it.
//
// To add a check, give it a type in this file and a place in the list. Its finding is then stored, counts
// in the verdict, and appears in the unit's status and in the reason of the drain.
package health

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// checks lists the checks, in the order in which they run and in which a status names their findings.
var checks = []check{slurmdCheck{}, memoryCheck{}, siteCheck{}}

// check is one test of the node.
type check interface {
	// name is the key under which the check's finding is stored, so it must never change.
	name() string
	// gates reports whether the check must have passed before slurmd first starts in a boot.
	// A check that does not gate counts as passed until it fails.
	gates() bool
	// run tests the node. If it cannot tell, its finding is [unknown]. An error abandons the whole round.
	run(ctx context.Context, r *round) (finding, error)
}

// round is what the checks share while each of them runs once.
type round struct {
	host host.Host
	inputs
	// before is the state from before the round.
	before State
	// notes starts as before.notes. What a check changes here is stored for the next round.
	notes notes
	// memory is what the memory check has measured.
	memory memoryFigures
}

const (
	slurmdName = "slurmd"
	memoryName = "memory"
	siteName   = "site"
)

// slurmdCheck tests that slurmd could run a job step with the configuration that is in force. It restarts a
// slurmd that may be cured by that.
type slurmdCheck struct{}

func (slurmdCheck) name() string { return slurmdName }
func (slurmdCheck) gates() bool  { return false }

func (slurmdCheck) run(ctx context.Context, r *round) (finding, error) {
	if !r.before.Admitted {
		return r.notes.Slurmd.Finding, nil
	}
	seen := observeSlurmd(ctx, r.host, r.metadata.get(nodeNameVariable))
	next, restart := r.notes.Slurmd.after(seen, r.host.Clock.Now().UTC())
	r.notes.Slurmd = next
	if !restart {
		return next.Finding, nil
	}
	// slurmd kills its health check as it stops, so the restart is recorded first.
	state := r.before
	state.Slurmd.RepairedAt = next.RepairedAt
	if err := stateFile.Save(r.host, state); err != nil {
		return finding{}, err
	}
	// If this fails, the next round finds the fault again and fails the node.
	_ = local.Slurmd(r.host).Restart(ctx)
	return next.Finding, nil
}

// memoryCheck fails an idle node that could not give its next job the memory that Slurm promises.
type memoryCheck struct{}

func (memoryCheck) name() string { return memoryName }
func (memoryCheck) gates() bool  { return true }

func (memoryCheck) run(ctx context.Context, r *round) (finding, error) {
	for sample := 1; ; sample++ {
		var err error
		r.memory, err = measure(r.host, r.metadata)
		if !r.settings.Memory {
			return found(passed, "idle-memory-check is off"), nil
		}
		// Before slurmd's first start there is no job, although sockets of the last boot may pose as jobs.
		if err == nil && r.before.Admitted {
			r.memory, err = measureIdle(ctx, r.host, r.metadata, r.memory)
		}
		switch {
		case err != nil:
			return found(unknown, "memory not judged: %v", err), nil
		case r.memory.enough():
			return found(passed, "%s", r.memory), nil
		case sample == memorySamples:
			return found(failed, "idle with %s; %s", r.memory, memoryAdvice(ctx, r.host)), nil
		}
		if err := r.host.Clock.Sleep(ctx, memorySamplePause); err != nil {
			return found(unknown, "memory not judged: %v", err), nil
		}
	}
}

// siteCheck runs health-check-command.
type siteCheck struct{}

func (siteCheck) name() string { return siteName }
func (siteCheck) gates() bool  { return true }

func (c siteCheck) run(ctx context.Context, r *round) (finding, error) {
	var result finding
	result, r.notes.Breakdowns = c.runCommand(ctx, r)
	r.notes.Undecided = ""
	if result.Outcome == unknown {
		r.notes.Undecided = result.Detail
	}
	return result, nil
}

func (siteCheck) runCommand(ctx context.Context, r *round) (finding, breakdowns) {
	command := r.settings.Command
	if len(command) == 0 {
		return found(passed, "health-check-command is not set"), breakdowns{}
	}
	before := r.notes.Breakdowns
	isOfHungRun := func(p machine.Process) bool { return p.Group == before.Group }
	if before.Group != 0 && slices.ContainsFunc(machine.Processes(r.host), isOfHungRun) {
		return before.stillHung()
	}
	out, err := r.host.Runner.Run(ctx, host.Command{
		Name:        command[0],
		Args:        command[1:],
		Env:         r.metadata.environment(),
		Timeout:     siteTimeout,
		MayBeRemote: true,
	})
	exit := &host.ExitError{Name: command[0], Output: out}
	return judgeSite(out, slurm.CleanReason(exit.Error()), err, before)
}
