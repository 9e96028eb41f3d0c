package pass

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Decision is all that a pass or an action will do, and what it has concluded.
type Decision struct {
	Store Store
	// Steps are carried out in order, until one fails.
	Steps []Step
	// Again asks for another pass at once, even if the steps change nothing.
	Again bool
	// Publish holds the writes to Juju that end a hook. They are left out if another pass follows, and
	// a failure of one step keeps none of the others back.
	Publish []Step

	// Err is why the pass can go no further, or why the action is refused.
	Err error
	// Problems are what the operator should know, although the pass goes on.
	Problems []juju.Status
	// Waiting is set if something is under way whose end no hook may announce.
	Waiting bool
	// Watches is set on a unit that is not the primary, and must look again from time to time.
	Watches bool
	// Hold is set if the hook must not end yet, and says what the unit waits for.
	Hold string
	// Cluster is nil on a standby, and if the pass did not get as far as planning.
	Cluster *Cluster

	// Answer, Skipped and Evictions are an action's conclusions.
	Answer    string
	Skipped   []slurm.Skip
	Evictions []Eviction
	Losses    Losses
	History   report.History
}

// Cluster is where the nodes and partitions stand.
type Cluster struct {
	// Result is the planner's. Its SetAside also holds the units that never reached the planner.
	membership.Result
	// NeedsOperator is set if a node stays out of service until someone configures or repairs it.
	NeedsOperator bool
	// Outdated is set if slurmctld or its nodes have yet to load the files, and NewSettings if these
	// differ in more than the layout.
	Outdated, NewSettings bool
	// Site is the site's files as they should be.
	Site settings.SiteFiles
	// LoadWaits is why this pass does not load them.
	LoadWaits string
	Backups   []Backup
	// Shapes gives the next node of each application that has had one.
	Shapes map[string]Shape
	// BlockedSince is when the oldest removal that something holds up began.
	BlockedSince time.Time
	// Rejected counts the options whose last good value is in force instead.
	Rejected int
}

// Eviction is what is to happen to one job.
type Eviction struct {
	Job             slurm.Job
	Requeue, Cancel bool
	MoveTo          []string
	// Note says why the job is left, or what remains to be done.
	Note string
}

// Outcome is what became of a [Decision].
type Outcome struct {
	// Err is the failure that ended the steps. Problems holds those that did not.
	Err      error
	Problems []error
	// Again is set if there is something new to observe, and so another pass follows.
	Again bool
	// Reloaded is set if a running slurmctld was asked to load files. SlurmChanged is set if it was not
	// asked after all, because Slurm had changed since it was observed.
	Reloaded, SlurmChanged bool
	// Started is set if one that did not answer was started.
	Started bool
	Refusal *Refusal

	// Nodes is what the last [UpdateNodes] did, and Evictions holds the failure of each [Eviction], or nil.
	Nodes     slurm.Outcome
	Evictions []error
	// MoveFailed is set if the state could not be moved, and is where it was.
	MoveFailed bool
	// Archive is the backup that was made.
	Archive backup.Archive
}

// MaxPerHook bounds the passes of one hook. What is left waits for the timer.
const MaxPerHook = 5

// Earlier is what the passes before this one have done in the same hook.
type Earlier struct {
	Passes                        int
	Problems                      []error
	Reloaded, Started, MoveFailed bool
	// Refusal is that of the pass just before.
	Refusal *Refusal
}

// After returns what the next pass is told.
func (e Earlier) After(last Outcome) Earlier {
	return Earlier{
		Passes: e.Passes + 1, Problems: slices.Concat(e.Problems, last.Problems), Refusal: last.Refusal,
		Reloaded: e.Reloaded || last.Reloaded, Started: e.Started || last.Started, MoveFailed: e.MoveFailed || last.MoveFailed,
	}
}

// NoAnswer is the status of a pass that cannot reach slurmctld.
func NoAnswer(cause error) juju.Status { return juju.Waiting(noAnswer+"%v", cause) }

const noAnswer = "no answer from Slurm, so nothing changes; see systemctl status slurmctld: "

// IsNoAnswer reports whether an error is such a status.
func IsNoAnswer(err error) bool { return err != nil && strings.HasPrefix(err.Error(), noAnswer) }

// MaxNames is how many units or jobs a status names before it counts the rest.
const MaxNames = 3
