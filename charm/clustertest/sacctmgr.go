package clustertest

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// installDatabaseClients adds the programs that talk to slurmdbd.
func (m *Machine) installDatabaseClients() {
	for _, program := range []string{"sacctmgr", "sacct", "sreport"} {
		m.Juju.Install(program, host.RunnerFunc(m.askDatabase))
	}
}

// askDatabase goes through the slurmdbd that the caller's slurm.conf names.
func (m *Machine) askDatabase(ctx context.Context, cmd host.Command) (host.Output, error) {
	a := m.cluster.accounting
	if slices.Contains(cmd.Args, "runawayjobs") {
		return m.Slurm.Run(ctx, cmd)
	}
	if a == nil {
		return failed("You are not running a supported accounting_storage plugin")
	}
	conf := paths.SlurmConf
	for _, variable := range cmd.Env {
		if path, found := strings.CutPrefix(variable, "SLURM_CONF="); found {
			conf = path
		}
	}
	a.Send()
	switch {
	case !a.answers(storageHosts(strings.ReplaceAll(m.ReadFile(conf), "127.0.0.1", m.Juju.Address()))):
		return failed(cmd.Name + ": error: Unable to connect to database")
	case !slices.Contains(cmd.Args, "list") || !slices.Contains(cmd.Args, "cluster"):
		return m.Slurm.Run(ctx, cmd)
	case !a.registered:
		return host.Output{}, nil
	}
	controlHost := ""
	if a.sender != nil {
		controlHost = a.sender.Juju.Address()
	}
	return host.Output{Stdout: []byte("muster|1|" + controlHost + "\n")}, nil
}
