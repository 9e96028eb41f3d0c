package slurm

import "time"

// JobState is the state of a job record. Slurm may report one that has no constant here.
type JobState string

// The most common states of a job.
const (
	Pending    JobState = "PENDING"
	Running    JobState = "RUNNING"
	Suspended  JobState = "SUSPENDED"
	Completing JobState = "COMPLETING"
	Completed  JobState = "COMPLETED"
	Cancelled  JobState = "CANCELLED"
	Failed     JobState = "FAILED"
	NodeFail   JobState = "NODE_FAIL"
)

// Stage groups job states by what they mean for the job's nodes.
type Stage int

// The stages of a job.
const (
	// StageUnknown is a state that this package does not know; assume that the job is alive.
	StageUnknown Stage = iota
	// StageQueued jobs wait to start, or to start again.
	StageQueued
	// StageLive jobs hold nodes: running, suspended, configuring, completing and the like.
	StageLive
	// StageFinished jobs have ended, but their record is not purged yet.
	StageFinished
)

// Stage returns the group that the state belongs to.
func (s JobState) Stage() Stage {
	switch s {
	case Pending, "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING":
		return StageQueued
	case Running, Suspended, Completing, "CONFIGURING", "RESIZING", "SIGNALING", "STAGE_OUT", "STOPPED", "POWER_UP_NODE":
		return StageLive
	case Completed, Cancelled, Failed, NodeFail, "TIMEOUT", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY",
		"LAUNCH_FAILED", "RECONFIG_FAIL", "REVOKED":
		return StageFinished
	}
	return StageUnknown
}

// Alive reports whether a job in this state holds its nodes. A state that this package does not know
// counts as alive, so that no job is overlooked.
func (s JobState) Alive() bool {
	stage := s.Stage()
	return stage == StageLive || stage == StageUnknown
}

// The reasons for which a pending job has priority 0.
const (
	ReasonBadConstraints = "BadConstraints"
	ReasonHeldByUser     = "JobHeldUser"
	ReasonHeldByAdmin    = "JobHeldAdmin"
)

// Job is one job record. It holds only what Slurm generates, never text that a user chose.
type Job struct {
	// ID addresses exactly this record in commands: 41, 7_2, 7_[3-9] or 12+1.
	ID string
	// Number is the record's own job id. Family is the id of its array, or else Number.
	Number, Family uint32
	// HetLeader is the id of the heterogeneous job that this record is a component of, or 0.
	HetLeader uint32
	User      string
	State     JobState
	Reason    string
	Priority  uint32
	// Partitions shows only the partition in use once a job submitted to several has started.
	// Jobs may share the slice.
	Partitions []string
	// Nodes is a hostlist of the nodes that the job has or had; RequiredNodes is its --nodelist.
	Nodes, RequiredNodes string
	// BatchHost is the node that runs the script of a batch job which has started.
	BatchHost string
	// NodeCount is the request of a pending job, such as 2 or 2-4. It is Slurm's estimate if the job
	// asked only for tasks.
	NodeCount string
	Restarts  int
	// Batch is false for srun and salloc jobs. Requeue is the job's own --requeue setting.
	Batch, Requeue bool
	// EndTime is the expected or actual end, and zero if there is none.
	EndTime time.Time
}
