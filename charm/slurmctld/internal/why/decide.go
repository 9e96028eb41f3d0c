package why

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// maxParts keeps the answer about a large array readable.
const maxParts = 10

// NotFoundError says that no record of a job exists. Asking again would not help.
type NotFoundError struct{ text string }

func (e NotFoundError) Error() string { return e.text }

// Explain gives the answer about the job that f was read for.
func Explain(f Facts, c Cluster) (report.Why, error) {
	records, recordsErr := f.Records.Get()
	e := explainer{judge: newJudge(f, c, records), slurmctldAnswers: recordsErr == nil}
	e.runs, _ = f.Runs.Get()
	e.runs = selectRuns(f.Job, e.runs)

	own := selectRecords(f.Job, records)
	parts := slices.Concat(e.queuedParts(own), e.liveParts(own), e.endedParts(own))
	if len(parts) == 0 {
		parts = e.forgottenParts()
	}
	if len(parts) == 0 {
		return report.Why{}, e.whyNotFound(records)
	}
	why := report.Why{Version: report.WhyVersion, Job: f.Job.String(), Summary: summarise(f.Job, parts), Notes: e.notes()}
	slices.SortStableFunc(parts, func(a, b report.JobPart) int { return cmp.Compare(urgency(b), urgency(a)) })
	why.Parts = parts[:min(len(parts), maxParts)]
	for _, part := range parts[len(why.Parts):] {
		why.Omitted += part.Tasks
	}
	return cleaned(why), nil
}

type explainer struct {
	*judge
	slurmctldAnswers bool
	// runs are the database's records of the tasks that were asked about.
	runs []slurm.JobRun
}

// urgency puts first what somebody has to look at.
func urgency(part report.JobPart) int {
	switch {
	case part.State == string(slurm.Completed):
		return 0
	case part.Outlook == report.Running:
		return 1
	case part.Outlook == report.Ended:
		return 2
	}
	return 3 + rank(part.Outlook)
}

// selectRecords returns copies of the records that a person has named, cut down to the tasks named.
func selectRecords(job slurm.JobRef, records []slurm.JobDetail) (selected []slurm.JobDetail) {
	for i := range records {
		if ref, isNamed := job.Select(records[i].Ref, records[i].Number); isNamed {
			selected = append(selected, records[i])
			selected[len(selected)-1].Ref = ref
		}
	}
	slices.SortFunc(selected, func(a, b slurm.JobDetail) int {
		return cmp.Or(cmp.Compare(a.Ref.Component, b.Ref.Component), slices.Compare(a.Ref.Tasks, b.Ref.Tasks))
	})
	return selected
}

func selectRuns(job slurm.JobRef, runs []slurm.JobRun) (selected []slurm.JobRun) {
	for _, run := range runs {
		if ref, isNamed := job.Select(run.Ref, run.Number); isNamed {
			run.Ref = ref
			selected = append(selected, run)
		}
	}
	return selected
}

// together groups the tasks of an array that have the same key, in the order in which the keys come.
// Other jobs stay alone.
func together[T any](items []T, key func(*T) (slurm.JobRef, string)) (groups [][]*T) {
	at := map[string]int{}
	for i := range items {
		ref, text := key(&items[i])
		index, exists := at[text]
		if !exists || ref.Tasks == nil {
			index = len(groups)
			groups = append(groups, nil)
		}
		if ref.Tasks != nil {
			at[text] = index
		}
		groups[index] = append(groups[index], &items[i])
	}
	return groups
}

// refOf names all the tasks of a group.
func refOf[T any](group []*T, ref func(*T) slurm.JobRef) slurm.JobRef {
	whole := ref(group[0])
	whole.Tasks = nil
	for _, item := range group {
		whole.Tasks = append(whole.Tasks, ref(item).Tasks...)
	}
	slices.Sort(whole.Tasks)
	return whole
}

func detailRef(job *slurm.JobDetail) slurm.JobRef { return job.Ref }

func (e *explainer) queuedParts(own []slurm.JobDetail) (parts []report.JobPart) {
	queued := slices.DeleteFunc(slices.Clone(own), func(job slurm.JobDetail) bool { return !isQueued(&job) })
	for _, group := range together(queued, func(job *slurm.JobDetail) (slurm.JobRef, string) { return job.Ref, e.likeness(job) }) {
		job := *group[0]
		job.Ref = refOf(group, detailRef)
		parts = append(parts, e.queuedPart(&job))
	}
	return parts
}

// likeness is equal for the tasks of an array that the same obstacles keep from starting.
func (e *explainer) likeness(job *slurm.JobDetail) string {
	return fmt.Sprintf("%q", []string{
		string(job.State), job.Reason, job.Dependency, job.Licenses, strings.Join(job.Partitions, ","), strings.Join(job.QOS, ","),
		fmt.Sprint(demandOf(job), job.Priority == 0, job.AssociationID, job.TimeLimit, job.Deadline.Unix(), job.Eligible.After(e.Now)),
	})
}

func (e *explainer) queuedPart(job *slurm.JobDetail) report.JobPart {
	found := e.weigh(job)
	part := newPart(job.Ref, job.Name, job.User, job.Account, job.State)
	part.Reason = job.Reason
	part.Outlook = found.outlook
	part.Answer = subject(part) + " " + queuedAnswers[found.outlook]
	part.Earlier = e.earlier(job.Ref, job.Restarts, false)
	for _, o := range found.obstacles {
		part.Obstacles = append(part.Obstacles, o.Obstacle)
	}
	if found.outlook == report.Never {
		return part
	}
	part.Places = e.places(job, found.partitions)
	part.NotBefore = found.notBefore
	// Backfill takes a job without a time limit to run for a year, which makes no estimate.
	isEstimate := job.Start.After(e.Now) && job.Start.Sub(e.Now) < year/2
	if isEstimate && job.Start.After(found.notBefore) {
		part.ExpectedStart = job.Start
	}
	return part
}

var queuedAnswers = map[report.Outlook]string{
	report.Waits:   "is waiting, and nobody has to do anything.",
	report.Unknown: "is waiting, and the facts do not show whether it will start by itself.",
	report.Never:   "will never start unless someone acts.",
}

func newPart(ref slurm.JobRef, name, user, account string, state slurm.JobState) report.JobPart {
	return report.JobPart{ID: ref.String(), Tasks: max(len(ref.Tasks), 1), Name: shortened(name), User: user, Account: shortened(account), State: string(state)}
}

// summarise counts the tasks or components by their state.
func summarise(job slurm.JobRef, parts []report.JobPart) string {
	if len(parts) == 1 {
		return ""
	}
	counts := map[string]int{}
	total := 0
	stuck := 0
	for _, part := range parts {
		counts[strings.ReplaceAll(strings.ToLower(part.State), "_", " ")] += part.Tasks
		total += part.Tasks
		if part.Outlook == report.Never {
			stuck += part.Tasks
		}
	}
	var each []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		each = append(each, fmt.Sprint(counts[state], " ", state))
	}
	noun := "task"
	if strings.Contains(parts[0].ID, "+") {
		noun = "component"
	}
	text := fmt.Sprintf("Job %s has %s: %s.", shortened(job.String()), words.Count(total, noun), strings.Join(each, ", "))
	if stuck > 0 {
		text += fmt.Sprintf(" Someone must act for %d of them.", stuck)
	}
	return text
}

func (e *explainer) notes() (notes []string) {
	if _, err := e.Records.Get(); err != nil {
		notes = append(notes, "slurmctld could not be asked, so this is only what the records say: "+err.Error())
	}
	if err := e.databaseErr(); err != nil {
		notes = append(notes, "This answer lacks what only the database knows: "+err.Error()+".")
	}
	return notes
}

func (e *explainer) databaseErr() error {
	_, entitlementsErr := e.Entitlements.Get()
	_, runsErr := e.Runs.Get()
	for _, err := range []error{entitlementsErr, runsErr} {
		switch {
		case errors.Is(err, slurm.ErrDatabaseDown):
			// The units' statuses say why.
			return slurm.ErrDatabaseDown
		case err != nil && !errors.Is(err, fact.ErrNotRead):
			return err
		}
	}
	return nil
}

func (e *explainer) whyNotFound(records []slurm.JobDetail) error {
	id := shortened(e.Job.String())
	_, recordsErr := e.Records.Get()
	whole := slurm.JobRef{Number: e.Job.Number}
	allRuns, _ := e.Runs.Get()
	var text string
	switch {
	case recordsErr != nil:
		return fmt.Errorf("cannot tell about job %s: %w", id, errors.Join(recordsErr, e.databaseErr()))
	case e.databaseErr() != nil:
		text = fmt.Sprintf("slurmctld does not have job %s, and %v", id, e.databaseErr())
	case len(selectRecords(whole, records))+len(allRuns) > 0 && e.Job.HasComponent:
		text = fmt.Sprintf("job %s has no component %d", whole, e.Job.Component)
	case len(selectRecords(whole, records))+len(allRuns) > 0 && e.Accounting:
		text = fmt.Sprintf("job %s has no task %s; a task that is cancelled while it is queued can leave no record", whole, id)
	case e.Job.Number >= e.Config.NextJobID && e.Config.NextJobID > 0:
		text = fmt.Sprintf("there is no job %s; the next job will be %d", id, e.Config.NextJobID)
	case e.Accounting:
		text = "neither slurmctld nor the database has job " + id
	default:
		text = fmt.Sprintf("slurmctld does not have job %s; it forgets a job %s after its end, and the cluster has no accounting", id, e.Config.Get("MinJobAge"))
	}
	return NotFoundError{text}
}
