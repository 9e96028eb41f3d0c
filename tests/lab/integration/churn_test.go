//go:build lab

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// Each reconfigure restarts slurmctld's timers. SlurmdTimeout has its default of 300 s here.
func TestTimersRunOutWhileTheModelKeepsChanging(t *testing.T) {
	slow(t)
	t.Parallel()
	const (
		settings      = "MinJobAge=60\n"
		slurmdTimeout = 5 * time.Minute
		changePeriod  = 20 * time.Second
	)
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Compute: []labtest.Compute{{Name: "main", Units: 2}}, Controller: labtest.Config{"slurm-conf-parameters": settings},
	})}
	onDeadNode := s.Submit("-w", "main-1")
	neighbour := s.Submit("-w", "main-0")
	withoutProcess := s.Submit("-w", "main-0")
	for _, job := range []*labtest.Job{onDeadNode, neighbour, withoutProcess} {
		job.WaitRunning()
	}
	cancelled := s.Submit("--hold")
	s.Controller.Run("scancel", cancelled.ID)
	worker := s.Machine("main/0")
	stepd := worker.Run("pgrep", "--full", `^slurmstepd: \[`+withoutProcess.ID+`\.batch`)
	worker.Run("kill", "-KILL", strings.TrimSpace(stepd))
	withoutProcess.Release()
	s.Machine("main/1").PowerOff()
	began := time.Now()

	goals := map[string]struct {
		job     *labtest.Job
		reached func(labtest.JobRecord) bool
		limit   time.Duration
	}{
		"the dead node's job is requeued": {onDeadNode, func(r labtest.JobRecord) bool { return r.Restarts > 0 }, slurmdTimeout + time.Minute},
		"the job without a process ends":  {withoutProcess, func(r labtest.JobRecord) bool { return r.State != "RUNNING" }, 5 * time.Minute},
		"the record is purged":            {cancelled, func(r labtest.JobRecord) bool { return r.State == "" }, 5 * time.Minute},
	}
	starts := map[string]bool{}
	poll := time.NewTicker(2 * time.Second)
	defer poll.Stop()
	for changed := began; len(goals) > 0; <-poll.C {
		if time.Since(changed) >= changePeriod {
			changed = time.Now()
			s.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": fmt.Sprint(settings, "MaxJobCount=", 10000+int(time.Since(began).Seconds()))})
			starts[s.setting("BOOT_TIME")] = true
		}
		for what, goal := range goals {
			require.Less(t, time.Since(began), goal.limit, "waited in vain until %s", what)
			if record, err := goal.job.TryRecord(); err == nil && goal.reached(record) {
				t.Logf("after %.0f s and %d starts of slurmctld, %s", time.Since(began).Seconds(), len(starts), what)
				delete(goals, what)
			}
		}
	}
	assert.Greater(t, len(starts), 4, "slurmctld was hardly reconfigured")
	assert.Equal(t, "muster: lost: not responding", s.Node("main-1").Reason)
	neighbour.FinishUndisturbed()

	s.Machine("main/1").Boot()
	s.WaitIdle("main-1")
}
