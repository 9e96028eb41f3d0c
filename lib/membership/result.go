package membership

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Result is a plan, and the state of the cluster that explains it.
type Result struct {
	// Ledger must be saved before anything else is done.
	Ledger Ledger
	// Steps name only what Slurm has now, so they come before Layout is loaded.
	Steps  []Step
	Layout Layout
	// Dropped is what Slurm loses as it loads Layout.
	Dropped Dropped
	// Reload is set if Slurm must load Layout even though it claims to have it.
	Reload bool
	// LoadWaits, if set, says why Slurm must not load anything yet. That lasts about a minute.
	LoadWaits string
	// LookAgain is when to plan again if nothing else prompts it.
	LookAgain time.Duration

	Nodes      []NodeStatus
	Partitions []PartitionStatus
	// SetAside holds what cannot be right. Nothing is done about it, and the rest carries on.
	SetAside []Contradiction
	// Stranded holds the jobs that stay stuck after every retry that they are due.
	Stranded []slurm.Job
}

// Action is a kind of [Step].
type Action string

// The actions.
const (
	SetPartitionState Action = "set-partition-state"
	Drain             Action = "drain"
	Down              Action = "down"
	Undrain           Action = "undrain"
	Resume            Action = "resume"
	Register          Action = "register"
	RetryJob          Action = "retry-job"
	RestateJob        Action = "restate-job"
)

// Step is one command to Slurm. Its Action says which of the other fields are set.
type Step struct {
	Action Action
	// Why explains the step to an operator.
	Why string

	Nodes []string
	// Reason is the text that Slurm is to show for the nodes.
	Reason string

	Partition string
	State     slurm.PartitionState

	Job   slurm.Job
	retry retryRecord
}

// Target returns the hostlist, the partition or the job id that the step acts on.
func (s Step) Target() string { return cmp.Or(s.Partition, s.Job.ID, hostlist.Compress(s.Nodes)) }

// Detail returns the reason or the state that the step sets, if it sets one.
func (s Step) Detail() string { return cmp.Or(s.Reason, string(s.State)) }

// NodeStatus is where one node stands.
type NodeStatus struct {
	Name, Unit, Partition string
	Hostname              string
	Phase                 Phase
	// Seen is nil unless Slurm reported the node.
	Seen *slurm.Node
	// OutBy is who has taken the node out of service. Cause is why Muster would, with its Reason.
	OutBy  Actor
	Cause  Cause
	Reason string
	// Responding is set while slurmd is registered and answers.
	// InService is set if the node is not out of service either, and so takes jobs.
	Responding, InService bool
	// Busy is set while a job is on the node. Empty is set once a node that is leaving, changing or in
	// maintenance has no job and can get none.
	Busy, Empty bool
	// Unconfigured is set while the node waits for the operator to let it in.
	Unconfigured bool
	// Unhealthy says what is wrong with the node. Spared is set if the health limit keeps it in service.
	Unhealthy string
	Spared    bool
	// Undecided is set if the plan leaves the node alone, for lack of facts or because it is set aside.
	Undecided   bool
	Maintenance bool
	Tag         string
	// Blockers keep the node from leaving, changing or being free for maintenance.
	Blockers []Blocker
}

// PartitionStatus is where one partition stands.
type PartitionStatus struct {
	Name          string
	State         slurm.PartitionState
	Default, Site bool
	Closing       bool
	// Unmatched lists the terms of a site partition's nodes that match none.
	Unmatched []string
	// Blockers keep a closing partition defined.
	Blockers []Blocker
}

// Blocker is a job record or a reservation. Exactly one of the two is set.
type Blocker struct {
	Job         *slurm.Job
	Reservation *slurm.Reservation
	// Unseen is set for a job that does not show the node or the partition, but may name it all the same.
	Unseen bool
}

// Contradiction is a state that should be impossible.
type Contradiction struct {
	// Subject is the name of a node, unit or partition, or "job 41".
	Subject string
	Problem string
	Remedy  string
}
