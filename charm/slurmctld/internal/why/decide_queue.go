package why

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

func isQueued(job *slurm.JobDetail) bool { return job.State.Stage() == slurm.StageQueued }

// queue finds slurmctld's records by what one job says of another.
type queue struct {
	// byNumber lists a record under its own number, and under that of its array or heterogeneous job.
	byNumber map[uint32][]*slurm.JobDetail
	// These hold the queued jobs in the order of their numbers, and those that hold nodes.
	queuedByName, liveByName map[namesake][]*slurm.JobDetail
}

// namesake is what the dependency singleton goes by.
type namesake struct{ user, name string }

func newQueue(records []slurm.JobDetail) queue {
	q := queue{byNumber: map[uint32][]*slurm.JobDetail{}, queuedByName: map[namesake][]*slurm.JobDetail{}, liveByName: map[namesake][]*slurm.JobDetail{}}
	for i := range records {
		job := &records[i]
		q.byNumber[job.Ref.Number] = append(q.byNumber[job.Ref.Number], job)
		if job.Number != job.Ref.Number {
			q.byNumber[job.Number] = append(q.byNumber[job.Number], job)
		}
		key := namesake{job.User, job.Name}
		switch {
		case isQueued(job):
			q.queuedByName[key] = append(q.queuedByName[key], job)
		case job.State.Alive():
			q.liveByName[key] = append(q.liveByName[key], job)
		}
	}
	for _, jobs := range q.queuedByName {
		slices.SortFunc(jobs, func(a, b *slurm.JobDetail) int { return cmp.Compare(a.Number, b.Number) })
	}
	return q
}

func (q queue) named(ref slurm.JobRef) (jobs []*slurm.JobDetail) {
	for _, job := range q.byNumber[ref.Number] {
		if _, isNamed := ref.Select(job.Ref, job.Number); isNamed {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// otherComponents returns the rest of a heterogeneous job.
func (q queue) otherComponents(job *slurm.JobDetail) (others []*slurm.JobDetail) {
	if !job.Ref.HasComponent {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.byNumber[job.Ref.Number]), func(other *slurm.JobDetail) bool { return other.Number == job.Number })
}

// awaited returns the jobs that one term of a job's dependency waits for.
func (q queue) awaited(job *slurm.JobDetail, term slurm.Dependency) []*slurm.JobDetail {
	if term.Kind == "singleton" {
		return q.earlierNamesakes(job)
	}
	if term.Kind == "aftercorr" && job.Ref.Tasks != nil {
		if tasks := q.named(slurm.JobRef{Number: term.Job.Number, Tasks: job.Ref.Tasks}); len(tasks) > 0 {
			return tasks
		}
	}
	return q.named(term.Job)
}

// earlierNamesakes stops at a job that is a singleton too, since that job waits for all the rest.
func (q queue) earlierNamesakes(job *slurm.JobDetail) (earlier []*slurm.JobDetail) {
	key := namesake{job.User, job.Name}
	queued := q.queuedByName[key]
	end, _ := slices.BinarySearchFunc(queued, job.Number, func(other *slurm.JobDetail, number uint32) int { return cmp.Compare(other.Number, number) })
	for _, other := range slices.Backward(queued[:end]) {
		if job.Ref.HasComponent && other.Ref.Number == job.Ref.Number {
			continue
		}
		earlier = append(earlier, other)
		if strings.Contains(other.Dependency, "singleton") && !strings.Contains(other.Dependency, "?") {
			return earlier
		}
	}
	return append(earlier, q.liveByName[key]...)
}

// awaitedBy returns the queued records of a job, and then those that it waits for, however indirectly.
func (q queue) awaitedBy(ref slurm.JobRef) (queued []*slurm.JobDetail) {
	seen := map[uint32]bool{}
	add := func(jobs []*slurm.JobDetail) {
		for _, job := range jobs {
			if isQueued(job) && !seen[job.Number] {
				seen[job.Number] = true
				queued = append(queued, job)
			}
		}
	}
	add(q.named(ref))
	followed := map[string]bool{}
	// The list grows while it is read.
	next := 0
	for next < len(queued) {
		job := queued[next]
		next++
		add(q.otherComponents(job))
		terms, _ := job.Dependencies()
		for _, term := range terms {
			switch {
			case term.Kind == "singleton":
				add(q.earlierNamesakes(job))
			case !followed[term.Text]:
				followed[term.Text] = true
				add(q.named(term.Job))
			}
		}
	}
	return queued
}

// isReady reports whether the scheduler weighs a job against others: it is not held, and waits for no job or time.
func isReady(state slurm.JobState, priority int, reason string) bool {
	return state == slurm.Pending && priority > 0 && !slices.Contains([]string{"Dependency", "DependencyNeverSatisfied", "BeginTime", "InvalidAccount", "InvalidQOS"}, reason)
}

// places counts the jobs and tasks that Slurm considers before this one: those of a higher priority, and then the older ones.
func (j *judge) places(job *slurm.JobDetail, partitions []string) (places []report.Place) {
	if !isReady(job.State, job.Priority, job.Reason) {
		return nil
	}
	for _, partition := range partitions {
		place := report.Place{Partition: partition, Position: 1}
		for i := range j.Slurm.Jobs {
			other := &j.Slurm.Jobs[i]
			if !isReady(other.State, int(other.Priority), other.Reason) || !slices.Contains(other.Partitions, partition) {
				continue
			}
			_, list, _ := strings.Cut(other.ID, "_")
			tasks := slurm.CountTasks(strings.Trim(list, "[]"))
			place.Of += tasks
			order := cmp.Or(cmp.Compare(job.Priority, int(other.Priority)), cmp.Compare(cmp.Or(other.HetLeader, other.Family), job.Ref.Number))
			switch {
			case order < 0:
				place.Position += tasks
			case order == 0:
				place.Position += earlierTasks(other.ID, job.Ref)
			}
		}
		place.Of = max(place.Of, place.Position)
		places = append(places, place)
	}
	return places
}

// earlierTasks counts the tasks of a record that come before the first of the same array's that were named.
func earlierTasks(id string, named slurm.JobRef) int {
	ref, err := slurm.ParseJobRef(id)
	if err != nil || named.Tasks == nil {
		return 0
	}
	count, _ := slices.BinarySearch(ref.Tasks, named.Tasks[0])
	return count
}
