package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func newRecording(t *testing.T) *accounted {
	a := newAccounted(t)
	a.clusters = "muster|7"
	a.Advance(2 * time.Minute)
	return a
}

func TestChangeThatNeedsTheDatabaseWaitsForIt(t *testing.T) {
	a := newRecording(t)
	a.clusters = ""
	setParameters(a.Cluster, "AccountingStorageTRES=license/matlab KillWait=41")
	a.Model.SetConfig("compute", values{"partition-config": "QOS=short"})
	a.Advance(5 * time.Minute)
	assert.Contains(t, a.ControllerStatus(), "waiting: slurm-conf-parameters: a change of AccountingStorageTRES waits until slurmdbd and its database answer")
	assert.Contains(t, slurmConf(a.Cluster), "KillWait=41")
	assert.NotRegexp(t, "matlab|short", slurmConf(a.Cluster))

	a.clusters = "muster|7"
	a.Advance(2 * time.Minute)
	assert.Regexp(t, "(?s)AccountingStorageTRES=license/matlab.*QOS=short", slurmConf(a.Cluster))
	assert.Equal(t, "active: 1 node", a.ControllerStatus())

	a.clusters = ""
	setParameters(a.Cluster, "")
	a.Advance(2 * time.Minute)
	assert.NotContains(t, slurmConf(a.Cluster), "matlab", "to drop a key needs no database")
}

func TestRefusalDuringAnOutageIsTriedAgainAfterIt(t *testing.T) {
	a := newRecording(t)
	a.Fault = func(request clustertest.Request) slurmtest.Fault {
		if request.Has("reconfigure") {
			a.clusters = ""
			a.controller.WriteFile(confPath, slurmConf(a.Cluster)+"PartitionName=bad Nodes=nosuch\n")
			a.Fault = nil
		}
		return slurmtest.NoFault
	}
	setParameters(a.Cluster, "KillWait=41")
	a.Advance(5 * time.Minute)
	assert.Contains(t, a.ControllerStatus(), "its last good value stays in force")

	a.clusters = "muster|7"
	a.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), "KillWait=41")
}

func TestOutageAndBacklogAreInTheStatus(t *testing.T) {
	a := newRecording(t)
	assert.Contains(t, slurmConf(a.Cluster), "\nMaxDBDMsgs=200000\n")
	for _, step := range []struct {
		clusters, status string
		backlog          int
	}{
		{"", "waiting: slurmdbd at 10.9.9.9 or its database is down; slurmctld holds 12 records for it, and discards those past 200000", 12},
		{"", "blocked: slurmdbd at 10.9.9.9 or its database is down", 190_000},
		{"muster|7", "waiting: slurmdbd is behind; slurmctld holds 30000 records", 30_000},
		{"muster|7", "active: 1 node", 12},
	} {
		a.clusters = step.clusters
		a.Slurm.SetAccountingBacklog(step.backlog)
		a.Advance(2 * time.Minute)
		assert.Contains(t, a.ControllerStatus(), step.status)
	}
}

func TestRestoredDatabaseIsReadAgainOnce(t *testing.T) {
	a := newRecording(t)
	loads := countRequests(a.Changes(), "reconfigure")
	a.clusters = ""
	a.Model.Relation(controllerApp, "dbd").SetData("dbd", juju.Bag{"hostname": `"10.9.9.9"`, "muster_restored": `"one"`})
	a.Advance(2 * time.Minute)
	assert.Equal(t, loads, countRequests(a.Changes(), "reconfigure"), "slurmctld would read its own cache")

	a.clusters = "muster|7"
	a.Advance(10 * time.Minute)
	assert.Equal(t, loads+1, countRequests(a.Changes(), "reconfigure"))
}

func TestNameOfAnotherControllerBlocksAccounting(t *testing.T) {
	const taken = "blocked: no job is recorded: in the database, the name muster belongs to the controller at 192.0.2.77"
	a := newAccounted(t)
	a.controller.WriteFile(clusterIDFile, "muster|7")
	a.clusters = "muster|8|192.0.2.77"
	a.Advance(2 * time.Minute)
	assert.Contains(t, a.ControllerStatus(), taken)
	assert.NotContains(t, slurmConf(a.Cluster), "AccountingStorageHost")

	a.clusters = "muster|7|192.0.2.77"
	a.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), "AccountingStorageHost", "the id shows that the row is this cluster's")

	a.clusters = "muster|8|192.0.2.77"
	setParameters(a.Cluster, "KillWait=41")
	a.Advance(2 * time.Minute)
	assert.Contains(t, a.ControllerStatus(), taken)
	assert.Equal(t, "muster|7", a.controller.ReadFile(clusterIDFile))

	a.clusters = "muster|8|"
	a.Advance(2 * time.Minute)
	assert.Contains(t, slurmConf(a.Cluster), "KillWait=41")
}

func TestRestrictionThatNothingEnforcesClosesItsPartition(t *testing.T) {
	const site = "PartitionName=admin Nodes=ALL AllowAccounts=admin\nPartitionName=open Nodes=ALL AllowAccounts=ALL\n"
	a := newAccounted(t)
	states := func() []slurm.PartitionState {
		a.Advance(2 * time.Minute)
		return []slurm.PartitionState{a.Partition("admin").State, a.Partition("compute").State, a.Partition("open").State}
	}
	const (
		up     = slurm.PartitionUp
		closed = slurm.PartitionInactive
	)
	setParameters(a.Cluster, site)
	a.Model.SetConfig("compute", values{"partition-config": "allowqos=high"})
	assert.Equal(t, []slurm.PartitionState{closed, closed, up}, states())
	assert.Contains(t, a.ControllerStatus(), "blocked: partition admin is closed, since nothing would enforce its AllowAccounts; that needs slurmdbd")

	a.clusters = "muster|7"
	setParameters(a.Cluster, site+"AccountingStorageEnforce=nojobs")
	assert.Equal(t, []slurm.PartitionState{closed, closed, up}, states())
	setParameters(a.Cluster, site+"AccountingStorageEnforce=Limits")
	assert.Equal(t, []slurm.PartitionState{up, closed, up}, states())
	setParameters(a.Cluster, site+"AccountingStorageEnforce=limits,qos")
	assert.Equal(t, []slurm.PartitionState{up, up, up}, states())

	a.Model.RemoveRelation(controllerApp, "dbd")
	assert.Equal(t, []slurm.PartitionState{closed, closed, up}, states())
}

func TestClusterThatCanTakeNoJobSaysSo(t *testing.T) {
	cluster := newCluster(t, withParameters("PartitionName=site Nodes=ALL"), withApp("compute", 1, values{"partition": false}))
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 1 node", cluster.ControllerStatus())

	setParameters(cluster, "PartitionName=site Nodes=ALL State=DRAIN")
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: no job can be submitted, since each partition is closed")

	setParameters(cluster, "KillWait=41")
	cluster.Advance(time.Minute)
	assert.Contains(t, cluster.ControllerStatus(), "blocked: no job can be submitted, since no partition is left")
}
