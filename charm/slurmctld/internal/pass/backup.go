package pass

import (
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/words"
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
	}
)

// The steps of a backup and of a restore.
type (
	// Archive makes a backup, for which it stops slurmctld. The next pass starts it again.
	Archive struct {
		Why
		Manifest backup.Manifest
	}
	// BeginRestore commits the unit to restoring a backup.
	BeginRestore struct {
		Why
		Path     string
		Manifest backup.Manifest
	}
	// FinishRestore stops slurmctld, and replaces the state in Place with that of the backup.
	FinishRestore struct {
		Why
		Place Place
	}
)

// Losses is what a restore would do to the jobs, by id.
type Losses struct {
	// Running jobs would be killed, Queued ones forgotten, and Repeated ones have ended and could run again.
	Running, Queued, Repeated []string
	// Unknown is set if slurmctld did not say what it has.
	Unknown bool
}

// Words says what would happen, naming a few jobs of each kind.
func (l Losses) Words(shown int) string {
	var parts []string
	for _, kind := range []struct {
		verb string
		ids  []string
	}{{"kill the running", l.Running}, {"forget the queued", l.Queued}, {"bring back the ended", l.Repeated}} {
		if len(kind.ids) > 0 {
			parts = append(parts, kind.verb+" "+words.Labelled("job", kind.ids, shown))
		}
	}
	return strings.Join(parts, ", and ")
}

// Backups is what the backup actions, and the passes that follow a restore, go by.
type Backups struct {
	// Model is the UUID of the unit's model.
	Model string
}
