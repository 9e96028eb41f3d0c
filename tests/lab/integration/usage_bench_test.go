//go:build lab

package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// usageRecords are 100,000 jobs of 10,000 users in 500 accounts, over 29 days. Each has two steps, which use half its CPU time.
const usageRecords = `SET sql_mode=''; SET @first=UNIX_TIMESTAMP()-30*86400, @used='1=30000,2=1073741824,3=0,6=4149,7=3092480,8=0';
INSERT INTO CLUSTER_assoc_table (id_assoc, acct, parent_acct, id_parent, lineage)
  SELECT 1000+seq, CONCAT('a',seq), 'root', 1, CONCAT('/a',seq,'/') FROM seq_0_to_499;
INSERT INTO CLUSTER_assoc_table (id_assoc, acct, user, id_parent, lineage)
  SELECT 2000+seq, CONCAT('a',seq%500), CONCAT('u',seq), 1000+seq%500, CONCAT('/a',seq%500,'/0-u',seq,'/') FROM seq_0_to_9999;
INSERT INTO CLUSTER_job_table (job_db_inx, id_job, id_assoc, id_user, id_qos, account, ` + "`partition`" + `, nodelist, state,
    time_submit, time_eligible, time_start, time_end, tres_alloc, tres_req)
  SELECT seq, 1000+seq, 2000+seq%10000, 20000+seq%10000, 1, CONCAT('a',seq%500), 'c', 'c-0', 3,
    @first+seq*25-seq%600, @first+seq*25-seq%600, @first+seq*25, @first+seq*25+60+2*(seq%3600), '1=2,2=4096,4=1,5=2', '1=2,2=4096,4=1,5=2' FROM seq_1_to_100000;
INSERT INTO CLUSTER_step_table (job_db_inx, id_step, nodelist, state, task_cnt, time_start, time_end, user_sec, tres_alloc,
    tres_usage_in_ave, tres_usage_in_max, tres_usage_in_min, tres_usage_in_tot)
  SELECT job_db_inx, step, 'c-0', 3, 1, time_start, time_end, (time_end-time_start)/2, '1=2,2=4096,4=1', @used, @used, @used, @used
    FROM CLUSTER_job_table, (SELECT -5 AS step UNION SELECT 0) AS steps WHERE job_db_inx<=100000;
UPDATE CLUSTER_event_table SET time_start=@first ORDER BY time_start LIMIT 1`

// usagePeaks prints the most KiB that the action and its programs have had, each at its own peak, until /run/measured exists.
const usagePeaks = `declare -A peak
until [ -e /run/measured ]; do
  for p in $(grep -ls JUJU_ACTION_NAME=usage /proc/[0-9]*/environ | cut -d/ -f3); do
    for entry in action:$p $(pgrep -P $p | sed s/^/program:/); do
      kib=$(grep -s VmHWM /proc/${entry#*:}/status | tr -dc 0-9)
      ((${kib:-0} > ${peak[${entry%:*}]:-0})) && peak[${entry%:*}]=$kib
    done
  done
  sleep 0.1
done
rm /run/measured; echo ${peak[action]} ${peak[program]}`

func BenchmarkUsage(b *testing.B) {
	suite.Install(b, "cmd/juju-slurm")
	cluster := suite.NewCluster(b, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "c", Units: 1}}})
	head := cluster.Controller
	cluster.AddAccounting(head)
	cluster.WaitActive()
	usageSQL(head, usageRecords)
	head.Run("sacctmgr", "--immediate", "rollup", time.Now().AddDate(0, 0, -31).Format(time.DateOnly))

	usage := func() time.Duration {
		start := time.Now()
		printed := cluster.Juju("slurm", "usage", "31d", "--by", "user", "--format", "json")
		took := time.Since(start)
		var document usageDocument
		// Lines of progress come first.
		_, rest, _ := strings.Cut(printed, "{")
		require.NoError(b, json.NewDecoder(strings.NewReader("{"+rest)).Decode(&document))
		require.Len(b, document.Rows, 10_000)
		require.Equal(b, 100_000, document.Total.Jobs)
		require.Equal(b, new(50.0), document.Total.CPUEfficiency)
		require.Empty(b, document.Notes)
		return took
	}
	for b.Loop() {
		peaks := make(chan string, 1)
		go func() {
			out, _ := head.Try("bash", "-c", usagePeaks)
			peaks <- out
		}()
		usage()
		head.Run("touch", "/run/measured")
		var actionKiB, programKiB float64
		_, err := fmt.Sscan(<-peaks, &actionKiB, &programKiB)
		require.NoError(b, err)

		ours := usage()
		start := time.Now()
		lines := head.Run("sh", "-c", "sacct --allusers --duplicates --noheader --parsable2 --starttime=now-31days "+
			"--format=JobID,Account,User,Partition,Start,End,AllocTRES,TotalCPU,MaxRSS | wc -l")
		sacct := time.Since(start)
		require.Equal(b, "300000\n", lines)
		b.ReportMetric(ours.Seconds(), "usage-s")
		b.ReportMetric(sacct.Seconds(), "sacct-s")
		b.ReportMetric(ours.Seconds()/sacct.Seconds(), "usage/sacct")
		b.ReportMetric(actionKiB*1024/1e6, "action-MB")
		b.ReportMetric((actionKiB+programKiB)*1024/1e6, "peak-MB")
	}
}
