package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const outOfMemory slurm.JobState = "OUT_OF_MEMORY"

// maxEvents keeps the past of a job that is requeued over and over short.
const maxEvents = 10

// liveAnswers says what a job that holds nodes is doing on them.
var liveAnswers = map[slurm.JobState]string{
	slurm.Running: "runs on", slurm.Suspended: "is suspended on", slurm.Completing: "has stopped, and is being cleared from",
	"CONFIGURING": "waits for the boot or the prolog of", "STOPPED": "is stopped by SIGSTOP on", "STAGE_OUT": "stages its files out from",
}

func (e *explainer) liveParts(own []slurm.JobDetail) (parts []report.JobPart) {
	alive := slices.DeleteFunc(slices.Clone(own), func(job slurm.JobDetail) bool { return !job.State.Alive() })
	for _, group := range together(alive, func(job *slurm.JobDetail) (slurm.JobRef, string) {
		return job.Ref, fmt.Sprint(job.State, isSuspendedByHand(job))
	}) {
		parts = append(parts, e.livePart(group))
	}
	return parts
}

func (e *explainer) livePart(group []*slurm.JobDetail) report.JobPart {
	job := group[0]
	ref := refOf(group, detailRef)
	part := newPart(ref, job.Name, job.User, job.Account, job.State)
	part.Outlook = report.Running
	part.Earlier = e.earlier(ref, job.Restarts, false)
	var extent extent
	for _, task := range group {
		extent.add(task.NodeList, task.Start, task.End)
	}
	part.Nodes, part.Start, part.End = extent.whole()
	part.Answer = fmt.Sprintf("%s %s %s.", subject(part), cmp.Or(liveAnswers[job.State], "is "+string(job.State)+" on"), cmp.Or(shortened(part.Nodes), "its nodes"))
	switch {
	case isSuspendedByHand(job):
		part.Outlook = report.Never
		part.Answer += " It will never go on unless someone acts."
		part.Obstacles = []report.Obstacle{suspension(ref)}
	case job.State == slurm.Suspended:
		part.Answer += " It goes on when the job that has its nodes ends, or has had its turn."
	case job.State == slurm.Running && isUntimed(job.TimeLimit):
		part.Answer += " It has no time limit."
	case job.State == slurm.Running:
		part.Answer += " Its time limit is " + span(job.TimeLimit) + "."
		return part
	}
	part.End = time.Time{}
	return part
}

// extent is where and when some tasks have run.
type extent struct {
	nodes      map[string]bool
	start, end time.Time
}

func (x *extent) add(nodes string, start, end time.Time) {
	if x.nodes == nil {
		x.nodes = map[string]bool{}
	}
	maps.Copy(x.nodes, setOf(nodes))
	if nodes != "" && (x.start.IsZero() || start.Before(x.start)) {
		x.start = start
	}
	if end.After(x.end) {
		x.end = end
	}
}

func (x *extent) whole() (nodes string, start, end time.Time) {
	return hostlist.Compress(slices.Collect(maps.Keys(x.nodes))), x.start, x.end
}

// ending is how one job or task has ended, from slurmctld's record, the database's, or both.
type ending struct {
	slurm.JobRun
	reason   string
	restarts int
}

// endings prefers slurmctld's record, which is the newer, and adds what only the database has.
func (e *explainer) endings(own []slurm.JobDetail) (endings []ending) {
	last := map[string]slurm.JobRun{}
	for _, run := range e.runs {
		last[run.Ref.String()] = run
	}
	held := map[uint32]bool{}
	for i := range own {
		job := &own[i]
		recorded := last[job.Ref.String()]
		delete(last, job.Ref.String())
		for _, task := range job.Ref.Tasks {
			held[task] = true
		}
		if job.State.Stage() != slurm.StageFinished {
			continue
		}
		endings = append(endings, ending{reason: job.Reason, restarts: job.Restarts, JobRun: slurm.JobRun{
			Ref: job.Ref, Number: job.Number, Name: job.Name, User: job.User, Account: job.Account, State: job.State,
			ExitCode: job.ExitCode, Signal: job.Signal, Start: job.Start, End: job.End, TimeLimit: job.TimeLimit, NodeList: job.NodeList, TRES: job.TRES,
			FailedNode: recorded.FailedNode, CancelledBy: cmp.Or(recorded.CancelledBy, e.Log.cancellerOf(job)),
		}})
	}
	// A task that has a record of its own may still be listed in that of its array.
	for _, run := range slices.SortedFunc(maps.Values(last), func(a, b slurm.JobRun) int {
		return cmp.Or(cmp.Compare(len(a.Ref.Tasks), len(b.Ref.Tasks)), slices.Compare(a.Ref.Tasks, b.Ref.Tasks), cmp.Compare(a.Number, b.Number))
	}) {
		wasArray := run.Ref.Tasks != nil
		run.Ref.Tasks = slices.DeleteFunc(slices.Clone(run.Ref.Tasks), func(task uint32) bool { return held[task] })
		for _, task := range run.Ref.Tasks {
			held[task] = true
		}
		isSuperseded := wasArray && len(run.Ref.Tasks) == 0 || len(own) > 0 && run.State.Stage() != slurm.StageFinished
		if !isSuperseded {
			endings = append(endings, ending{JobRun: run})
		}
	}
	return endings
}

// cancellerOf returns the uid of the request that has ended a job, or "". The log also has signals, and requests that came too late.
func (l Log) cancellerOf(job *slurm.JobDetail) string {
	if job.State != slurm.Cancelled {
		return ""
	}
	for _, asked := range l.Cancellations {
		if delay := job.End.Sub(asked.Time); delay < 0 || delay > 2*time.Second {
			continue
		}
		if _, isNamed := asked.Job.Select(job.Ref, job.Number); isNamed {
			return asked.UID
		}
	}
	return ""
}

func (e *explainer) endedParts(own []slurm.JobDetail) (parts []report.JobPart) {
	for _, group := range together(e.endings(own), func(end *ending) (slurm.JobRef, string) { return end.Ref, e.howItEnded(end) }) {
		end := group[0]
		ref := refOf(group, func(end *ending) slurm.JobRef { return end.Ref })
		part := newPart(ref, end.Name, end.User, end.Account, end.State)
		var extent extent
		for _, task := range group {
			extent.add(task.NodeList, task.Start, task.End)
		}
		part.Nodes, part.Start, part.End = extent.whole()
		part.Outlook = report.Ended
		part.ExitCode = end.ExitCode
		part.Signal = end.Signal
		part.Answer = subject(part) + " " + e.howItEnded(end)
		if end.State.Stage() != slurm.StageFinished && !e.slurmctldAnswers {
			part.Outlook = report.Unknown
		} else if part.Nodes != "" {
			part.Answer += " It ran on " + shortened(part.Nodes) + "."
		}
		part.Earlier = e.earlier(ref, end.restarts, true)
		parts = append(parts, part)
	}
	return parts
}

// howItEnded follows the job's name in a sentence.
func (e *explainer) howItEnded(end *ending) string {
	switch end.State {
	case slurm.Completed:
		return fmt.Sprintf("has completed, with exit code %d.", end.ExitCode)
	case slurm.Failed:
		return failure(end)
	case slurm.Cancelled:
		return e.cancellation(end)
	case "TIMEOUT":
		return timeout(end)
	case outOfMemory:
		return e.shortOfMemory(end)
	case slurm.NodeFail:
		return "has ended, since " + cmp.Or(end.FailedNode, "one of its nodes") + " failed."
	case "PREEMPTED":
		return "was preempted, to make room for another job."
	case "DEADLINE":
		return "was removed, since it could no longer end by its deadline."
	case "BOOT_FAIL":
		return "has ended, since one of its nodes failed to boot."
	}
	switch {
	case end.State.Stage() == slurm.StageFinished:
		return "has ended as " + string(end.State) + "."
	case e.slurmctldAnswers:
		return "is " + string(end.State) + " in the database, but slurmctld does not have it any more, so how it ended is not recorded."
	}
	return "was " + string(end.State) + " when the database last heard of it."
}

var signalNames = map[int]string{1: "HUP", 2: "INT", 3: "QUIT", 4: "ILL", 6: "ABRT", 7: "BUS", 8: "FPE", 9: "KILL", 10: "USR1", 11: "SEGV", 12: "USR2", 13: "PIPE", 14: "ALRM", 15: "TERM", 24: "XCPU", 25: "XFSZ"}

func signal(number int) string {
	if name, isKnown := signalNames[number]; isKnown {
		return fmt.Sprintf("signal %d (SIG%s)", number, name)
	}
	return fmt.Sprint("signal ", number)
}

func failure(end *ending) string {
	// A shell exits with this much more than the signal that has killed its command.
	const shellsOffset = 128
	// slurmstepd records this in place of a signal if it cannot set a job up.
	const setupFailed = 53
	_, isSignal := signalNames[end.ExitCode-shellsOffset]
	switch {
	case end.Signal == setupFailed:
		return "has failed before its script ran, as when its output file cannot be written; slurmd's log says why."
	case end.Signal != 0:
		return "was killed by " + signal(end.Signal) + "."
	case isSignal:
		return fmt.Sprintf("has failed, with exit code %d, which a shell gives when %s kills its command.", end.ExitCode, signal(end.ExitCode-shellsOffset))
	case end.reason != "" && end.reason != "NonZeroExitCode" && end.reason != "None":
		return fmt.Sprintf("has failed, with exit code %d. Slurm says %s.", end.ExitCode, quoted(end.reason))
	}
	return fmt.Sprintf("has failed, with exit code %d.", end.ExitCode)
}

func (e *explainer) cancellation(end *ending) string {
	text := "was cancelled"
	if end.NodeList == "" {
		text += " before it started"
	}
	name := cmp.Or(e.UserNames[end.CancelledBy], "the user with id "+end.CancelledBy)
	switch {
	case end.CancelledBy != "":
		return text + ", by " + name + "."
	case readReason(end.reason).topic == aboutDependency && end.reason != "Dependency":
		return text + ", and its dependency could not be met."
	}
	return text + ". Slurm has not recorded by whom."
}

func timeout(end *ending) string {
	ran := end.End.Sub(end.Start)
	switch {
	case ran >= duration(end.TimeLimit)-time.Minute && !isUntimed(end.TimeLimit):
		return "was stopped at its time limit of " + span(end.TimeLimit) + "."
	case end.reason != "" && end.reason != "TimeLimit":
		return "was stopped before its own time limit. Slurm says " + quoted(end.reason) + "."
	}
	return "was stopped before its own time limit, as at a limit of its account or at the end of its reservation."
}

func (e *explainer) shortOfMemory(end *ending) string {
	text := "has run out of memory."
	if memory := end.TRES["mem"]; memory > 0 {
		text += " It had " + size(memory)
		if nodes := end.TRES["node"]; nodes > 1 {
			text += " on " + words.Count(int(nodes), "node")
		}
		text += "."
	}
	if peak := e.PeakMemory[end.Number]; peak > 0 {
		text += " The most that Slurm measured in one task was " + size(peak) + "; it measures only now and then."
	}
	return text
}

// earlier lists what Muster's history and the database have about a job's earlier runs.
func (e *explainer) earlier(job slurm.JobRef, restarts int, hasEnded bool) []report.JobEvent {
	events := e.historyOf(job)
	// The runs of many tasks would drown the answer.
	if len(job.Tasks) <= 1 {
		events = append(events, e.earlierRuns(job, hasEnded)...)
	}
	slices.SortStableFunc(events, func(a, b report.JobEvent) int { return a.Time.Compare(b.Time) })
	if len(events) == 0 && restarts > 0 && len(job.Tasks) <= 1 {
		return []report.JobEvent{{Text: "It was requeued " + words.Count(restarts, "time") + "; no record says why."}}
	}
	return events[max(len(events)-maxEvents, 0):]
}

func (e *explainer) earlierRuns(job slurm.JobRef, hasEnded bool) (events []report.JobEvent) {
	runs := selectRuns(job, e.runs)
	if hasEnded && len(runs) > 0 {
		runs = runs[:len(runs)-1]
	}
	for _, run := range runs {
		if run.End.IsZero() || run.NodeList == "" {
			continue
		}
		how := "was requeued."
		if run.State != "REQUEUED" {
			how = e.howItEnded(&ending{JobRun: run})
		}
		events = append(events, report.JobEvent{Time: run.End, Text: "A run on " + shortened(run.NodeList) + " " + how})
	}
	return events
}

var eventLeads = map[report.EventKind]string{report.Requeue: "Requeued", report.Hold: "Held", report.Lost: "Lost", report.Down: "Node down"}

func (e *explainer) historyOf(job slurm.JobRef) (events []report.JobEvent) {
	isJob := func(id string) bool {
		if !strings.HasPrefix(id, fmt.Sprint(job.Number)) {
			return false
		}
		ref, err := slurm.ParseJobRef(id)
		_, isNamed := job.Select(ref, ref.Number)
		return err == nil && isNamed
	}
	for _, event := range e.Events {
		if lead, tells := eventLeads[event.Kind]; tells && slices.ContainsFunc(event.Jobs, isJob) {
			if event.Kind == report.Down {
				lead += ", " + shortened(event.Nodes)
			}
			events = append(events, report.JobEvent{Time: event.Time, Text: lead + ": " + event.Cause + "."})
		}
	}
	return events
}

// forgottenParts is for a job that only Muster's history knows.
func (e *explainer) forgottenParts() []report.JobPart {
	events := e.earlier(e.Job, 0, true)
	if len(events) == 0 || !e.slurmctldAnswers {
		return nil
	}
	part := newPart(e.Job, "", "", "", "")
	part.Outlook = report.Ended
	part.Answer = subject(part) + " has ended, and only Muster's history has anything about it."
	part.Earlier = events
	return []report.JobPart{part}
}
