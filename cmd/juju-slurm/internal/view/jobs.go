package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

const fewJobs = 10

// lastFirst orders jobs by their end, from those that have none to the nearest.
func lastFirst(jobs []report.Job) []report.Job {
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b report.Job) int { return CompareEnds(b.End, a.End) })
}

// CompareEnds orders expected ends, with the zero time, which means no limit, last.
func CompareEnds(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// Jobs lists the jobs that an operation will wait for, with the longest first.
func Jobs(s Screen, jobs []report.Job, now time.Time) []string {
	if len(jobs) == 0 {
		return []string{"No job is running there."}
	}
	jobs = lastFirst(jobs)
	rows := [][]cell{{{text: "Job"}, {text: "User"}, {text: "State"}, {text: "Nodes"}, {text: "Ends by"}}}
	for _, job := range jobs[:min(len(jobs), fewJobs)] {
		end := cell{text: "no time limit", colour: yellow}
		if !job.End.IsZero() {
			end = cell{text: until(job.End, now)}
		}
		rows = append(rows, []cell{{text: job.ID}, {text: cut(clean(job.User), 12)}, {text: strings.ToLower(job.State)}, {text: cut(job.Nodes, 18)}, end})
	}
	lines, _ := s.table(rows)
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	if len(jobs) > fewJobs {
		lines = append(lines, fmt.Sprintf("and %d more, none of which ends later", len(jobs)-fewJobs))
	}
	if jobs[0].End.IsZero() {
		return append(lines, "", fmt.Sprintf("This waits for %s. Job %s has no time limit.", words.Count(len(jobs), "job"), jobs[0].ID))
	}
	return append(lines, "", fmt.Sprintf("This waits for %s, due to end by %s.", words.Count(len(jobs), "job"), until(jobs[0].End, now)))
}

// JobsInBrief returns such as "job 41 until 14:30" or "3 jobs, the last (57) with no time limit".
func JobsInBrief(jobs []report.Job, now time.Time) string {
	last := lastFirst(jobs)[0]
	end := "with no time limit"
	if !last.End.IsZero() {
		end = "until " + When(last.End, now)
	}
	if len(jobs) == 1 {
		return fmt.Sprintf("job %s %s", last.ID, end)
	}
	return fmt.Sprintf("%d jobs, the last (%s) %s", len(jobs), last.ID, end)
}
