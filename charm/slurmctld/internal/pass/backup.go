package pass

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The intents of the backup actions.
type (
	// CreateBackup archives the state. With Stop, slurmctld stays stopped afterwards.
	CreateBackup struct {
		Stop bool `juju:"stop"`
	}
	// Restore replaces the state with that of a backup.
	Restore struct {
		Backup string `juju:"backup"`
		Force  bool   `juju:"force"`
		DryRun bool   `juju:"dry-run"`
		// NeverServed is set by an upgrade that knows that no slurmctld has served since the backup.
		NeverServed bool
	}
)

// The steps of a backup and of a restore.
type (
	// CloseQueue makes the partitions INACTIVE, so that no job comes or starts between the list of jobs and
	// the stop of slurmctld. It saves the [Closure] first.
	CloseQueue struct {
		Why
		Closure Closure
	}
	// ReopenQueue gives partitions these states, and then deletes the [Closure].
	ReopenQueue struct {
		Why
		Partitions map[string]slurm.PartitionState
	}
	// Archive makes a backup, for which it stops slurmctld. The next pass starts it again, unless the
	// manifest is that of a last backup. With Force, it stops a slurmctld that cannot save too.
	Archive struct {
		Why
		Manifest backup.Manifest
		Force    bool
		// BeforeRestore keeps a standby from taking over the state that is about to be replaced.
		BeforeRestore bool
	}
	// ForgetLastBackup deletes the unit's record of its last backup.
	ForgetLastBackup struct{ Why }
	// BeginRestore commits the unit to restoring a backup. slurmctld's log may show that a job
	// has ended since the [Closure], and that job is then no longer among the unchanged.
	BeginRestore struct {
		Why
		Path      string
		Manifest  backup.Manifest
		Aftermath Aftermath
		Closure   Closure
	}
	// FinishRestore stops slurmctld, and replaces the state in Place with that of the backup.
	FinishRestore struct {
		Why
		Place Place
	}
	// AbandonRestore forgets a restore that has not touched the state.
	AbandonRestore struct{ Why }
	// SettleRestore puts the restored jobs and nodes right while the partitions are closed, and then saves Aftermath.
	SettleRestore struct {
		Why
		Requeue, Cancel, UserHolds, AdminHolds []string
		// Drains gives the nodes for each reason.
		Drains    map[string][]string
		Aftermath Aftermath
	}
	// CloseRecords ends the records in accounting of the jobs that slurmctld does not have.
	CloseRecords struct{ Why }
)

// Backups is what the backup actions, and the passes that follow a restore, go by.
type Backups struct {
	// Err is why one of the records below could not be read.
	Err error
	// Model is the UUID of the unit's model.
	Model string
	// Last describes the state of a unit whose slurmctld was stopped for its last backup.
	Last      backup.Manifest
	Closure   Closure
	Aftermath Aftermath
	// MachineHasJobs is set while a node on this machine has some. It is read only for a last backup.
	MachineHasJobs bool
	// Reservations is read for the backup actions.
	Reservations Check[[]slurm.Reservation]
	// Purged has the jobs whose scripts slurmctld has logged that it purged, in order.
	Purged []uint32
	// Runaways is nil unless the history has asked for a look at accounting.
	Runaways *Check[[]slurm.RunawayJob]
}

// Closure is the record of a [CloseQueue], from which a later pass undoes it if the action went no further.
type Closure struct {
	// Partitions has the states from before. It is nil if there is no closure.
	Partitions map[string]slurm.PartitionState `json:"partitions"`
	// LogSize is how long slurmctld's log, at LogFile, was before the jobs were listed.
	LogFile string `json:"log-file"`
	LogSize int64  `json:"log-size"`
}

// Aftermath is what a restore must put right before a job may start. It lies beside the restored state.
// Its lists of jobs give an array's tasks in any grouping.
type Aftermath struct {
	// KeepBacklog is set if the accounting records that the replaced state has yet to send stay.
	KeepBacklog bool `json:"keep-backlog,omitempty"`
	// Closed is set until the jobs and nodes have been put right.
	Closed bool `json:"closed"`
	// Backup is when the backup was made.
	Backup time.Time `json:"backup"`
	// Control is the one under which a restore on shared storage began.
	Control Control `json:"control,omitzero"`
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
}

// Losses is what a restore would do.
type Losses struct {
	// Running jobs would be killed, Queued ones forgotten, and Repeated ones have ended and would come back.
	// Held has those of the backup that would come back held.
	Running, Queued, Repeated, Held []string
	// Owners gives each user's jobs that would be killed or forgotten.
	Owners map[string][]string
	// Reservations have been made or changed since the backup.
	Reservations []string
	// Drains is a hostlist of the nodes that stay drained.
	Drains string
	// Unknown is why the jobs cannot be compared with the backup's, or "".
	Unknown string
	// Origin is why the backup may be another cluster's, or "".
	Origin string
}

// Words says what would happen, naming a few of each kind. It is "" if nothing that is known would be lost.
func (l Losses) Words(shown int) string {
	var parts []string
	for _, kind := range []struct {
		verb, noun string
		names      []string
	}{
		{"kill the running", "job", l.Running},
		{"forget the queued", "job", l.Queued},
		{"bring back the ended", "job", l.Repeated},
		{"hold", "job", l.Held},
		{"drop or set back the", "reservation", l.Reservations},
	} {
		if len(kind.names) > 0 {
			parts = append(parts, kind.verb+" "+words.Labelled(kind.noun, kind.names, shown))
		}
	}
	return strings.Join(parts, ", and ")
}

// Doubt takes jobs out of Unchanged. The id of an array or a heterogeneous job stands for each part.
func (a *Aftermath) Doubt(ids []string) {
	if len(ids) == 0 {
		return
	}
	doubted := TaskSet(ids)
	a.Unchanged = FoldTasks(slices.DeleteFunc(slurm.Tasks(a.Unchanged...), func(id string) bool { return doubted[id] || doubted[family(id)] }))
}
