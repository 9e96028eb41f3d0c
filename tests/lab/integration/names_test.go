//go:build lab

package integration

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// shape returns the parts of Slurm's configuration that an export must keep.
func (s story) shape() map[string]string {
	shape := map[string]string{}
	for line := range strings.Lines(s.Controller.Run("sinfo", "--all", "--Node", "--noheader", "--format=%N %P|%c %f %w %l")) {
		where, what, _ := strings.Cut(strings.TrimSpace(line), "|")
		shape[where] = what
	}
	return shape
}

func machinesNamed(model *labtest.Model, hostnames ...string) []*labtest.Machine {
	machines := model.AddMachines(lab.Slurm, len(hostnames))
	for i, machine := range machines {
		machine.SetHostname(hostnames[i])
	}
	return machines
}

func TestSiteNamesAndPartitions(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{})}
	s.configureSlurm("NodeSet=quick Feature=fast\nNodeSet=roomy Feature=big\nPartitionName=fast Nodes=quick Default=YES\nPartitionName=big Nodes=roomy MaxTime=60\n")
	machines := machinesNamed(s.Model, "r1n01", "r1n02", "r2n01", "r1n02")
	s.Deploy(suite.Charm(t, "slurmd"), "compute", labtest.Config{
		"default-node-state": "idle", "node-name": "hostname", "partition": "false",
		"node-config": "NodeName=r1n01 Features=fast\nNodeName=r1n02 Features=fast,big Weight=10\nNodeName=r2n[01-40] Features=big",
	}, machines[:3]...)
	s.Integrate(labtest.ControllerApp, "compute")
	s.WaitIdle("r1n01", "r1n02", "r2n01")
	assert.Equal(t, map[string]labtest.Partition{
		"fast": {State: "UP", Nodes: "r1n[01-02]", Default: true}, "big": {State: "UP", Nodes: "r1n02,r2n01"},
	}, s.Partitions())
	before := s.shape()
	jobs := []*labtest.Job{s.Submit("--no-requeue", "-w", "r1n01"), s.Submit("--no-requeue", "-p", "big", "-w", "r2n01"), s.Submit("--no-requeue", "-w", "r1n02")}
	for _, job := range jobs {
		job.WaitRunning()
	}

	s.scene("a second machine of one name is kept out, and harms no job", func() {
		s.AddUnits("compute", machines[3])
		s.WaitBlocked(ctl, "the node name r1n02 belongs to compute/1")
		s.WaitUnit("compute/3", "waiting", "r1n02 is the one at "+machines[1].Address)
	})

	s.scene("it replaces the first, with the operator's drain", func() {
		s.Run(ctl, "drain", labtest.Params{"nodename": "compute/1", "reason": "bad DIMM"})
		s.RemoveUnits("compute/1")
		s.WaitUnit("compute/1", "maintenance", "waiting for job "+jobs[2].ID)
		jobs[2].FinishUndisturbed()
		s.WaitUnit("compute/3", "active", "node r1n02 is out of service: bad DIMM")
		s.settle()
		s.Run(ctl, "resume", labtest.Params{"nodename": "r1n02"})
		s.WaitIdle("r1n02")
		assert.Equal(t, machines[3].Address, s.Node("r1n02").Address)
		assert.Equal(t, before, s.shape())
		s.Controller.RunAsUser("srun", "-p", "big", "-w", "r1n02", "true")
		jobs[0].FinishUndisturbed()
		jobs[1].FinishUndisturbed()
	})

	s.scene("the export gives the same cluster in an empty model", func() {
		s.Run("compute/0", "set-node-config", labtest.Params{"parameters": "Weight=77"})
		s.WaitNodes("the override is in force", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes["r1n01"].Weight == 77, "it is %+v", nodes["r1n01"])
		})
		exported := s.Juju("slurm", "export")
		t.Log(exported)
		model := suite.NewModel(t)
		head := model.AddMachines(lab.Slurm, 1)[0]
		nodes := machinesNamed(model, "r1n01", "r2n01", "r1n02")
		deployBundle(t, model, exported, "--map-machines", fmt.Sprintf("%s=%s,%s=%s,%s=%s,%s=%s",
			s.Controller.ID, head.ID, machines[0].ID, nodes[0].ID, machines[2].ID, nodes[1].ID, machines[3].ID, nodes[2].ID))
		rebuilt := story{t: t, Cluster: &labtest.Cluster{Model: model, Slurm: suite.Slurm(head), Controller: head}}
		rebuilt.WaitIdle("r1n01", "r1n02", "r2n01")
		assert.Equal(t, s.shape(), rebuilt.shape())
	})
}

// deployBundle deploys a bundle from a folder that has the charms in dist.
func deployBundle(t *testing.T, model *labtest.Model, bundle string, options ...string) {
	dir := path.Join(lab.Shared, model.Name)
	var charms []string
	for _, name := range []string{"slurmctld", "slurmd", "sackd", "slurmdbd"} {
		charms = append(charms, dir+"/dist/"+name+".charm")
		require.NoError(t, suite.Lab().Share(suite.Lab().HostPath(string(suite.Charm(t, name))), charms[len(charms)-1]))
	}
	require.NoError(t, os.WriteFile(suite.Lab().HostPath(dir+"/bundle.yaml"), []byte(bundle), 0o644))
	var err error
	for range lab.UploadAttempts * len(charms) {
		_, err = model.TryJuju(append([]string{"deploy", dir + "/bundle.yaml"}, options...)...)
		if err == nil || !strings.Contains(err.Error(), "uploading charm") {
			break
		}
		for _, charm := range charms {
			require.NoError(t, lab.Respin(suite.Lab().HostPath(charm)))
		}
	}
	require.NoError(t, err)
}
