package slurm

import "time"

// PartitionState says whether a partition accepts and starts jobs.
type PartitionState string

// The states of a partition.
const (
	// PartitionUp accepts and starts jobs.
	PartitionUp PartitionState = "UP"
	// PartitionDown accepts jobs and starts none.
	PartitionDown PartitionState = "DOWN"
	// PartitionDrain starts queued jobs and accepts none.
	PartitionDrain PartitionState = "DRAIN"
	// PartitionInactive does neither.
	PartitionInactive PartitionState = "INACTIVE"
)

// Partition is a partition as slurmctld reports it.
type Partition struct {
	Name    string
	State   PartitionState
	Default bool
	// Nodes is a hostlist.
	Nodes string
}

// Reservation is a present or future reservation.
type Reservation struct {
	Name string
	// Nodes is a hostlist.
	Nodes     string
	Partition string
	EndTime   time.Time
	// AllNodes is set if it was made with Nodes=ALL. Slurm then works Nodes out again at each
	// reconfigure, from the cluster or from Partition.
	AllNodes bool
}
