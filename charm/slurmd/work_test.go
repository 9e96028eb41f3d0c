package slurmd

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestWorkIsReadFromTheProcesses(t *testing.T) {
	type processes = []machine.Process
	always := processes{
		{PID: 1, Name: "systemd"}, {PID: 10, Parent: 1, Name: "slurmd"},
		{PID: 11, Parent: 1, Name: "slurmstepd", Title: "/usr/sbin/slurmstepd"},
	}
	batch := machine.Process{PID: 20, Parent: 1, Name: "slurmstepd", Title: "slurmstepd: [41.batch]"}
	extern := machine.Process{PID: 20, Parent: 1, Name: "slurmstepd", Title: "slurmstepd: [41.extern]"}
	for name, c := range map[string]struct {
		more processes
		want workLevel
	}{
		"nothing":             {nil, idle},
		"a health check":      {processes{{PID: 30, Parent: 10, Name: "muster-health"}}, idle},
		"a Prolog":            {processes{{PID: 30, Parent: 10, Name: "prolog.sh"}}, working},
		"a script":            {processes{batch, {PID: 30, Parent: 20, Name: "slurm_script"}}, working},
		"a task named slurmd": {processes{batch, {PID: 30, Parent: 20, Name: "slurmd"}}, working},
		"a step alone":        {processes{batch}, reporting},
		"the extern step":     {processes{extern, {PID: 30, Parent: 20, Name: "sleep"}}, reporting},
	} {
		assert.Equal(t, c.want, levelOf(slices.Concat(always, c.more)), name)
	}
}

func TestManyJobsAreCounted(t *testing.T) {
	assert.Equal(t, "jobs 1, 2, 3, 4, 5 and 2 more", work{jobs: []string{"1", "2", "3", "4", "5", "6", "7"}}.name())
}

func TestStatusShowsWhenTheLastJobReachesItsTimeLimit(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	jobs := []slurm.Job{
		{ID: "1", State: slurm.Running, EndTime: day(4)},
		{ID: "2", State: slurm.Running, EndTime: day(2)},
		{ID: "3", State: slurm.Completed},
	}
	assert.Equal(t, hold.Awaited{Name: "jobs 1, 2", Brief: "2 jobs", Limit: day(4)}, workOf(jobs).awaited())
	jobs[2].State = slurm.Running
	assert.True(t, workOf(jobs).awaited().Unlimited)
}
