//go:build lab

package integration

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestHolds(t *testing.T) {
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"health-check-interval": "5"},
		Compute: []labtest.Compute{
			{Name: "work", Units: 2}, {Name: "typo", Units: 1}, {Name: "apart", Units: 1}, {Name: "spare", Units: 1},
			{Name: "sick", Units: 1, Config: labtest.Config{"health-check-command": siteCheck}},
		},
		Logins: 1,
	})}
	// A job that cannot be requeued is lost for good if its unit does not hold.
	start := func(unit string) *labtest.Job {
		application, _, _ := strings.Cut(unit, "/")
		job := s.Submit("--no-requeue", "-p", application, "-w", labtest.NodeOf(unit))
		job.WaitRunning()
		return job
	}

	// This job runs through the next scenes, which gives Juju the time to delete a unit that does not hold.
	unrelated := start("apart/0")
	s.scene("a unit holds after remove-relation and then remove-unit", func() {
		s.RemoveRelation(labtest.ControllerApp, "apart")
		if suite.Lab().Platform.Juju == lab.Juju3 {
			s.WaitUnit("apart/0", "waiting", "unrelated, and still running job "+unrelated.ID)
		} else {
			s.WaitUnit("apart/0", "maintenance", "to relate again, first run")
		}
		s.WaitPartition("apart", "DRAIN")
		s.RemoveUnits("apart/0")
		s.WaitUnit("apart/0", "maintenance", "to requeue")
	})

	s.scene("an unrelated node gets no job, though it is resumed by hand", func() {
		s.Controller.Run("scontrol", "update", "nodename=spare-0", "state=drain", "reason=bad fan")
		job := s.Submit("--no-requeue", "-p", "spare", "-w", "spare-0")
		s.RemoveRelation(labtest.ControllerApp, "spare")
		s.WaitUnit("spare/0", "blocked", "needs a relation")
		// For a few seconds after a reconfigure, Slurm takes every node that is not drained to be alive.
		s.WaitNodes("the reconfigure that closes the partition has missed spare-0", func(nodes map[string]labtest.Node) error {
			return labtest.Expect(nodes["spare-0"].Is("NOT_RESPONDING"), "it is %v", nodes["spare-0"].State)
		})
		// Slurm complains of the node's state, and lifts the drain all the same.
		_, _ = s.Controller.Try("scontrol", "update", "nodename=spare-0", "state=resume")
		s.WaitDrained("spare-0", "muster: leaving")
		assert.Equal(t, "PENDING", job.Record().State)
		assert.Empty(t, job.Starts())
		s.Controller.Run("scancel", job.ID)
	})

	s.scene("jobs outlive remove-application of busy units that need an operator", func() {
		jobs := map[string]*labtest.Job{"typo": start("typo/0"), "sick": start("sick/0")}
		s.Machine("sick/0").WriteFile(faultFile, badDisk, 0o644)
		s.WaitUnit("sick/0", "waiting", "unhealthy: health-check-command failed")
		s.WaitBlocked(ctl, "sick-0 unhealthy")
		s.Configure("typo", labtest.Config{"drain-timeout": "soon"})
		s.WaitUnit("typo/0", "waiting", `drain-timeout: "soon"`)
		s.WaitBlocked(ctl, `typo/0: drain-timeout: `)

		free := map[string]func(){}
		for application := range jobs {
			free[application] = s.Occupy(application + "/0")
			s.RemoveApplication(application)
		}
		for application, job := range jobs {
			if suite.Lab().Platform.Juju == lab.Juju3 {
				s.WaitPartition(application, "DRAIN")
			} else {
				// This is the moment at which Juju would throw a blocked unit out.
				s.WaitLogged(`is waiting for unit "` + application + `/0" to leave scope`)
			}
			free[application]()
			s.WaitUnit(application+"/0", "maintenance", "waiting for job "+job.ID)
		}
		for _, job := range jobs {
			job.FinishUndisturbed()
		}
		s.WaitGone("typo", "sick")
		s.WaitUnit(ctl, "active", "")
	})

	s.scene("a hold has no deadline, and the command in its status ends it", func() {
		job := s.Submit("-p", "work", "-w", "work-1", "--time=3-0")
		job.WaitRunning()
		limit := strings.TrimSpace(s.Controller.Run("TZ=UTC", "SLURM_TIME_FORMAT=%F %RZ", "squeue", "--noheader", "--format=%e", "--jobs", job.ID))
		s.RemoveUnits("work/1")
		s.WaitUnit("work/1", "maintenance", "job "+job.ID)
		command := s.advice("work/1")
		progress := "waiting for job " + job.ID + " until " + limit + "; to requeue: `" + command + "`"
		assert.Equal(t, progress, s.Status().Units["work/1"].Message)

		manual, err := os.ReadFile(repository + "/docs/removing-capacity.md")
		require.NoError(t, err)
		general := strings.Replace(command, " "+s.Machine("work/1").ID+" ", " N ", 1)
		assert.True(t, slices.Contains(strings.Split(string(manual), "\n"), general), "the manual lacks the line %q", general)

		s.typeCommand(command)
		job.Wait("is requeued", func(r labtest.JobRecord) bool { return r.State == "PENDING" && r.Restarts == 1 })
		s.WaitGone("work/1")
		s.Controller.Run("scancel", job.ID)
	})

	s.scene("a login unit holds until its srun and salloc have ended", func() {
		login := s.Machine("login/0")
		run, srunEnds := s.Launch(login, "srun", "-p", "work")
		allocation, sallocEnds := s.Launch(login, "salloc", "-p", "work", "srun")
		s.Configure("login", labtest.Config{"drain-timeout": "soon"})
		s.WaitUnit("login/0", "waiting", `drain-timeout: "soon"`)
		s.WaitBlocked(ctl, `login/0: drain-timeout: `)

		s.RemoveUnits("login/0")
		s.WaitUnit("login/0", "maintenance", "), salloc (pid ")
		run.FinishUndisturbed()
		require.NoError(t, srunEnds())
		s.WaitUnit("login/0", "maintenance", "waiting for salloc (pid ")
		allocation.FinishUndisturbed()
		require.NoError(t, sallocEnds())
		s.WaitGone("login/0")
	})

	s.scene("the unrelated unit goes once its job has ended", func() {
		s.WaitUnit("apart/0", "maintenance", "job "+unrelated.ID)
		unrelated.FinishUndisturbed()
		s.WaitGone("apart/0")
		s.WaitNodesGone("typo-0", "sick-0", "apart-0", "work-1")
	})

	s.scene("destroy-model waits for a job, and finishes", func() {
		job := start("work/0")
		// A unit that never saw its controller leave gives it five minutes to come back.
		free := s.Occupy(ctl)
		s.Destroy()
		s.WaitUnit("work/0", "maintenance", "waiting for job "+job.ID)
		free()
		s.WaitUnit(ctl, "maintenance", "waiting for 1 job")
		job.Release()
		s.WaitDestroyed()
		assert.True(t, job.Finished())
	})
}
