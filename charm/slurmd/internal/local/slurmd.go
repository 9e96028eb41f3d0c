// Package local is how every subject reaches this machine's slurmd, its jobs and Slurm's record of its node.
// It is no subject itself, and the only package here that the subjects import.
package local

import (
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

// ProbeFlag makes slurmd fetch its configuration and exit. The check of the node's name runs such a probe, which
// must be killed whenever the service stops. Otherwise the probe would keep trying to reach slurmctld, and on
// success replace the socket of the slurmd that runs by then.
const ProbeFlag = "-G"

// On a busy machine slurmd can give up waiting for the systemd scope of its jobs. The scope then stays
// failed, and its name keeps every later start from making another.
const forgetFailedScope = "ExecStartPre=-/usr/bin/systemctl reset-failed *slurmstepd.scope"

// Slurmd returns the slurmd service.
func Slurmd(h host.Host) systemd.Service {
	return systemd.Service{Host: h, Name: "slurmd", Background: true}
}

// SlurmdSpec is how slurmd runs as a node. servers comes from [daemon.ConfServer].
func SlurmdSpec(node, servers string, keys ...host.File) systemd.Spec {
	return systemd.Spec{
		Command: fmt.Sprintf("%s/slurmd --systemd -N %s --conf-server %s", paths.DaemonDir, node, servers),
		Settings: []string{
			forgetFailedScope,
			"ExecStartPre=" + paths.HealthCheckProgram + " " + GateArgument,
			daemon.KillLeftovers("slurmd", ProbeFlag),
		},
		Reload:   keys,
		ReloadBy: daemon.Reload,
	}
}
