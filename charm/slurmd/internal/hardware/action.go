package hardware

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
)

// OverrideParams is the parameters of the set-node-config action.
type OverrideParams struct {
	Parameters string `juju:"parameters"`
	Reset      bool   `juju:"reset"`
}

// OverrideResult is the result of set-node-config.
type OverrideResult struct {
	Parameters string `juju:"parameters"`
	Overrides  string `juju:"overrides"`
	Sources    string `juju:"sources"`
}

// Override is set-node-config. After an error, the caller must not save [Definer.Accepted].
func (d Definer) Override(ctx context.Context, params OverrideParams) (OverrideResult, error) {
	given, err := slurmcheck.Reader{Host: d.Host}.NodeConfig(ctx, params.Parameters)
	if err != nil {
		return OverrideResult{}, err
	}
	if params.Reset {
		d.Accepted.Overrides = ""
	}
	d.Accepted.Overrides, err = mergeOverrides(d.Accepted.Overrides, given)
	if err != nil {
		return OverrideResult{}, err
	}
	if params.Reset || len(given) > 0 {
		if err := Forget(d.Host); err != nil {
			return OverrideResult{}, err
		}
	}
	defined, err := d.Define(ctx)
	if err != nil {
		return OverrideResult{}, err
	}
	if defined.unbound && given.Get("Gres") != "" {
		return OverrideResult{}, fmt.Errorf("set-node-config: the node %w", nodeconf.ErrUnbound)
	}
	line, err := defined.Params.Line()
	if err != nil {
		return OverrideResult{}, err
	}
	return OverrideResult{Parameters: line, Overrides: d.Accepted.Overrides, Sources: defined.describeSources()}, nil
}
