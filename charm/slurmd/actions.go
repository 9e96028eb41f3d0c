package slurmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/charm/slurmd/internal/health"
	"github.com/muster-hpc/muster/charm/slurmd/internal/observe"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

type statusResult struct {
	Status string `juju:"status"`
}

func nodeConfigured(ctx context.Context, unit *juju.Unit, _ struct{}) (statusResult, error) {
	w, err := open(ctx, unit)
	if err != nil {
		return statusResult{}, err
	}
	w.state.Configured, w.state.DefinesGPUFiles = true, true
	w.state.Hardware, w.state.HadGPUs = decide.Inventory{}, false
	// Getting a machine ready often means installing its GPU drivers.
	if err := errors.Join(observe.ForgetHardware(unit.Host()), unit.SetState(ctx, w.state)); err != nil {
		return statusResult{}, err
	}
	return statusResult{Status: fmt.Sprintf("%s enters service shortly, once it has registered and passed its health checks", w.name)}, nil
}

type nodeConfigParams struct {
	Parameters string `juju:"parameters"`
	Reset      bool   `juju:"reset"`
}

type nodeConfigResult struct {
	Parameters string `juju:"parameters"`
	Overrides  string `juju:"overrides"`
	Sources    string `juju:"sources"`
}

func setNodeConfig(ctx context.Context, unit *juju.Unit, params nodeConfigParams) (nodeConfigResult, error) {
	w, err := openInstalled(ctx, unit)
	if err != nil {
		return nodeConfigResult{}, err
	}
	typed, err := settings.Reader{Host: unit.Host()}.NodeConfig(ctx, params.Parameters)
	if err != nil {
		return nodeConfigResult{}, err
	}
	if params.Reset {
		w.state.Overrides = ""
	}
	earlier, err := w.state.ParseOverrides()
	if err != nil {
		return nodeConfigResult{}, err
	}
	if w.state.Overrides, err = earlier.Merge(typed).Sorted().Line(); err != nil {
		return nodeConfigResult{}, err
	}
	if params.Reset || len(typed) > 0 {
		if err := observe.ForgetHardware(unit.Host()); err != nil {
			return nodeConfigResult{}, err
		}
	}
	defined, err := w.define(ctx)
	if err != nil {
		return nodeConfigResult{}, err
	} else if defined.Unbound && typed.Get("Gres") != "" {
		return nodeConfigResult{}, fmt.Errorf("set-node-config: the node %w", settings.ErrUnbound)
	}
	var sources []string
	for _, param := range defined.Params {
		sources = append(sources, fmt.Sprintf("%s=%s (%s)", param.Key, param.Value, defined.Sources[param.Key]))
	}
	line, err := defined.Params.Line()
	if err := errors.Join(err, unit.SetState(ctx, w.state)); err != nil {
		return nodeConfigResult{}, err
	}
	return nodeConfigResult{Parameters: line, Overrides: w.state.Overrides, Sources: strings.Join(sources, "\n")}, nil
}

type healthResult struct {
	Healthy      bool   `juju:"healthy"`
	Memory       string `juju:"memory"`
	Command      string `juju:"command"`
	Slurmd       string `juju:"slurmd,omitempty"`
	AvailableMiB int64  `juju:"available-mib"`
	ExpectedMiB  int64  `juju:"expected-mib"`
	MarginMiB    int64  `juju:"margin-mib"`
}

func checkHealth(ctx context.Context, unit *juju.Unit, _ struct{}) (*healthResult, error) {
	w, err := openInstalled(ctx, unit)
	if err != nil {
		return nil, err
	}
	// Juju runs an action before a queued config-changed, so apply the latest settings here first.
	defined, err := w.define(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.installChecks(defined); err != nil {
		return nil, err
	}
	report, err := health.Check(ctx, unit.Host())
	if err != nil {
		return nil, err
	}
	var slurmdFinding string
	if finding := report.Daemon.Finding; finding.Outcome != "" {
		slurmdFinding = finding.String()
	}
	return &healthResult{
		Slurmd:  slurmdFinding,
		Healthy: report.State.Verdict() == slurmd.Healthy && report.Site.Outcome == decide.Passed && !w.options.commandMissing && defined.Lost == "",
		Memory:  report.Memory.String(), Command: report.Site.String(),
		AvailableMiB: report.Figures.Available, ExpectedMiB: report.Figures.Expected, MarginMiB: report.Figures.Margin,
	}, nil
}

func openInstalled(ctx context.Context, unit *juju.Unit) (*worker, error) {
	if !packages.Slurmd.Installed(unit.Host()) || daemon.ClientSocket.ClaimedByAnother(unit) {
		return nil, errors.New("this unit has not installed slurmd; its status says why")
	}
	return open(ctx, unit)
}
