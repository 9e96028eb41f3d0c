package history

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Evidence is what slurmctld's log and the database add to a reading of Slurm.
type Evidence struct {
	// Requeues has slurmctld's own word on why it requeued a job, by the job's number.
	Requeues map[uint32]string
	// Purged has the jobs whose scripts slurmctld purged as it started, in order.
	Purged []uint32
	// Runaways is read only when a search for lost jobs is due.
	Runaways fact.Of[[]slurm.RunawayJob]
}

// ObserveLog reads slurmctld's log, if Slurm shows something that only the log explains.
func ObserveLog(h host.Host, was Snapshot, reading *live.Slurm, logFile string) Evidence {
	return Evidence{Requeues: loggedRequeues(h, was, reading, logFile), Purged: loggedPurges(h, was, reading, logFile)}
}

// ObserveRunaways asks the database for unfinished records of jobs that slurmctld does not have, if a search is due.
func (e *Evidence) ObserveRunaways(ctx context.Context, unit *juju.Unit, was Snapshot) {
	h := unit.Host()
	if was.Search.Due.IsZero() || h.Clock.Now().Before(was.Search.Due) {
		return
	}
	jobs, err := slurm.NewClient(h).RunawayJobs(ctx)
	if err != nil {
		unit.Log().Warn("cannot look for the records of lost jobs", "cause", err)
	}
	e.Runaways = fact.From(jobs, err)
}

// loggedJob matches a job as slurmctld logs it, such as JobId=7_2(9), and captures its own number.
const loggedJob = `JobId=(?:[\d_+]+\((\d+)\)|(\d+))`

// requeueMessages match the whole of each message that gives the cause of a requeue.
var requeueMessages = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`^(?:\w+: )?(?:[Rr]equeue|Requeue het job leader)(?: job)? ` + loggedJob + ` due to (?:failure of node [\w.,-]+|node failure(?: on JobId=[\d_+()]+)?)$`),
		regexp.MustCompile(`^preempted ` + loggedJob + ` has been requeued to reclaim resources for JobId=[\d_+()*]+$`),
		regexp.MustCompile(`^Batch ` + loggedJob + ` missing from batch node [\w.-]+ \(not found BatchStartTime after startup\), Requeuing job$`),
	}
})

// loggedRequeues reads the log if a job has been requeued since the last pass. Slurm gives the cause nowhere else.
func loggedRequeues(h host.Host, was Snapshot, reading *live.Slurm, logFile string) map[uint32]string {
	isNewlyRequeued := func(job slurm.Job) bool { return job.Restarts > 0 && job.Restarts > was.Requeued[job.Number].Times }
	if !slices.ContainsFunc(reading.Jobs, isNewlyRequeued) {
		return nil
	}
	logged := map[uint32]string{}
	for _, line := range findInLog(h, logFile, "equeu") {
		for _, message := range requeueMessages() {
			match := message.FindStringSubmatch(line.Message)
			if match == nil {
				continue
			}
			number, _ := strconv.ParseUint(match[1]+match[2], 10, 32)
			if !line.Genuine {
				line.Message = unprovenLine
			}
			logged[uint32(number)] = slurm.CleanReason("[" + line.Stamp + "] " + line.Message)
		}
	}
	return logged
}

const purgeMessage = "Purged files for defunct batch JobId="

// loggedPurges reads the log after each start of slurmctld, which deletes the script of each job that its saved state lacks.
func loggedPurges(h host.Host, was Snapshot, reading *live.Slurm, logFile string) (numbers []uint32) {
	if reading.Started.Equal(was.Started) {
		return was.Purged
	}
	for _, line := range findInLog(h, logFile, purgeMessage) {
		number, err := strconv.ParseUint(strings.TrimPrefix(line.Message, purgeMessage), 10, 32)
		if err == nil && line.Genuine {
			numbers = append(numbers, uint32(number))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func findInLog(h host.Host, logFile, phrase string) []slurm.LogLine {
	log := live.ReadLog(h, logFile, 0)
	if !strings.Contains(log, phrase) {
		return nil
	}
	return slurm.FindInLog(log, func(message string) bool { return strings.Contains(message, phrase) })
}
