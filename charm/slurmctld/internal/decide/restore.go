package decide

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
)

// restore makes every check before its first step.
func restore(w *pass.World, d *pass.Decision, intent pass.Restore) error {
	place := placeOfRestore(w)
	if err := whyNotRestore(w, place); err != nil {
		return err
	}
	manifest := w.Archive.Value
	losses, aftermath := weighRestore(w, intent)
	aftermath.Control = w.Store().Control
	d.Losses = losses
	if intent.DryRun {
		d.Answer = "the backup can be restored; nothing was changed"
		return nil
	}
	if objection := whyForce(losses); objection != "" && !intent.Force {
		return fmt.Errorf("%s; to restore all the same, give force=true", objection)
	}
	if err := saveLatestLedger(w, d); err != nil {
		return err
	}
	if closeQueueFirst(w, d) {
		return nil
	}
	// The state is the only copy of the queue, unless it is that of a backup and has not been used.
	if w.Disk.HasJobState && !restoreIsUnsettled(w) && !isLastBackup(w, manifest) {
		undo := manifestOf(w)
		// The cluster carries on, so the copy is no last backup.
		undo.Stopped = time.Time{}
		d.Steps = append(d.Steps, pass.Archive{Why: "the restore can then be undone", Manifest: undo, Force: intent.Force, BeforeRestore: true})
	}
	const why = "an operator has asked for it"
	d.Steps = append(d.Steps,
		pass.BeginRestore{Why: why, Path: intent.Backup, Manifest: manifest, Aftermath: aftermath, Closure: w.Backups.Closure},
		pass.FinishRestore{Why: why, Place: place})
	d.Answer = "the state is restored, and slurmctld is starting"
	if !w.IsPrimary() {
		d.Answer = "the state is restored; once this unit is the leader, run the promote action"
	}
	return nil
}

// whyNotRestore returns what not even force overcomes.
func whyNotRestore(w *pass.World, place pass.Place) error {
	abandons := place.Directory != w.Failover.Place.Directory
	switch {
	case w.Archive.Err != nil:
		return w.Archive.Err
	case !w.IsPrimary() && !primaryIsLeaving(w):
		return fmt.Errorf("%s is the primary; run the action there, or remove that unit first", w.Primary())
	case !w.IsPrimary() && place.Directory != "":
		return errors.New("the state is on the shared storage; run the promote action first")
	case w.Disk.Err != nil && !abandons:
		return fmt.Errorf("%w; if it is lost for good, set state-directory=%s and restore again", w.Disk.Err, settings.StateSaveLocation)
	}
	name, err := settings.ClusterName(w.Unit.Options.ClusterName)
	if err != nil {
		return err
	}
	if err := w.Archive.Value.Fits(daemonName, w.Packages.Version, []string{name}); err != nil {
		return fmt.Errorf("cannot restore this backup: %w", err)
	}
	return nil
}

// whyForce returns what an operator must accept, or "".
func whyForce(losses pass.Losses) string {
	var objections []string
	if losses.Origin != "" {
		objections = append(objections, losses.Origin)
	}
	if losses.Unknown != "" {
		objections = append(objections, losses.Unknown+", so the jobs that this would lose cannot be named")
	}
	if losses.Unknown == noAnswer {
		objections = append(objections, "a drain that was set since it last answered would be lost too")
	}
	if lost := losses.Words(pass.MaxNames); lost != "" {
		objections = append(objections, "this would "+lost)
	}
	return strings.Join(objections, "; ")
}

// placeOfRestore is where the state lies. If that is on storage that has failed, and the model asks for the
// unit's own disk, it is there.
func placeOfRestore(w *pass.World) pass.Place {
	f := &w.Failover
	place := f.Place
	if f.Joined() && f.Shared.Err != nil && f.Wanted == "" {
		place = pass.Place{Term: nextTerm(w), Self: place.Self}
	}
	// The new term tells every later unit that the cluster has carried on since its last backup.
	if !f.Joined() && (place.Retired || stoppedForGood(w)) {
		place.Term = nextTerm(w)
	}
	place.Retired = false
	return place
}
