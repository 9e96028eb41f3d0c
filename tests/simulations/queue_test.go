package simulations

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// followedJob is all that one sbatch has submitted: a job, an array, or the components of a heterogeneous job.
type followedJob struct {
	// seen is the state of each record at the last observation, and changed is when that last changed.
	seen     string
	changed  time.Time
	finished bool
	// revived holds the records that a rollback has brought back after their run had ended.
	revived map[string]bool
	// awaitsRelease is set if the rollback was a restore. The job may then run again only once the operator releases it.
	awaitsRelease bool
	// started holds the records that have started, and not been requeued since.
	started map[string]bool
}

// submissionOf maps an array's task or a component to the id that sbatch gave.
func submissionOf(id string) string {
	if end := strings.IndexAny(id, "_+"); end >= 0 {
		return id[:end]
	}
	return id
}

// sbatch submits a job, and follows it if Slurm acknowledges it.
func (sim *simulation) sbatch(options ...string) (string, error) {
	id, err := sim.TrySubmit(append(sim.someSubmitter(), options...)...)
	if err != nil {
		return "", err
	}
	sim.noteSubmission(id)
	sim.followed(id).changed = sim.Now()
	sim.followJobs()
	return id, nil
}

func (sim *simulation) followed(id string) *followedJob {
	id = submissionOf(id)
	if sim.jobs[id] == nil {
		sim.jobs[id] = &followedJob{started: map[string]bool{}, revived: map[string]bool{}}
	}
	return sim.jobs[id]
}

// followJobs compares the acknowledged jobs with those that Slurm has.
func (sim *simulation) followJobs() {
	records := map[string][]slurm.Job{}
	for _, record := range sim.Slurm.Jobs() {
		id := submissionOf(record.ID)
		records[id] = append(records[id], record)
	}
	for _, id := range slices.Sorted(maps.Keys(sim.jobs)) {
		job := sim.jobs[id]
		switch {
		case len(records[id]) > 0:
			sim.noteRevivals(job, records[id])
			job.observe(records[id], sim.Now())
		case !job.finished && sim.rollbackExcuse(job, "") == "":
			sim.breach("a job was lost: Slurm has forgotten job %s, which was %s", id, job.seen)
		default:
			job.finished = true
		}
	}
}

// noteRevivals finds a record that a rollback shows as running although the job was requeued.
func (sim *simulation) noteRevivals(job *followedJob, records []slurm.Job) {
	for _, record := range records {
		if record.State == slurm.Running && !job.started[record.ID] && sim.rollbackExcuse(job, "") != "" {
			job.revived[record.ID] = true
		}
	}
}

// release lets a held job run, and reports whether Slurm has accepted that.
func (sim *simulation) release(id string) bool {
	job := sim.followed(id)
	awaited := job.awaitsRelease
	job.awaitsRelease = false
	if err := sim.ByHand("scontrol", "release", id); err != nil {
		job.awaitsRelease = awaited
		return false
	}
	delete(sim.heldJobs, id)
	return true
}

func (j *followedJob) observe(records []slurm.Job, now time.Time) {
	var seen strings.Builder
	j.finished = true
	for _, record := range records {
		// A job that is completing has ended or been requeued already.
		ended := !record.EndTime.IsZero()
		j.finished = j.finished && ended
		switch {
		case ended && record.EndTime.After(j.changed):
			j.changed = record.EndTime.Add(time.Second)
		case !ended && record.Priority == 0:
			seen.WriteString("held ")
		}
		seen.WriteString(string(record.State) + " ")
	}
	if seen.String() != j.seen && !j.finished {
		j.changed = now
	}
	j.seen = seen.String()
}

// judge notes an event, and reports whether a rollback excuses it.
func (sim *simulation) judge(event slurmtest.Event) (excused bool) {
	job := sim.followed(event.Subject)
	switch {
	case event.Kind == slurmtest.Reissued:
		sim.breach("a job id was given out twice: %v", event)
	case slices.Contains(staleCauses, event.Cause):
		// Slurm finds only later that a revived job has no process.
		why := sim.rollbackExcuse(job, event.Cause)
		// A job can end after a restore has read the queue and before it stops slurmctld. That is no loss unless the job
		// runs again.
		if why == "" && event.Kind == slurmtest.Revived && !sim.restoreBegan.IsZero() && !job.changed.Before(sim.restoreBegan) {
			why = restored
		}
		// It is no loss either if an older state shows a run that had been requeued already, and Slurm requeues it
		// again.
		requeuedAgain := event.Kind == slurmtest.Requeued && !job.started[event.Subject]
		excused = job.revived[event.Subject] || why != "" || requeuedAgain
		if why != "" && event.Kind != slurmtest.Killed {
			job.revived[event.Subject] = true
			job.awaitsRelease = job.awaitsRelease || why == restored
		}
	case event.Cause == slurmtest.Requested:
		// The charm ends the run that a restore has brought back.
		excused = job.revived[event.Subject] || !job.started[event.Subject] && sim.rollbackExcuse(job, slurmtest.StateLost) == restored
	case event.Cause == slurmtest.NodeFailed, event.Cause == slurmtest.NodeSetDown, event.Cause == slurmtest.ProcessLost:
		// The node of a run that had ended may have left since.
		excused = job.revived[event.Subject] && !job.started[event.Subject]
	case event.Kind == slurmtest.Started:
		if job.started[event.Subject] || job.revived[event.Subject] && job.awaitsRelease {
			sim.breach("a job ran twice: %v", event)
		}
		delete(job.revived, event.Subject)
		sim.record(event)
	}
	job.started[event.Subject] = event.Kind == slurmtest.Started
	job.changed = event.Time
	return excused
}

// staleCauses are the causes of an event after slurmctld has started from an older state.
var staleCauses = []slurmtest.Cause{slurmtest.StateLost, slurmtest.SaveFailed, slurmtest.KilledUnsaved, slurmtest.StoppedUnsaved}

// excuseUnreported covers a job that ends on a leaving node while the last controller is down and being removed. The
// node cannot tell that from a controller that has gone, and must not keep its machine for good.
func (sim *simulation) excuseUnreported() {
	if len(sim.controllers()) > 0 || sim.Slurm.InControl() != nil {
		return
	}
	for _, unit := range sim.units() {
		if !sim.isWanted(unit) {
			sim.Machine(unit).ExcuseEndedJobs()
		}
	}
}

// checkOnlyCopy checks that the last unit that has the state takes no job or record with it.
func (sim *simulation) checkOnlyCopy() {
	reachable := sim.Model.Unit(sim.primary).Life() != jujutest.Gone || sim.sharesState() && len(sim.Model.Units(controllerApp)) > 0
	if reachable || sim.orphaned {
		return
	}
	sim.orphaned = true
	sim.run.reached[lastControllerLeft] = true
	if sim.givenUp || sim.archive != "" {
		return
	}
	for _, job := range sim.Slurm.Jobs() {
		if job.EndTime.IsZero() && (job.State.Alive() || !sim.modelIsGoing()) {
			sim.breach("the only copy of the queue was destroyed: %s left as %s, with job %s %s", sim.primary, sim.Model.Unit(sim.primary).Status().Kind, job.ID, job.State)
		}
	}
	if len(sim.unsent()) > 0 && !sim.controllerRemoved && !sim.sharesState() {
		sim.breach("an accounting record was lost: %s left with %v", sim.primary, sim.unsent())
	}
	if sim.successor != "" && sim.Model.Unit(sim.successor).Life() == jujutest.Alive && !sim.sharesState() {
		sim.breach("the only copy of the state was destroyed: %s left with it, though %s stays", sim.primary, sim.successor)
	}
}

// modelIsGoing reports whether the operator has removed the last controller together with the nodes. Juju does not tell
// a unit that its application is being removed, so the unit can only infer that from removals that come together.
func (sim *simulation) modelIsGoing() bool {
	const atOnce = 10 * time.Second
	// A busy agent tells the unit of its removal only later, and never when that was.
	together := func(unit string) bool {
		removed := sim.removedAt[unit]
		return !removed.Before(sim.removedAt[sim.primary].Add(-atOnce)) && !removed.After(sim.toldAt[sim.primary].Add(atOnce))
	}
	if !sim.controllerRemoved {
		return len(sim.wantedNodes()) == 0 && slices.ContainsFunc(sim.removedUnits, together)
	}
	stays := func(app string) bool {
		staying := slices.ContainsFunc(sim.Model.Units(app), func(unit *jujutest.Unit) bool { return unit.Life() == jujutest.Alive })
		return sim.relatedAtRemoval[app] && (staying || !slices.ContainsFunc(sim.removedUnits, together))
	}
	return sim.removedAmongNodes && !slices.ContainsFunc(sim.aliveApps(), stays)
}
