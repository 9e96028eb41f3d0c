package local

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
)

func TestBusySaysWhy(t *testing.T) {
	slurmd := machine.Process{PID: 10, Parent: 1, Name: "slurmd"}
	with := func(p machine.Process) []machine.Process { return []machine.Process{slurmd, p} }
	assert.NoError(t, Jobs{Listed: true, IDs: []uint32{5}, Processes: []machine.Process{slurmd}}.Busy(), "a crashed step has left its socket")
	assert.EqualError(t, Jobs{Listed: true, IDs: []uint32{5, 6}, Processes: with(machine.Process{Title: "slurmstepd: [6.batch]"})}.Busy(), "the node is busy with job 6")
	assert.EqualError(t, Jobs{Processes: with(machine.Process{Parent: 10, Name: "prolog"})}.Busy(), "the node is busy with a Prolog or an Epilog")
	assert.ErrorIs(t, Jobs{Err: assert.AnError}.Busy(), assert.AnError)
}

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
		want hold.Level
	}{
		"nothing":             {nil, hold.Idle},
		"a health check":      {processes{{PID: 30, Parent: 10, Name: "muster-health"}}, hold.Idle},
		"a Prolog":            {processes{{PID: 30, Parent: 10, Name: "prolog.sh"}}, hold.Working},
		"a script":            {processes{batch, {PID: 30, Parent: 20, Name: "slurm_script"}}, hold.Working},
		"a task named slurmd": {processes{batch, {PID: 30, Parent: 20, Name: "slurmd"}}, hold.Working},
		"a step alone":        {processes{batch}, hold.Reporting},
		"the extern step":     {processes{extern, {PID: 30, Parent: 20, Name: "sleep"}}, hold.Reporting},
	} {
		assert.Equal(t, c.want, levelOf(slices.Concat(always, c.more)), name)
	}
}

func TestJobsThatWereNotReadAreNotIdle(t *testing.T) {
	assert.Equal(t, hold.Working, Jobs{}.Work().Level)
	assert.Equal(t, hold.Idle, Jobs{Listed: true}.Work().Level)
}
