package live

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/slurm"
)

func TestHoldOf(t *testing.T) {
	for _, row := range []struct {
		name string
		job  slurm.Job
		want string
	}{
		{"a job with a priority is not held", slurm.Job{State: slurm.Pending, Priority: 1}, ""},
		{"nor is one that no node fits", slurm.Job{State: slurm.Pending, Reason: slurm.ReasonBadConstraints}, ""},
		{"an owner's hold", slurm.Job{State: slurm.Pending, Reason: slurm.ReasonHeldByUser}, slurm.ReasonHeldByUser},
		{"an administrator's hold, even of a running job", slurm.Job{State: slurm.Running, Reason: slurm.ReasonHeldByAdmin}, slurm.ReasonHeldByAdmin},
		{"Slurm's own hold counts as an administrator's", slurm.Job{State: slurm.Pending, Reason: "JobHoldMaxRequeue"}, slurm.ReasonHeldByAdmin},
		{"a suspended job has no priority, and no hold", slurm.Job{State: slurm.Suspended}, ""},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, HoldOf(&row.job)) })
	}
}

func TestFoldTasks(t *testing.T) {
	assert.Equal(t, []string{"7_[1-3,5]", "8_4", "12+1", "41"}, FoldTasks([]string{"41", "7_5", "7_2", "12+1", "8_4", "7_1", "7_3"}))
}

func TestScatteredTasksAreSplitAndNoneIsLost(t *testing.T) {
	var tasks []string
	for i := range 2*tasksPerID + 1 {
		tasks = append(tasks, fmt.Sprint("7_", 2*i))
	}

	ids := FoldTasks(tasks)

	assert.Len(t, ids, 3)
	assert.ElementsMatch(t, tasks, slurm.Tasks(ids...))
}
