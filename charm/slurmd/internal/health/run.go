package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// gateInterval is the least time between two rounds on a node whose slurmd systemd keeps trying to start.
	gateInterval = 10 * time.Second
	// requestTimeout keeps a round within the minute that Slurm allows its HealthCheckProgram.
	requestTimeout = 8 * time.Second
	// lockPath keeps rounds from overlapping. Slurm starts the next one even if the last is still running.
	lockPath = paths.BootDir + "/health.lock"
)

// Report is the result of one round.
type Report struct {
	// findings is keyed by the check's name.
	findings map[string]finding
	memory   memoryFigures
	// state is what is known afterwards.
	state State
}

// Check runs the checks now, for the charm.
func Check(ctx context.Context, h host.Host) (Report, error) {
	unlock, err := machine.Lock(h, lockPath, machine.Wait)
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	return runRound(ctx, h)
}

// Refresh returns the state for the charm to publish. It runs the checks if they are due.
func Refresh(ctx context.Context, h host.Host) (State, error) {
	in, err := readInputs(h)
	if err != nil {
		return State{}, err
	}
	state, err := stateFile.Load(h)
	if err != nil || !state.due(in.digest(), h.Clock.Now()) {
		return state, err
	}
	report, err := Check(ctx, h)
	if err != nil {
		return state, err
	}
	return report.state, nil
}

// Periodic is the round that Slurm starts. It does nothing while another round is under way.
func Periodic(ctx context.Context, h host.Host) error {
	unlock, err := machine.Lock(h, lockPath, machine.GiveUp)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	report, err := runRound(ctx, h)
	if err != nil {
		return err
	}
	return wakeUnit(ctx, h, report.state)
}

// Gate returns nil once the checks have passed in this boot. systemd starts slurmd only then.
func Gate(ctx context.Context, h host.Host) error {
	state, err := stateFile.Load(h)
	if err == nil && !state.Admitted && h.Clock.Now().Sub(state.CheckedAt).Abs() >= gateInterval {
		err = Periodic(ctx, h)
		state, _ = stateFile.Load(h)
	}
	if state.Admitted {
		return nil
	}
	return errors.Join(err, fmt.Errorf("slurmd waits for the health checks to pass: %s", state.Detail()))
}

// GateClosed reports whether [Gate] is known to have kept slurmd from starting ever since the boot.
func GateClosed(h host.Host) bool {
	state, err := stateFile.Load(h)
	return err == nil && !state.Admitted
}

// runRound runs each check once, saves the state, and tells Slurm if the verdict has changed.
func runRound(ctx context.Context, h host.Host) (Report, error) {
	in, inputsErr := readInputs(h)
	before, stateErr := stateFile.Load(h)
	drained, drainErr := drainFile.Load(h)
	if err := cmp.Or(inputsErr, stateErr, drainErr); err != nil {
		return Report{}, err
	}
	r := &round{host: h, inputs: in, before: before, notes: before.notes}
	findings := map[string]finding{}
	for _, c := range checks {
		result, err := c.run(ctx, r)
		if err != nil {
			return Report{}, err
		}
		findings[c.name()] = result
	}
	state := before.after(results{
		at:           h.Clock.Now().UTC(),
		inputs:       in.digest(),
		findings:     findings,
		notes:        r.notes,
		mayBeDrained: drained,
	})
	if err := stateFile.Save(h, state); err != nil {
		return Report{}, err
	}

	report := Report{findings: findings, memory: r.memory, state: state}
	if !state.SlurmOwed || !before.Admitted {
		return report, nil
	}
	if err := tellSlurm(ctx, h, in.metadata.get(nodeNameVariable), state); err != nil {
		// The next round tries again. Meanwhile the controller acts on the verdict that the unit publishes.
		return report, nil
	}
	report.state.SlurmOwed = false
	return report, stateFile.Save(h, report.state)
}

func quickClient(h host.Host) *slurm.Client {
	return slurm.NewClient(h, slurm.WithTimeout(requestTimeout))
}

// tellSlurm is called once for each change of verdict, and not in every round. The controller may lift a drain
// that is over health-drain-limit, and that drain must then stay lifted.
func tellSlurm(ctx context.Context, h host.Host, name string, state State) error {
	client := quickClient(h)
	node, err := local.NodeThrough(ctx, h, client, name)
	if errors.Is(err, slurm.ErrNoSuchNode) {
		return nil
	}
	if err != nil {
		return err
	}
	switch action, reason := state.command(node); action {
	case membership.Drain:
		if err := drainFile.Save(h, true); err != nil {
			return err
		}
		_, err = client.Drain(ctx, []string{name}, reason)
	case membership.Undrain:
		_, err = client.Undrain(ctx, []string{name})
	}
	if err == nil && state.Verdict() == slurmd.Healthy {
		_, err = h.RemoveFile(drainFile.Path)
	}
	return err
}

// wakeUnit has the machine's compute unit make a pass, if the unit has yet to publish a change.
func wakeUnit(ctx context.Context, h host.Host, state State) error {
	if !state.WakeOwed {
		return nil
	}
	metadata, err := readMetadata(h)
	if err != nil {
		return err
	}
	if err := juju.Wake(ctx, h, metadata.get(unitVariable)); err != nil {
		return err
	}
	state.WakeOwed = false
	return stateFile.Save(h, state)
}
