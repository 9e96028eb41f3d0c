package scenarios

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const rackPartitions = "NodeSet=quick Feature=fast\nPartitionName=fast Nodes=quick\nPartitionName=batch Nodes=rack Default=YES\n"

// newRack has the nodes host1 and host2, of which the first is fast, in the site's partitions alone.
func newRack(t *testing.T, options ...option) *clustertest.Cluster {
	return newCluster(t, append(options, withParameters(rackPartitions), withApp("rack", 2, values{
		"node-name": "hostname", "partition": false, "node-config": "NodeName=DEFAULT Weight=7\r\nnodename=Host[1,9] Features=fast,ib # new\r\n",
	}))...)
}

func addUnitAs(cluster *clustertest.Cluster, app, hostname string) string {
	cluster.NextHostname = hostname
	return cluster.Model.AddUnit(app).Name()
}

func TestNodesHaveTheSitesNamesSettingsAndPartitions(t *testing.T) {
	cluster := newRack(t)
	assert.Equal(t, []slurm.Partition{
		{Name: "batch", State: "UP", Default: true, Nodes: "host[1-2]"}, {Name: "fast", State: "UP", Nodes: "host1"},
	}, cluster.Slurm.Partitions())
	assert.Regexp(t, "NodeName=host1 .* Features=fast,ib Weight=7\nNodeName=host2 .*[0-9] Weight=7\n", slurmConf(cluster))
	assertAtRest(t, cluster)
	assert.Equal(t, "active: 2 nodes", cluster.Status(controller))

	cluster.Run("rack/0", "set-node-config", values{"parameters": "Weight=9"})
	assert.Subset(t, strings.Split(cluster.Run("rack/0", "set-node-config", nil)["sources"], "\n"),
		[]string{"CPUs=4 (detected)", "Features=fast,ib (node-config)", "Weight=9 (set-node-config)"})
	cluster.Model.SetConfig("rack", values{"node-name": "unit"})
	cluster.Advance(time.Minute)
	assert.Equal(t, "Weight=9", planned(cluster, "host1").Overrides, "a node keeps its name")
}

func TestActionsTakeUnitsAndHostnames(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1), withApp("rack", 1, values{"node-name": "hostname"}))
	addUnitAs(cluster, "rack", "Lab-PC")
	cluster.UntilIdle("Lab-PC")
	drained := cluster.Run(controller, "drain", values{"nodename": "HOST1.example.org, rack/0 lab-pc", "reason": "new rack"})
	assert.Equal(t, "Lab-PC,compute-0,host2", drained["nodes"])
}

func TestReplacedMachineIsTheSameNode(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newRack(t, juju)
		old := cluster.Submit(onNode("host1"))
		other := cluster.Submit(onNode("host2"))
		reserve(cluster, "course", "Nodes=host1")
		drainByHand(cluster, "host1", "bad DIMM")
		cluster.Model.RemoveUnit("rack/0")
		next := addUnitAs(cluster, "rack", "host1")
		cluster.Advance(10 * time.Minute)
		assert.Contains(t, cluster.Status(controller), "it joins when they have ended")
		assertUndisturbed(t, cluster, old)

		cluster.Finish(old)
		untilStatus(cluster, next, "node host1 is out of service: bad DIMM")
		assert.Equal(t, slurm.Completed, cluster.Job(old).State)
		cluster.Run(controller, "resume", values{"nodename": next})
		cluster.UntilIdle("host1")
		assert.Equal(t, cluster.Machine(next).Juju.Address(), cluster.Node("host1").Address)
		assert.ElementsMatch(t, []string{"batch", "fast"}, cluster.Node("host1").Partitions)
		assert.Equal(t, "host1", cluster.Slurm.Reservations()[0].Nodes)
		assertUndisturbed(t, cluster, other)
	})
}

func TestSecondMachineOfOneNameIsKeptOut(t *testing.T) {
	onEachJuju(t, func(t *testing.T, juju option) {
		cluster := newRack(t, juju)
		job := cluster.Submit(onNode("host1"))
		twin := addUnitAs(cluster, "rack", "host1")
		cluster.Advance(10 * time.Minute)
		assert.Contains(t, cluster.ControllerStatus(), "blocked: rack/2 is set aside: the node name host1 belongs to rack/0")
		assert.Contains(t, cluster.Status(twin), "host1 is the one at "+cluster.Machine("rack/0").Juju.Address())

		cluster.Model.RemoveUnit(twin)
		untilRemoved(cluster, twin)
		assert.False(t, cluster.Node("host1").Flags.HasAny(slurm.FlagDrain))
		assertUndisturbed(t, cluster, job)
	})
}

func TestUnitIsKeptOutIfAHostnameHasItsName(t *testing.T) {
	cluster := newCluster(t, withNodes("gpu", 1), withApp("rack", 1, values{"node-name": "hostname"}))
	addUnitAs(cluster, "rack", "gpu-1")
	cluster.UntilIdle("gpu-1")
	job := cluster.Submit(onNode("gpu-1"), inPartition("rack"))
	cluster.Model.AddUnit("gpu")
	cluster.Advance(5 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "gpu/1 is set aside: the node name gpu-1 belongs to rack/1")
	assert.Contains(t, cluster.Try(controller, "drain", values{"nodename": "gpu/1", "reason": "x"}).Message, "the unit gpu/1 has no node")
	assertUndisturbed(t, cluster, job)
}

func TestPartitionIsTurnedOffUnderAJob(t *testing.T) {
	cluster := newCluster(t, withParameters("PartitionName=batch Nodes=compute"), withNodes("compute", 1))
	job := cluster.Submit(inPartition("compute"))
	cluster.Model.SetConfig("compute", values{"partition": false})
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, slurm.PartitionDrain, cluster.Partition("compute").State)
	assertUndisturbed(t, cluster, job)
	cluster.Finish(job)
	cluster.UntilGone("compute")
	assertUndisturbed(t, cluster, cluster.Submit())

	setParameters(cluster, "PartitionName=compute Nodes=compute/7")
	untilStatus(cluster, "compute/0", "is ready")
	untilStatus(cluster, controller, "waiting: partition compute: no node matches compute/7")
	assert.Empty(t, cluster.Partition("compute").Nodes)
}

func TestTermsThatMatchNoNodeAreNamed(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	setParameters(cluster, "NodeSet=big Feature=bigmem\nPartitionName=p Nodes=host1,comptue-1,compute-[1-9],big\nPartitionName=q Nodes=n[1-4] Default=YES")
	cluster.Advance(time.Minute)
	assert.Equal(t, []string{"partition p: no node matches comptue-1, Feature=bigmem", "partition q: no node matches n[1-4]"}, cluster.Plan().Problems)
	assert.Equal(t, "compute-[0-1]", cluster.Partition("p").Nodes)
	assert.True(t, cluster.Partition("compute").Default, "a partition without nodes is not the default")
}

func TestBadNodeSettingsLeaveTheLastGoodOnes(t *testing.T) {
	cluster := newRack(t)
	job := cluster.Submit()
	conf := slurmConf(cluster)
	for want, config := range map[string]values{
		"node-config: line 2: Wieght is not a known key; did you mean Weight?": {"node-config": "Weight=1\nNodeName=other Wieght=2"},
		"node-config: Low RealMemory: it is set to 99999":                      {"node-config": "RealMemory=99999"},
		"node-config: the node cannot tell which device files":                 {"node-config": "Gres=gpu:mi250:2"},
		"gres-config: this machine has no /dev/dri/renderD128":                 {"gres-config": "Name=gpu File=/dev/dri/renderD[128-129]"},
		"gres-config: Cores has 31, and this node's cores are 0 to 3":          {"gres-config": "Name=fpga Count=1 Cores=0-31"},
		"node-config: Gres counts 3 of fpga, and gres-config gives 1":          {"node-config": "Gres=fpga:3", "gres-config": "Name=fpga"},
	} {
		config["node-config"] = cmp.Or[any](config["node-config"], "")
		config["gres-config"] = cmp.Or[any](config["gres-config"], "")
		cluster.Model.SetConfig("rack", config)
		cluster.Advance(time.Minute)
		assert.Contains(t, cluster.ControllerStatus(), "blocked: rack/0, rack/1: "+want)
		assert.Equal(t, conf, slurmConf(cluster))
	}
	cluster.Model.AddUnit("rack")
	cluster.Advance(time.Minute)
	assert.Len(t, cluster.NodeNames(), 2, "a new node does not join without its settings")
	assertUndisturbed(t, cluster, job)
}

func TestGPUsOfAnyMakerAreBoundToTheirFiles(t *testing.T) {
	cluster := newCluster(t, withNodes("gpu", 1))
	machine := cluster.Machine("gpu/0")
	gresConf := func() string { return cluster.Machine(controller).ReadFile("/etc/slurm/gres.conf") }
	assert.Contains(t, cluster.Try("gpu/0", "set-node-config", values{"parameters": "Gres=gpu:mi250:2"}).Message, "cannot tell which device files")
	machine.WriteFile("/dev/dri/renderD128", "")
	machine.WriteFile("/dev/dri/renderD129", "")
	cluster.Run("gpu/0", "set-node-config", values{"parameters": "Gres=gpu:mi250:2"})
	cluster.Advance(time.Minute)
	assert.Contains(t, gresConf(), "NodeName=gpu-0 Name=gpu Type=mi250 File=/dev/dri/renderD128,/dev/dri/renderD129\n")

	cluster.Run("gpu/0", "set-node-config", values{"reset": true})
	cluster.Model.SetConfig("gpu", values{"gres-config": "Name=gpu Type=mi250 File=/dev/dri/renderD[128-129] Cores=0-3\nNodeName=other Name=fpga"})
	cluster.Advance(time.Minute)
	assert.Contains(t, gresConf(), "NodeName=gpu-0 Name=gpu Type=mi250 File=/dev/dri/renderD[128-129] Cores=0-3\n")
	assert.Contains(t, slurmConf(cluster), " Gres=gpu:mi250:2 ")

	require.NoError(t, machine.Juju.FS().Remove("/dev/dri/renderD129"))
	machine.Reboot()
	untilStatus(cluster, "gpu/0", "this machine has lost /dev/dri/renderD129")
}

func TestLostLedgerDoesNotHandABusyNodeToItsNamesake(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 1, values{"node-name": "hostname"}))
	job := cluster.Submit()
	name := cluster.NodeOf("compute/0")
	cluster.NextHostname = name
	successor := cluster.Model.AddUnit("compute")
	cluster.Advance(time.Minute)
	cluster.Model.RemoveUnit("compute/0")
	cluster.Advance(time.Minute)
	cluster.Machine(controller).WriteFile(ledgerPath, "")
	cluster.Advance(10 * time.Minute)
	assertUndisturbed(t, cluster, job)
	cluster.Finish(job)
	cluster.Until("the successor is the node", func() bool { return cluster.Node(name).Address == successor.Machine().Address() })
	cluster.UntilIdle(name)
}

func TestLostLedgerTellsRemovedHostsFromANodeOfSomeoneElses(t *testing.T) {
	cluster := newCluster(t, withApp("compute", 2, values{"node-name": "hostname"}))
	busy := cluster.NodeOf("compute/0")
	idle := cluster.NodeOf("compute/1")
	job := cluster.Submit(onNode(busy))
	cluster.Machine(controller).WriteFile(confPath, slurmConf(cluster)+"NodeName=stray NodeAddr=10.9.9.9\n")
	cluster.Scontrol("reconfigure")
	cluster.Advance(10 * time.Minute)

	// The operator's drain hides Muster's own reason, so nothing in Slurm shows that Muster made the nodes.
	cluster.Scontrol("update", "nodename="+busy+","+idle, "state=drain", "reason=bad DIMM")
	cluster.Model.RemoveApplication("compute")
	cluster.Advance(time.Minute)
	cluster.Machine(controller).WriteFile(ledgerPath, "")
	cluster.Advance(10 * time.Minute)
	assertUndisturbed(t, cluster, job)
	cluster.Finish(job)
	cluster.UntilGone(busy, idle)
	assert.Equal(t, []string{"stray"}, cluster.NodeNames())
	assert.Contains(t, cluster.Status(controller), "stray is set aside")
}
