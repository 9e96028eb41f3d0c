package history

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// searchDelay lets slurmctld send accounting what it has, before the two are compared.
	searchDelay = 30 * time.Second
	// searchRetry spaces the looks at a database that does not answer, each of which can take minutes.
	searchRetry = 5 * time.Minute
	// oldestToClose bounds the age of the records that are closed unasked. Slurm closes all or none, and then works usage out
	// again from the oldest record's month, which loses the usage of jobs that PurgeJobAfter has deleted.
	oldestToClose = 28 * 24 * time.Hour
)

// addRestore names what a restore has lost and held.
func (d *diff) addRestore() {
	cause := "an operator restored a backup, so the events since that backup are missing"
	if len(d.Restore.Reservations) > 0 {
		cause += "; it dropped or set back these reservations: " + strings.Join(d.Restore.Reservations, ", ")
	}
	d.add(report.Event{Kind: report.Restore, Cause: cause})
	d.addForEachOwner(report.Lost, d.Restore.Lost, "a restore killed or forgot it")
	d.addForEachOwner(report.Hold, d.Restore.Held, "a restore held it, as it may have run or been held since the backup")
}

func (d *diff) addForEachOwner(kind report.EventKind, jobs map[string][]string, cause string) {
	for _, owner := range slices.Sorted(maps.Keys(jobs)) {
		d.add(report.Event{Kind: kind, Jobs: jobs[owner], Cause: cause + "; owner: " + owner})
	}
}

// findLostJobs has accounting compared with slurmctld whenever jobs may have been lost, since nothing else would
// end their records. It reports whether some records must be closed.
func (d *diff) findLostJobs() (mustClose bool) {
	anyPurged := d.addPurged()
	runaways, err := d.Evidence.Runaways.Get()
	d.is.Search = d.was.Search
	switch {
	case !d.Accounting:
		d.is.Search = LostSearch{}
	// A history that begins under accounting may be that of a controller which was promoted without its state.
	case anyPurged || d.was.Restored || d.isFirst:
		d.is.Search = LostSearch{LostBefore: d.Now, Due: d.Now.Add(searchDelay)}
	case errors.Is(err, fact.ErrNotRead):
	case err != nil:
		d.is.Search.Due = d.Now.Add(searchRetry)
	default:
		return d.addRunaways(runaways)
	}
	return false
}

// addPurged names the jobs that slurmctld had accepted and not yet saved when it died. It reports whether there are any.
func (d *diff) addPurged() bool {
	d.is.Purged = d.Evidence.Purged
	var ids []string
	for _, number := range d.is.Purged {
		if _, isNamed := slices.BinarySearch(d.was.Purged, number); !isNamed && !d.isFirst {
			ids = append(ids, strconv.FormatUint(uint64(number), 10))
		}
	}
	if len(ids) == 0 {
		return false
	}
	const cause = "slurmctld started from a state that it had saved before this work came, and purged the scripts; submit it again"
	d.add(report.Event{Time: d.is.Started, Kind: report.Lost, Jobs: ids, Cause: cause})
	return true
}

func (d *diff) addRunaways(runaways []slurm.RunawayJob) (mustClose bool) {
	unnamed := map[string][]string{}
	var lost []uint32
	for _, job := range runaways {
		// A later job was not lost. Its end is on its way to the database.
		if job.Submitted.After(d.was.Search.LostBefore) {
			continue
		}
		lost = append(lost, job.Number)
		if _, isNamed := slices.BinarySearch(d.was.Search.Named, job.Number); !isNamed {
			unnamed[job.User] = append(unnamed[job.User], slurm.Tasks(job.ID)...)
		}
	}
	if len(lost) == 0 {
		d.is.Search = LostSearch{}
		return false
	}
	isOld := func(job slurm.RunawayJob) bool { return d.Now.Sub(job.Submitted) > oldestToClose }
	if slices.ContainsFunc(runaways, isOld) {
		d.addForEachOwner(report.Lost, live.FoldByOwner(unnamed),
			"slurmctld no longer has this run; its record is left open, since `sacctmgr show runawayjobs` would also close one from long ago")
		d.is.Search = LostSearch{}
		return false
	}
	d.addForEachOwner(report.Lost, live.FoldByOwner(unnamed), "slurmctld no longer has this run, so Muster closed its record in accounting")
	d.is.Search.Named = slices.Sorted(slices.Values(lost))
	// The next look confirms that the records are closed.
	d.is.Search.Due = d.Now.Add(searchRetry)
	return true
}
