package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func TestControllerMovesToAnotherAddress(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	cluster.Machine(controller).SetAddress("10.9.9.9")
	cluster.Advance(10 * time.Minute)
	assertUndisturbed(t, cluster, job)
	cluster.Finish(job)
	cluster.UntilJob(cluster.Submit(), slurm.Running)
}

// A new binding leaves the old address working, and a reconfigure would be sent to the new one.
func TestControllerThatIsBoundToAnotherAddressIsRestarted(t *testing.T) {
	for _, killed := range []bool{false, true} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit()
		machine := cluster.Machine(controller)
		cluster.Advance(time.Minute)
		machine.System.Changes = nil
		cluster.Fault = func(clustertest.Request) slurmtest.Fault {
			if strings.Contains(slurmConf(cluster), "10.9.9.9") && !slices.Contains(machine.System.Changes, "restart slurmctld") {
				return slurmtest.Unreachable
			}
			return slurmtest.NoFault
		}
		cluster.BeforeOperation = func(op jujutest.Operation) {
			if op.String() == "systemctl restart slurmctld" && killed {
				killed = false
				cluster.Model.Unit(controller).Kill()
			} else if op.String() == "systemctl restart slurmctld" {
				spec := machine.Slurm.Spec()
				spec.Address = "10.9.9.9"
				machine.Slurm.SetSpec(spec)
			}
		}
		machine.Juju.SetAddress("10.9.9.9")
		cluster.Advance(10 * time.Minute)
		assert.False(t, killed, "it was never restarted")
		assert.Equal(t, "active: 1 node", cluster.Status(controller))
		assertUndisturbed(t, cluster, job)
	}
}

func TestMoveToIPv6WaitsForTheRunningJobs(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	machine := cluster.Machine(controller)
	before := slurmConf(cluster)
	machine.WriteFile("/proc/net/fib_trie", "  |-- "+machine.Juju.Address()+"\n     /32 host LOCAL\n")
	machine.Juju.SetAddress("fd00::1")
	drainByHand(cluster, "compute-0", "new network")
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: the move to IPv6 would cut running jobs off")
	assert.Equal(t, before, slurmConf(cluster))

	cluster.Finish(job)
	cluster.Until("the controller has moved", func() bool { return strings.Contains(slurmConf(cluster), "(fd00::1)") })
}
