package allocations

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// lifted is the value of a limit that is not set.
const lifted = ""

// marginShare is the part of a budget by which a limit is set too low, so that decay does not call for a write at
// each check. A job that needs the margin gets it at the next pass.
const marginShare = 100

// noise is the minutes that rounding can put between two readings of the same state.
const noise = 2

// isHeldBack reports Slurm's reasons for a job that GrpTRESMins keeps from starting.
func isHeldBack(reason string) bool {
	return reason == "AssocGrpCPUMinutesLimit" || reason == "AssocGrpGRESMinutes"
}

// isInLine reports a queued job that waits for nothing but an allocation and its turn.
func isInLine(job slurm.Claim) bool {
	return job.State == slurm.Pending && (isHeldBack(job.Reason) || slices.Contains([]string{"None", "Priority", "Resources"}, job.Reason))
}

// admitted returns the numbers of the jobs that are in line, and that every allocation above them lets start.
func admitted(budgets []budget) map[uint32]bool {
	verdicts := map[uint32]bool{}
	for _, entry := range budgets {
		for _, job := range entry.jobs {
			earlier, isJudged := verdicts[job.Number]
			verdicts[job.Number] = (earlier || !isJudged) && isInLine(job) && entry.admits(job)
		}
	}
	return verdicts
}

// demand is what the jobs of one budget need of its limit.
type demand struct {
	// newest is the newest job that may start, or 0 if none may.
	newest uint32
	// untimedMayStart and untimedRuns are about jobs with no time limit.
	untimedMayStart, untimedRuns bool
	// heldBack is set if a job that may start has found the limit too low.
	heldBack bool
	// running is the TRES that the running jobs have.
	running int64
}

func (b budget) demand(mayStart map[uint32]bool) (d demand) {
	for _, job := range b.jobs {
		switch {
		case isRunning(job):
			d.running += job.TRES[b.TRES]
			d.untimedRuns = d.untimedRuns || job.Untimed
		case mayStart[job.Number]:
			d.newest = max(d.newest, job.Number)
			d.untimedMayStart = d.untimedMayStart || job.Untimed
			d.heldBack = d.heldBack || isHeldBack(job.Reason)
		}
	}
	return d
}

// opens reports whether the limit has to allow for a job with no time limit. Slurm counts such a job as 8,000 years,
// so the limit is then no guard: at once if the job is queued, and from the job's end if it runs.
func (d demand) opens() bool { return d.untimedMayStart || d.untimedRuns && d.newest != 0 }

// limit returns the value for GrpTRESMins. current is the value that the database has.
func (b budget) limit(counters Counters, d demand, current string) string {
	var exact int64
	switch {
	case b.Left() == 0:
		// No decay or reset of the counters can get round this value.
		return "0"
	case d.untimedMayStart:
		return lifted
	case d.untimedRuns && !d.opens():
		// This stops every job while the untimed job runs, and is right again once that job has ended.
		exact = counters.Used + b.Left()
	default:
		exact = max(counters.Used+counters.Running+b.Left()-b.Committed, 0)
	}
	return strconv.FormatInt(b.steady(exact, d, current), 10)
}

// allOrNothing is the limit where Slurm would turn any other value into a job's time limit, and kill the job at it.
// Slurm does that to a job without --time, in a QOS with DenyOnLimit and a partition without a DefaultTime.
func (b budget) allOrNothing() string {
	if b.Free() == 0 {
		return "0"
	}
	return lifted
}

// denyingQOS lists the QOS that have the flag DenyOnLimit, or that the option is about to give it.
func (f Facts) denyingQOS() (names []string) {
	denies := func(values slurmdb.Values) bool {
		return slices.Contains(strings.Split(values[slurmdb.Flags], ","), "DenyOnLimit")
	}
	for _, id := range f.Database.IDs(slurmdb.QOS) {
		if denies(f.Database.Records[id].Values) {
			names = append(names, id.QOS)
		}
	}
	for _, qos := range f.Tree.QOS {
		if denies(qos.Keys.Values()) && !slices.Contains(names, qos.Name) {
			names = append(names, qos.Name)
		}
	}
	return names
}

// steady keeps the current limit unless it lets too much start, or holds back a job that may start.
func (b budget) steady(exact int64, d demand, current string) int64 {
	limit, err := strconv.ParseInt(current, 10, 64)
	margin := b.Budget / marginShare
	// The database and slurmctld are read up to a few seconds apart.
	slack := noise + minutes(3*d.running)
	switch {
	case err != nil:
		return exact
	case limit > exact+slack && d.heldBack:
		return exact
	case limit > exact+slack:
		return max(exact-margin, 0)
	case limit < exact && d.heldBack:
		return exact
	case limit < exact-slack-2*margin:
		return exact
	}
	return limit
}
