package why

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// maxLookups bounds each kind of reading that takes a command for each job or user.
const maxLookups = 10

// Observe reads what is needed to explain one job, and no more.
func Observe(ctx context.Context, h host.Host, c Cluster, job slurm.JobRef) Facts {
	o := observer{Facts: Facts{Job: job}, cluster: c, host: h, client: slurm.NewClient(h)}
	records, err := o.readSlurmctld(ctx)
	o.Records = fact.From(records, err)
	own := selectRecords(job, records)
	if len(own) > 0 {
		o.Log = readLog(live.ReadLog(h, c.LogFile, 0), c.Now.Location())
	}
	hasPast := func(record slurm.JobDetail) bool {
		return record.Restarts > 0 || record.Ref.Tasks != nil || record.State.Stage() == slurm.StageFinished
	}
	if c.Accounting && (len(own) == 0 || slices.ContainsFunc(own, hasPast)) {
		o.readRuns(ctx)
	}
	o.readCancellers(ctx, own)
	return o.Facts
}

type observer struct {
	Facts
	cluster Cluster
	host    host.Host
	client  *slurm.Client
}

func (o *observer) readSlurmctld(ctx context.Context) (records []slurm.JobDetail, err error) {
	if !o.cluster.Slurm.Known {
		return nil, cmp.Or(o.cluster.Slurm.Err, live.ErrNotRunning)
	}
	o.Config, err = o.client.Config(ctx)
	if err != nil {
		return nil, err
	}
	records, err = o.readRecords(ctx)
	if err != nil {
		return nil, err
	}
	concerned := newQueue(records).awaitedBy(o.Job)
	if len(concerned) == 0 {
		return records, nil
	}
	return records, o.readObstacles(ctx, concerned)
}

// readRecords reads the job, and then each job that it waits for. For a long chain, or one that goes by name, it
// reads all jobs at once.
func (o *observer) readRecords(ctx context.Context) (records []slurm.JobDetail, err error) {
	asked := map[uint32]bool{}
	has := map[uint32]bool{}
	wanted := []uint32{o.Job.Number}
	for len(wanted) > 0 {
		if slices.Contains(wanted, anyJob) || len(asked)+len(wanted) > maxLookups {
			return o.client.JobDetails(ctx, o.Config.Version, anyJob)
		}
		for _, number := range wanted {
			asked[number] = true
			read, err := o.client.JobDetails(ctx, o.Config.Version, number)
			if err != nil {
				return nil, err
			}
			for _, record := range read {
				if !has[record.Number] {
					records = append(records, record)
				}
				has[record.Number] = true
			}
		}
		wanted = slices.DeleteFunc(namedBy(newQueue(records).awaitedBy(o.Job)), func(number uint32) bool { return asked[number] })
	}
	return records, nil
}

// anyJob is the number that the dependency singleton names, and for which the client reads every job.
const anyJob = 0

// namedBy returns the numbers of the jobs that some jobs depend on, or are components of.
func namedBy(jobs []*slurm.JobDetail) (numbers []uint32) {
	for _, job := range jobs {
		if job.Ref.HasComponent {
			numbers = append(numbers, job.Ref.Number)
		}
		terms, _ := job.Dependencies()
		for _, term := range terms {
			numbers = append(numbers, term.Job.Number)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (o *observer) readObstacles(ctx context.Context, queued []*slurm.JobDetail) (err error) {
	o.Partitions, err = o.client.PartitionRules(ctx)
	if err != nil {
		return err
	}
	o.Offers, err = o.client.NodeOffers(ctx)
	if err != nil {
		return err
	}
	o.Bookings, err = o.client.Bookings(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(queued, func(job *slurm.JobDetail) bool { return job.Licenses != "" }) {
		o.Licenses, err = o.client.Licenses(ctx)
	}
	if err != nil {
		return err
	}
	o.settleMaxNodes(ctx, queued)
	o.readLimits(ctx, queued)
	return nil
}

// settleMaxNodes leaves the bound unsure where it cannot be read.
func (o *observer) settleMaxNodes(ctx context.Context, queued []*slurm.JobDetail) {
	type shape struct {
		family         uint32
		cpus, maxNodes int
	}
	settled := map[shape]int{}
	lookups := 0
	for _, job := range queued {
		key := shape{cmp.Or(job.Family, job.Number), job.CPUs, job.MaxNodes}
		if _, isSettled := settled[key]; !isSettled && !job.MaxNodesIsSure && lookups < maxLookups {
			lookups++
			if most, err := o.client.MaxNodesOf(ctx, job); err == nil {
				settled[key] = most
			}
		}
		if most, isSettled := settled[key]; isSettled && !job.MaxNodesIsSure {
			job.MaxNodes = most
			job.MaxNodesIsSure = true
		}
	}
}

func (o *observer) readLimits(ctx context.Context, queued []*slurm.JobDetail) {
	if !o.cluster.Accounting {
		o.Entitlements = fact.Known(slurm.Entitlements{})
		return
	}
	var users []string
	for _, job := range queued {
		if len(users) < maxLookups && !slices.Contains(users, job.User) {
			users = append(users, job.User)
		}
	}
	o.Entitlements = fact.From(o.client.Entitlements(ctx, o.Config.Get("ClusterName"), users))
	if !enforces(o.Config, "associations") {
		return
	}
	o.Metering = map[string]slurm.Metering{}
	for _, user := range users {
		// The answer says so if a user's limits are missing.
		if metering, err := o.client.Metering(ctx, user); err == nil {
			o.Metering[user] = metering
		}
	}
}

func (o *observer) readRuns(ctx context.Context) {
	// A database that has not answered once would only double the wait.
	if _, err := o.Entitlements.Get(); errors.Is(err, slurm.ErrDatabaseDown) {
		o.Runs = fact.Failed[[]slurm.JobRun](err)
		return
	}
	runs, err := o.client.JobRuns(ctx, o.Job.Number)
	o.Runs = fact.From(runs, err)
	o.PeakMemory = map[uint32]int64{}
	for _, run := range selectRuns(o.Job, runs) {
		if run.State == outOfMemory && len(o.PeakMemory) < maxLookups {
			// Without the figure, the answer still gives what the job had.
			o.PeakMemory[run.Number], _ = o.client.PeakMemory(ctx, run.Ref)
		}
	}
}

func (o *observer) readCancellers(ctx context.Context, own []slurm.JobDetail) {
	var uids []string
	runs, _ := o.Runs.Get()
	for _, run := range selectRuns(o.Job, runs) {
		uids = append(uids, run.CancelledBy)
	}
	for i := range own {
		uids = append(uids, o.Log.cancellerOf(&own[i]))
	}
	uids = slices.DeleteFunc(uids, func(uid string) bool { return uid == "" || strings.Trim(uid, "0123456789") != "" })
	if len(uids) == 0 {
		return
	}
	slices.Sort(uids)
	// A uid that has no name is shown as it is.
	out, _ := o.host.Runner.Run(ctx, host.Command{Name: "getent", Args: append([]string{"passwd"}, slices.Compact(uids)...), Timeout: lookupTimeout})
	o.UserNames = map[string]string{}
	for line := range strings.Lines(string(out.Stdout)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			o.UserNames[fields[2]] = fields[0]
		}
	}
}

// lookupTimeout allows for a directory server that does not answer.
const lookupTimeout = 10 * time.Second

var (
	killLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=(\S+).* uid (\d+)$`)
	})
	refusalLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^_slurm_rpc_kill_job: job_str_signal\(\) uid=(\d+) JobId=(\S+) `)
	})
	resizeLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`_update_job: setting (?:time_limit|min_cpus|min_nodes|min_memory)\w* .*for JobId=(?:\S*\()?(\d+)`)
	})
)

func readLog(text string, zone *time.Location) Log {
	log := Log{Resized: map[uint32]bool{}}
	wanted := func(message string) bool {
		return strings.HasPrefix(message, "_slurm_rpc_kill_job: ") || strings.Contains(message, "_update_job: setting ")
	}
	for _, line := range slurm.FindInLog(text, wanted) {
		// A user who forges this line only makes the answer more cautious.
		if match := resizeLine().FindStringSubmatch(line.Message); match != nil {
			number, _ := strconv.ParseUint(match[1], 10, 32)
			log.Resized[uint32(number)] = true
		}
		const layout = "2006-01-02T15:04:05"
		at, err := time.ParseInLocation(layout, line.Stamp[:min(len(line.Stamp), len(layout))], zone)
		if line.Genuine && err == nil {
			log.noteCancellation(at, line.Message)
		}
	}
	return log
}

func (l *Log) noteCancellation(at time.Time, message string) {
	if match := killLine().FindStringSubmatch(message); match != nil {
		if job, err := slurm.ParseJobRef(match[1]); err == nil {
			l.Cancellations = append(l.Cancellations, Cancellation{Time: at, Job: job, UID: match[2]})
		}
	}
	match := refusalLine().FindStringSubmatch(message)
	if match == nil {
		return
	}
	for i, asked := range slices.Backward(l.Cancellations) {
		if asked.UID == match[1] && asked.Job.String() == match[2] {
			l.Cancellations = slices.Delete(l.Cancellations, i, i+1)
			return
		}
	}
}
