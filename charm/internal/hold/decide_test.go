package hold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/slurm"
)

func TestWhetherAMachineMayStillHaveWork(t *testing.T) {
	allocated := Work{Level: Working, Jobs: []string{"41"}}
	reporting := Work{Level: Reporting, Jobs: []string{"57"}}
	sessions := []string{"srun (pid 9)"}
	for name, c := range map[string]struct {
		evidence Evidence
		want     Work
	}{
		"nothing":                         {Evidence{}, Work{Level: Idle}},
		"a stale socket is no job":        {Evidence{Local: Work{Level: Idle, Jobs: []string{"5"}}}, Work{Level: Idle}},
		"slurmctld is silent":             {Evidence{AnswerMissing: true}, Work{Level: Unconfirmed}},
		"a session, and silence":          {Evidence{Sessions: sessions, AnswerMissing: true}, Work{Level: Working, Sessions: sessions}},
		"a step, a session and silence":   {Evidence{Local: reporting, Sessions: sessions, AnswerMissing: true}, reporting},
		"a job between its steps":         {Evidence{Allocated: allocated}, allocated},
		"Slurm's word names the job best": {Evidence{Allocated: allocated, Local: reporting, Sessions: sessions}, allocated},
	} {
		work := c.evidence.Work()
		assert.Equal(t, c.want, work, name)
		assert.Equal(t, c.want.Level == Idle, work.Awaited().IsNothing(), name)
	}
}

func TestStatusShowsWhenTheLastJobReachesItsTimeLimit(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	jobs := []slurm.Job{
		{ID: "1", State: slurm.Running, EndTime: day(4)},
		{ID: "2", State: slurm.Running, EndTime: day(2)},
		{ID: "3", State: slurm.Completed},
	}
	assert.Equal(t, Awaited{Name: "jobs 1, 2", Brief: "2 jobs", Limit: day(4)}, WorkOf(jobs).Awaited())
	jobs[2].State = slurm.Running
	assert.True(t, WorkOf(jobs).Awaited().Unlimited)
}

func TestManyJobsAreCounted(t *testing.T) {
	work := workOfIDs([]string{"1", "2", "3", "4", "5", "6", "7"})
	assert.Equal(t, "jobs 1, 2, 3, 4, 5 and 2 more", work.Awaited().Name)
}
