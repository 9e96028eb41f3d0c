package membership

import (
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Desired is the cluster that should exist.
type Desired struct {
	// Complete is set if whatever is missing from the lists below has really left. Without it
	// nothing joins, leaves or returns to service.
	Complete bool
	Members  []Member
	// Partitions lists the older ones first.
	Partitions []PartitionSpec
	// UndecidedNodes and UndecidedPartitions have not left, but nothing usable is known about them.
	// They stay as they are.
	UndecidedNodes, UndecidedPartitions []string
	// UndecidedUnits is like UndecidedNodes, for units whose nodes may have any name.
	UndecidedUnits []string
	// DefaultPartition takes jobs that name none. If it is empty or not open, the oldest open one does.
	DefaultPartition string
	// HealthLimits is how many nodes of each partition may be drained for their health. One always
	// may, and a partition that is not listed has no limit.
	HealthLimits map[string]int
	// StrandedRetries is how often a stranded job is tried again at most.
	StrandedRetries int
	// Growth lists the applications that scale with the queue.
	Growth []Growth
}

// Member is a node that should exist.
type Member struct {
	Name string
	// Unit is what the operator calls the member.
	Unit string
	// Instance differs when another machine takes the name.
	Instance string
	// Partition is the member's application. With SiteOnly, that has no partition of its own.
	Partition string
	SiteOnly  bool
	Definition
	// Configured is set once the operator lets the node into service. Until then it shows NewReason.
	Configured bool
	NewReason  string
	Health     Health
	// HealthDetail says what is wrong with an unhealthy node.
	HealthDetail string
}

// Health is a member's verdict on its own machine.
type Health int

// The verdicts. An unchecked node neither leaves service nor enters it.
const (
	Unchecked Health = iota
	Healthy
	Unhealthy
)

// Observed is the cluster that does exist.
//
// Read it in the order of its fields, and before [Desired]. Nodes before jobs: a node that was drained,
// and then had no job, cannot have got one since. Slurm before the model: a drain that was
// read before its cause is never taken for one whose cause has ended.
type Observed struct {
	// Known is set if every query succeeded. Without it only Defined is read.
	Known bool
	// LayoutID is the [Layout.ID] that Slurm has loaded.
	LayoutID string
	// Version is that of slurmctld. The zero value stands for the oldest.
	Version slurm.Version
	// Started is when slurmctld last started or was reconfigured.
	Started      time.Time
	Timers       slurm.Timers
	Nodes        []slurm.Node
	Partitions   []slurm.Partition
	Jobs         []slurm.Job
	Reservations []slurm.Reservation
	// ReservationsUnread is set if the caller has skipped that query. Nothing is then taken out of the
	// layout; read them whenever [Ledger.Shrinking] says so.
	ReservationsUnread bool
	// Probes holds a result for each node that [ToProbe] names. If it is nil, a node that stays is left to
	// Slurm's own timers, and a leaving node is set down as soon as Slurm has shown it silent for long enough.
	Probes map[string]Probe
	// Defined is what slurm.conf says on disk.
	Defined Layout
}
