package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// HoldOf returns whose hold keeps a job from starting: its owner's, an administrator's, or "". Slurm's own holds
// count as an administrator's, since only an administrator can release them.
func HoldOf(job *slurm.Job) string {
	switch {
	case job.Priority != 0 || job.Reason == slurm.ReasonBadConstraints:
		return ""
	case job.Reason == slurm.ReasonHeldByUser:
		return slurm.ReasonHeldByUser
	case job.Reason == slurm.ReasonHeldByAdmin || job.State.Stage() == slurm.StageQueued:
		return slurm.ReasonHeldByAdmin
	}
	return ""
}

// TaskSet holds the [slurm.Tasks] of some jobs.
func TaskSet(ids []string) map[string]bool {
	set := map[string]bool{}
	for _, task := range slurm.Tasks(ids...) {
		set[task] = true
	}
	return set
}

// tasksPerID keeps the id of many scattered tasks short enough for a command line.
const tasksPerID = 20

// FoldTasks is the reverse of [slurm.Tasks]. It returns ids that Slurm's commands take, in natural order.
func FoldTasks(tasks []string) (ids []string) {
	arrays := map[string][]string{}
	for _, task := range tasks {
		if strings.Contains(task, "_") {
			arrays[Family(task)] = append(arrays[Family(task)], task)
		} else {
			ids = append(ids, task)
		}
	}
	for _, array := range slices.Sorted(maps.Keys(arrays)) {
		folded := hostlist.Compress(arrays[array])
		_, ranges, several := strings.Cut(strings.TrimSuffix(folded, "]"), "[")
		if !several {
			ids = append(ids, folded)
			continue
		}
		for some := range slices.Chunk(strings.Split(ranges, ","), tasksPerID) {
			ids = append(ids, array+"_["+strings.Join(some, ",")+"]")
		}
	}
	slices.SortFunc(ids, hostlist.Compare)
	return ids
}

// FoldByOwner folds the tasks of each user.
func FoldByOwner(tasks map[string][]string) map[string][]string {
	folded := map[string][]string{}
	for owner, owned := range tasks {
		folded[cmp.Or(owner, "an unknown user")] = FoldTasks(owned)
	}
	return folded
}

// Family returns the id of a job's array or heterogeneous job, or else the job's own.
func Family(id string) string {
	if end := strings.IndexAny(id, "_+"); end >= 0 {
		return id[:end]
	}
	return id
}
