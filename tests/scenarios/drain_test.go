package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func TestDrainAndResume(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 3))
	assert.Equal(t, map[string]string{"status": "draining", "nodes": "compute-[0-1]", "reason": `new "disk" today`, "skipped": "compute-9: not known to Slurm"},
		cluster.Run(controller, "drain", values{"nodename": "compute/0,compute-[1,9]", "reason": "new \"disk\"\ntoday"}))
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "IDLE+DRAIN", cluster.Node("compute-1").StateText)

	results := cluster.Run(controller, "resume", values{"nodename": "compute-[0-2]"})
	assert.Equal(t, "compute-[0-1]", results["nodes"])
	assert.Equal(t, "compute-2: already in service", results["skipped"])
	cluster.UntilIdle("compute-0", "compute-1")

	for want, params := range map[string]values{
		"reason: Slurm needs one": {"nodename": "compute-0", "reason": " "},
		"choose other words":      {"nodename": "compute-0", "reason": "muster: health"},
		"not known to Slurm":      {"nodename": "compute-9", "reason": "x"},
		"nodename":                {"nodename": "compute-[0", "reason": "x"},
		"ALL":                     {"nodename": "ALL", "reason": "x"},
	} {
		assert.Contains(t, cluster.Try(controller, "drain", params).Message, want)
	}
	assert.Equal(t, "IDLE", cluster.Node("compute-0").StateText)
}

func TestResumeSkipsWhatMustStayOut(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 3), withNewNodes("b", 1))
	cluster.Submit(onNode("a-1"))
	cluster.Model.RemoveUnit("a/1")
	cluster.Model.RemoveUnit("a/2")
	cluster.UntilGone("a-2")
	drainByHand(cluster, "a-0", "bad DIMM")
	drainByHand(cluster, "b-0", "bad DIMM")
	cluster.Submit(inPartition("b"))

	results := cluster.Run(controller, "resume", values{"nodename": "a-[0-2],b-0"})
	assert.Equal(t, "a-0", results["nodes"])
	assert.Equal(t, "a-1: departed\nb-0: not configured; run node-configured on its unit; your own drain is lifted\na-2: not known to Slurm", results["skipped"])
	cluster.Advance(time.Minute)
	assert.Equal(t, "muster: new", cluster.Node("b-0").Reason)
}

func TestBatchGoesOnWhenANodeVanishesUnderIt(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	drainByHand(cluster, "a-0,b-0", "bad DIMM")
	once(t, cluster, saying("state=resume"), func() {
		machine := cluster.Machine(controller)
		machine.WriteFile(confPath, "ClusterName=muster\nSlurmctldHost=host0\nStateSaveLocation="+stateDir+"\nNodeName=b-0 NodeAddr=10.0.0.12\n")
		cluster.Scontrol("reconfigure")
	})
	results := cluster.Run(controller, "resume", values{"nodename": "a-0,b-0"})
	assert.Equal(t, []string{"b-0", "a-0: not known to Slurm"}, []string{results["nodes"], results["skipped"]})
}

func TestSetNodeState(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	for _, step := range [][2]string{{"FAIL", "MIXED+FAIL"}, {"drain", "MIXED+DRAIN"}, {"down", "DOWN+DRAIN"}, {"Idle", "IDLE"}} {
		cluster.Run(controller, "set-node-state", values{"nodes": "compute/0", "state": step[0], "reason": "test"})
		cluster.Advance(30 * time.Second)
		assert.Equal(t, step[1], cluster.Node("compute-0").StateText)
	}
	assert.Equal(t, 1, cluster.UntilJob(job, slurm.Running).Restarts)
	assert.Contains(t, cluster.Try(controller, "set-node-state", values{"nodes": "compute/0", "state": "asleep"}).Message, "is none of")
}

func TestMaintenanceEndsOnlyByItsOwnAction(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Run(controller, "set-maintenance", values{"nodes": "compute-[0-1]", "tag": "kernel"})
	cluster.Machine("compute/0").Reboot()
	drainByHand(cluster, "compute-1", "bad DIMM")
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Run(controller, "resume", values{"nodename": "compute-0"})["skipped"], "in maintenance")
	assert.Equal(t, "muster: maintenance: kernel", cluster.Node("compute-0").Reason)
	assert.Equal(t, "kernel", planned(cluster, "compute-0").Tag)

	cluster.Run(controller, "set-maintenance", values{"nodes": "compute-[0-1]", "drain": false})
	cluster.UntilIdle("compute-0")
	assert.Equal(t, "IDLE+DRAIN", cluster.Node("compute-1").StateText)
	assert.Contains(t, cluster.Try(controller, "set-maintenance", values{"nodes": "compute-7"}).Message, "has no compute-7")
}

func TestDrainGoesToSlurmAtOnce(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.Settle()
	var requests []string
	cluster.Fault = func(request clustertest.Request) slurmtest.Fault {
		requests = append(requests, request.String())
		return slurmtest.NoFault
	}
	cluster.Run(controller, "show-current-config", nil)
	assert.Empty(t, requests)
	cluster.Run(controller, "drain", clustertest.Values{"nodename": "compute-0", "reason": "smoke"})
	assert.Equal(t, "scontrol update nodename=compute-0 state=drain reason=smoke", requests[0])
}
