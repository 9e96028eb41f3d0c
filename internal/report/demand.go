package report

import "time"

// MaxScale is the most nodes that an application may scale to.
const MaxScale = 10_000

// Lease is how long one autoscaler has an application to itself, unless it releases the lease sooner.
const Lease = 5 * time.Minute

// Demand is what the queue asks of one compute application, and what its nodes have to give.
type Demand struct {
	// Max is as the set-scaling action has recorded it, or 0.
	Max int `json:"max"`
	// Next is what a new node would be. It is nil if the application has never had one.
	Next  *Capacity  `json:"next,omitempty"`
	Nodes []NodeLoad `json:"nodes"`
	// Jobs are the pending ones in the application's partitions, in the order of their priority.
	Jobs   []Request     `json:"jobs"`
	Memory ScalingMemory `json:"memory"`
}

// Resources is an amount of each thing that jobs ask of a node.
type Resources struct {
	CPUs   int   `json:"cpus"`
	Memory int64 `json:"memory-mib"`
	// Gres counts a resource under its name, and under NAME:TYPE too if it has a type.
	Gres map[string]int `json:"gres,omitempty"`
}

// Capacity is what a node has when it is idle.
type Capacity struct {
	Resources
	Features []string `json:"features,omitempty"`
	// Partitions leaves out those that start no job.
	Partitions []string `json:"partitions"`
}

// NodeLoad is how much of a node is in use.
type NodeLoad struct {
	Name string `json:"name"`
	Capacity
	Used Resources `json:"used"`
	// LastBusy is when its last job ended, or else when it entered service.
	LastBusy time.Time `json:"last-busy,omitzero"`
	// Reserved is set if a present or future reservation names it.
	Reserved bool `json:"reserved,omitempty"`
}

// Request is a pending job, or the pending tasks of an array.
type Request struct {
	ID string `json:"id"`
	// Count is how many such jobs could start at once.
	Count      int      `json:"count"`
	Partitions []string `json:"partitions"`
	// Reason is Slurm's, and Eligible is when the job may start at the earliest.
	Reason   string    `json:"reason"`
	Eligible time.Time `json:"eligible,omitzero"`
	Requeued bool      `json:"requeued,omitempty"`
	// Tied is set if the job has named its nodes or a reservation, so that no new node could run it.
	Tied bool `json:"tied,omitempty"`
	// Nodes is the least number. PerNode is needed on each of them, and Total over all.
	Nodes   int       `json:"nodes"`
	PerNode Resources `json:"per-node"`
	Total   Resources `json:"total"`
	// Constraint is the job's --constraint, and Exclusive is set if it shares no node.
	Constraint string `json:"constraint,omitempty"`
	Exclusive  bool   `json:"exclusive,omitempty"`
}

// ScalingMemory is what an autoscaler keeps with the controller.
type ScalingMemory struct {
	// Coming gives the time at which each unit that has yet to enter service was added.
	Coming map[string]time.Time `json:"coming,omitempty"`
	// Failures counts the rounds in a row in which a machine did not come up. No unit is added before RetryAt.
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retry-at,omitzero"`
	// Machines holds, by unit name, the machine of each unit that is being added or removed.
	Machines map[string]ScaledMachine `json:"machines,omitempty"`
}

// ScaledMachine counts against an autoscaler's maximum until Juju has removed it, even once its unit has gone.
type ScaledMachine struct {
	// ID is empty until Juju has chosen the machine.
	ID string `json:"id,omitempty"`
	// NeverServed is set if the autoscaler has made the machine, and its node has not been in service.
	NeverServed bool `json:"never-served,omitempty"`
	// Forced is when its forced removal was last asked for.
	Forced time.Time `json:"forced,omitzero"`
}
