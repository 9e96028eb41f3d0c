package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func TestPlanShowsTheNextPassAndChangesNothing(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Advance(30 * time.Second)
	cluster.Machine("compute/1").ForceRemove()
	var lasting []string
	cluster.BeforeOperation = func(op jujutest.Operation) {
		if op.Hook == "plan" && (op.Kind == jujutest.FileOperation || slices.Contains(op.Args, "update") || op.Name == "relation-set" || op.Name == "state-set") {
			lasting = append(lasting, op.String())
		}
	}
	plan := cluster.Plan()
	assert.Empty(t, lasting)
	assert.Equal(t, []report.Step{{Action: "drain", Target: "compute-1", Detail: "muster: leaving", Why: "its unit is leaving"}}, plan.Steps)
	node := plan.Nodes[1]
	assert.Equal(t, "draining", node.Phase)
	require.Len(t, node.Blockers, 1)
	assert.Equal(t, &report.Job{ID: job, User: "alice", State: "RUNNING", Nodes: "compute-1"}, node.Blockers[0].Job)
	assert.Contains(t, node.Blockers[0].Remedy, "evict nodes=compute-1")
	assert.Contains(t, cluster.Run(controller, "plan", nil)["text"], "alice")
}

func TestPlanSaysThatSlurmIsSilent(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Fault = failing("")
	plan := cluster.Plan()
	assert.Contains(t, plan.SlurmError, "did not answer")
	assert.Empty(t, plan.Steps)
	assert.Empty(t, plan.Changes)
	assert.Equal(t, jujutest.ActionFailed, cluster.Try(controller, "resume", values{"nodename": "compute-0"}).Status)
}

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

// crowded is a cluster whose partition old is closing, and is kept by a job of each kind.
func crowded(t *testing.T) *clustertest.Cluster {
	cluster := newCluster(t, withNodes("old", 1), withNodes("new", 2))
	cluster.Submit()
	cluster.Submit("--no-requeue")
	cluster.Submit("--exclusive")
	cluster.Submit("--exclusive", onNode("old-0"))
	cluster.Submit("--exclusive", "--array=1-2")
	cluster.Model.RemoveApplication("old")
	cluster.Advance(time.Minute)
	return cluster
}

func TestEvictPreviews(t *testing.T) {
	cluster := crowded(t)
	jobs := cluster.Slurm.Jobs()
	results := cluster.Run(controller, "evict", values{"partition": "old", "move-to": "new", "cancel": true, "dry-run": true})
	assert.Equal(t, "5 would be evicted, 0 left; nothing was changed", results["summary"])
	assert.Contains(t, results["jobs"], "1 (alice, RUNNING): would be requeued and moved to new")
	assert.Equal(t, jobs, cluster.Slurm.Jobs())
}

func TestEvictCancelsOnlyWhenAsked(t *testing.T) {
	cluster := crowded(t)
	assert.Equal(t, `1 (alice, RUNNING): requeued and moved to new
2 (alice, RUNNING): left: it cannot be requeued; wait for it, or give cancel=true
3 (alice, PENDING): moved to new
4 (alice, PENDING): moved to new
5_[1-2] (alice, PENDING): moved to new`, cluster.Run(controller, "evict", values{"partition": "old", "move-to": "new"})["jobs"])
	assertUndisturbed(t, cluster, "2")
	assertUndisturbed(t, cluster, "3")
	cluster.Advance(time.Second)

	assert.Equal(t, "2 (alice, RUNNING): cancelled\n4 (alice, PENDING): cancelled",
		cluster.Run(controller, "evict", values{"nodes": "old/0", "cancel": true})["jobs"])
	cluster.UntilGone("old-0", "old")
	assertUndisturbed(t, cluster, "3")
}

func TestEvictStillMindsTheTasksThatItDidNotMove(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	job := cluster.Submit(inPartition("a", "b"), "--hold", "--array=1-2", "--exclusive")
	cluster.Model.RemoveApplication("b")
	cluster.UntilGone("b-0")
	cluster.Scontrol("release", job)
	assert.Equal(t, "1_2 (alice, PENDING): moved to a", cluster.Run(controller, "evict", values{"partition": "b", "move-to": "a"})["jobs"])
	cluster.Advance(30 * time.Minute)
	assertUndisturbed(t, cluster, job+"_1")
}

func TestEvictDoesNotTakeAJobThatHasJustStartedForMoved(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
	job := cluster.Submit(inPartition("a", "b"), "--hold")
	cluster.Model.RemoveApplication("b")
	cluster.UntilGone("b-0")
	once(t, cluster, saying("partition=a"), func() { cluster.Scontrol("release", job) })
	assert.Equal(t, jujutest.ActionFailed, cluster.Try(controller, "evict", values{"partition": "b", "move-to": "a"}).Status)
	cluster.Advance(10 * time.Minute)
	assertUndisturbed(t, cluster, job)
}

func TestEvictRequeuesAHeterogeneousJobWhole(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 3))
	job := cluster.Submit("--nodes=1", ":", "--uid=alice")
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)
	assert.Equal(t, "1+1 (alice, RUNNING): requeued", cluster.Run(controller, "evict", values{"nodes": "compute-1"})["jobs"])
	assert.Equal(t, "compute-2", cluster.UntilJob(job+"+1", slurm.Running).Nodes)
}

func TestEvictRefusesWhatCannotHelp(t *testing.T) {
	cluster := crowded(t)
	for want, params := range map[string]values{
		"give either":        {},
		"drain it first":     {"nodes": "new-0"},
		"Slurm has no new-7": {"nodes": "new-7"},
		"Slurm has no \"x\"": {"partition": "x"},
		"the partition to":   {"partition": "new", "move-to": "new"},
		"old takes no jobs":  {"partition": "new", "move-to": "old"},
	} {
		assert.Contains(t, cluster.Try(controller, "evict", params).Message, want)
	}
	assertUndisturbed(t, cluster, "1")
}

func TestEvictDoesNotReviveAJobThatHasJustEnded(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	job := cluster.Submit()
	drainByHand(cluster, "compute-0", "work")
	once(t, cluster, saying("requeue "), func() { cluster.Slurm.Finish(job) })
	cluster.Run(controller, "evict", values{"nodes": "compute-0"})
	assert.Equal(t, slurm.Completed, cluster.UntilJob(job, slurm.Completed).State)
}

func TestPlanInstallsAndWritesNothingThoughOptionsAreWaiting(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.SetConfig(controllerApp, values{"package-source": "ppa:example/slurm", "slurm-conf-parameters": "KillWait=7"})
	var done []string
	cluster.BeforeOperation = func(op jujutest.Operation) {
		asks := op.Name == "squeue" || slices.Contains(op.Args, "show")
		// Slurm can judge a setting only from a file, which lasts for that one question.
		probes := strings.Contains(op.String(), "/run/muster/probe-")
		writes := op.Kind == jujutest.FileOperation && !probes || op.Kind == jujutest.CommandOperation && !asks ||
			op.Name != "action-set" && (strings.HasSuffix(op.Name, "-set") || strings.HasSuffix(op.Name, "-add"))
		if op.Hook == "plan" && writes {
			done = append(done, op.String())
		}
	}
	plan := cluster.Plan()
	assert.Empty(t, done)
	assert.Contains(t, plan.Text(), "package-source is not in use yet")
	assert.Contains(t, plan.Text(), "change settings slurm.conf")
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
