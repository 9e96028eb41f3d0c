package clustertest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// SiteCheck is a value for health-check-command. It ends as [Machine.Check] says.
const SiteCheck = "site-check"

const defaultHealthInterval = 2 * time.Minute

// CheckResult is how [SiteCheck] ends.
type CheckResult int

// The results.
const (
	Passes CheckResult = iota
	Fails
	Hangs
	Crashes
)

func (m *Machine) runHealth(ctx context.Context, h host.Host, args []string) error {
	if choose := m.cluster.spec.Health; choose != nil {
		return choose(m)(ctx, h, args)
	}
	return slurmd.RunHealth(ctx, h, args)
}

// scheduleHealthChecks runs the HealthCheckProgram on each node at slurmctld's interval.
func (c *Cluster) scheduleHealthChecks(delay time.Duration) {
	c.Model.Clock().AfterFunc(delay, func() {
		config, _ := c.Slurm.Run("scontrol", "show", "config")
		_, setting, _ := strings.Cut(config, "HealthCheckInterval = ")
		setting, _, _ = strings.Cut(setting, "\n")
		if seconds, _ := strconv.Atoi(setting); seconds > 0 {
			delay = time.Duration(seconds) * time.Second
			for _, m := range c.all {
				if m.Slurm.NodeName() != "" {
					m.Juju.Go(func(ctx context.Context, h host.Host) { _ = m.runHealth(ctx, h, nil) })
				}
			}
		}
		c.scheduleHealthChecks(delay)
	})
}

func (m *Machine) siteCheck(ctx context.Context, _ host.Command) (out host.Output, err error) {
	result := m.Check
	start := m.cluster.Now()
	switch result {
	case Passes:
	case Fails:
		out = host.Output{Stderr: []byte("scratch is not mounted\n"), ExitCode: 1}
	case Hangs:
		m.HangingChecks++
		defer func() { m.HangingChecks-- }()
		err = m.cluster.Model.Clock().Sleep(ctx, time.Hour)
	case Crashes:
		out.ExitCode = -1
	}
	if !errors.Is(err, jujutest.ErrKilled) {
		m.checks.note(result, start, m.cluster.Now())
	}
	return out, err
}
