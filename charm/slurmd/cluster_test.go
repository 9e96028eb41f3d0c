package slurmd_test

import (
	"strings"
	"testing"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	unit = "compute/0"
	node = "compute-0"
)

type values = clustertest.Values

// cluster has one compute unit, and fails its test whenever a promise is broken.
type cluster struct {
	*clustertest.Cluster
	machine *clustertest.Machine
}

func newCluster(t *testing.T, config values) cluster {
	t.Helper()
	return newClusterOn(t, jujutest.Juju4, config)
}

func newClusterOn(t *testing.T, version jujutest.Version, config values) cluster {
	t.Helper()
	t.Parallel()
	c := clustertest.New(t, clustertest.Spec{
		Juju:    jujutest.Options{Juju: version, KeepMachines: true},
		Compute: []clustertest.App{{Name: "compute", Units: 1, Config: config}},
	})
	return cluster{Cluster: c, machine: c.Machine(unit)}
}

func onEachJuju(t *testing.T, config values, test func(*testing.T, cluster)) {
	t.Parallel()
	for name, version := range map[string]jujutest.Version{"Juju 3": jujutest.Juju3, "Juju 4": jujutest.Juju4} {
		t.Run(name, func(t *testing.T) { test(t, newClusterOn(t, version, config)) })
	}
}

func (c cluster) configure(config values) {
	c.Model.SetConfig("compute", config)
	c.Model.Settle()
}

func (c cluster) untilStatus(unit, text string) {
	c.Until(unit+" says "+text, func() bool { return strings.Contains(c.Status(unit), text) })
}

func (c cluster) gone() bool { return c.Model.Unit(unit).Life() == jujutest.Gone }

// silenceSlurm keeps every request from reaching slurmctld, until the returned function is called.
func (c cluster) silenceSlurm() (restore func()) {
	c.Fault = func(clustertest.Request) slurmtest.Fault { return slurmtest.Unreachable }
	return func() { c.Fault = nil }
}

// recordRequests lists what the compute machine asks of slurmctld from now on.
func (c cluster) recordRequests() *[]string {
	var requests []string
	c.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Machine == c.machine {
			requests = append(requests, request.String())
		}
		return slurmtest.NoFault
	}
	return &requests
}
