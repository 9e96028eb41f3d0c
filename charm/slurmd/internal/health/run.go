package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/claim"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// gateInterval spaces the checks of a node whose slurmd systemd keeps trying to start.
	gateInterval = 10 * time.Second
	// requestTimeout keeps a run within the minute that Slurm allows it.
	requestTimeout = 8 * time.Second
	// lockPath keeps runs from overlapping, as Slurm's do when one is slow.
	lockPath = stored.BootDir + "/health.lock"
)

// Report is the result of one run.
type Report struct {
	decide.Run
	Figures decide.Memory
	// State is what is known afterwards.
	State decide.Health
}

// Check runs the checks now, for the charm.
func Check(ctx context.Context, h host.Host) (Report, error) {
	unlock, err := machine.Lock(h, lockPath, machine.Wait)
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	return run(ctx, h)
}

// Refresh returns the state for the charm to publish. It runs the checks if they are due.
func Refresh(ctx context.Context, h host.Host) (decide.Health, error) {
	in, err := readInputs(h)
	if err != nil {
		return decide.Health{}, err
	}
	state, err := Current(h)
	if err != nil || !state.Due(in.digest(), h.Clock.Now()) {
		return state, err
	}
	report, err := Check(ctx, h)
	if err != nil {
		return state, err
	}
	return report.State, nil
}

// Periodic is the run that Slurm starts. It does nothing while another is under way.
func Periodic(ctx context.Context, h host.Host) error {
	unlock, err := machine.Lock(h, lockPath, machine.GiveUp)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	report, err := run(ctx, h)
	if err != nil {
		return err
	}
	return wake(ctx, h, report.State)
}

// Gate returns nil once the checks have passed in this boot. systemd starts slurmd only then.
func Gate(ctx context.Context, h host.Host) error {
	state, err := Current(h)
	if err == nil && !state.Admitted && h.Clock.Now().Sub(state.CheckedAt).Abs() >= gateInterval {
		err = Periodic(ctx, h)
		state, _ = Current(h)
	}
	if state.Admitted {
		return nil
	}
	return errors.Join(err, fmt.Errorf("slurmd waits for the health checks to pass: %s", state.Detail()))
}

// run checks the node, saves the verdict, and tells Slurm if that has changed.
func run(ctx context.Context, h host.Host) (Report, error) {
	in, inputsErr := readInputs(h)
	before, stateErr := Current(h)
	drained, drainErr := drainFile.Load(h)
	if err := cmp.Or(inputsErr, stateErr, drainErr); err != nil {
		return Report{}, err
	}
	report := Report{Run: decide.Run{Inputs: in.digest(), MayBeDrained: drained}}
	var err error
	report.Daemon, err = checkDaemon(ctx, h, in.metadata.get(NodeNameVariable), before)
	if err != nil {
		return Report{}, err
	}
	report.Memory, report.Figures = checkMemory(ctx, h, in, before.Admitted)
	report.Site, report.Breakdowns = checkSite(ctx, h, in, before.Breakdowns)
	report.At = h.Clock.Now().UTC()

	report.State = before.After(report.Run)

	if err := stateFile.Save(h, report.State); err != nil {
		return Report{}, err
	}
	// If Slurm cannot be told, the next run tries again. Meanwhile the controller acts on the published verdict.
	if !report.State.SlurmOwed || !before.Admitted || tellSlurm(ctx, h, in.metadata.get(NodeNameVariable), report.State) != nil {
		return report, nil
	}
	report.State.SlurmOwed = false
	return report, stateFile.Save(h, report.State)
}

// tellSlurm acts once for each change of verdict: the controller may lift a drain that is over
// health-drain-limit, and it must then stay lifted.
func tellSlurm(ctx context.Context, h host.Host, name string, state decide.Health) error {
	client := slurm.NewClient(h, slurm.WithTimeout(requestTimeout))
	node, err := claim.Node(ctx, h, client, name)
	if errors.Is(err, slurm.ErrNoSuchNode) {
		return nil
	} else if err != nil {
		return err
	}
	switch action, reason := state.Command(node); action {
	case membership.Drain:
		if err = drainFile.Save(h, true); err == nil {
			_, err = client.Drain(ctx, []string{name}, reason)
		}
	case membership.Undrain:
		_, err = client.Undrain(ctx, []string{name})
	}
	if err == nil && state.Verdict() == slurmd.Healthy {
		_, err = h.RemoveFile(drainFile.Path)
	}
	return err
}

func wake(ctx context.Context, h host.Host, state decide.Health) error {
	if !state.WakeOwed {
		return nil
	}
	if err := WakeUnit(ctx, h); err != nil {
		return err
	}
	state.WakeOwed = false
	return stateFile.Save(h, state)
}

// WakeUnit has the machine's compute unit make a pass.
func WakeUnit(ctx context.Context, h host.Host) error {
	metadata, err := readMetadata(h)
	if err != nil {
		return err
	}
	return juju.Wake(ctx, h, metadata.get(UnitVariable))
}
