package scenarios

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const prolog = "prolog.sh: |\n  #!/bin/sh\n  true\n"

func setSite(cluster *clustertest.Cluster, files, parameters string) {
	cluster.Machine(controller).WriteFile("/bin/sh", "a shell")
	cluster.Model.SetConfig(controllerApp, values{"site-files": files, "slurm-conf-parameters": parameters})
	cluster.Advance(2 * time.Minute)
}

func siteFile(cluster *clustertest.Cluster, name string) string {
	text := cluster.Machine(controller).ReadFile("/etc/slurm/" + name)
	return regexp.MustCompile(`(?m)^# .*\n`).ReplaceAllString(text, "")
}

func TestSiteFilesComeAndGoWithTheirKeys(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	setSite(cluster, prolog, "")
	assert.Contains(t, cluster.Status(controller), "no key of slurm-conf-parameters names prolog.sh")

	setSite(cluster, prolog, "Prolog=/etc/slurm/prolog.sh TaskEpilog=prolog.sh PrologSlurmctld=prolog.sh")
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
	for _, line := range []string{"Prolog=prolog.sh", "PrologSlurmctld=/etc/slurm/prolog.sh", "TaskEpilog=/usr/local/libexec/muster/TaskEpilog", "#TaskEpilog: true"} {
		assert.Contains(t, slurmConf(cluster), "\n"+line+"\n")
	}
	assertAtRest(t, cluster)

	setSite(cluster, "", "Prolog=/etc/slurm/prolog.sh TaskEpilog=prolog.sh PrologSlurmctld=prolog.sh")
	assert.Contains(t, cluster.Status(controller), "which is not in site-files")
	assert.Equal(t, "#!/bin/sh\ntrue\n", siteFile(cluster, "prolog.sh"), "a file that is named stays")

	setSite(cluster, "", "")
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
	assert.Empty(t, siteFile(cluster, "prolog.sh"))
	assertUndisturbed(t, cluster, job)
}

func TestSiteFilesGoBackWhenSlurmRefuses(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	setSite(cluster, "more.conf: KillWait=7", "Include more.conf")
	before := slurmConf(cluster)
	require.Contains(t, before, "KillWait=7")

	setSite(cluster, prolog+"more.conf: "+unloadable, "Include more.conf")
	assert.Contains(t, cluster.ControllerStatus(), "blocked: site-files: Slurm says: cannot create a context for sched/nosuch")
	assert.Equal(t, before, slurmConf(cluster))
	assert.Equal(t, "KillWait=7\n", siteFile(cluster, "more.conf"))
	assert.Empty(t, siteFile(cluster, "prolog.sh"))
	assertAtRest(t, cluster)
}

func TestPlanShowsASiteFileThatIsNotYetInForce(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	setSite(cluster, prolog, "Prolog=prolog.sh")
	cluster.Machine(controller).WriteFile("/etc/slurm/prolog.sh", "edited\n")
	assert.Contains(t, cluster.Plan().Changes, report.Change{Op: "change", Kind: "file", Name: "prolog.sh", Detail: "2 lines"})
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, "#!/bin/sh\ntrue\n", siteFile(cluster, "prolog.sh"))
}

func TestTopologyFollowsMembership(t *testing.T) {
	cluster := newCluster(t, withNodes("a", 1))
	job := cluster.Submit()
	setSite(cluster, "topology.conf: |\n  SwitchName=left Nodes=a-[0-1]\n  SwitchName=top Switches=left,right LinkSpeed=9", "")
	assert.Contains(t, slurmConf(cluster), "TopologyPlugin=topology/tree\n")
	assert.Equal(t, "SwitchName=left Nodes=a-0\nSwitchName=top Switches=left LinkSpeed=9\n", siteFile(cluster, "topology.conf"))

	cluster.Deploy(clustertest.App{Name: "b", Units: 2, Config: values{"node-config": "NodeName=b-0 switch=right"}})
	cluster.UntilIdle("b-0", "b-1")
	assert.Equal(t, `SwitchName=left Nodes=a-0
SwitchName=top Switches=left,right LinkSpeed=9
SwitchName=right Nodes=b-0
SwitchName=muster-other Nodes=b-1
SwitchName=muster-root Switches=muster-other,top
`, siteFile(cluster, "topology.conf"))
	assert.NotContains(t, slurmConf(cluster), "Switch=")

	cluster.Run("b/1", "set-node-config", values{"parameters": "Switch=left"})
	cluster.Model.RemoveUnit("b/0")
	cluster.UntilGone("b-0")
	assert.Equal(t, "SwitchName=left Nodes=a-0,b-1\nSwitchName=top Switches=left LinkSpeed=9\n", siteFile(cluster, "topology.conf"))
	assertUndisturbed(t, cluster, job)

	cluster.Finish(job)
	cluster.Model.RemoveApplication("a")
	cluster.Model.RemoveApplication("b")
	cluster.UntilGone("a-0", "b-1")
	assert.NotContains(t, slurmConf(cluster), "TopologyPlugin")
	assert.Empty(t, siteFile(cluster, "topology.conf"))
}

func TestKeyThatWaitsHoldsBackOnlyItsDependents(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	setSite(cluster, "", "TaskPlugin=task/affinity TaskPluginParam=Cores KillWait=7")
	assert.Contains(t, cluster.ControllerStatus(), "blocked: slurm-conf-parameters: a change of TaskPlugin would harm")
	assert.Contains(t, slurmConf(cluster), "KillWait=7")
	assert.NotContains(t, slurmConf(cluster), "TaskPluginParam")
	assertAtRest(t, cluster)

	drainByHand(cluster, "compute-0", "new plugin")
	cluster.Finish(job)
	cluster.Advance(3 * time.Minute)
	assert.Contains(t, slurmConf(cluster), "TaskPlugin=task/affinity\n")
	assert.Contains(t, slurmConf(cluster), "TaskPluginParam=Cores\n")
}

func TestValueThatChangesNothingDoesNotWait(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Submit()
	setSite(cluster, "", "SwitchType=switch/none TaskPlugin=affinity,task/cgroup SlurmUser=slurm SlurmctldPort=6817")
	assert.Equal(t, "active: 1 node", cluster.Status(controller))
}

func TestDefaultMemoryStaysWithinALimit(t *testing.T) {
	for limit, share := range map[string]string{"MaxMemPerNode=2000": "500", "MaxMemPerCPU=700": "700"} {
		cluster := newCluster(t, withApp("compute", 1, values{"partition-config": limit}))
		assert.Regexp(t, `PartitionName=compute .*DefMemPerCPU=`+share+`\b`, slurmConf(cluster))
	}
}

func TestControllerThatGoesSilentOverNewFilesGetsTheOldOnes(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	job := cluster.Submit()
	before := slurmConf(cluster)
	cluster.Fault = func(clustertest.Request) slurmtest.Fault {
		if strings.Contains(slurmConf(cluster), "KillWait=7") {
			return slurmtest.Unreachable
		}
		return slurmtest.NoFault
	}
	setParameters(cluster, "KillWait=7")
	cluster.Advance(10 * time.Minute)
	assert.Equal(t, before, slurmConf(cluster))
	assert.Regexp(t, "^blocked: slurm-conf-parameters: .*slurmctld stopped answering", cluster.ControllerStatus())
	assertUndisturbed(t, cluster, job)
	assertAtRest(t, cluster)
}

func TestNodeInServiceShowsNoStaleReason(t *testing.T) {
	cluster := newCluster(t, withNewNodes("compute", 1))
	cluster.Run("compute/0", "node-configured", nil)
	cluster.UntilIdle("compute-0")
	assert.Equal(t, "none ", cluster.Node("compute-0").Reason, "as sinfo shows no reason")
	cluster.Machine("compute/0").PowerOff()
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, cluster.Status(controller), "waiting: no job can start, since every node is down or silent; 1 node; compute-0 down (muster: lost: not responding)")
}

func TestKeyThatWaitsKeepsItsFile(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	drainByHand(cluster, "compute-0", "new plugin")
	setSite(cluster, "job_container.conf: BasePath=/scratch", "JobContainerType=job_container/tmpfs")
	cluster.Scontrol("update", "nodename=compute-0", "state=resume")
	setSite(cluster, "", "")
	require.Contains(t, slurmConf(cluster), "JobContainerType")
	assert.NotEmpty(t, siteFile(cluster, "job_container.conf"))
	assertAtRest(t, cluster)

	drainByHand(cluster, "compute-0", "old plugin")
	cluster.Advance(3 * time.Minute)
	assert.NotContains(t, slurmConf(cluster), "JobContainerType")
	assert.Empty(t, siteFile(cluster, "job_container.conf"))
}

func TestFileThatWasPlacedByHandReturnsAfterAKillAtAnyStepOfARefusedLoad(t *testing.T) {
	killed := true
	for step := 1; killed; step++ {
		cluster := newCluster(t, withNodes("compute", 1))
		setSite(cluster, "more.conf: KillWait=7", "Include more.conf")
		cluster.Machine(controller).WriteFile("/etc/slurm/prolog.sh", "by hand\n")
		writes := 0
		killed = false
		cluster.BeforeOperation = func(op jujutest.Operation) {
			if op.Unit == controller && (op.Name == "rename" || op.Name == "remove") && strings.HasPrefix(op.Args[0], "/etc/slurm") {
				writes++
				if writes == step {
					killed = true
					cluster.Model.Unit(controller).Kill()
				}
			}
		}
		setSite(cluster, prolog+"more.conf: "+unloadable, "Include more.conf")
		cluster.Advance(2 * time.Minute)
		require.Equal(t, "by hand\n", siteFile(cluster, "prolog.sh"), "step %d", step)
		require.Equal(t, "KillWait=7\n", siteFile(cluster, "more.conf"), "step %d", step)
		require.Contains(t, cluster.ControllerStatus(), "blocked: site-files: Slurm says", "step %d", step)
	}
}
