// Package why explains one job: what it waits for, where it runs, or how it has ended.
//
// Slurm's reason names only the first obstacle that the scheduler met, and can be minutes old. So a queued job is
// judged from the facts, and the reason adds only what they do not cover.
package why

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Cluster is what the controller's other subjects know.
type Cluster struct {
	Now time.Time
	// Application and Primary are the controller's, for the commands that the answer names.
	Application, Primary string
	Slurm                *live.Slurm
	// Accounting is set if the cluster has a database.
	Accounting bool
	LogFile    string

	Nodes []membership.NodeStatus
	// Applications are the compute applications, and Joining their units that have no node yet.
	Applications, Joining []string
	// Stranded holds the jobs with BadConstraints that Muster does not try again as things are.
	Stranded []slurm.Job
	// ClosedBySettings holds the partitions that are INACTIVE since their settings say so, are bad, or cannot be enforced.
	ClosedBySettings []string
	// IsQueueClosed is set while a restore or a last backup keeps every partition INACTIVE.
	IsQueueClosed bool
	// EnforcementWaits is set while the accounts are yet to be enforced.
	EnforcementWaits bool
	// Accounts is the option of that name, as it is in force. If IsAccountsBad is set, that is an earlier value.
	Accounts      accounttree.Tree
	IsAccountsBad bool
	Allocations   []Allocation
	Events        []report.Event
}

// Allocation is what an account has of one TRES in this period. The amounts are minutes of that TRES.
type Allocation struct {
	Account, TRES string
	// Left is the Budget less what has been spent. Free is also less what running jobs may still use.
	Budget, Left, Free int64
	// Debt is by how much the spending, with what running jobs may still use, exceeds the Budget.
	Debt int64
	// Queued is what the queued jobs that have a time limit ask for.
	Queued int64
	// Renews is zero for a grant that is given once.
	Renews time.Time
	// AdmitsUntimed is set if a job without a time limit may start now.
	AdmitsUntimed bool
}

// Facts is what has been read about one job.
type Facts struct {
	Job slurm.JobRef
	// Records holds slurmctld's records of the job's whole array or heterogeneous job, and at least
	// those of the jobs that it waits for.
	Records fact.Of[[]slurm.JobDetail]
	Config  slurm.Config
	Log     Log

	// These are read for a queued job.
	Partitions map[string]slurm.PartitionRules
	Offers     []slurm.NodeOffer
	Bookings   []slurm.Booking
	Licenses   map[string]slurm.LicensePool
	// Metering has an entry for each user whose limits have been read.
	Metering     map[string]slurm.Metering
	Entitlements fact.Of[slurm.Entitlements]

	// These are read for a job that has run, or that slurmctld does not have.
	Runs fact.Of[[]slurm.JobRun]
	// PeakMemory is in MiB, by job number.
	PeakMemory map[uint32]int64
	// UserNames has the names of those who have cancelled the job, by uid.
	UserNames map[string]string
}

// Log is what slurmctld's log adds to its records.
type Log struct {
	// Cancellations are in the order of the log.
	Cancellations []Cancellation
	// Resized holds the numbers of the jobs whose time limit or size was changed after they were submitted.
	Resized map[uint32]bool
}

// Cancellation is a request to cancel a job, or to signal it, which slurmctld has not refused.
type Cancellation struct {
	Time time.Time
	Job  slurm.JobRef
	UID  string
}
