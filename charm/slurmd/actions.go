package slurmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmd/internal/hardware"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/lib/juju"
)

type statusResult struct {
	Status string `juju:"status"`
}

func nodeConfigured(ctx context.Context, unit *juju.Unit, _ struct{}) (statusResult, error) {
	p, err := newPass(ctx, unit)
	if err != nil {
		return statusResult{}, err
	}
	p.state.Accepted = p.state.Configure()
	// Getting a machine ready often means installing its GPU drivers, so the hardware is detected again.
	forgetErr := hardware.Forget(p.host)
	stateErr := unit.SetState(ctx, p.state)
	if err := errors.Join(forgetErr, stateErr); err != nil {
		return statusResult{}, err
	}
	return statusResult{Status: fmt.Sprintf("%s enters service shortly, once it has registered and passed its health checks", p.name.Node)}, nil
}

func setNodeConfig(ctx context.Context, unit *juju.Unit, params hardware.OverrideParams) (hardware.OverrideResult, error) {
	p, err := newInstalledPass(ctx, unit)
	if err != nil {
		return hardware.OverrideResult{}, err
	}
	result, err := p.hardware().Override(ctx, params)
	if err != nil {
		return hardware.OverrideResult{}, err
	}
	if err := unit.SetState(ctx, p.state); err != nil {
		return hardware.OverrideResult{}, err
	}
	return result, nil
}

func checkHealth(ctx context.Context, unit *juju.Unit, _ struct{}) (*health.ActionResult, error) {
	p, err := newInstalledPass(ctx, unit)
	if err != nil {
		return nil, err
	}
	// Juju runs an action before a queued config-changed, so apply the latest settings here first.
	defined, err := p.hardware().Define(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.installChecks(defined); err != nil {
		return nil, err
	}
	report, err := health.Check(ctx, p.host)
	if err != nil {
		return nil, err
	}
	result := report.ActionResult()
	if p.options.commandMissing || defined.Lost != "" {
		result.Healthy = false
	}
	return &result, nil
}

// newInstalledPass is [newPass] for an action that needs slurmd's package.
func newInstalledPass(ctx context.Context, unit *juju.Unit) (*pass, error) {
	if !packages.Slurmd.Installed(unit.Host()) || daemon.ClientSocket.ClaimedByAnother(unit) {
		return nil, errors.New("this unit has not installed slurmd; its status says why")
	}
	return newPass(ctx, unit)
}
