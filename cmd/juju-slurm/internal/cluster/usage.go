package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/muster-hpc/muster/internal/report"
)

// UsageParams are the parameters of usage. A zero Until is now, by the controller's clock.
type UsageParams struct {
	Since, Until                    time.Time
	By, Accounts, Users, Partitions string
	Efficiency                      bool
}

func (p UsageParams) addTo(values map[string]any) {
	values["since"] = p.Since.Format(time.RFC3339)
	if !p.Until.IsZero() {
		values["until"] = p.Until.Format(time.RFC3339)
	}
	values["by"] = p.By
	values["accounts"] = p.Accounts
	values["users"] = p.Users
	values["partitions"] = p.Partitions
	values["efficiency"] = p.Efficiency
}

// Usage runs the action of that name until it has answered for the whole period. Each run reads further back, and the
// controller's hooks get their turn in between. Before each further run, reached is told how far back the answers go.
func (c *Cluster) Usage(ctx context.Context, params UsageParams, reached func(time.Time)) (report.Usage, error) {
	controller, _, err := c.Units(ctx)
	if err != nil {
		return report.Usage{}, err
	}
	usage, err := c.askUsage(ctx, controller, params)
	if err != nil {
		return report.Usage{}, err
	}
	for usage.Since.After(params.Since) {
		reached(usage.Since)
		params.Until = usage.Since
		before, err := c.askUsage(ctx, controller, params)
		if err != nil {
			return report.Usage{}, err
		}
		if !before.Until.Equal(usage.Since) {
			return report.Usage{}, errors.New("the controller's clock was put back while it read the usage; try again")
		}
		usage.Extend(before)
	}
	return usage, nil
}

func (c *Cluster) askUsage(ctx context.Context, controller Application, params UsageParams) (usage report.Usage, err error) {
	_, err = c.askForJSON(ctx, controller, "usage", Params{Usage: &params}, versioned{&usage, &usage.Version, report.UsageVersion})
	return usage, err
}
