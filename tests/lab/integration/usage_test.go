//go:build lab

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// usageFigures is a row or the total in the JSON of `juju slurm usage`.
type usageFigures struct {
	Account, User, Partition string
	Jobs                     int
	CPU                      float64  `json:"cpu-hours"`
	Memory                   float64  `json:"memory-gib-hours"`
	GPU                      float64  `json:"gpu-hours"`
	CPUEfficiency            *float64 `json:"cpu-efficiency-percent"`
	MemoryEfficiency         *float64 `json:"memory-efficiency-percent"`
	GPUEfficiency            *float64 `json:"gpu-efficiency-percent"`
}

type usageDocument struct {
	Rows  []usageFigures
	Total usageFigures
	Notes []string
}

// usageSQL runs statements in the local database, with CLUSTER for the start of a table's name.
func usageSQL(machine *labtest.Machine, statements string) string {
	conf := machine.ReadFile("/etc/slurm/slurmdbd.conf")
	database := regexp.MustCompile(`StorageLoc=(\S+)`).FindStringSubmatch(conf)[1]
	return machine.Run("mariadb", "--no-defaults", "--socket=/run/muster-mariadb/mariadb.sock", "--skip-column-names", database,
		"-e", strings.ReplaceAll(statements, "CLUSTER", "muster"))
}

type usageLab struct {
	story
	// midnight is the start of yesterday, which the jobs are made to cross.
	midnight time.Time
}

func (u usageLab) usage(args ...string) (document usageDocument) {
	u.t.Helper()
	printed := u.typeCommand("juju slurm usage --timezone UTC --format json " + strings.Join(args, " "))
	require.NoError(u.t, json.Unmarshal([]byte(printed), &document), printed)
	return document
}

func (u usageLab) day(later int) string { return u.midnight.AddDate(0, 0, later).Format(time.DateOnly) }

func (u usageLab) awaitRecords() {
	u.t.Helper()
	u.Eventually("every job has ended, and the database knows", func() error {
		open := usageSQL(u.Controller, "SELECT id_job FROM CLUSTER_job_table WHERE time_end=0")
		open += u.Controller.Run("squeue", "--noheader")
		return labtest.Expect(open == "" && strings.Contains(u.Controller.Run("sdiag"), "DBD Agent queue size: 0"), "these are open: %s", open)
	})
}

func TestUsage(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	u := usageLab{
		story: story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
			Compute: []labtest.Compute{{Name: "compute", Units: 2, Config: labtest.Config{"gres-config": "Name=gpu Type=a100 File=/dev/zero,/dev/full"}}},
		})},
		midnight: time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -1),
	}
	u.scene("without accounting it says what to do", func() {
		assert.Contains(t, u.typeCommand("! juju slurm usage 2>&1"), "ERROR the cluster keeps no record of usage, since accounting is off")
	})
	u.AddAccounting(u.Controller)
	u.configureSlurm("JobAcctGatherFrequency=1\nAccountingStorageTRES=gres/gpu:a100\n")
	u.waitSetting("AccountingStorageTRES", "gres/gpu:a100")
	u.settle()

	u.scene("jobs of every kind run across a midnight", u.runJobs)
	u.scene("the hours are sreport's", func() {
		u.assertAgrees(-1, 0)
		u.assertAgrees(0, 1)
		u.assertAgrees(-40, 1)
	})
	u.scene("efficiency is known where Slurm gathered it", func() {
		busy := u.usage("3d --account 007").Total
		assert.Positive(t, busy.GPU)
		assert.Nil(t, busy.GPUEfficiency)
		require.NotNil(t, busy.CPUEfficiency)
		require.NotNil(t, busy.MemoryEfficiency)
		assert.Positive(t, *busy.CPUEfficiency)
		assert.InDelta(t, 50, *busy.MemoryEfficiency, 49)
	})
	u.scene("a running job counts up to now", func() {
		job := u.Submit("--account=physics", "--mem=100")
		u.Eventually("the job counts", func() error {
			total := u.usage("10min").Total
			return labtest.Expect(total.Jobs == 1 && total.CPU > 0 && total.CPUEfficiency == nil, "the total is %+v", total)
		})
		job.FinishUndisturbed()
		u.awaitRecords()
	})
	u.scene("the manual's commands work", func() {
		repository, err := lab.Repository()
		require.NoError(t, err)
		page, err := os.ReadFile(repository + "/docs/usage.md")
		require.NoError(t, err)
		commands := regexp.MustCompile(`(?m)^juju slurm usage.*`).FindAllString(string(page), -1)
		require.NotEmpty(t, commands)
		for _, command := range commands {
			assert.Regexp(t, `^(Usage .*from|account,user,jobs,)`, u.typeCommand("cd /tmp; : >usage.csv; "+command+" && cat usage.csv"), command)
		}
		u.Controller.Run(strings.Fields(regexp.MustCompile(`(?m)^sreport .*`).FindString(string(page)))...)
		t.Log(u.typeCommand("juju slurm usage 3d --by account,user"))
		csv := u.typeCommand("juju slurm usage 3d --format csv")
		assert.Contains(t, csv, "\n'007,1,")
		assert.Contains(t, csv, "\n'=a|b c,1,")
	})
	u.scene("purged jobs keep their hours", func() {
		usageSQL(u.Controller, "DELETE FROM CLUSTER_step_table; DELETE FROM CLUSTER_job_table")
		u.assertAgrees(-1, 1)
	})
	u.scene("a database that is down gives no figures", func() {
		startDatabase := u.Controller.StopLocalDatabase()
		printed := u.typeCommand("! juju slurm usage 2>&1")
		t.Log(printed)
		assert.Regexp(t, `ERROR [^:]*: the accounting database did not answer: .*\n$`, printed)
		startDatabase()
	})
}

func (u usageLab) runJobs() {
	sacctmgr := func(line string) { u.Controller.Run(strings.Fields("sacctmgr --immediate " + line)...) }
	sbatch := func(script string, options ...string) {
		u.Controller.RunAsUser(append(append([]string{"sbatch", "--chdir=/tmp", "--output=/dev/null", "--mem=100"}, options...), "--wrap", script)...)
	}
	// The database does not have the user yet, so Slurm takes any text for an account.
	sbatch("sleep 2", "--account==a|b\nc", "--job-name=d|e\nf")
	u.awaitRecords()
	sacctmgr("add account science,007")
	sacctmgr("add account physics,old parent=science")
	sacctmgr("add user " + lab.User + " account=physics,007,old defaultaccount=physics")
	u.Eventually("slurmctld has the user", func() error {
		cached := u.Controller.Run("scontrol", "show", "assoc_mgr", "flags=assoc")
		return labtest.Expect(strings.Contains(cached, "Account=old UserName="+lab.User), "it has %s", cached)
	})

	sbatch("srun timeout 4 sh -c 'while :; do :; done'", "--account=007", "--gres=gpu:a100:2")
	sbatch("sleep 2", "--account=old", "--array=1-2")
	sbatch("sleep 2; scontrol update job=$SLURM_JOB_ID numnodes=1; sleep 2", "--nodes=2")
	u.awaitRecords()
	sbatch("sleep 2", "--ntasks=1", ":", "--ntasks=1", "--mem=50")
	u.Controller.Run("scancel", u.Submit("--hold").ID)
	u.awaitRecords()

	u.Controller.Run("scontrol", "create", "reservation=idle", "start=now", "duration=10", "accounts=physics", "nodes=compute-1")
	job := u.Submit("--mem=100")
	job.WaitRunning()
	u.Controller.Run("scontrol", "suspend", job.ID)
	var suspended int64
	u.Eventually("the job has been suspended for some seconds", func() error {
		_, err := fmt.Sscan(usageSQL(u.Controller, "SELECT time_start FROM CLUSTER_suspend_table"), &suspended)
		return labtest.Expect(err == nil && time.Now().Unix() > suspended+3, "it was suspended at %d, %v", suspended, err)
	})
	u.Controller.Run("scontrol", "resume", job.ID)
	u.Controller.Run("scontrol", "delete", "reservation=idle")
	u.Controller.Run("scontrol", "requeue", job.ID)
	u.Eventually("the job has started again", func() error {
		return labtest.Expect(len(job.Starts()) == 2, "it has not")
	})
	job.Finish()
	u.awaitRecords()
	sacctmgr("delete user " + lab.User + " account=old")
	sacctmgr("delete account old")

	// Slurm rolls up only past hours, so the records move back, until midnight falls within the suspension.
	var shift strings.Builder
	for table, columns := range map[string][]string{
		"job": {"submit", "eligible", "start", "end"}, "step": {"start", "end"}, "suspend": {"start", "end"}, "resv": {"start", "end"}, "event": {"start", "end"},
	} {
		for _, column := range columns {
			fmt.Fprintf(&shift, "UPDATE CLUSTER_%s_table SET time_%s=time_%[2]s-%d WHERE time_%[2]s>0;", table, column, suspended+2-u.midnight.Unix())
		}
	}
	usageSQL(u.Controller, shift.String())
	sacctmgr("rollup " + u.day(-1))
}

// assertAgrees compares each user's row and the total with sreport's, between two midnights.
func (u usageLab) assertAgrees(first, last int) {
	u.t.Helper()
	want := map[[2]string]*usageFigures{}
	report := u.Controller.Run("sreport", "-nP", "-t", "seconds", "--tres=cpu,mem,gres/gpu", "cluster", "AccountUtilizationByUser",
		"start="+u.day(first), "end="+u.day(last), "format=Account,Login,TresName,Used")
	for line := range strings.Lines(report) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		seconds, err := strconv.ParseFloat(fields[3], 64)
		require.NoError(u.t, err)
		names := [2]string{fields[0], fields[1]}
		if want[names] == nil {
			want[names] = &usageFigures{}
		}
		switch fields[2] {
		case "cpu":
			want[names].CPU = seconds / 3600
		case "mem":
			want[names].Memory = seconds / 3600 / 1024
		default:
			want[names].GPU = seconds / 3600
		}
	}
	same := func(want *usageFigures, got usageFigures, what string) {
		require.NotNil(u.t, want, "%s in %s", what, report)
		assert.InDeltaSlice(u.t, []float64{want.CPU, want.Memory, want.GPU}, []float64{got.CPU, got.Memory, got.GPU}, 0.00006, "%s in %s", what, report)
	}
	period := "--since " + u.day(first) + " --until " + u.day(last) + " --account root"
	byUser := u.usage(period, "--by account,user")
	for _, row := range byUser.Rows {
		if row.User != "" {
			same(want[[2]string{row.Account, row.User}], row, row.Account+" "+row.User)
		}
	}
	same(want[[2]string{"root"}], byUser.Total, "the total")
	same(want[[2]string{"root"}], u.usage(period, "--by partition").Total, "the total by partition")
}
