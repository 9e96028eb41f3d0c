package scenarios

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const clusterIDFile = stateDir + "/clustername"

// accounted is a cluster that is related to a slurmdbd, which is down until clusters is set.
type accounted struct {
	*clustertest.Cluster
	controller *clustertest.Machine
	// clusters is what sacctmgr lists.
	clusters string
}

func newAccounted(t *testing.T) *accounted {
	t.Parallel()
	a := &accounted{Cluster: clustertest.New(t, clustertest.Spec{Compute: []clustertest.App{{Name: "compute", Units: 1}}})}
	a.controller = a.Machine(clustertest.Controller)
	a.controller.Juju.Install("sacctmgr", host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		if a.clusters == "" || !a.controller.System.Running("slurmctld") {
			return host.Output{Stderr: []byte("Unable to connect to database\n"), ExitCode: 1}, nil
		}
		return host.Output{Stdout: []byte(a.clusters + "\n")}, nil
	}))
	a.Model.Deploy("dbd", jujutest.NewCharm(t, nil, "name: dbd\nprovides: {slurmctld: {interface: slurmdbd}}"))
	relation := a.Model.Integrate(clustertest.ControllerApp, "dbd")
	a.Model.Settle()
	relation.SetData("dbd", juju.Bag{"hostname": `"10.9.9.9"`})
	return a
}

func TestAccountingStartsOnlyOnceSlurmdbdAnswers(t *testing.T) {
	a := newAccounted(t)
	a.Model.AddUnit("compute")
	a.UntilIdle("compute-1")
	assert.NotContains(t, a.controller.ReadFile(confPath), "AccountingStorage")
	assert.Contains(t, a.Status(clustertest.Controller), "accounting starts once slurmdbd at 10.9.9.9 answers")

	a.clusters = "other|1"
	a.Advance(2 * time.Minute)
	assert.Contains(t, a.controller.ReadFile(confPath), "AccountingStorageHost=10.9.9.9\n")
}

func TestClusterIDIsDroppedOnlyIfItIsWrong(t *testing.T) {
	a := newAccounted(t)
	a.clusters = "muster|7"
	a.Advance(2 * time.Minute)
	var atLoad string
	load := a.controller.System.Load
	a.controller.System.Load = func(daemon string) error {
		atLoad = a.controller.ReadFile(clusterIDFile)
		if atLoad == "muster|13" {
			return errors.New("CLUSTER ID MISMATCH")
		}
		return load(daemon)
	}
	a.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "scontrol reconfigure" && atLoad == "" {
			atLoad = a.controller.ReadFile(clusterIDFile)
		}
	}
	for clusters, want := range map[string]string{"muster|7": "muster|7", "": "muster|7", "muster|8": "muster", "other|7": "muster"} {
		a.controller.WriteFile(clusterIDFile, "muster|7")
		a.clusters = clusters
		atLoad = ""
		a.Model.AddUnit("compute")
		a.Advance(2 * time.Minute)
		assert.Equal(t, want, atLoad, "slurmdbd lists %q", clusters)
	}

	a.controller.WriteFile(clusterIDFile, "muster|13")
	a.controller.System.Crash("slurmctld")
	a.Advance(2 * time.Minute)
	assert.True(t, a.controller.System.Running("slurmctld"))
}

func TestGPUsAreCountedOnceTheDatabaseAnswers(t *testing.T) {
	a := newAccounted(t)
	a.clusters = "muster|7"
	a.Advance(time.Minute)
	a.clusters = ""
	a.Model.SetConfig("compute", values{"gres-config": "Name=gpu File=/bin/sh"})
	a.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), " Gres=gpu:1 ")
	assert.NotContains(t, slurmConf(a.Cluster), "AccountingStorageTRES")

	a.clusters = "muster|7"
	a.Advance(time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), "\nAccountingStorageTRES=gres/gpu\n")
}
