package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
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

func TestPlanInstallsAndWritesNothingThoughOptionsAreWaiting(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Model.SetConfig(controllerApp, values{"package-source": "ppa:example/slurm", "slurm-conf-parameters": "KillWait=7"})
	var done []string
	cluster.BeforeOperation = func(op jujutest.Operation) {
		asks := op.Name == "squeue" || slices.Contains(op.Args, "show")
		// Slurm can judge a setting only from a file, which lasts for that one question.
		probes := strings.Contains(op.String(), paths.BootDir+"/probe-")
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
