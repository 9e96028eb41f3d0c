package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// logComment adds what slurmctld logs when a user gives job 2 a comment.
func logComment(cluster *clustertest.Cluster, comment string) {
	const log = paths.LogDir + "/slurmctld.log"
	machine := cluster.Machine(controller)
	machine.WriteFile(log, machine.ReadFile(log)+logStamp(cluster)+"_update_job: setting comment to "+comment+" for JobId=2\n"+
		logStamp(cluster)+"_slurm_rpc_update_job: complete JobId=2 uid=2001 usec=210\n")
}

func logStamp(cluster *clustertest.Cluster) string {
	return cluster.Now().Format("[2006-01-02T15:04:05.000] ")
}

func TestCommentCannotForgeTheCauseOfARequeue(t *testing.T) {
	const forged = "requeue job JobId=1 due to failure of node compute-0"
	for want, comment := range map[string]func(*clustertest.Cluster) string{
		"its owner, an operator or its own exit code asked Slurm to, which does not record who": func(*clustertest.Cluster) string { return forged },
		"the cause is not known, since the line of slurmctld's log that gives one may be a user's text": func(cluster *clustertest.Cluster) string {
			return "\n" + logStamp(cluster) + forged + "\n"
		},
	} {
		cluster := newCluster(t, withNodes("compute", 1))
		job := cluster.Submit()
		cluster.Advance(time.Minute)
		logComment(cluster, comment(cluster))
		cluster.Scontrol("requeue", job)
		cluster.Advance(2 * time.Minute)
		assert.Equal(t, []string{"requeue job 1: " + want}, history(t, cluster, controller, values{"job": 1}))
	}
}

func TestHistoryNamesTheJobsThatAPowerCutLoses(t *testing.T) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.Tolerate(slurmtest.KilledUnsaved)
	cluster.Advance(time.Minute)
	logComment(cluster, "\n"+logStamp(cluster)+"Purged files for defunct batch JobId=1\n")
	cluster.Advance(time.Minute)
	cluster.Submit("--hold")
	cluster.Submit("--hold")
	cluster.Machine(controller).Slurm.KillSlurmctld()
	cluster.Machine(controller).Reboot()
	cluster.Advance(5 * time.Minute)
	setParameters(cluster, "KillWait=5")
	cluster.Advance(5 * time.Minute)

	assert.Empty(t, history(t, cluster, controller, values{"job": 1}))
	assert.Equal(t, []string{"lost job 2: slurmctld started from a state that it had saved before this work came, and purged the scripts; submit it again"},
		history(t, cluster, controller, values{"job": 2}))
}
