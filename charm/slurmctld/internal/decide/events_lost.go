package decide

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// recordsDelay lets slurmctld send accounting what it has, before the two are compared.
	recordsDelay = 30 * time.Second
	// recordsRetry spaces the looks at a database that does not answer, each of which can take minutes.
	recordsRetry = 5 * time.Minute
)

// tellRestore names what a restore has lost and held.
func (t *telling) tellRestore() {
	aftermath := t.w.Backups.Aftermath
	cause := "an operator restored a backup, so the events since that backup are missing"
	if len(aftermath.Reservations) > 0 {
		cause += "; it dropped or set back these reservations: " + strings.Join(aftermath.Reservations, ", ")
	}
	t.tell(report.Event{Kind: report.Restore, Cause: cause})
	t.tellOwners(report.Lost, aftermath.Lost, "a restore killed or forgot it")
	t.tellOwners(report.Hold, aftermath.Held, "a restore held it, as it may have run or been held since the backup")
}

func (t *telling) tellOwners(kind report.EventKind, jobs map[string][]string, cause string) {
	for _, owner := range slices.Sorted(maps.Keys(jobs)) {
		t.tell(report.Event{Kind: kind, Jobs: jobs[owner], Cause: cause + "; owner: " + owner})
	}
}

// oldestToClose bounds the age of the records that are closed unasked. Slurm closes all or none, and then works usage out
// again from the oldest one's month, which loses the usage of jobs that PurgeJobAfter has deleted.
const oldestToClose = 28 * 24 * time.Hour

// tellPurged names the jobs that slurmctld had accepted and not yet saved when it died. It reports whether there are any.
func (t *telling) tellPurged() bool {
	t.is.Purged = t.w.Backups.Purged
	var ids []string
	for _, number := range t.is.Purged {
		if _, told := slices.BinarySearch(t.was.Purged, number); !told && !t.first {
			ids = append(ids, strconv.FormatUint(uint64(number), 10))
		}
	}
	if len(ids) > 0 {
		const cause = "slurmctld started from a state that it had saved before this work came, and purged the scripts; submit it again"
		t.tell(report.Event{Time: t.is.Started, Kind: report.Lost, Jobs: ids, Cause: cause})
	}
	return len(ids) > 0
}

// tellLostJobs has accounting compared with slurmctld whenever jobs may have been lost, since nothing else would
// end their records. It reports whether some records must be closed.
func (t *telling) tellLostJobs() (mustClose bool) {
	purged := t.tellPurged()
	runaways := t.w.Backups.Runaways
	records := &t.is.Records
	*records = t.was.Records
	switch {
	case t.w.Disk.LastGood().Accounting == "":
		*records = pass.Records{}
	// A history that begins under accounting may be that of a controller which was promoted without its state.
	case purged || t.was.Restored || t.first:
		*records = pass.Records{LostBefore: t.now, Due: t.now.Add(recordsDelay)}
	case runaways == nil:
	case runaways.Err != nil:
		records.Due = t.now.Add(recordsRetry)
	default:
		return t.tellRunaways()
	}
	return false
}

func (t *telling) tellRunaways() (mustClose bool) {
	was := t.was.Records
	untold := map[string][]string{}
	var lost []uint32
	for _, job := range t.w.Backups.Runaways.Value {
		// A later job was not lost. Its end is on its way to the database.
		if job.Submitted.After(was.LostBefore) {
			continue
		}
		lost = append(lost, job.Number)
		if _, told := slices.BinarySearch(was.Told, job.Number); !told {
			untold[job.User] = append(untold[job.User], slurm.Tasks(job.ID)...)
		}
	}
	if len(lost) == 0 {
		t.is.Records = pass.Records{}
		return false
	}
	isOld := func(job slurm.RunawayJob) bool { return t.now.Sub(job.Submitted) > oldestToClose }
	if slices.ContainsFunc(t.w.Backups.Runaways.Value, isOld) {
		t.tellOwners(report.Lost, foldEach(untold), "slurmctld no longer has this run; its record is left open, since `sacctmgr show runawayjobs` would also close one from long ago")
		t.is.Records = pass.Records{}
		return false
	}
	t.tellOwners(report.Lost, foldEach(untold), "slurmctld no longer has this run, so Muster closed its record in accounting")
	t.is.Records.Told = slices.Sorted(slices.Values(lost))
	// The next look confirms that the records are closed.
	t.is.Records.Due = t.now.Add(recordsRetry)
	return true
}
