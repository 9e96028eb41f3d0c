package slurmtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// The reasons of a queued job whose association or QOS has gone.
const (
	ReasonInvalidAccount = "InvalidAccount"
	ReasonInvalidQOS     = "InvalidQOS"
)

// Enforcement is AccountingStorageEnforce, with what each word implies.
type Enforcement struct{ Associations, Limits, QOS, Safe bool }

func parseEnforcement(list string) (e Enforcement, err error) {
	for _, word := range itemsOf(strings.ToLower(list)) {
		switch word {
		case "associations", "1", "wckeys":
			e.Associations = true
		case "limits", "2":
			e.Limits = true
		case "qos":
			e.QOS = true
		case "safe":
			e.Safe = true
		case "all":
			e = Enforcement{QOS: true, Safe: true}
		case "none", "nojobs", "nosteps":
		default:
			return e, fmt.Errorf("invalid parameter for AccountingStorageEnforce: %s", word)
		}
	}
	e.Limits = e.Limits || e.Safe
	e.Associations = e.Associations || e.Limits || e.QOS
	return e, nil
}

// Enforcement returns what the last slurmctld has enforced.
func (c *Cluster) Enforcement() Enforcement {
	if c.config == nil {
		return Enforcement{}
	}
	return c.config.enforce
}

// admit gives a new job its association and its QOS, or refuses it.
func (c *Cluster) admit(j *job) (complaint string) {
	if !c.config.accounting {
		j.QOS = ""
		return ""
	}
	enforce := c.config.enforce
	association := c.cache.lookUp(j.User, j.Account, j.Asked[0])
	if association == nil && !enforce.Associations {
		association = c.cache.lookUp(j.User, "", j.Asked[0])
	}
	switch {
	case association != nil:
		j.Account = association.ID.Account
		j.association = association.Number
		j.recordedAt = c.now.Add(recordDelay)
	case enforce.Associations:
		return "Invalid account or account/partition combination specified"
	}
	j.QOS = cmp.Or(j.QOS, c.cache.defaultQOS(association))
	switch {
	case !c.mayUseQOS(j, association):
		return "Invalid qos specification"
	case c.qosOf(j) == nil:
		j.QOS = ""
	}
	if !enforce.Limits {
		return ""
	}
	if limit := c.submitLimit(j, association); limit != "" {
		return "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits): " + limit
	}
	j.TimeLimit = cmp.Or(j.TimeLimit, c.maxWall(j, association))
	return ""
}

func (c *Cluster) qosOf(j *job) *row { return c.cache[slurmdb.QOSID(j.QOS)] }

// mayUseQOS lets a job pass that was submitted without accounting, and so has no QOS.
func (c *Cluster) mayUseQOS(j *job, association *row) bool {
	return !c.config.enforce.QOS || j.QOS == "" || c.qosOf(j) != nil && slices.Contains(c.cache.allowedQOS(association), j.QOS)
}

// associate ties a job to an association: to the one that it had, or else to the one that its names lead to.
func (c *Cluster) associate(j *job) *row {
	association := c.cache.numbered(j.association)
	if association == nil || association.ID.User != j.User {
		association = c.cache.lookUp(j.User, j.Account, j.shownPartitions()[0])
	}
	j.association = 0
	if association != nil {
		j.association = association.Number
	}
	return association
}

// loadAssociations is what a start or a reconfigure does to the accounts of the jobs.
func (c *Cluster) loadAssociations() {
	if !c.config.accounting {
		return
	}
	c.cacheIsDue = true
	c.refreshCache()
	for _, j := range c.jobs {
		if j.finished() {
			continue
		}
		association := c.associate(j)
		if j.live() {
			c.unsent = append(c.unsent, c.runOf(j))
		}
		// Slurm forgets who has held a job once it has given the job another reason.
		if j.held == slurm.ReasonHeldByUser && c.config.enforce.Associations && (association == nil || !c.mayUseQOS(j, association)) {
			j.held = slurm.ReasonHeldByAdmin
		}
	}
}

// barrier returns the reason for which accounting keeps a queued job from starting, or "".
func (c *Cluster) barrier(j *job) string {
	if !c.config.enforce.Associations {
		return ""
	}
	switch association := c.associate(j); {
	case association == nil:
		return ReasonInvalidAccount
	case !c.mayUseQOS(j, association):
		return ReasonInvalidQOS
	case c.config.enforce.Limits:
		return c.startLimit(j, association)
	}
	return ""
}

// JobAccount is what accounting knows of a job that has not finished.
type JobAccount struct {
	Job slurm.Job
	// Association is the one that the job is charged to, or zero. QOS is empty if the job has none.
	Association slurmdb.ID
	QOS         string
}

// JobAccounts lists the jobs that have not finished.
func (c *Cluster) JobAccounts() (jobs []JobAccount) {
	c.CatchUp()
	for _, j := range c.jobs {
		if j.finished() {
			continue
		}
		view := JobAccount{Job: j.view(), QOS: j.QOS}
		if association := c.cache.numbered(j.association); association != nil {
			view.Association = association.ID
		}
		jobs = append(jobs, view)
	}
	return jobs
}
