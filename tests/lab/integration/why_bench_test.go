//go:build lab

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// BenchmarkWhy times the action from the client's side, so its figures include Juju's own delay, which is given too.
func BenchmarkWhy(b *testing.B) {
	const (
		arrays  = 5
		tasks   = 10_000
		samples = 5
	)
	cluster := suite.NewCluster(b, labtest.ClusterSpec{
		Compute:    []labtest.Compute{{Name: "c", Units: 1}},
		Controller: labtest.Config{"slurm-conf-parameters": "MaxJobCount=60000 MaxArraySize=10000"},
	})
	head := cluster.Controller
	cluster.Submit("--exclusive").WaitRunning()
	submit := func(options ...string) string {
		return strings.TrimSpace(head.RunAsUser(slices.Concat([]string{"sbatch", "--parsable", "--wrap", "true"}, options)...))
	}
	var array string
	for range arrays {
		array = submit(fmt.Sprint("--array=0-", tasks-1))
		// Changing some tasks of an array gives each a record of its own.
		head.Run("scontrol", "update", fmt.Sprintf("jobid=%s_[1-%d]", array, tasks-1), "nice=1")
	}
	single := submit("--nice=2")
	dependent := submit("--dependency=afterok:" + array)

	seconds := func(work func()) float64 {
		var taken []float64
		for range samples {
			start := time.Now()
			work()
			taken = append(taken, time.Since(start).Seconds())
		}
		slices.Sort(taken)
		return taken[samples/2]
	}
	why := func(id, says string) float64 {
		return seconds(func() { require.Contains(b, cluster.Run(ctl, "why", labtest.Params{"job": id}).Results["text"], says) })
	}
	for b.Loop() {
		squeue := seconds(func() { head.Run("sh", "-c", "squeue --array --start >/dev/null") })
		idle := seconds(func() { cluster.Run(ctl, "show-current-config", nil) })
		one := why(single, fmt.Sprintf("Place in c: %[1]d of %[1]d.", arrays*tasks+1))
		b.ReportMetric(squeue, "squeue-s")
		b.ReportMetric(idle, "empty-action-s")
		b.ReportMetric(one, "job-s")
		b.ReportMetric(why(array, "10000 tasks"), "array-s")
		b.ReportMetric(why(dependent, "It waits for job "+array), "dependent-s")
		b.ReportMetric((one-idle)/squeue, "job/squeue")
	}
}
