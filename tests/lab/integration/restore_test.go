//go:build lab

package integration

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// waitOpen waits until a restore has opened the partitions again, and the unit is active.
func (s story) waitOpen(unit string) {
	s.t.Helper()
	s.waitPartitionsUp(unit)
	s.WaitActive(unit)
}

func (s story) waitPartitionsUp(unit string) {
	s.t.Helper()
	s.Eventually("the partitions are open", func() error {
		out, err := s.Machine(unit).Try("sinfo", "--noheader", "--format=%a")
		return labtest.Expect(strings.TrimSpace(out) == "up", "%q, %v", out, err)
	})
}

func waitHeld(job *labtest.Job) {
	job.Wait("held for its owner", func(record labtest.JobRecord) bool {
		return record.State == "PENDING" && record.Reason == "JobHeldUser"
	})
}

func TestRestoreOfAnOlderBackup(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 2}}})
	s := story{t: t, Cluster: cluster}
	a := accountingLab{Model: cluster.Model, Slurm: cluster.Slurm, t: t, controller: cluster.Controller, login: cluster.Controller}
	s.Deploy(suite.Charm(t, "slurmdbd"), "slurmdbd", nil, s.Machine("compute/0"))
	s.Deploy(suite.Pack(t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, s.Machine("compute/1"))
	s.Integrate("slurmdbd", "mysql")
	s.Integrate(labtest.ControllerApp, "slurmdbd")
	s.waitSetting("AccountingStorageHost", s.Machine("compute/0").Address)
	s.settle()

	kept := s.Submit("--nodelist=compute-0")
	ended := s.Submit("--nodelist=compute-1")
	kept.WaitRunning()
	ended.WaitRunning()
	ranSince := s.Submit("--dependency=afterany:" + ended.ID)
	array := s.Submit("--array=1-3", "--begin=now+1day")
	made := regexp.MustCompile(`backup: (\S+)`).FindStringSubmatch(s.Juju("run", ctl, "create-backup", "--wait=3m"))
	require.NotNil(t, made)
	s.waitOpen(ctl)

	ended.Finish()
	ranSince.Finish()
	s.Controller.Run("scancel", array.ID+"_2")
	lost := s.Submit("--nodelist=compute-1")
	lost.WaitRunning()
	a.awaitAccount(lost, "RUNNING compute compute-1")
	s.Juju("run", ctl, "drain", "nodename=compute-1", "reason=bad fan", "--wait=3m")
	s.Controller.Run("scontrol", "create", "reservation", "ReservationName=course", "StartTime=now+1day", "Duration=60", "Nodes=compute-0", "Users=root", "Flags=IGNORE_JOBS")

	s.scene("the refusal names the jobs, their owner and the reservation", func() {
		refused := s.TryRun(ctl, "restore", labtest.Params{"backup": made[1]})
		assert.Contains(t, refused.Message, "drop or set back the reservation course")
		assert.Equal(t, lab.User+": "+lost.ID, refused.Results["owners"])
		assert.Equal(t, ended.ID+" "+ranSince.ID+" "+array.ID+"_2", refused.Results["jobs-held"])
	})

	s.scene("jobs that have run come back held, and the drain stays", func() {
		t.Log(s.Juju("run", ctl, "restore", "backup="+made[1], "force=true", "--wait=3m"))
		s.waitOpen(ctl)
		s.requireDrained("compute-1", "bad fan")
		waitHeld(ended)
		waitHeld(ranSince)
		assert.Len(t, ended.Starts(), 1)
		assert.Len(t, ranSince.Starts(), 1)
		assert.ElementsMatch(t, []string{"1:BeginTime", "2:JobHeldUser", "3:BeginTime"},
			strings.Fields(s.Controller.Run("squeue", "--noheader", "--array", "--jobs="+array.ID, "--format=%K:%r")))
	})

	s.scene("the lost job's record is closed, and the history names its owner", func() {
		a.awaitAccount(lost, "COMPLETED compute compute-1")
		told := s.Juju("run", ctl, "history", "job="+lost.ID, "--wait=3m")
		t.Log(s.Run(ctl, "history", nil).Results["text"])
		assert.Contains(t, strings.Join(strings.Fields(told), " "), "closed its record in accounting; owner: "+lab.User)
		a.awaitAccount(kept, "RUNNING compute compute-0")
	})

	s.scene("an owner releases a held job", func() {
		kept.FinishUndisturbed()
		_, err := s.Controller.TryAsUser("scontrol", "release", ranSince.ID)
		require.NoError(t, err)
		s.Controller.Run("scontrol", "update", "jobid="+ranSince.ID, "dependency=")
		s.Eventually("the job has run again", func() error { return labtest.Expect(len(ranSince.Starts()) == 2, "it has not") })
	})

	s.scene("no job id is given out twice", func() {
		highest, _ := strconv.Atoi(lost.ID)
		next, _ := strconv.Atoi(s.Submit("--hold").ID)
		assert.Greater(t, next, highest)
	})

	s.scene("the unsent records of the backup and of the present state all arrive", func() {
		database := s.Machine("compute/0")
		database.Run("systemctl", "mask", "--runtime", "--now", "slurmdbd")
		earlier := s.Submit("--nodelist=compute-0")
		earlier.FinishUndisturbed()
		path := s.Run(ctl, "create-backup", nil).Results["path"]
		s.waitPartitionsUp(ctl)

		// The controller loses its memory and its file, so only the backup has that job's records.
		s.Controller.Run("sh", "-c", "rm "+savedStateDir+"/dbd.messages && systemctl kill --signal=KILL slurmctld")
		s.waitPartitionsUp(ctl)
		later := s.Submit("--nodelist=compute-0")
		later.FinishUndisturbed()

		s.Run(ctl, "restore", labtest.Params{"backup": path, "force": true})
		database.Run("systemctl", "unmask", "--runtime", "slurmdbd")
		database.Run("systemctl", "start", "slurmdbd")
		for _, job := range []*labtest.Job{earlier, later} {
			// slurmctld can make a job's record again from its state, but not a step's.
			s.Eventually("sacct to show the step of job "+job.ID, func() error {
				out, err := s.Controller.Try("sacct", "--noheader", "--parsable2", "--format=State", "--jobs", job.ID+".batch")
				return labtest.Expect(out == "COMPLETED\n", "%q, %v", out, err)
			})
		}
	})
}
