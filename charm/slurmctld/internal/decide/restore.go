package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const daemonName = "slurmctld"

func createBackup(w *pass.World, d *pass.Decision, intent pass.CreateBackup) error {
	switch {
	case w.Disk.Err != nil:
		return w.Disk.Err
	// slurmctld saves as it stops, and on storage that is full it would lose what it has.
	case w.Failover.Problem != "":
		return errors.New(w.Failover.Problem)
	case !w.Disk.HasJobState && !w.Slurm.Known || w.Failover.Restoring:
		return errors.New("there is no state to back up yet; see the unit's status")
	case intent.Stop && len(w.Disk.Conf.Files.Entries()) > 1:
		return errors.New("stop: a backup controller would take over, and the cluster would carry on; remove it first")
	}
	// Slurm does not save a partition's state, so the ledger must have the latest before slurmctld stops.
	if c, err := planKnownCluster(w); err == nil {
		if _, err := saveLedger(w, d, c.plan.Ledger, "the backup holds the ledger"); err != nil {
			return err
		}
	}
	d.Steps = append(d.Steps, pass.Archive{Why: "an operator has asked for it", Manifest: Manifest(w)})
	if place := w.Failover.Place; intent.Stop {
		place.Retired = true
		d.Steps = append(d.Steps, pass.TakePlace{Why: "nothing may change after the last backup", Place: place})
	}
	return nil
}

// Manifest describes a backup of the state as the world shows it.
func Manifest(w *pass.World) backup.Manifest {
	name := cmp.Or(w.Disk.SavedClusterName, w.Disk.LastGood().ClusterName)
	return backup.Manifest{Daemon: daemonName, Clusters: []string{name}, SlurmVersion: w.Packages.Version, Jobs: unfinishedJobs(w)}
}

func unfinishedJobs(w *pass.World) map[string]slurm.JobState {
	jobs := map[string]slurm.JobState{}
	for i := range w.Slurm.Jobs {
		if job := &w.Slurm.Jobs[i]; job.State.Stage() != slurm.StageFinished {
			jobs[job.ID] = job.State
		}
	}
	return jobs
}

// followRestore decides the pass of a unit whose restore is unfinished, and reports whether it has.
func followRestore(w *pass.World, d *pass.Decision) bool {
	if !w.Failover.Restoring {
		return false
	}
	d.Steps = append(d.Steps, pass.FinishRestore{Why: "a restore was cut short", Place: placeOfRestore(w)})
	d.Again = true
	d.Err = juju.Waiting("a restore has yet to finish")
	return true
}

// whyRestoring returns an error while a restore is unfinished.
func whyRestoring(w *pass.World) error {
	if w.Failover.Restoring {
		return errors.New("a restore has yet to finish; see the unit's status")
	}
	return nil
}

// restore makes every check before its first step.
func restore(w *pass.World, d *pass.Decision, intent pass.Restore) error {
	if w.Archive.Err != nil {
		return w.Archive.Err
	}
	manifest, place := w.Archive.Value, placeOfRestore(w)
	abandons := place.Directory != w.Failover.Place.Directory
	switch {
	case !w.IsPrimary() && !primaryIsGone(w):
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
	if err := manifest.Fits(daemonName, w.Packages.Version, []string{name}); err != nil {
		return fmt.Errorf("cannot restore this backup: %w", err)
	}
	d.Losses = losses(w, manifest)
	d.Losses.Unknown = !w.Slurm.Known && !w.Failover.Place.Retired
	switch lost := d.Losses; {
	case intent.DryRun:
		d.Answer = "the backup can be restored; nothing was changed"
		return nil
	case intent.Force:
	// On a unit that has no state, there is nothing else that could be done.
	case lost.Unknown && (w.Disk.HasJobState || abandons):
		return errors.New("slurmctld does not answer, so it cannot say which jobs this would lose; to restore all the same, give force=true")
	case len(lost.Running)+len(lost.Queued)+len(lost.Repeated) > 0:
		return fmt.Errorf("this would %s; to restore all the same, give force=true", lost.Words(pass.MaxNames))
	}
	if w.Disk.HasJobState && !w.Failover.Restoring && !w.Failover.Place.Retired {
		d.Steps = append(d.Steps, pass.Archive{Why: "the restore can then be undone", Manifest: Manifest(w)})
	}
	d.Steps = append(d.Steps,
		pass.BeginRestore{Why: "an operator has asked for it", Path: intent.Backup, Manifest: manifest},
		pass.FinishRestore{Why: "an operator has asked for it", Place: place})
	if d.Answer = "the state is restored, and slurmctld is starting"; !w.IsPrimary() {
		d.Answer = "the state is restored; once this unit is the leader, run the promote action"
	}
	return nil
}

// placeOfRestore is where the state lies. If that is on storage that has failed, and the model asks for the
// unit's own disk, it is there.
func placeOfRestore(w *pass.World) pass.Place {
	f := &w.Failover
	place := f.Place
	if f.Joined() && f.Shared.Err != nil && f.Wanted == "" {
		place = pass.Place{Term: nextTerm(w), Self: place.Self}
	}
	place.Retired = false
	return place
}

// losses compares the jobs that Slurm has with those that the backup has.
func losses(w *pass.World, manifest backup.Manifest) (lost pass.Losses) {
	if !w.Slurm.Known {
		return lost
	}
	now := unfinishedJobs(w)
	for _, id := range slices.SortedFunc(maps.Keys(now), hostlist.Compare) {
		then, known := manifest.Jobs[id]
		switch {
		case now[id].Alive() && (!known || !then.Alive()):
			lost.Running = append(lost.Running, id)
		case !known:
			lost.Queued = append(lost.Queued, id)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(manifest.Jobs), hostlist.Compare) {
		if _, remains := now[id]; !remains {
			lost.Repeated = append(lost.Repeated, id)
		}
	}
	return lost
}
