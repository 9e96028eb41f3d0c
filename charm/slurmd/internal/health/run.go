package health

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// gateInterval spaces the checks of a node whose slurmd systemd keeps trying to start.
	gateInterval = 10 * time.Second
	// overdue is longer than Slurm's usual interval, so the charm steps in only when Slurm does not check.
	overdue = 3 * time.Minute
	// requestTimeout keeps a run within the minute that Slurm allows it.
	requestTimeout = 8 * time.Second
	// lockPath keeps runs from overlapping, as Slurm's do when one is slow.
	lockPath = stored.BootDir + "/health.lock"
)

// Report is the result of one run.
type Report struct {
	// State is what is known afterwards; Memory and Site are what this run found.
	State        State
	Memory, Site Finding
	Figures      Figures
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

// Refresh returns the state for the charm to publish. It runs the checks if their inputs have
// changed, or if something is unsettled and nobody else is checking the node.
func Refresh(ctx context.Context, h host.Host) (State, error) {
	in, err := readInputs(h)
	if err != nil {
		return State{}, err
	}
	state, err := Current(h)
	settled := state.Verdict() == slurmd.Healthy && state.Undecided == "" && !state.SlurmOwed
	if err != nil || state.Inputs == in.digest() && (settled || state.within(h, overdue)) {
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
	if err == nil && !state.Admitted && !state.within(h, gateInterval) {
		err = Periodic(ctx, h)
		state, _ = Current(h)
	}
	if state.Admitted {
		return nil
	}
	return errors.Join(err, fmt.Errorf("slurmd waits for the health checks to pass: %s", state.Detail()))
}

func (s State) within(h host.Host, limit time.Duration) bool {
	return h.Clock.Now().Sub(s.CheckedAt).Abs() < limit
}

func run(ctx context.Context, h host.Host) (Report, error) {
	in, err := readInputs(h)
	if err != nil {
		return Report{}, err
	}
	before, err := Current(h)
	if err != nil {
		return Report{}, err
	}
	drained, err := drainFile.Load(h)
	if err != nil {
		return Report{}, err
	}
	var report Report
	report.Memory, report.Figures = checkMemory(ctx, h, in, before.Admitted)

	state := before
	report.Site, state.Breakdowns = checkSite(ctx, h, in, before.Breakdowns)
	state.Memory, state.Site = before.Memory.update(report.Memory), before.Site.update(report.Site)
	state.CheckedAt, state.Inputs = h.Clock.Now().UTC(), in.digest()
	state.Undecided = ""
	if report.Site.Outcome == Unknown {
		state.Undecided = report.Site.Detail
	}
	state.Admitted = before.Admitted || state.Verdict() == slurmd.Healthy
	changed := state.Verdict() != before.Verdict()
	state.WakeOwed = before.WakeOwed || changed || state.Detail() != before.Detail() || state.Undecided != before.Undecided
	// Until it is admitted slurmd is not running, and the controller decides on its entry. But the
	// controller may never have heard the verdict behind a drain from before the boot.
	state.SlurmOwed = before.SlurmOwed || changed && (before.Admitted || drained)
	if err := stateFile.Save(h, state); err != nil {
		return Report{}, err
	}
	// A request that fails stays owed, and meanwhile the controller acts on the published verdict.
	if state.SlurmOwed && before.Admitted && tellSlurm(ctx, h, in.metadata.get(NodeNameVariable), state) == nil {
		state.SlurmOwed = false
		err = stateFile.Save(h, state)
	}
	report.State = state
	return report, err
}

// tellSlurm acts once for each change of verdict: the controller may lift a drain that is over
// health-drain-limit, and it must then stay lifted.
func tellSlurm(ctx context.Context, h host.Host, name string, state State) error {
	client := slurm.NewClient(h, slurm.WithTimeout(requestTimeout))
	node, err := client.Node(ctx, name)
	if errors.Is(err, slurm.ErrNoSuchNode) {
		return nil
	} else if err != nil {
		return err
	}
	cause, _ := membership.CauseOf(node.Reason)
	switch verdict := state.Verdict(); {
	case verdict == slurmd.Unhealthy && !node.OutOfService():
		if err = drainFile.Save(h, true); err == nil {
			_, err = client.Drain(ctx, []string{name}, membership.CauseHealth.Reason(state.Detail()))
		}
	case verdict == slurmd.Healthy:
		if node.Flags.HasAny(slurm.FlagDrain) && cause == membership.CauseHealth {
			_, err = client.Undrain(ctx, []string{name})
		}
		if err == nil {
			_, err = h.RemoveFile(drainFile.Path)
		}
	}
	return err
}

func wake(ctx context.Context, h host.Host, state State) error {
	if !state.WakeOwed {
		return nil
	}
	metadata, err := readMetadata(h)
	if err != nil {
		return err
	}
	if err := juju.Wake(ctx, h, metadata.get(UnitVariable)); err != nil {
		return err
	}
	state.WakeOwed = false
	return stateFile.Save(h, state)
}
