package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// goals says what each kind of dependency waits for the other job to do.
var goals = map[string]string{
	"after": "start", "afterany": "end", "afterok": "succeed", "afternotok": "fail", "aftercorr": "succeed, task by task",
	"afterburstbuffer": "end and stage its files out", "expand": "run",
}

// maxTerms keeps the answer short for a job that depends on thousands.
const maxTerms = 5

func (j *judge) weighDependencies(job *slurm.JobDetail) verdict {
	terms, anyOne := job.Dependencies()
	if len(terms) == 0 {
		return allOf(nil)
	}
	obstacles := make([]obstacle, len(terms))
	ways := make([]verdict, len(terms))
	var meetable, unmeetable []string
	for i, term := range terms {
		obstacles[i] = j.termObstacle(job, term)
		ways[i] = allOf(obstacles[i : i+1])
		if obstacles[i].Outlook != report.Never {
			meetable = append(meetable, term.Text)
		} else {
			unmeetable = append(unmeetable, term.Text)
		}
	}
	v := allOf(obstacles)
	if anyOne {
		v = anyOf(ways)
	}
	slices.SortStableFunc(v.obstacles, func(a, b obstacle) int { return rank(b.Outlook) - rank(a.Outlook) })
	if more := len(v.obstacles) - maxTerms; more > 0 {
		v.obstacles = append(v.obstacles[:maxTerms], found(report.Waits, aboutDependency, "It has %d more dependencies.", more))
	}
	for i, o := range v.obstacles {
		if o.Outlook == report.Never {
			text := "let it start without " + words.List(unmeetable, maxTerms) + ", if it can do without the results"
			v.obstacles[i] = o.fixedBy(remedy(text, updateJob(job, "dependency="+strings.Join(meetable, ","))))
		}
	}
	return v
}

func (j *judge) termObstacle(job *slurm.JobDetail, term slurm.Dependency) obstacle {
	isAlikeForAll := term.Kind != "singleton" && term.Kind != "aftercorr" && !term.Failed
	if o, isKnown := j.terms[term.Text]; isKnown && isAlikeForAll {
		return o
	}
	o := j.weighTerm(job, term, j.queue.awaited(job, term))
	if isAlikeForAll {
		j.terms[term.Text] = o
	}
	return o
}

func (j *judge) weighTerm(job *slurm.JobDetail, term slurm.Dependency, awaited []*slurm.JobDetail) obstacle {
	lead := "It waits for job " + term.Job.String() + " to " + cmp.Or(goals[term.Kind], "meet "+quoted(term.Kind))
	if term.Kind == "singleton" {
		lead = "It waits for " + job.User + "'s earlier jobs of the same name to end"
	}
	succeeded := func(other *slurm.JobDetail) bool { return other.State == slurm.Completed }
	allSucceeded := len(awaited) > 0 && !slices.ContainsFunc(awaited, func(other *slurm.JobDetail) bool { return !succeeded(other) })
	switch {
	case term.Kind == "afternotok" && (term.Failed || allSucceeded):
		return found(report.Never, aboutDependency, "%s, but that job has succeeded.", lead)
	case term.Failed:
		return found(report.Never, aboutDependency, "%s, but that job has ended otherwise.", lead)
	}
	worst := found(report.Waits, aboutDependency, "%s.", lead)
	stuck := 0
	for _, other := range awaited {
		o := j.awaitedObstacle(lead, term, other)
		if o.Outlook == report.Never {
			stuck++
		}
		if rank(o.Outlook) > rank(worst.Outlook) || len(awaited) == 1 {
			worst = o
		}
	}
	// Each task waits only for its own counterpart.
	if term.Kind == "aftercorr" && len(job.Ref.Tasks) > 1 && stuck > 0 && stuck < len(awaited) {
		worst.Outlook = report.Unknown
		worst.Text += " That holds back only some of these tasks; ask about one."
	}
	return worst
}

// awaitedObstacle says what one of the jobs that a term names means for that term.
func (j *judge) awaitedObstacle(lead string, term slurm.Dependency, other *slurm.JobDetail) obstacle {
	id := shortened(other.Ref.String())
	needsSuccess := term.Kind == "afterok" || term.Kind == "aftercorr"
	switch stage := other.State.Stage(); {
	case stage == slurm.StageQueued:
		return j.queuedAwaitedObstacle(lead, term, other, needsSuccess)
	case stage == slurm.StageFinished && needsSuccess && other.State != slurm.Completed:
		return found(report.Never, aboutDependency, "%s, but %s has ended as %s.", lead, id, other.State)
	case term.Kind == "after" && term.Delay > 0:
		return found(report.Waits, aboutDependency, "%s, and then for %s.", lead, span(int64(term.Delay/time.Minute))).until(other.Start.Add(term.Delay))
	case term.Kind != "after" && isSuspendedByHand(other):
		cause := &root{job: id, Obstacle: suspension(other.Ref)}
		o := found(report.Never, aboutDependency, "%s, but someone has suspended %s.", lead, id).fixedBy(cause.remedies()...)
		o.root = cause
		return o
	case stage == slurm.StageFinished:
		return found(report.Waits, aboutDependency, "%s, which it has.", lead)
	}
	return found(report.Waits, aboutDependency, "%s; %s is running.", lead, id)
}

func (j *judge) queuedAwaitedObstacle(lead string, term slurm.Dependency, other *slurm.JobDetail, needsSuccess bool) obstacle {
	id := shortened(other.Ref.String())
	if term.Kind == "afternotok" && other.State == "SPECIAL_EXIT" {
		return found(report.Waits, aboutDependency, "%s, which it has.", lead)
	}
	v := j.weighOnce(other)
	switch {
	case v == nil:
		return found(report.Never, aboutDependency, "%s, but %s waits for this job in turn.", lead, id)
	case v.outlook == report.Waits:
		return found(report.Waits, aboutDependency, "%s; %s is waiting too.", lead, id)
	// Slurm ends a job at its deadline, whatever has kept it from starting.
	case !other.Deadline.IsZero() && !needsSuccess:
		return found(report.Waits, aboutDependency, "%s; %s ends by its deadline at the latest.", lead, id)
	}
	cause := v.rootAt(other)
	o := found(v.outlook, aboutDependency, "%s. Job %s: %s", lead, cause.job, cause.Text).fixedBy(cause.remedies()...)
	if cause.job != id {
		o = found(v.outlook, aboutDependency, "%s, and that waits for job %s in turn. Job %[2]s: %s", lead, cause.job, cause.Text).fixedBy(cause.remedies()...)
	}
	o.root = cause
	return o
}

// isSuspendedByHand tells scontrol suspend from gang scheduling and preemption, which keep the job's priority and
// resume the job themselves.
func isSuspendedByHand(job *slurm.JobDetail) bool {
	return job.State == slurm.Suspended && job.Priority == 0
}

func suspension(job slurm.JobRef) report.Obstacle {
	return report.Obstacle{
		Outlook: report.Never, Text: "Someone has suspended it.",
		Remedies: []report.Remedy{remedy("resume it, as root", command("scontrol", "resume", job.String()))},
	}
}
