package accounts

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	// checkInterval bounds how long a hand-made change lasts, and how long a group's new member waits.
	checkInterval = 5 * time.Minute
	// retryInterval is for what an operator may be putting right, without a hook to tell of it.
	retryInterval = time.Minute
	// soon is for what is under way.
	soon = 10 * time.Second
	// closingGrace gives slurmctld time to hear of a closing from slurmdbd.
	closingGrace = 10 * time.Second
)

// Cluster is what the rest of the pass has found.
type Cluster struct {
	// Option is the option accounts, as typed.
	Option string
	// Values are those that slurmctld last accepted.
	Values conffile.Values
	// OnDisk is the keys of slurm.conf, which slurmctld may have loaded since.
	OnDisk slurmconf.Params
	// Partitions has the keys of each partition in slurm.conf.
	Partitions map[string]slurmconf.Params
	// IsRelated is set if a slurmdbd is related, or may be.
	IsRelated bool
	// Database identifies the database, or says why it cannot be used now.
	Database fact.Of[string]
	Slurm    *live.Slurm
}

func (c Cluster) mayKillJobs() bool {
	return c.Values.Enforcement().KillsJobs() || confpolicy.ReadEnforcement(c.OnDisk.Get(confpolicy.EnforceKey)).KillsJobs()
}

// inputs is a digest of all that calls for a check when it changes.
func (c Cluster) inputs() string {
	identity, err := c.Database.Get()
	var invalid []uint32
	for i := range c.Slurm.Jobs {
		job := &c.Slurm.Jobs[i]
		if job.Reason == slurm.ReasonInvalidAccount || job.Reason == slurm.ReasonInvalidQOS {
			invalid = append(invalid, job.Number)
		}
	}
	slices.Sort(invalid)
	values := c.Values
	resources := values.SlurmConf.Value.Globals.Get("AccountingStorageTRES")
	settings := fmt.Sprint(values.Accounts, values.EnforceValue(), values.OnceEnforced().EnforceValue(), values.CountsGPUs, resources, c.mayKillJobs())
	return conffile.Digest(c.Option, settings, fmt.Sprint(c.Partitions, c.IsRelated, identity, err, invalid))
}

func (p Progress) isDue(c Cluster, now time.Time) bool {
	// A clock that was set back must not put the check off.
	isTime := !p.Next.IsZero() && (!now.Before(p.Next) || now.Before(p.Checked))
	return p.Inputs == "" || isTime || p.Inputs != c.inputs() || p.watchedJobHasChanged(c.Slurm)
}

func (p Progress) watchedJobHasChanged(reading *live.Slurm) bool {
	unchanged := 0
	for i := range reading.Jobs {
		job := &reading.Jobs[i]
		state, isWatched := p.Watched[job.Number]
		if isWatched && (state == "" || state == job.State) {
			unchanged++
		}
	}
	return reading.Known && unchanged < len(p.Watched)
}

// groupsAreDue reports whether a check begins a new lookup of every group.
func (p Progress) groupsAreDue(c Cluster, now time.Time) bool {
	isTime := !now.Before(p.Groups.Due) || now.Before(p.Checked)
	return p.Compared != conffile.Digest(c.Option) || isTime && len(p.Groups.Unread) == 0
}

func (p Progress) groupsToLookUp(c Cluster, tree accounttree.Tree, now time.Time) []string {
	if p.groupsAreDue(c, now) {
		return groupsOf(tree)
	}
	return p.Groups.Unread
}

// InForce is the option's value if that is good, and otherwise its last good one.
type InForce struct {
	Text string
	Tree accounttree.Tree
	// Fault is why the option's own text is bad.
	Fault error
}

func (r Record) inForce(option string) InForce {
	tree, fault := accounttree.Parse(option)
	if fault == nil {
		return InForce{Text: option, Tree: tree}
	}
	// A text that a later release refuses gives the empty tree, with which nothing changes.
	good, err := accounttree.Parse(r.Good)
	if err != nil {
		good = accounttree.Tree{}
	}
	return InForce{Text: r.Good, Tree: good, Fault: fault}
}

func (r Record) isEmpty() bool { return r.Good == "" && len(r.Entries) == 0 }

// hasUnfinishedWork reports whether the database needs checks even if the option is empty.
func (r Record) hasUnfinishedWork() bool {
	for _, entry := range r.Entries {
		if entry.Leaving || len(entry.Allocated) > 0 || len(entry.Former) > 0 {
			return true
		}
	}
	return len(r.Pending) > 0
}

func (r Record) hasClosed() bool {
	for _, entry := range r.Entries {
		if !entry.Closed.IsZero() {
			return true
		}
	}
	return false
}
