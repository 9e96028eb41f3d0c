package slurmtest

import (
	"math"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// The limits that the simulated slurmctld applies. The database keeps every other key, without effect.
var (
	grpCPUMinutes = slurmdb.GrpTRESMins.For("cpu")
	maxCPUs       = slurmdb.Key("MaxTRESPerJob").For("cpu")
)

const (
	grpJobs                 slurmdb.Key = "GrpJobs"
	maxJobs                 slurmdb.Key = "MaxJobs"
	maxJobsPerUser          slurmdb.Key = "MaxJobsPerUser"
	maxSubmitJobsPerUser    slurmdb.Key = "MaxSubmitJobsPerUser"
	maxSubmitJobsPerAccount slurmdb.Key = "MaxSubmitJobsPerAccount"
	maxWall                 slurmdb.Key = "MaxWall"
)

// untimedMinutes is how long Slurm takes a job without a time limit to run.
const untimedMinutes = math.MaxUint32

// exceeds reports whether a row limits a key to less than the amount.
func exceeds(r *row, key slurmdb.Key, amount int64) bool {
	limit, set := r.limit(key)
	return set && amount > limit
}

// sets reports whether a QOS has one of the keys, and so overrides the associations' limit.
func sets(qos *row, keys ...slurmdb.Key) bool {
	for _, key := range keys {
		if _, set := qos.limit(key); set {
			return true
		}
	}
	return false
}

// count counts the jobs that match, and each task of an array.
func (c *Cluster) count(matches func(*job) bool) (count int64) {
	for _, j := range c.jobs {
		if !j.finished() && matches(j) {
			count += int64(max(len(j.tasks), 1))
		}
	}
	return count
}

func (c *Cluster) isChargedTo(j *job, association *row) bool {
	return c.cache.isUnder(c.cache.numbered(j.association), association)
}

// submitLimit names the limit that refuses a new job, or is "".
func (c *Cluster) submitLimit(j *job, association *row) string {
	qos := c.qosOf(j)
	with := func(matches func(*job) bool) int64 { return c.count(matches) + int64(max(len(j.tasks), 1)) }
	under := func(above *row) int64 { return with(func(other *job) bool { return c.isChargedTo(other, above) }) }
	switch {
	case exceeds(qos, slurmdb.GrpSubmitJobs, with(func(other *job) bool { return other.QOS == j.QOS })):
		return "QOSGrpSubmitJobsLimit"
	case exceeds(qos, maxSubmitJobsPerUser, with(func(other *job) bool { return other.QOS == j.QOS && other.User == j.User })):
		return "QOSMaxSubmitJobPerUserLimit"
	case exceeds(qos, maxSubmitJobsPerAccount, with(func(other *job) bool { return other.QOS == j.QOS && other.Account == j.Account })):
		return "MaxSubmitJobsPerAccount"
	}
	for _, above := range c.cache.lineage(association) {
		if !sets(qos, slurmdb.GrpSubmitJobs) && exceeds(above, slurmdb.GrpSubmitJobs, under(above)) {
			return "AssocGrpSubmitJobsLimit"
		}
	}
	overridden := sets(qos, maxSubmitJobsPerUser, maxSubmitJobsPerAccount)
	if !overridden && exceeds(c.cache.source(association, slurmdb.MaxSubmitJobs), slurmdb.MaxSubmitJobs, under(association)) {
		return "AssocMaxSubmitJobLimit"
	}
	return ""
}

// maxWall is the time limit that a job gets if it asks for none, or 0.
func (c *Cluster) maxWall(j *job, association *row) time.Duration {
	minutes, set := c.qosOf(j).limit(maxWall)
	if !set {
		minutes, _ = c.cache.source(association, maxWall).limit(maxWall)
	}
	return time.Duration(minutes) * time.Minute
}

// startLimit names the limit for which a queued job waits, or is "".
func (c *Cluster) startLimit(j *job, association *row) string {
	qos := c.qosOf(j)
	with := func(matches func(*job) bool) int64 {
		return 1 + c.count(func(other *job) bool { return other.live() && matches(other) })
	}
	under := func(above *row) int64 { return with(func(other *job) bool { return c.isChargedTo(other, above) }) }
	own := func(key slurmdb.Key, amount int64) bool {
		return exceeds(c.cache.source(association, key), key, amount)
	}
	minutes := int64(j.TimeLimit.Minutes())
	switch {
	case exceeds(qos, grpJobs, with(func(other *job) bool { return other.QOS == j.QOS })):
		return "QOSGrpJobsLimit"
	case exceeds(qos, maxJobsPerUser, with(func(other *job) bool { return other.QOS == j.QOS && other.User == j.User })):
		return "QOSMaxJobsPerUserLimit"
	case exceeds(qos, maxWall, minutes):
		return "QOSMaxWallDurationPerJobLimit"
	case exceeds(qos, maxCPUs, j.cpuCount()):
		return "QOSMaxCpuPerJobLimit"
	case !sets(qos, maxJobsPerUser) && own(maxJobs, under(association)):
		return "AssocMaxJobsLimit"
	case !sets(qos, maxWall) && own(maxWall, minutes):
		return "AssocMaxWallDurationPerJobLimit"
	case !sets(qos, maxCPUs) && own(maxCPUs, j.cpuCount()):
		return "AssocMaxCpuPerJobLimit"
	}
	for _, above := range c.cache.lineage(association) {
		switch {
		case !sets(qos, grpJobs) && exceeds(above, grpJobs, under(above)):
			return "AssocGrpJobsLimit"
		case !sets(qos, grpCPUMinutes) && (c.isSpent(above) || c.config.enforce.Safe && c.wouldOverspend(j, above)):
			return "AssocGrpCPUMinutesLimit"
		}
	}
	return ""
}

func (c *Cluster) isSpent(association *row) bool {
	limit, set := association.limit(grpCPUMinutes)
	return set && c.usedMinutes(association) >= limit
}

func (c *Cluster) wouldOverspend(j *job, association *row) bool {
	limit, set := association.limit(grpCPUMinutes)
	return set && c.usedMinutes(association)+c.runMinutes(association)+j.cpuCount()*j.limitMinutes() > limit
}

func (j *job) limitMinutes() int64 {
	if j.TimeLimit == 0 {
		return untimedMinutes
	}
	return int64(j.TimeLimit.Minutes())
}

// cpuCount is what a job has, or else what it asks for.
func (j *job) cpuCount() (count int64) {
	for _, n := range j.nodes {
		count += int64(j.cpusOn(n))
	}
	if count == 0 {
		return int64(j.CPUs * j.NodeCount)
	}
	return count
}

// killOverspenders is what limits without safe do to running jobs.
func (c *Cluster) killOverspenders() {
	if !c.config.enforce.Limits || c.config.enforce.Safe {
		return
	}
	for _, j := range c.jobs {
		for _, above := range c.cache.lineage(c.cache.numbered(j.association)) {
			if j.live() && !sets(c.qosOf(j), grpCPUMinutes) && c.isSpent(above) {
				c.kill(j, timeout, LimitReached, above.ID.Account)
			}
		}
	}
}
