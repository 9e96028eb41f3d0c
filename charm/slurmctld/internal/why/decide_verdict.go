package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// year is how long Slurm makes a job or a reservation that has no end.
const year = 365 * 24 * time.Hour

// topic is what an obstacle and one of Slurm's reasons have in common if they mean the same.
type topic string

// obstacle is a finding about a queued job.
type obstacle struct {
	report.Obstacle
	topic topic
	// doubt is why the obstacle may not hold. Unless Slurm's reason confirms the obstacle, it is then not "never".
	doubt string
	// root is set if the obstacle is another job that cannot start.
	root *root
}

// root is the obstacle at the end of a chain of jobs.
type root struct {
	job string
	report.Obstacle
}

func found(outlook report.Outlook, about topic, format string, args ...any) obstacle {
	return obstacle{Obstacle: report.Obstacle{Outlook: outlook, Text: fmt.Sprintf(format, args...)}, topic: about}
}

func (o obstacle) until(at time.Time) obstacle {
	o.Until = at
	return o
}

func (o obstacle) fixedBy(remedies ...report.Remedy) obstacle {
	o.Remedies = slices.Concat(o.Remedies, remedies)
	return o
}

func (o obstacle) unless(doubt string) obstacle {
	o.doubt = doubt
	return o
}

// rank orders the outlooks from the best to the worst.
func rank(outlook report.Outlook) int {
	return slices.Index([]report.Outlook{report.Waits, report.Unknown, report.Never}, outlook)
}

// verdict is all that stands between a queued job and its start.
type verdict struct {
	outlook   report.Outlook
	obstacles []obstacle
	notBefore time.Time
	// partitions are those in which the job has its best outlook.
	partitions []string
}

// allOf is the verdict if the job must get past each obstacle.
func allOf(obstacles []obstacle) verdict {
	v := verdict{outlook: report.Waits, obstacles: obstacles}
	for _, o := range obstacles {
		if rank(o.Outlook) > rank(v.outlook) {
			v.outlook = o.Outlook
		}
		if o.Until.After(v.notBefore) {
			v.notBefore = o.Until
		}
	}
	return v
}

// anyOf is the verdict if the job needs only one of several ways. It keeps the obstacles of the best ones.
func anyOf(ways []verdict) verdict {
	best := slices.MinFunc(ways, func(a, b verdict) int {
		if a.outlook != b.outlook {
			return rank(a.outlook) - rank(b.outlook)
		}
		return a.notBefore.Compare(b.notBefore)
	})
	v := verdict{outlook: best.outlook, notBefore: best.notBefore}
	for _, way := range ways {
		if way.outlook == best.outlook {
			v.obstacles = append(v.obstacles, way.obstacles...)
			v.partitions = append(v.partitions, way.partitions...)
		}
	}
	v.partitions = slices.Compact(v.partitions)
	return v
}

// and adds obstacles that hold whichever way the job goes.
func (v verdict) and(more verdict) verdict {
	v.obstacles = slices.Concat(v.obstacles, more.obstacles)
	v.partitions = slices.Concat(v.partitions, more.partitions)
	if rank(more.outlook) > rank(v.outlook) {
		v.outlook = more.outlook
	}
	if more.notBefore.After(v.notBefore) {
		v.notBefore = more.notBefore
	}
	return v
}

// judge weighs queued jobs. It remembers what it has worked out, since a job may depend on 50,000 others.
type judge struct {
	Facts
	Cluster
	queue    queue
	sites    map[string][]site
	verdicts map[uint32]*verdict
	terms    map[string]obstacle
	fits     map[fitKey]fit
	accounts map[string]*accounts
}

func newJudge(f Facts, c Cluster, records []slurm.JobDetail) *judge {
	return &judge{
		Facts: f, Cluster: c, queue: newQueue(records), sites: sitesByPartition(f.Offers, c),
		verdicts: map[uint32]*verdict{}, terms: map[string]obstacle{}, fits: map[fitKey]fit{}, accounts: map[string]*accounts{},
	}
}

// weighOnce is for the jobs that another one depends on. A job that is met again before its own verdict is in
// waits for itself, and gives nil.
func (j *judge) weighOnce(job *slurm.JobDetail) *verdict {
	if v, isKnown := j.verdicts[job.Number]; isKnown {
		return v
	}
	j.verdicts[job.Number] = nil
	v := j.weigh(job)
	j.verdicts[job.Number] = &v
	return &v
}

// weigh gives the verdict on a queued job, with its obstacles from the worst to the least.
func (j *judge) weigh(job *slurm.JobDetail) verdict {
	v := j.weighAlone(job).and(allOf(j.componentObstacles(job)))
	v = v.and(allOf(j.deadlineObstacles(job, v.notBefore)))
	if v.outlook == report.Never {
		v.obstacles = slices.DeleteFunc(v.obstacles, func(o obstacle) bool { return o.Outlook == report.Waits && o.Until.IsZero() })
	}
	slices.SortStableFunc(v.obstacles, func(a, b obstacle) int { return rank(b.Outlook) - rank(a.Outlook) })
	return v
}

// weighAlone leaves out the other components of a heterogeneous job.
func (j *judge) weighAlone(job *slurm.JobDetail) verdict {
	reason := readReason(job.Reason)
	own := slices.Concat(j.holdObstacles(job), j.timeObstacles(job), j.licenseObstacles(job), j.ownReservationObstacles(job), j.accountObstacles(job))
	dependencies := j.weighDependencies(job)
	checked := inquiry{found: map[topic]bool{}, limited: map[topic]bool{}}
	checked.note(own, dependencies.obstacles)

	var ways []verdict
	for _, partition := range job.Partitions {
		for _, qos := range orOne(job.QOS) {
			obstacles := j.wayObstacles(way{job: job, partition: j.Partitions[partition], qos: qos}, partition, checked)
			checked.note(obstacles)
			for i := range obstacles {
				obstacles[i] = settleDoubt(obstacles[i], reason)
				if len(job.Partitions) > 1 {
					obstacles[i].Partition = partition
				}
			}
			way := allOf(obstacles)
			way.partitions = []string{partition}
			ways = append(ways, way)
		}
	}
	for i := range own {
		own[i] = settleDoubt(own[i], reason)
	}
	v := allOf(own).and(dependencies)
	if len(ways) > 0 {
		v = v.and(anyOf(ways))
	}
	v.obstacles = slices.CompactFunc(v.obstacles, func(a, b obstacle) bool { return a.Text == b.Text && a.Partition == b.Partition })
	return v.and(allOf(j.reasonObstacles(job, reason, v, checked, len(ways))))
}

// inquiry records what the facts have shown about a job, to hold Slurm's reason against.
type inquiry struct {
	// found has the topics of the obstacles. limited has those of the limits that apply, even if the job is within them.
	found, limited map[topic]bool
}

func (q inquiry) note(lists ...[]obstacle) {
	for _, o := range slices.Concat(lists...) {
		q.found[o.topic] = true
	}
}

func orOne(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

func settleDoubt(o obstacle, reason reason) obstacle {
	if o.Outlook == report.Never && o.doubt != "" && o.topic != reason.topic {
		o.Outlook = report.Unknown
		o.Text += " But Slurm does not name this as its reason, and " + o.doubt + "."
	}
	return o
}

// componentObstacles are those of the other components, since all start together.
func (j *judge) componentObstacles(job *slurm.JobDetail) (obstacles []obstacle) {
	others := j.queue.otherComponents(job)
	if len(others) == 0 {
		return nil
	}
	if strings.HasSuffix(j.Config.Get("SchedulerType"), "builtin") {
		obstacles = append(obstacles, found(report.Never, "", "Only the backfill scheduler starts a heterogeneous job, and SchedulerType is sched/builtin.").
			fixedBy(j.editOption(j.Application, "slurm-conf-parameters", "take SchedulerType out of the option slurm-conf-parameters")))
	}
	nodes := job.Nodes
	usable := j.usableNodes(job, map[string]bool{})
	for _, other := range others {
		nodes += other.Nodes
		usable = j.usableNodes(other, usable)
		if job.Priority == 0 && other.Reason == job.Reason {
			continue
		}
		if v := j.weighAlone(other); v.outlook != report.Waits {
			cause := v.rootAt(other)
			o := found(v.outlook, "", "It starts only together with %s. Job %s: %s", other.Ref, cause.job, cause.Text).fixedBy(cause.Remedies...)
			o.root = cause
			obstacles = append(obstacles, o)
		}
	}
	if nodes > len(usable) && len(obstacles) == 0 {
		obstacles = append(obstacles, found(report.Unknown, "",
			"Slurm plans each component on nodes of its own. The components ask for %d nodes together, and have %d.", nodes, len(usable)))
	}
	return obstacles
}

// rootAt returns the first of the worst obstacles of a job, followed to the end of its chain.
func (v verdict) rootAt(job *slurm.JobDetail) *root {
	worst := v.obstacles[slices.IndexFunc(v.obstacles, func(o obstacle) bool { return o.Outlook == v.outlook })]
	if worst.root != nil {
		return worst.root
	}
	return &root{job: shortened(job.Ref.String()), Obstacle: worst.Obstacle}
}

func (j *judge) deadlineObstacles(job *slurm.JobDetail, notBefore time.Time) []obstacle {
	if job.Deadline.IsZero() || notBefore.IsZero() {
		return nil
	}
	end := notBefore
	if !isUntimed(leastTime(job)) {
		end = end.Add(duration(leastTime(job)))
	}
	if !end.After(job.Deadline) {
		return nil
	}
	return []obstacle{found(report.Never, "", "It cannot end by its deadline, so Slurm will remove it.").
		fixedBy(remedy("move the deadline", updateJob(job, fmt.Sprintf("deadline=now+%ddays", end.Sub(j.Now)/(24*time.Hour)+2))))}
}

// leastTime is the shortest time limit, in minutes, with which Slurm may start the job.
func leastTime(job *slurm.JobDetail) int64 {
	if job.TimeMin > 0 {
		return min(job.TimeMin, job.TimeLimit)
	}
	return job.TimeLimit
}

func isUntimed(minutes int64) bool { return minutes >= int64(year/time.Minute) }

// duration gives a year for a job without a time limit, as Slurm does.
func duration(minutes int64) time.Duration {
	return time.Duration(min(minutes, int64(year/time.Minute))) * time.Minute
}

// enforces reports whether AccountingStorageEnforce has a word. slurmctld lists those that others imply too.
func enforces(config slurm.Config, word string) bool {
	return slices.Contains(strings.Split(config.Get("AccountingStorageEnforce"), ","), word)
}
