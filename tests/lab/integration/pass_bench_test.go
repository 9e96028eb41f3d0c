//go:build lab

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// medians runs a script in a fresh hook context again and again, and returns the median of each number that it prints.
func medians(b *testing.B, model *labtest.Model, samples int, script string) (first, second, third float64) {
	var columns [3][]float64
	for range samples {
		var row [3]float64
		_, err := fmt.Sscan(model.Exec(ctl, script), &row[0], &row[1], &row[2])
		require.NoError(b, err)
		for i, value := range row {
			columns[i] = append(columns[i], value)
		}
	}
	for _, column := range columns {
		slices.Sort(column)
	}
	return columns[0][samples/2], columns[1][samples/2], columns[2][samples/2]
}

// idlePass prints the microseconds of a pass and of one is-leader, and the files that the pass wrote.
const idlePass = `now() { t=${EPOCHREALTIME/./}; }; touch /run/before
now; a=$t; JUJU_DISPATCH_PATH=hooks/update-status ./dispatch; now; b=$t
for i in 1 2 3 4 5; do is-leader >/dev/null; done; now
echo $((b-a)) $(((t-b)/5)) $(find /etc /var/lib/muster /var/lib/slurm/slurmctld/muster-* . -type f -newer /run/before | wc -l)`

func BenchmarkIdlePass(b *testing.B) {
	cluster := suite.NewCluster(b, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "c", Units: 3}}})
	cluster.WaitActive()
	reconfigures := func() string {
		return cluster.Controller.Run("grep", "-c", "Attempting to reconfigure", "/var/log/slurm/slurmctld.log")
	}
	before := reconfigures()
	for b.Loop() {
		pass, tool, written := medians(b, cluster.Model, 51, idlePass)
		require.Zero(b, written)
		b.ReportMetric(pass/1e3, "pass-ms")
		b.ReportMetric(tool/1e3, "is-leader-ms")
		b.ReportMetric(pass/tool, "ratio")
	}
	require.Equal(b, before, reconfigures())
}

// scrapeAndSinfo prints the seconds of a scrape, the microseconds of sinfo, and the most KiB that the exporter has had.
const scrapeAndSinfo = `a=${EPOCHREALTIME/./}; sinfo -N >/dev/null; b=${EPOCHREALTIME/./}
echo $(curl -sf -o /dev/null -w '%{time_total}' http://127.0.0.1:9342/metrics) $((b-a)) $(grep VmHWM /proc/$(systemctl show -P MainPID muster-exporter)/status | tr -dc 0-9)`

func BenchmarkLargePass(b *testing.B) {
	const (
		nodes  = 10_000
		arrays = 5
		tasks  = 10_000
	)
	model := suite.NewModel(b)
	machines := model.AddMachines(lab.Slurm, 2)
	head := machines[0]
	head.WriteFile("/etc/crowd", fmt.Sprint(nodes-1), 0o644)
	model.Deploy(suite.Pack(b, ".", "tests/lab/crowd"), labtest.ControllerApp,
		labtest.Config{"slurm-conf-parameters": "MaxJobCount=60000 MaxArraySize=10000 SlurmdTimeout=65000", "health-check-interval": "0"}, head)
	model.Deploy(suite.Charm(b, "slurmd"), "crowd", labtest.Config{"default-node-state": "idle"}, machines[1])
	model.Integrate(labtest.ControllerApp, "crowd")
	model.Eventually("the partition has every node", func() error {
		out, _ := head.Try("scontrol", "show", "partition", "crowd")
		return labtest.Expect(strings.Contains(out, fmt.Sprint("TotalNodes=", nodes)), "it is %.400s", out)
	})

	var asJSON time.Duration
	for array := range arrays {
		id := strings.TrimSpace(head.RunAsUser("sbatch", "--parsable", "--hold", fmt.Sprint("--array=0-", tasks-1), "--wrap", "true"))
		// Changing some tasks of an array gives each a record of its own.
		head.Run("scontrol", "update", fmt.Sprintf("jobid=%s_[1-%d]", id, tasks-1), "nice=1")
		if array == 0 {
			// At full size this query takes 7.5 GB, so it is timed on a fifth of the records.
			start := time.Now()
			head.Run("sh", "-c", "scontrol --json show jobs >/dev/null")
			asJSON = arrays * time.Since(start)
		}
	}
	require.Equal(b, fmt.Sprintln(arrays*tasks), head.Run("sh", "-c", "squeue -h -r -O JobID | sort -u | wc -l"))

	model.Eventually("the exporter has read every job", func() error {
		out, _ := head.Try("curl", "-s", "http://127.0.0.1:9342/metrics")
		return labtest.Expect(strings.Contains(out, fmt.Sprint(`state="pending"} `, arrays*tasks)), "it serves %.4000s", out)
	})

	for b.Loop() {
		own, slurm, peakKiB := medians(b, model, 7, "CROWD_REPORT=1 JUJU_DISPATCH_PATH=hooks/update-status ./dispatch")
		b.ReportMetric(own, "own-s")
		b.ReportMetric(slurm, "slurm-s")
		b.ReportMetric(asJSON.Seconds(), "json-s")
		b.ReportMetric((own+slurm)/asJSON.Seconds(), "both/json")
		b.ReportMetric(peakKiB*1024/1e6, "peak-MB")

		scrape, sinfo, exporterKiB := medians(b, model, 7, scrapeAndSinfo)
		b.ReportMetric(scrape*1e3, "scrape-ms")
		b.ReportMetric(sinfo/1e3, "sinfo-ms")
		b.ReportMetric(scrape*1e6/sinfo, "scrape/sinfo")
		b.ReportMetric(exporterKiB*1024/1e6, "exporter-MB")
	}
}
