package scenarios

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/host"
)

// runaway is the open record of a job that a restore has lost.
type runaway struct{ answers, open bool }

// loseJob restores a backup that lacks a job. sacctmgr then shows the job as a runaway of the given age.
func loseJob(t *testing.T, age time.Duration) (*clustertest.Cluster, *runaway) {
	cluster := newCluster(t, withNodes("compute", 1))
	cluster.DeployAccounting()
	cluster.Advance(3 * time.Minute)
	archive := backUp(cluster, nil)
	lost := cluster.Submit()
	submitted := cluster.Now().Add(-age)
	record := &runaway{open: true}
	cluster.Machine(controller).Juju.Intercept(func(next host.Runner) host.Runner {
		return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			switch {
			case cmd.Name == "sacct":
				return host.Output{Stdout: []byte(lost + "|" + lost + "|alice\n")}, nil
			case !slices.Contains(cmd.Args, "runawayjobs") || !record.open:
				return next.Run(ctx, cmd)
			case !record.answers:
				return host.Output{Stderr: []byte("sacctmgr: error: Sending PersistInit msg: Connection refused"), ExitCode: 1}, nil
			}
			record.open = !slices.Contains(cmd.Args, "--immediate")
			return host.Output{Stdout: fmt.Appendf(nil, "NOTE: Runaway jobs are jobs that\n%s|%d\n", lost, submitted.Unix())}, nil
		})
	})
	forceRestore(cluster, controller, archive)
	return cluster, record
}

func TestRecordsOfLostJobsAreClosedOnceTheDatabaseAnswers(t *testing.T) {
	cluster, record := loseJob(t, 0)
	cluster.Advance(time.Hour)
	record.answers = true
	cluster.Advance(time.Hour)
	assert.False(t, record.open)
	assert.Equal(t, []string{
		"lost job 1: a restore killed or forgot it; owner: alice",
		"lost job 1: slurmctld no longer has this run, so Muster closed its record in accounting; owner: alice",
	}, history(t, cluster, controller, values{"job": 1}))
	assertAtRest(t, cluster)
}

func TestRecordFromLongAgoIsNamedAndNotClosed(t *testing.T) {
	cluster, record := loseJob(t, 90*24*time.Hour)
	record.answers = true
	cluster.Advance(time.Hour)
	assert.True(t, record.open)
	assert.Contains(t, history(t, cluster, controller, values{"job": 1})[1], "its record is left open")
}

func TestRestoreSendsTheUnsentRecordsOfBothStates(t *testing.T) {
	for name, later := range map[string][]string{"the present state has none": nil, "it has its own": {"later"}} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, withNodes("compute", 1))
			accounting := cluster.DeployAccounting()
			cluster.Until("accounting works", accounting.Works)
			accounting.DatabaseDown = true
			accounting.Record("earlier")
			archive := backUp(cluster, nil)

			// The controller loses its memory and its file, so only the backup has the record.
			accounting.Send()
			machine := cluster.Machine(controller)
			require.NoError(t, machine.Juju.FS().Remove(machine.StateDir()+"/dbd.messages"))
			machine.System.Crash("slurmctld")
			cluster.Advance(time.Minute)
			accounting.Send()
			for _, record := range later {
				accounting.Record(record)
			}

			forceRestore(cluster, controller, archive)
			accounting.DatabaseDown = false
			cluster.Advance(5 * time.Minute)
			accounting.Send()
			for _, record := range append(later, "earlier") {
				assert.True(t, accounting.Sent[record], record)
			}
		})
	}
}
