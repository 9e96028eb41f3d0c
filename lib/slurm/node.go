package slurm

import "time"

// NodeState is a node's base state. Slurm may report one that has no constant here.
type NodeState string

// The base states of a node.
const (
	NodeUnknown   NodeState = "UNKNOWN"
	NodeIdle      NodeState = "IDLE"
	NodeMixed     NodeState = "MIXED"
	NodeAllocated NodeState = "ALLOCATED"
	NodeDown      NodeState = "DOWN"
	NodeFuture    NodeState = "FUTURE"
)

// NodeFlags is the set of flags that Slurm prints after a node's base state.
type NodeFlags uint32

// The flags of a node.
const (
	// FlagDrain keeps new jobs off the node.
	FlagDrain NodeFlags = 1 << iota
	// FlagFail is a drain that an operator set with state=fail.
	FlagFail
	FlagCompleting
	FlagNotResponding
	FlagInvalidRegistration
	// FlagRebootRequested and FlagRebootIssued follow `scontrol reboot`.
	FlagRebootRequested
	FlagRebootIssued
	// FlagPowerSaving stands for POWERED_DOWN, POWERING_DOWN and POWERING_UP.
	FlagPowerSaving
	FlagDynamic
	// FlagReserved marks a node in an active reservation, for maintenance or not.
	FlagReserved
)

// HasAny reports whether any of the given flags is set.
func (f NodeFlags) HasAny(flags NodeFlags) bool { return f&flags != 0 }

// Node is a compute node as slurmctld reports it.
type Node struct {
	Name     string
	Hostname string
	Address  string
	State    NodeState
	Flags    NodeFlags
	// StateText is the state as Slurm printed it, such as IDLE+DRAIN.
	StateText string
	// Unrecognised is set if StateText holds a state or flag that this package does not know.
	Unrecognised bool
	// Reason comes without the user and time that Slurm appends. It can outlive the drain that set it.
	Reason     string
	ReasonTime time.Time
	// ReasonUser is who set the reason: SlurmUser for those of slurmctld itself.
	ReasonUser string
	Partitions []string
	CPUs       int
	// RealMemory is in MiB.
	RealMemory int64
	Gres       string
	// SlurmdVersion is empty until slurmd has registered.
	SlurmdVersion string
	// BootTime and SlurmdStartTime are zero until slurmd has registered.
	BootTime        time.Time
	SlurmdStartTime time.Time
}

// Drained reports whether the node has been drained, or marked as failing, which has the same effect.
func (n *Node) Drained() bool { return n.Flags.HasAny(FlagDrain | FlagFail) }

// OutOfService reports whether the node is drained or DOWN, so that Slurm starts no job on it.
// Only then does its Reason mean anything.
func (n *Node) OutOfService() bool { return n.Drained() || n.State == NodeDown }

// Busy reports whether the node's state shows a job, running or completing. A suspended job does not show.
func (n *Node) Busy() bool {
	return n.State == NodeMixed || n.State == NodeAllocated || n.Flags.HasAny(FlagCompleting)
}
