package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestHarmfulKeyWaitsAndTheOthersApply(t *testing.T) {
	running := job("1", slurm.Running)
	queued := job("2", slurm.Pending)
	olderNode := func(g *given) { g.Compute.HasOlderSlurm = true }
	onDisk := func(g *given) { g.Disk.Conf.Globals = params("TaskPlugin=task/affinity") }
	const (
		affinity  = "TaskPlugin=task/affinity"
		newKey    = "MetricsType=metrics/openmetrics"
		launched  = "TaskProlog=" + sitefiles.LauncherDir + "/TaskProlog"
		resource  = "AccountingStorageTRES=license/a"
		tracking  = "blocked: slurm-conf-parameters: a change of TaskPlugin would harm running jobs"
		selection = "blocked: slurm-conf-parameters: a change of SelectType would lose jobs"
		database  = "waiting: slurm-conf-parameters: a change of AccountingStorageTRES waits until slurmdbd and its database answer"
	)
	for _, test := range []struct {
		name  string
		given edits
		// asked is set beside KillWait=7, and kept is what is in force beside that.
		asked, kept, says string
	}{
		{"tracking changes once every node is drained and empty", edits{drainedNode}, affinity, affinity, ""},
		{"tracking does not wait for queued jobs", edits{drainedNode, queued}, affinity, affinity, ""},
		{"tracking waits for a running job", edits{drainedNode, running}, affinity, "", tracking},
		{"tracking waits for a suspended job", edits{drainedNode, job("1", slurm.Suspended)}, affinity, "", tracking},
		{"tracking waits while a job could start", edits{drainedNode, nodeInService}, affinity, "", tracking},
		{"tracking waits while the jobs are unknown", edits{silentWithSavedJobs}, affinity, "", tracking},
		{"a waiting key keeps its old value", edits{had("TaskPlugin=task/cgroup"), running}, affinity, "TaskPlugin=task/cgroup", tracking},
		{"taking a key away waits too", edits{had(affinity), running}, "", affinity, tracking},
		{"a key that goes with the waiting one waits too", edits{running}, affinity + " TaskPluginParam=Cores", "", tracking},
		{"a value that means the same is no change", edits{running}, "TaskPlugin=Affinity,cgroup", "TaskPlugin=Affinity,cgroup", ""},
		{"Slurm's default is no change", edits{running}, "HashPlugin=hash/k12 SwitchType=switch/none", "HashPlugin=hash/k12 SwitchType=switch/none", ""},
		{"a value that is on disk already is no change", edits{running, onDisk}, affinity, affinity, ""},

		{"SelectType changes in an empty, drained cluster", edits{drainedNode}, "SelectType=select/linear", "SelectType=select/linear", ""},
		{"SelectType waits for the queue", edits{drainedNode, queued}, "SelectType=select/linear SelectTypeParameters=CR_Memory", "", selection},
		{"SelectType waits for a running job", edits{drainedNode, running}, "SelectType=select/linear", "", selection},

		{"MaxJobCount may equal the records", edits{job("3_[1-200]", slurm.Pending)}, "MaxJobCount=200", "MaxJobCount=200", ""},
		{"MaxJobCount waits for one record more", edits{job("3_[1-200]", slurm.Pending), running}, "MaxJobCount=200", "", "MaxJobCount=200 waits"},
		{"MaxJobCount waits while the jobs are unknown", edits{silentWithSavedJobs}, "MaxJobCount=200", "", "MaxJobCount=200 waits"},

		{"a new key applies if every node knows it", nil, newKey, newKey, ""},
		{"a new key waits for an older node", edits{olderNode}, newKey, "", "MetricsType waits until every node runs"},
		{"a new key that is in force stays", edits{olderNode, had(newKey)}, newKey, newKey, ""},

		{"a site's script applies if every node can launch it", nil, launched, launched, ""},
		{"it waits for a node that cannot", edits{func(g *given) { g.Compute.LacksLaunchers = true }}, launched, "", "until every compute application is refreshed"},

		{"a new resource applies while the database answers", edits{accountingIsOn}, resource, resource, ""},
		{"a new resource waits for the database", edits{accountingIsOn, databaseIsDown}, resource, "", database},
		{"to drop a resource needs no database", edits{accountingIsOn, databaseIsDown, had(resource + ",license/b")}, resource, resource, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			resolved := append(test.given, asks("KillWait=7 "+test.asked)).apply().resolve(t)
			assert.ElementsMatch(t, params("KillWait=7 "+test.kept), resolved.Values.SlurmConf.Value.Globals)
			assert.Equal(t, test.says != "", resolved.Values.SlurmConfWaits, "the option is looked at again")
			assert.Zero(t, resolved.Rejected)
			assertSays(t, test.says, withoutOutage(resolved.Problems))
		})
	}
}

func TestEveryKeyOfTrackingWaitsForRunningJobs(t *testing.T) {
	for _, key := range []string{"ProctrackType", "TaskPlugin", "JobAcctGatherType", "JobContainerType", "NamespaceType", "SwitchType", "HashPlugin"} {
		resolved := edits{job("1", slurm.Running), asks(key + "=other")}.apply().resolve(t)
		assert.Empty(t, resolved.Values.SlurmConf.Value.Globals, key)
		assertSays(t, "a change of "+key+" would harm running jobs", resolved.Problems)
	}
}

func TestCgroupPluginWaitsUntilItIsSafe(t *testing.T) {
	for _, test := range []struct {
		name        string
		given       edits
		value, says string
	}{
		{"another plugin waits for a running job", edits{job("1", slurm.Running)}, "cgroup/v1", "a change of CgroupPlugin would harm running jobs"},
		{"another plugin applies in an empty cluster", nil, "cgroup/v1", ""},
		{"disabled waits while a setting uses cgroups", nil, "disabled", "CgroupPlugin=disabled would stop every node"},
	} {
		t.Run(test.name, func(t *testing.T) {
			resolved := append(test.given, asksCgroup("ConstrainSwapSpace=no CgroupPlugin="+test.value)).apply().resolve(t)
			assert.Equal(t, "no", resolved.Values.Cgroup.Value.Get("ConstrainSwapSpace"))
			assert.Equal(t, test.says == "", resolved.Values.Cgroup.Value.Get("CgroupPlugin") == test.value, "the plugin is in force")
			assertSays(t, test.says, resolved.Problems)
		})
	}
}

func TestWaitingKeyGoesOnTrialOnlyOnceItIsSafe(t *testing.T) {
	g := edits{job("1", slurm.Running), asks("KillWait=7 TaskPlugin=task/affinity")}.apply()
	*g.good() = g.resolve(t).Values
	assert.Empty(t, g.resolve(t).Trial, "the part that slurmctld has accepted")

	g.Slurm.Jobs = nil
	resolved := g.resolve(t)
	assert.Equal(t, []state.Option{SlurmConfOption}, resolved.Trial)
	assert.Equal(t, params("KillWait=7 TaskPlugin=task/affinity"), resolved.Values.SlurmConf.Value.Globals)
}

func TestTrackingFollowsTheKindOfNodes(t *testing.T) {
	units := func(inContainer ...bool) edit {
		return func(g *given) {
			g.Compute.InContainer = map[string]bool{}
			for i, is := range inContainer {
				g.Compute.InContainer[fmt.Sprint("c-", i)] = is
			}
		}
	}
	defined := func(node string) edit {
		return func(g *given) { g.Disk.Conf.Layout.Nodes = []membership.LayoutNode{{Name: node}} }
	}
	wasUnconfined := func(g *given) { g.good().Container = true }
	byParent := asks("ProctrackType=proctrack/linuxproc")
	const (
		container = true
		machine   = false
	)
	for _, test := range []struct {
		name       string
		given      edits
		unconfined bool
		misfit     string
	}{
		{"machines are confined", edits{units(machine)}, false, ""},
		{"containers are not confined", edits{units(container)}, true, ""},
		{"without nodes, tracking stays", edits{wasUnconfined}, true, ""},
		{"a container is kept out of a cluster of machines", edits{units(machine, container), defined("c-0")}, false, "c-1"},
		{"a machine is kept out of a cluster of containers", edits{wasUnconfined, units(machine, container), defined("c-1")}, true, "c-0"},
		{"a node that has not reported may be a machine", edits{units(container), defined("silent")}, false, "c-0"},
		{"machines are confined again once the containers have gone", edits{wasUnconfined, units(machine)}, false, ""},
		{"tracking does not change under a job", edits{wasUnconfined, units(machine), job("1", slurm.Running)}, true, "c-0"},
		{"the operator may run a mixed cluster unconfined", edits{units(machine, container), byParent}, true, ""},
		{"the operator's choice waits for jobs too", edits{units(machine, container), byParent, job("1", slurm.Running)}, false, "c-1"},
		{"the operator may insist on cgroups", edits{units(container), had("ProctrackType=proctrack/cgroup")}, false, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			resolved := g.resolve(t)
			assert.Equal(t, test.unconfined, resolved.Values.Container)
			for node := range g.Compute.InContainer {
				problem, _ := resolved.Misfit(node)
				assert.Equal(t, node == test.misfit, problem != "", "%s is a misfit: %q", node, problem)
			}
		})
	}
}

func TestMoveToIPv6WaitsForJobs(t *testing.T) {
	for _, test := range []struct {
		name               string
		given              edits
		former, want, says string
	}{
		{"a job keeps the old address", edits{job("1", slurm.Running)}, ownAddress, ownAddress, "blocked: the move to IPv6"},
		{"a drained cluster moves", edits{drainedNode}, ownAddress, "fd00::1", ""},
		{"an address that the machine has lost is not kept", edits{job("1", slurm.Running)}, "", "fd00::1", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			g.Self.Address = "fd00::1"
			g.Self.LoginAddress = "fd00::1"
			self, plan := KeepIPv4(g.Facts, test.former)
			assert.Equal(t, test.want, self.Address)
			assert.Equal(t, test.want, self.LoginAddress)
			assertSays(t, test.says, plan.Problems)
		})
	}
}

func TestTypeOfGresStaysWhileAJobMayAskForIt(t *testing.T) {
	for _, test := range []struct {
		name  string
		given edits
		want  string
	}{
		{"a queued job keeps it", edits{job("1", slurm.Pending)}, "gpu"},
		{"unknown jobs keep it", edits{silentWithSavedJobs}, "gpu"},
		{"a running job does not", edits{job("1", slurm.Running)}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			g.Disk.Conf.Globals = params("GresTypes=gpu")
			assert.Equal(t, test.want, g.render(t, membership.Layout{}).Files.Line("GresTypes"))
		})
	}
}
