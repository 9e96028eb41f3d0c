package observe

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
)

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
func (o *Observer) loggedRequeues(w *pass.World) map[uint32]string {
	if !slices.ContainsFunc(w.Slurm.Jobs, func(job slurm.Job) bool {
		return job.Restarts > 0 && job.Restarts > w.Disk.History.Seen.Requeued[job.Number].Times
	}) {
		return nil
	}
	logged := map[uint32]string{}
	for _, line := range o.findInLog(w, "equeu") {
		for _, message := range requeueMessages() {
			match := message.FindStringSubmatch(line.Message)
			if match == nil {
				continue
			}
			number, _ := strconv.ParseUint(match[1]+match[2], 10, 32)
			if !line.Genuine {
				line.Message = pass.UnprovenLine
			}
			logged[uint32(number)] = slurm.CleanReason("[" + line.Stamp + "] " + line.Message)
		}
	}
	return logged
}

const purgeMessage = "Purged files for defunct batch JobId="

// loggedPurges reads the log once slurmctld has started. It then deletes the script of each job that its saved state lacks.
func (o *Observer) loggedPurges(w *pass.World) (numbers []uint32) {
	if w.Slurm.Started.Equal(w.Disk.History.Seen.Started) {
		return w.Disk.History.Seen.Purged
	}
	for _, line := range o.findInLog(w, purgeMessage) {
		number, err := strconv.ParseUint(strings.TrimPrefix(line.Message, purgeMessage), 10, 32)
		if err == nil && line.Genuine {
			numbers = append(numbers, uint32(number))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (o *Observer) findInLog(w *pass.World, phrase string) []slurm.LogLine {
	log := state.ReadLog(o.host, w.Disk.LastGood().LogFile(), 0)
	if !strings.Contains(log, phrase) {
		return nil
	}
	return slurm.FindInLog(log, func(message string) bool { return strings.Contains(message, phrase) })
}
