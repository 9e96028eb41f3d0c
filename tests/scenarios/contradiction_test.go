package scenarios

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// forge makes compute/1 publish a value that its charm would not, and keeps the charm from correcting it.
func forge(key, value string) func(*clustertest.Cluster) {
	return func(c *clustertest.Cluster) {
		c.BeforeOperation = func(op jujutest.Operation) {
			if op.Unit == "compute/1" {
				c.Model.Advance(24 * time.Hour)
			}
		}
		relation := c.Model.Relation(controllerApp, "compute")
		data := relation.Data("compute/1")
		data[key] = value
		relation.SetData("compute/1", data)
	}
}

// reword changes what one of the controller's programs prints.
func reword(program, pattern, replacement string) func(*clustertest.Cluster) {
	matcher := regexp.MustCompile(pattern)
	return func(c *clustertest.Cluster) {
		c.Machine(controller).Juju.Intercept(func(next host.Runner) host.Runner {
			return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
				out, err := next.Run(ctx, cmd)
				if cmd.Name == program {
					out.Stdout = matcher.ReplaceAll(bytes.Clone(out.Stdout), []byte(replacement))
				}
				return out, err
			})
		})
	}
}

func editLedger(pattern, replacement string) func(*clustertest.Cluster) {
	return func(c *clustertest.Cluster) {
		machine := c.Machine(controller)
		machine.WriteFile(ledgerPath, regexp.MustCompile(pattern).ReplaceAllString(machine.ReadFile(ledgerPath), replacement))
	}
}

func TestImpossibleStatesAreSetAside(t *testing.T) {
	const recordOfNode = `("compute-1":\{[^}]*"phase":)"active"`
	for name, test := range map[string]struct {
		stage            func(*clustertest.Cluster)
		subject, problem string
	}{
		"another's name":      {forge("name", "compute-0"), "compute/1", "claims the node name"},
		"another's address":   {forge("address", "10.0.0.11"), "compute-1", "belongs to compute-0"},
		"a malformed databag": {forge("configured", "perhaps"), "compute/1", "malformed"},
		"an added line":       {forge("parameters", "CPUs=4\nPartitionName=x"), "compute/1", ""},
		"an oversized one":    {forge("health-detail", strings.Repeat("x", 1<<20)), "compute/1", "over the limit"},
		"a newer one":         {forge("version", "3"), "compute/1", "newer release"},
		"leaving and joining": {forge("instance", "another"), "compute-1", "both leaving and joining"},
		"a node's state":      {reword("scontrol", `State=MIXED`, "State=MIXED+HIBERNATING"), "compute-1", "HIBERNATING"},
		"a job's state":       {reword("squeue", `RUNNING`, "MIGRATING"), "job 1", "MIGRATING"},
		"a dynamic node":      {reword("scontrol", `State=MIXED`, "State=MIXED+DYNAMIC_NORM"), "compute-1", "dynamic"},
		"an invalid phase":    {editLedger(recordOfNode, `$1"asleep"`), "compute-1", "asleep"},
		"a future time":       {editLedger(recordOfNode, `$1"active","silent-since":"2099-01-01T00:00:00Z"`), "compute-1", "future"},
		"a node of someone else's": {func(c *clustertest.Cluster) {
			c.Machine(controller).WriteFile(confPath, slurmConf(c)+"NodeName=stray NodeAddr=10.9.9.9\n")
			c.Scontrol("reconfigure")
		}, "stray", "never defined"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 3))
			job := cluster.Submit(onNode("compute-1"))
			test.stage(cluster)
			cluster.Model.RemoveUnit("compute/2")
			cluster.Model.AddUnit("compute")
			cluster.UntilGone("compute-2")
			cluster.UntilIdle("compute-0", "compute-3")

			assert.Contains(t, cluster.ControllerStatus(), "blocked: "+test.subject+" is set aside")
			aside := cluster.Plan().SetAside
			require.Len(t, aside, 1)
			assert.Equal(t, test.subject, aside[0].Subject)
			assert.Contains(t, aside[0].Problem, test.problem)
			assert.NotEmpty(t, aside[0].Remedy)
			cluster.Advance(10 * time.Minute) // A node without a machine goes down, which the history records.
			assertAtRest(t, cluster)
			assertUndisturbed(t, cluster, job)
		})
	}
}

func TestNewerLedgerIsNeverOverwritten(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 2))
	const newer = `{"version":3,"nodes":[]}`
	cluster.Machine(controller).WriteFile(ledgerPath, newer)
	cluster.Model.RemoveUnit("compute/1")
	cluster.Advance(10 * time.Minute)

	assert.JSONEq(t, newer, cluster.Machine(controller).ReadFile(ledgerPath))
	assert.Contains(t, cluster.ControllerStatus(), "blocked: the ledger is from a newer release")
	assert.Equal(t, []string{"compute-0", "compute-1"}, cluster.NodeNames())
}

func TestLostLedgerIsRebuiltInMidRemoval(t *testing.T) {
	for _, content := range []string{"", `{"version":1,"nod`, "\x00\x00\x00"} {
		t.Run(fmt.Sprintf("%q", content), func(t *testing.T) {
			cluster := newCluster(t, withNodes("a", 1), withNodes("b", 1))
			job := cluster.Submit(inPartition("b"))
			cluster.Model.RemoveApplication("b")
			cluster.Advance(time.Minute)

			cluster.Machine(controller).WriteFile(ledgerPath, content)
			cluster.Machine(controller).Reboot()
			cluster.Advance(30 * time.Minute)
			assertUndisturbed(t, cluster, job)
			assert.Equal(t, slurm.PartitionDrain, cluster.Partition("b").State)
			cluster.Finish(job)
			cluster.UntilGone("b", "b-0")
			cluster.UntilIdle("a-0")
		})
	}
}

func TestNewMachineUnderAnOldNameLosesOnlyMustersReason(t *testing.T) {
	cluster := newCluster(t, withCheckedNodes("compute", 2))
	cluster.Machine("compute/1").Check = clustertest.Fails
	cluster.Advance(3 * time.Minute)
	require.Contains(t, cluster.Node("compute-1").Reason, "muster: health")

	forge("instance", "another")(cluster)
	forge("health", "unchecked")(cluster)
	cluster.Advance(5 * time.Minute)
	assert.True(t, cluster.Node("compute-1").Flags.HasAny(slurm.FlagDrain), "it is checked afresh")
	cluster.Machine("compute/1").Check = clustertest.Passes
	_, err := cluster.Machine("compute/1").Juju.Run(clustertest.SiteCheck)
	require.NoError(t, err)
	forge("health", "healthy")(cluster)
	cluster.UntilIdle("compute-1")
}
