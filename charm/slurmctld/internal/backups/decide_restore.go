package backups

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// RestoreParams is the parameters of the restore action.
type RestoreParams struct {
	Backup string `juju:"backup"`
	Force  bool   `juju:"force"`
	DryRun bool   `juju:"dry-run"`
	// NeverServed is set by an upgrade that knows that no slurmctld has served since the backup.
	NeverServed bool
	// AbortsUpgrade is set if the backup's release of Slurm is about to be installed again.
	AbortsUpgrade bool
}

// RestoreFacts adds the backup, and who else has a claim to the cluster.
type RestoreFacts struct {
	ActionFacts
	Archive fact.Of[backup.Manifest]
	// ClusterName is the option, as typed.
	ClusterName      string
	Primary          string
	PrimaryIsLeaving bool
	// PeerTerm is the term in the peer data.
	PeerTerm int
}

// Restoration is a decided restore.
type Restoration struct {
	step.Plan
	Losses Losses
	status string
}

// Restore makes every check before its first step.
func Restore(f RestoreFacts, params RestoreParams) Restoration {
	place := f.placeOfRestore()
	manifest, err := f.Archive.Get()
	if err == nil {
		err = whyNotRestore(f, manifest, place)
	}
	if err != nil {
		return Restoration{Plan: step.Refuse(err)}
	}
	losses, followUp := weigh(f, manifest, params)
	followUp.Control = f.Storage.Location().Control
	if params.DryRun {
		return Restoration{Losses: losses, status: losses.dryRunStatus()}
	}
	if objections := losses.objections(); objections != "" && !params.Force {
		return Restoration{Losses: losses, Plan: step.Refuse(fmt.Errorf("%s; to restore all the same, give force=true", objections))}
	}

	r := Restoration{Losses: losses, Plan: f.SaveLedger}
	if r.Err != nil {
		return r
	}
	if f.mustCloseQueue() {
		r.Add(f.closeQueue())
		return r
	}
	// The state is the only copy of the queue, unless it came from a backup and has not been used.
	if f.Disk.Saved.HasJobs && !f.IsUnsettled() && !isLastBackup(f, manifest) {
		undo := f.manifest()
		// The cluster carries on, so the copy is no last backup.
		undo.Stopped = time.Time{}
		r.Do(&Archive{Why: "the restore can then be undone", Manifest: undo, Force: params.Force, BeforeRestore: true})
	}
	r.Do(Begin{Path: params.Backup, Manifest: manifest, FollowUp: followUp, Queue: f.Records.Queue})
	r.Do(f.finish(step.Requested, place)...)
	r.status = "the state is restored, and slurmctld is starting"
	if !f.IsPrimary {
		r.status = "the state is restored; once this unit is the leader, run the promote action"
	}
	return r
}

// whyNotRestore returns an objection that force=true cannot override.
func whyNotRestore(f RestoreFacts, manifest backup.Manifest, place state.Place) error {
	leavesStorage := place.Directory != f.Storage.Place.Directory
	switch {
	case !f.IsPrimary && !f.PrimaryIsLeaving:
		return fmt.Errorf("%s is the primary; run the action there, or remove that unit first", f.Primary)
	case !f.IsPrimary && place.Directory != "":
		return errors.New("the state is on the shared storage; run the promote action first")
	case f.Disk.Err != nil && !leavesStorage:
		return fmt.Errorf("%w; if it is lost for good, set state-directory=%s and restore again", f.Disk.Err, paths.StateSaveLocation)
	}
	name, err := scalar.ClusterName(f.ClusterName)
	if err != nil {
		return err
	}
	if err := manifest.Fits(daemonName, f.SlurmVersion, []string{name}); err != nil {
		return fmt.Errorf("cannot restore this backup: %w", err)
	}
	return nil
}

// weigh compares the unit's state with a backup. It returns what a restore would lose, and what
// must be put right before a job may start.
func weigh(f RestoreFacts, then backup.Manifest, params RestoreParams) (Losses, FollowUp) {
	// An earlier release of Slurm could not read the present unsent records.
	goesBack := params.AbortsUpgrade && slurm.CompareReleases(then.SlurmVersion, f.SlurmVersion) != 0
	earlier := f.Records.FollowUp
	if f.IsUnsettled() && earlier.Backup.Equal(then.Created) {
		// This restore has been accepted already, and nothing has run since.
		earlier.KeepBacklog = earlier.KeepBacklog && !goesBack
		return Losses{}, earlier
	}
	now := f.presentState()
	followUp := FollowUp{Closed: true, Backup: then.Created, NextJobID: max(then.NextJobID, now.NextJobID, earlier.NextJobID)}
	if params.NeverServed || isLastBackup(f, then) {
		followUp.NothingRan = true
		followUp.Term = f.Term
		return Losses{}, followUp
	}
	followUp.Drains = now.Drains
	followUp.KeepBacklog = f.IsPrimary && !goesBack
	followUp.carrySettings(f.Facts)

	losses := Losses{Origin: whyNotOurs(f.Unit, then), Drains: hostlist.Compress(slices.Collect(maps.Keys(now.Drains)))}
	losses.Unknown, losses.SlurmIsSilent = whyUnknown(f, then, now)
	// The same id in another cluster is another job.
	sameCluster := then.Model == "" || losses.Origin == ""
	compareJobs(then.Controller, now, sameCluster, &losses, &followUp)
	for _, name := range slices.Sorted(maps.Keys(now.Reservations)) {
		if !sameCluster || now.Reservations[name] != then.Reservations[name] {
			losses.Reservations = append(losses.Reservations, name)
		}
	}
	followUp.Lost = losses.Owners
	followUp.Reservations = losses.Reservations
	if then.Unlisted && sameCluster {
		// The archive may hold any of the present jobs. Only the restored slurmctld can tell which are lost.
		followUp.LostIsUnsure = true
		followUp.WereRunning = losses.Running
		losses.Running = nil
		losses.Queued = nil
		losses.Owners = nil
	}
	return losses, followUp
}

// carrySettings takes the ledger and the accounting of the last state that has served.
func (u *FollowUp) carrySettings(f Facts) {
	if f.IsUnsettled() {
		earlier := f.Records.FollowUp
		u.Ledger = earlier.Ledger
		u.Accounting = earlier.Accounting
		u.AccountingStandby = earlier.AccountingStandby
		return
	}
	u.Accounting = f.Disk.LastGood().Accounting
	u.AccountingStandby = f.Disk.LastGood().AccountingStandby
	if json.Valid(f.Disk.Ledger.OnDisk) {
		u.Ledger = f.Disk.Ledger.OnDisk
	}
}

// isLastBackup reports that slurmctld was stopped for this backup, and that no controller has served since.
func isLastBackup(f RestoreFacts, manifest backup.Manifest) bool {
	switch {
	case manifest.Stopped.IsZero() || whyNotOurs(f.Unit, manifest) != "":
		return false
	case f.IsPrimary:
		return f.stoppedForGood() && f.Records.Last.Stopped.Equal(manifest.Stopped)
	}
	return f.Primary == manifest.Unit && f.PeerTerm <= manifest.Term
}

// whyNotOurs looks beyond the cluster's name, which most clusters leave at its default.
func whyNotOurs(unit model.Unit, manifest backup.Manifest) string {
	application, _, _ := strings.Cut(manifest.Unit, "/")
	switch {
	case manifest.Model == "":
		return "the backup does not name its model, so it may be another cluster's"
	case manifest.Model != unit.ModelUUID:
		return fmt.Sprintf("the backup is of another model, %.36q", manifest.Model)
	case application != unit.App:
		return fmt.Sprintf("the backup is of another application, %.64q", application)
	}
	return ""
}

// whyUnknown returns why the jobs cannot be compared, or "".
func whyUnknown(f RestoreFacts, then backup.Manifest, now backup.Controller) (why string, slurmIsSilent bool) {
	switch {
	case !f.IsPrimary:
		return f.Primary + " may have run on after this backup", false
	case f.IsUnsettled():
		return "the restore of another backup is unfinished", false
	case now.Unlisted:
		return "slurmctld does not answer", true
	case then.Unlisted:
		return "slurmctld did not answer when the backup was made", false
	}
	return "", false
}
