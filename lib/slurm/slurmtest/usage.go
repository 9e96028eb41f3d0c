package slurmtest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// chargeInterval is PriorityCalcPeriod: how often slurmctld decays its counters, and adds what running jobs have used.
	chargeInterval = 5 * time.Minute
	// recordDelay is how long a queued job's record may take to reach the database.
	recordDelay = 5 * time.Second
)

// run is the database's record of one start of a job.
type run struct {
	Submission         int64
	Job                uint32
	User, Account, QOS string
	Partition          string
	Association        int
	CPUs, Nodes        int64
	// End is zero while the job runs.
	Start, End time.Time
}

func (r run) is(other run) bool {
	return r.Submission == other.Submission && r.Job == other.Job && r.Start.Equal(other.Start)
}

func (c *Cluster) runOf(j *job) run {
	r := run{
		Submission: j.Submission, Job: j.number, User: j.User, Account: j.Account, QOS: j.QOS, Partition: j.partition,
		CPUs: j.cpuCount(), Nodes: int64(len(j.nodes)), Start: j.startedAt, Association: j.association,
	}
	if association := c.cache.numbered(j.association); association != nil {
		r.Account = association.ID.Account
	}
	return r
}

// beginUsage is called as a job starts.
func (c *Cluster) beginUsage(j *job) {
	j.chargedAt = c.now
	if c.config.accounting {
		c.unsent = append(c.unsent, c.runOf(j))
	}
}

// endUsage is called as a job leaves its nodes.
func (c *Cluster) endUsage(j *job) {
	if !c.config.accounting {
		return
	}
	c.charge(j)
	ended := c.runOf(j)
	ended.End = c.now
	c.unsent = append(c.unsent, ended)
}

func (c *Cluster) charge(j *job) {
	if j.association != 0 && j.state == slurm.Running {
		c.used[j.association] += float64(j.cpuCount()) * c.now.Sub(j.chargedAt).Minutes()
	}
	j.chargedAt = c.now
}

// account does the work of slurmctld's threads for priorities and for slurmdbd.
func (c *Cluster) account() {
	if !c.config.accounting {
		return
	}
	c.refreshCache()
	if c.due(c.chargeAt) {
		c.decay()
		for _, j := range c.jobs {
			c.charge(j)
		}
		c.chargeAt = c.now.Add(chargeInterval)
		c.due(c.chargeAt)
	}
	c.killOverspenders()
}

func (c *Cluster) decay() {
	elapsed := c.now.Sub(c.decayedAt)
	c.decayedAt = c.now
	if c.config.halfLife == 0 {
		return
	}
	for number := range c.used {
		c.used[number] *= math.Exp2(-elapsed.Seconds() / c.config.halfLife.Seconds())
	}
}

// bequeath leaves the usage of an association that is deleted to the nearest account that stays.
func (c *Cluster) bequeath(deleted *row, left tables) {
	for _, above := range c.cache.lineage(c.cache[deleted.ID]) {
		if left[above.ID] != nil {
			c.used[above.Number] += c.used[deleted.Number]
			break
		}
	}
	delete(c.used, deleted.Number)
}

// CPUMinutes returns what the database has recorded since a time, for an account and those below it.
func (d *Database) CPUMinutes(account string, since time.Time) (minutes float64) {
	all := d.withDeleted()
	for _, r := range d.runs {
		if r.Association != 0 && all.isUnder(all[slurmdb.AccountID(r.Account)], all[slurmdb.AccountID(account)]) {
			period := slurm.Period{Since: r.Start, Until: cmp.Or(r.End, d.cluster.now)}
			minutes += float64(r.CPUs*period.Within(slurm.Period{Since: since, Until: d.cluster.now}).Seconds()) / time.Minute.Seconds()
		}
	}
	return minutes
}

func (d *Database) withDeleted() tables {
	all := maps.Clone(d.tables)
	for _, r := range d.deleted {
		all.put(r)
	}
	return all
}

// sendRuns passes the records on, if slurmdbd answers.
func (c *Cluster) sendRuns() {
	d := c.database
	if len(c.unsent) == 0 || !d.isReached() {
		return
	}
	for _, r := range c.unsent {
		if at := slices.IndexFunc(d.runs, r.is); at >= 0 {
			d.runs[at].End = r.End
		} else {
			d.runs = append(d.runs, r)
		}
	}
	c.unsent = nil
}

// usedMinutes is what slurmctld has charged to an association and those below it.
func (c *Cluster) usedMinutes(association *row) int64 {
	var minutes float64
	for _, r := range c.cache.associations() {
		if c.cache.isUnder(r, association) {
			minutes += c.used[r.Number]
		}
	}
	return int64(minutes)
}

// runMinutes is what their running jobs may still use, as of the last charge.
func (c *Cluster) runMinutes(association *row) (minutes int64) {
	for _, j := range c.jobs {
		if j.live() && c.isChargedTo(j, association) {
			left := float64(j.limitMinutes()) - j.chargedAt.Sub(j.startedAt).Minutes()
			minutes += int64(max(left, 0) * float64(j.cpuCount()))
		}
	}
	return minutes
}

// showAssocMgr prints the accounts and one user's associations, with only their CPU minutes.
func (c *Cluster) showAssocMgr(call *call) host.Output {
	if !call.has("--oneliner") {
		return call.unsupported()
	}
	var out strings.Builder
	out.WriteString("Current Association Manager state\nAssociation Records\n")
	user := settingsOf(call.words)["users"]
	for _, r := range c.cache.associations() {
		if !c.config.accounting || user != "" && r.ID.User != "" && r.ID.User != user {
			continue
		}
		limit := "N"
		if minutes, set := r.limit(grpCPUMinutes); set {
			limit = fmt.Sprint(minutes)
		}
		fmt.Fprintf(&out, "ClusterName=%s Account=%s UserName=%s Partition=%s Priority=0 ID=%d ParentAccount=%s Lineage=/ ",
			c.name(), r.ID.Account, r.ID.User, r.ID.Partition, r.Number, r.Parent)
		fmt.Fprintf(&out, "GrpTRESMins=cpu=%s(%d) GrpTRESRunMins=cpu=N(%d) Comment=(null)\n", limit, c.usedMinutes(r), c.runMinutes(r))
	}
	return printed(out.String())
}

func (c *Cluster) name() string { return strings.ToLower(c.config.globals.Get("ClusterName")) }
