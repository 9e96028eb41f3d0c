package clustertest

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// sacctmgr lists the cluster, through the slurmdbd that the caller's slurm.conf names.
func (m *Machine) sacctmgr(ctx context.Context, cmd host.Command) (host.Output, error) {
	a := m.cluster.accounting
	if a == nil || !slices.Contains(cmd.Args, "cluster") {
		return m.Slurm.Run(ctx, cmd)
	}
	conf := paths.SlurmConf
	for _, variable := range cmd.Env {
		if path, found := strings.CutPrefix(variable, "SLURM_CONF="); found {
			conf = path
		}
	}
	a.Send()
	if !a.answers(storageHosts(strings.ReplaceAll(m.ReadFile(conf), "127.0.0.1", m.Juju.Address()))) {
		return failed("sacctmgr: error: Unable to connect to database")
	}
	if !a.registered {
		return host.Output{}, nil
	}
	controlHost := ""
	if a.sender != nil {
		controlHost = a.sender.Juju.Address()
	}
	return host.Output{Stdout: []byte("muster|1|" + controlHost + "\n")}, nil
}
