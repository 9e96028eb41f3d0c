package pass

const (
	// JobIDMargin is more ids than slurmctld can give out between two saves, which are at most 5 seconds apart.
	JobIDMargin = 10_000
	// JobIDBlock is the step in which job ids are recorded, so that few jobs cost a write.
	JobIDBlock = 1000
)

// JobIDs is what a controller tells the others of the ids that it may give out.
type JobIDs struct {
	// Next is the id that it had reached when it last saved or started.
	Next uint32 `json:"next,omitempty"`
	// Reserved is the FirstJobId with which a standby would take over.
	Reserved uint32 `json:"reserved,omitempty"`
}

// RaiseJobIDs keeps the next start of slurmctld from giving out any id below Floor.
type RaiseJobIDs struct {
	Why
	Floor uint32
}
