package slurmctld

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/juju"
)

type planParams struct {
	Nodes string `juju:"nodes"`
}

type planResult struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
}

func plan(ctx context.Context, unit *juju.Unit, params planParams) (planResult, error) {
	named := map[string]bool{}
	if strings.TrimSpace(params.Nodes) != "" {
		names, err := settings.NodeList("nodes", params.Nodes)
		if err != nil {
			return planResult{}, err
		}
		for _, name := range names {
			named[name] = true
		}
	}
	c, err := openPrimary(ctx, unit)
	if err != nil {
		return planResult{}, err
	}
	s, err := c.survey(ctx)
	if err != nil {
		return planResult{}, err
	}
	described := c.describe(s, named)
	encoded, err := json.Marshal(described)
	if err != nil {
		return planResult{}, fmt.Errorf("cannot encode the plan: %w", err)
	}
	return planResult{Text: described.Text(), JSON: string(encoded)}, nil
}
