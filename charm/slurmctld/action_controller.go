package slurmctld

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/juju"
)

type statusResult struct {
	Status string `juju:"status"`
}

type configResult struct {
	SlurmConf string `juju:"slurm.conf"`
}

type promoteParams struct {
	WithoutState bool `juju:"without-state"`
}

func showCurrentConfig(ctx context.Context, unit *juju.Unit, _ struct{}) (configResult, error) {
	c, err := openPrimary(ctx, unit)
	if err != nil {
		return configResult{}, err
	}
	text := config.ReadDisk(c.host).SlurmConf()
	if text == "" {
		return configResult{}, errors.New("there is no slurm.conf yet; see the unit's status")
	}
	return configResult{SlurmConf: text}, nil
}

func promote(ctx context.Context, unit *juju.Unit, params promoteParams) (statusResult, error) {
	c, err := open(ctx, unit)
	switch {
	case err != nil:
		return statusResult{}, err
	case c.isPrimary():
		return statusResult{Status: "this unit is already the primary"}, nil
	case !c.leader:
		return statusResult{}, fmt.Errorf("only the leader can become the primary: run the action on %s/leader", unit.App())
	case !c.primaryIsGone(ctx):
		return statusResult{}, fmt.Errorf("%s is still the primary, and two would corrupt the cluster; remove it first", c.primary)
	case !c.hasJobState() && !params.WithoutState:
		return statusResult{}, fmt.Errorf("this unit has no job state: restore %s, or give without-state=true to lose every job",
			settings.StateSaveLocation)
	}
	return statusResult{Status: "this unit is now the primary"}, c.recordPrimary(ctx, unit.Name())
}
