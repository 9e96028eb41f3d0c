// Package backups makes backups of the controller's state, and restores them.
//
// slurmctld schedules as soon as it starts. So a restore goes through these stages, and any later pass finds the stage again:
//
//	state replaced -> slurmctld starts with every partition closed -> jobs held, nodes drained -> partitions open
package backups

import (
	"encoding/json"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/slurm"
)

// ClosedQueue is the record of a [CloseQueue]. If the action goes no further, a later pass opens the partitions from it.
type ClosedQueue struct {
	// Partitions has the states from before. It is nil if nothing is closed.
	Partitions map[string]slurm.PartitionState `json:"partitions"`
	// LogSize is how long slurmctld's log, at LogFile, was before the jobs were listed.
	LogFile string `json:"log-file"`
	LogSize int64  `json:"log-size"`
}

// FollowUp is what a restore must put right before a job may start. It lies beside the restored state.
// Its lists of jobs give an array's tasks in any grouping.
type FollowUp struct {
	// KeepBacklog is set if the accounting records that the replaced state has yet to send must stay.
	KeepBacklog bool `json:"keep-backlog,omitempty"`
	// Closed is set until the jobs and nodes have been put right.
	Closed bool `json:"closed"`
	// Backup is when the backup was made.
	Backup time.Time `json:"backup"`
	// Control is who was in control when a restore on shared storage began.
	Control state.Control `json:"control,omitzero"`
	// NextJobID is the higher of the backup's and the replaced state's, as far as they are known.
	NextJobID uint32 `json:"next-job-id,omitempty"`
	// NothingRan is set if, in Term, no slurmctld had served since the backup. Otherwise every job is held
	// that is not in Unchanged.
	NothingRan bool     `json:"nothing-ran,omitempty"`
	Term       int      `json:"term,omitempty"`
	Unchanged  []string `json:"unchanged,omitempty"`
	// Over has the jobs that run in the backup, and whose run is known to have ended since.
	Over []string `json:"over,omitempty"`
	// AdminHolds has the jobs that an administrator had held in the replaced state.
	AdminHolds []string `json:"admin-holds,omitempty"`
	// Drains and Ledger are those of the replaced state.
	Drains map[string]string `json:"drains,omitempty"`
	Ledger json.RawMessage   `json:"ledger,omitempty"`
	// Accounting and AccountingStandby are the addresses of slurmdbd that the replaced state had in force.
	Accounting        string `json:"accounting,omitempty"`
	AccountingStandby string `json:"accounting-standby,omitempty"`
	// Lost and Held give each owner's jobs, and Reservations those that are lost, for the history.
	Lost         map[string][]string `json:"lost,omitempty"`
	Held         map[string][]string `json:"held,omitempty"`
	Reservations []string            `json:"reservations,omitempty"`
	// LostIsUnsure is set if the backup does not list its jobs, and so Lost may have jobs that come back.
	LostIsUnsure bool `json:"lost-is-unsure,omitempty"`
	// WereRunning has those of them that were running. Such a job is lost too if it comes back queued.
	WereRunning []string `json:"were-running,omitempty"`
}

var (
	// closedQueueFile ends with the boot, as do the partitions' states that it describes.
	closedQueueFile = stored.File[ClosedQueue]{Path: paths.BootDir + "/closure.json", Version: 1}
	followUpRecord  = state.Record[FollowUp]{Name: "muster-restore.json", Version: 1}
	// pendingFile keeps the follow-up while the state's folder is being replaced.
	pendingFile = stored.File[FollowUp]{Path: paths.RecordDir + "/restore.json", Version: 1}
)
