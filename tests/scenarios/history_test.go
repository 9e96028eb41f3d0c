package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// history returns the events that the action gives, without their times.
func history(t *testing.T, cluster *clustertest.Cluster, unit string, params values) (lines []string) {
	t.Helper()
	var history report.History
	require.NoError(t, json.Unmarshal([]byte(cluster.Run(unit, "history", params)["json"]), &history))
	for _, event := range history.Events {
		lines = append(lines, strings.TrimSpace(string(event.Kind)+" "+event.Subject())+": "+event.Why())
	}
	return lines
}

func TestHistoryTellsANodesLife(t *testing.T) {
	cluster := newCluster(t, withCheckedNodes("compute", 2))
	job := cluster.Submit(onNode("compute-1"))
	cluster.Advance(time.Hour)
	cluster.Machine("compute/1").Check = clustertest.Fails
	cluster.Advance(3 * time.Minute)
	cluster.Machine("compute/1").Check = clustertest.Passes
	cluster.Advance(3 * time.Minute)
	cluster.Run(controller, "drain", values{"nodename": "compute-1", "reason": "fan"})
	cluster.Run(controller, "resume", values{"nodename": "compute-1"})
	// The pass that the action asks for would otherwise race the unit to the drain.
	cluster.Advance(5 * time.Second)
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(time.Minute)
	cluster.Finish(job)
	cluster.UntilGone("compute-1")
	cluster.Advance(time.Minute)

	const sick = "muster: health: health-check-command failed: site-check: scratch is not mounted"
	assert.Equal(t, []string{
		"drain compute-1: " + sick + "; running: job 1",
		"resume compute-1: it had been out for: " + sick,
		"drain compute-1: operator root: fan; running: job 1",
		"resume compute-1: an operator lifted: fan",
		"drain compute-1: muster: leaving; running: job 1",
		"leave compute-1: its unit was removed, unrelated or renamed; running: job 1",
		"down compute-1: muster: lost",
		"remove compute-1: its unit has left, and no job record or reservation names it",
	}, history(t, cluster, controller, values{"target": " Compute/1\r\n", "since": "30M"}))
	assert.Contains(t, history(t, cluster, controller, values{"target": "compute"}), "join compute: the model has this partition now; it is UP")
	assert.Empty(t, history(t, cluster, controller, values{"target": "compute-0", "since": "1h"}))
	refused := cluster.Try(controller, "history", values{"since": "yesterday"})
	assert.Equal(t, "since", refused.Results["bad-parameter"])
	assert.Contains(t, refused.Message, `since: "yesterday" must be a time with its unit`)
	assertAtRest(t, cluster)
}

func TestHistoryTellsWhoRequeuedAJob(t *testing.T) {
	for want, requeue := range map[string]func(c *clustertest.Cluster){
		"an operator ran the evict action": func(c *clustertest.Cluster) {
			drainByHand(c, "compute-0", "fan")
			c.Tolerate(slurmtest.Requested)
			c.Run(controller, "evict", values{"nodes": "compute-0"})
		},
		"Slurm did, since compute-0 went down: muster: lost: not responding": func(c *clustertest.Cluster) { c.Machine("compute/0").PowerOff() },
		"Slurm did, since compute-0 went down: muster: leaving: drain-timeout ran out": func(c *clustertest.Cluster) {
			c.Model.SetConfig("compute", values{"drain-timeout": "3m"})
			c.Advance(time.Minute)
			c.ExpectTimeout("compute/0", 3*time.Minute)
			c.Model.RemoveUnit("compute/0")
		},
		"its owner, an operator or its own exit code asked Slurm to, which does not record who": func(c *clustertest.Cluster) { c.Scontrol("requeue", "1") },
	} {
		cluster := newCluster(t, withNodes("compute", 2))
		require.Equal(t, "compute-0", cluster.Job(cluster.Submit()).Nodes)
		requeue(cluster)
		cluster.Advance(15 * time.Minute)
		requeues := slices.DeleteFunc(history(t, cluster, controller, values{"job": 1}), func(line string) bool { return !strings.HasPrefix(line, "requeue") })
		assert.Equal(t, []string{"requeue job 1: " + want}, requeues)
	}
}

func TestHistoryTellsTheControllersChanges(t *testing.T) {
	cluster, _ := newPair(t)
	cluster.Advance(time.Hour)
	for _, text := range []string{"KillWait=7", unloadable, "KillWait=7"} {
		setParameters(cluster, text)
		cluster.Advance(2 * time.Minute)
	}
	assert.Equal(t, []string{
		"reconfigure: a change of slurm-conf-parameters", "rollback: slurm-conf-parameters: Slurm says: cannot create a context for sched/nosuch",
	}, history(t, cluster, controller, values{"since": "10m"}))

	cluster.Run(controller, "rotate-auth-key", nil)
	cluster.Advance(10 * time.Minute)
	cluster.Machine(controller).PowerOff()
	cluster.Advance(10 * time.Minute)
	told := strings.Join(history(t, cluster, standby, values{"since": "30m"}), "\n")
	assert.Equal(t, 1, strings.Count(told, "rotation: an operator ran rotate-auth-key"), told)
	assert.Equal(t, 1, strings.Count(told, "failover: slurmctld/1 took control from slurmctld/0, which stopped answering"), told)
}

func TestEachEventIsToldOnceAfterAKillAtAnyWrite(t *testing.T) {
	killed := true
	for step := 1; killed; step++ {
		cluster := newCluster(t, withNodes("compute", 2))
		cluster.Advance(10 * time.Minute)
		writes := 0
		killed = false
		cluster.BeforeOperation = func(op jujutest.Operation) {
			if op.Unit == controller && (op.Kind == jujutest.FileOperation && strings.HasPrefix(op.Args[0], stateDir) || strings.Contains(op.String(), "reconfigure")) {
				writes++
				if writes == step {
					killed = true
					cluster.Model.Unit(controller).Kill()
				}
			}
		}
		before := len(cluster.Changes())
		cluster.Model.RemoveUnit("compute/1")
		cluster.Advance(5 * time.Minute)
		cluster.BeforeOperation = nil
		counts := map[string]int{}
		for _, line := range history(t, cluster, controller, values{"since": "6m"}) {
			counts[strings.Trim(strings.Fields(line)[0], ":")]++
		}
		want := map[string]int{"drain": 1, "leave": 1, "remove": 1, "reconfigure": countRequests(cluster.Changes()[before:], "reconfigure")}
		require.Equal(t, want, counts, "killed at write %d", step)
		require.True(t, killed || step > 20, "the removal has only %d writes", step)
	}
}

func TestHistoryThatCannotBeWrittenCostsNoPass(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	disk := cluster.Machine(controller).Juju.FS()
	require.NoError(t, disk.Remove(stateDir+"/muster-history.json"))
	cluster.Machine(controller).WriteFile(stateDir+"/muster-history.json", `{"version": 2}`)
	cluster.Model.RemoveUnit("compute/1")
	cluster.UntilGone("compute-1")
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
	assert.Contains(t, cluster.Try(controller, "history", nil).Message, "a newer release")

	require.NoError(t, disk.Remove(stateDir+"/muster-history.json"))
	cluster.Advance(2 * time.Minute)
	full := afero.NewMemMapFs()
	cluster.Machine(controller).Juju.Mount(stateDir+"/muster-events.jsonl", afero.NewReadOnlyFs(full))
	cluster.Model.AddUnit("compute")
	cluster.UntilIdle("compute-2")
	cluster.Advance(time.Minute)
	assert.Equal(t, "active: 2 nodes", cluster.Status(controller))
	assert.True(t, slices.ContainsFunc(cluster.Model.Unit(controller).Logs(), func(entry jujutest.LogEntry) bool {
		return strings.Contains(fmt.Sprint(entry), "cannot record the history")
	}))
}
