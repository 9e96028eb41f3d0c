package slurmctld

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/usage"
	"github.com/muster-hpc/muster/lib/juju"
)

func showUsage(ctx context.Context, unit *juju.Unit, params usage.Params) (usage.Result, error) {
	f := observeAction(ctx, unit, toDisk)
	result := usage.Result{Primary: f.primary()}
	if err := f.whyNoCluster(); err != nil {
		return result, err
	}
	question, err := usage.Ask(params, f.now)
	if err != nil {
		return result, err
	}
	if f.disk.Err != nil {
		return result, f.disk.Err
	}
	inForce := f.disk.Conf.Globals
	if inForce.Get("AccountingStorageType") != "accounting_storage/slurmdbd" {
		return result, usage.ErrNoAccounting
	}
	used, err := usage.Observe(ctx, unit.Host(), inForce.Get("ClusterName"), question)
	if err != nil {
		return result, err
	}
	result.JSON, err = usage.Encode(used)
	return result, err
}
