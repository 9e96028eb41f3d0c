package present

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestManyJobsAreCounted(t *testing.T) {
	assert.Equal(t, "jobs 1, 2, 3, 4, 5 and 2 more", Work(decide.Work{Jobs: []string{"1", "2", "3", "4", "5", "6", "7"}}))
}

func TestStatusShowsWhenTheLastJobReachesItsTimeLimit(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	jobs := []slurm.Job{
		{ID: "1", State: slurm.Running, EndTime: day(4)},
		{ID: "2", State: slurm.Running, EndTime: day(2)},
		{ID: "3", State: slurm.Completed},
	}
	assert.Equal(t, hold.Awaited{Name: "jobs 1, 2", Brief: "2 jobs", Limit: day(4)}, Awaited(decide.WorkOf(jobs)))
	jobs[2].State = slurm.Running
	assert.True(t, Awaited(decide.WorkOf(jobs)).Unlimited)
}
