package membership_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// probedWorld has been running for an hour, and its caller probes nodes.
func probedWorld(t *testing.T, names ...string) *world {
	w := newWorld(t, names...)
	w.observed.Timers = slurm.Timers{SlurmdTimeout: 5 * time.Minute, MinJobAge: 5 * time.Minute, BatchStartTimeout: 10 * time.Second}
	w.observed.Probes = map[string]membership.Probe{}
	w.wait(time.Hour)
	return w
}

func toProbe(w *world, sweep bool) (names []string) {
	for _, node := range membership.ToProbe(w.observed, w.ledger, w.now, sweep) {
		names = append(names, node.Name)
	}
	return names
}

func TestSilentNodeGoesDownOnlyIfAProbeConfirmsIt(t *testing.T) {
	silent := map[string]membership.Probe{"a-0": {Silent: true}}
	for name, test := range map[string]struct {
		probes    map[string]membership.Probe
		meanwhile func(*world)
		down      bool
	}{
		"it is silent":         {probes: silent, down: true},
		"it answers":           {probes: map[string]membership.Probe{"a-0": {Status: &slurm.SlurmdStatus{}}}},
		"it refuses the probe": {probes: map[string]membership.Probe{"a-0": {}}},
		"it has to wait":       {probes: map[string]membership.Probe{}},
		"nobody probes":        {},
		"there is no timeout":  {probes: silent, meanwhile: func(w *world) { w.observed.Timers.SlurmdTimeout = 0 }},
		"slurmctld restarts":   {probes: silent, meanwhile: func(w *world) { w.observed.Started = w.now }},
		"nobody has looked":    {probes: silent, meanwhile: func(w *world) { w.now = w.now.Add(time.Hour) }},
		"its address changes":  {probes: silent, meanwhile: func(w *world) { w.member("a-0").Address = "10.9.9.9" }},
	} {
		t.Run(name, func(t *testing.T) {
			w := probedWorld(t, "a-0")
			w.node("a-0").Flags |= slurm.FlagNotResponding
			w.settle()
			w.wait(2 * time.Minute)
			w.wait(2 * time.Minute)
			w.wait(19 * time.Second)
			require.Empty(t, toProbe(w, false))
			require.NotEmpty(t, w.last.LoadWaits)
			require.Equal(t, time.Second, w.last.LookAgain)

			w.now = w.now.Add(time.Second)
			require.Equal(t, []string{"a-0"}, toProbe(w, false))
			w.observed.Probes = test.probes
			if test.meanwhile != nil {
				test.meanwhile(w)
			}
			w.plan()
			w.runSteps()
			assert.Equal(t, test.down, w.node("a-0").State == slurm.NodeDown)
		})
	}
}

func TestPauseForASilentNodeEndsEvenIfNoProbeComes(t *testing.T) {
	w := probedWorld(t, "a-0")
	w.node("a-0").Flags |= slurm.FlagNotResponding
	var paused time.Duration
	for range 600 {
		w.wait(time.Second)
		if w.last.LoadWaits != "" {
			paused += time.Second
		}
	}
	assert.InDelta(t, 75, paused.Seconds(), 1)
}

func TestJobPastItsTimeLimitPausesReconfiguresForAMinute(t *testing.T) {
	w := probedWorld(t, "a-0")
	job := running("a", "a-0")
	job.EndTime = w.now.Add(-3 * time.Minute)
	w.submit(job)
	w.observed.Started = w.now
	w.wait(time.Minute)
	assert.NotEmpty(t, w.last.LoadWaits)
	w.wait(5 * time.Second)
	assert.Empty(t, w.last.LoadWaits)
}

func batchJob(nodes, batchHost string) slurm.Job {
	job := running("a", nodes)
	job.Batch = true
	job.BatchHost = batchHost
	return job
}

func TestSweepReachesEveryBatchHost(t *testing.T) {
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("a-", i))
	}
	w := probedWorld(t, names...)
	for _, name := range names[1:] {
		w.submit(batchJob(name, name))
	}
	var swept []string
	for range 3 {
		swept = append(swept, toProbe(w, true)...)
		w.wait(time.Minute)
	}
	assert.ElementsMatch(t, names[1:], swept)
}

func TestDrainedNodeGoesDownOnlyIfNoneOfItsJobsCanBeAlive(t *testing.T) {
	for name, test := range map[string]struct {
		job  slurm.Job
		last slurm.SlurmdStatus
		down bool
	}{
		"nothing runs":              {job: batchJob("a-0", "a-0"), down: true},
		"the script runs elsewhere": {job: batchJob("a-[0-1]", "a-1")},
		"the script has started":    {job: batchJob("a-0", "a-0"), last: slurm.SlurmdStatus{BatchJobs: []uint32{1}}},
		"a step runs":               {job: batchJob("a-0", "a-0"), last: slurm.SlurmdStatus{OtherSteps: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := probedWorld(t, "a-0", "a-1")
			w.drain("a-0", "mine")
			w.submit(test.job)
			w.observed.Probes["a-0"] = membership.Probe{Status: &slurm.SlurmdStatus{}}
			w.settle()
			w.wait(129 * time.Second)
			require.NotEqual(t, slurm.NodeDown, w.node("a-0").State)

			w.observed.Probes["a-0"] = membership.Probe{Status: &test.last}
			w.wait(time.Second)
			assert.Equal(t, test.down, w.node("a-0").State == slurm.NodeDown)
			assert.Equal(t, "mine", w.held("a-0"))
		})
	}
}
