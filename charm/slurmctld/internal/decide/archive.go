package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const daemonName = "slurmctld"

func createBackup(w *pass.World, d *pass.Decision, intent pass.CreateBackup) error {
	switch {
	case w.Disk.Err != nil:
		return w.Disk.Err
	// slurmctld saves as it stops, and on storage that is full it would lose what it has.
	case w.Failover.Problem != "":
		return errors.New(w.Failover.Problem)
	case restoreIsUnsettled(w):
		return errRestoring
	case !w.Disk.HasJobState && !w.Slurm.Known:
		return errors.New("there is no state to back up yet; see the unit's status")
	case intent.Stop && len(w.Disk.Conf.Files.Entries()) > 1:
		return errors.New("stop: a standby would take over, and the cluster would carry on; remove it first")
	}
	if err := saveLatestLedger(w, d); err != nil {
		return err
	}
	const why = "an operator has asked for it"
	if !intent.Stop {
		d.Steps = append(d.Steps, pass.Archive{Why: why, Manifest: manifestOf(w)})
		return nil
	}
	manifest, err := LastManifest(w)
	if err == nil && !closeQueueFirst(w, d) {
		d.Steps = append(d.Steps, pass.Archive{Why: why, Manifest: manifest}, stayStopped(w))
	}
	return err
}

// LastManifest describes a backup after which slurmctld stays stopped.
func LastManifest(w *pass.World) (backup.Manifest, error) {
	switch {
	case restoreIsUnsettled(w):
		return backup.Manifest{}, errRestoring
	// If that node leaves, this unit holds its machine for those jobs, and no other can be promoted until it has gone.
	case w.Backups.MachineHasJobs && !w.Failover.Joined():
		return backup.Manifest{}, errors.New("a node still has jobs on this machine, and they need this controller to end; drain it, and wait for them")
	}
	manifest := manifestOf(w)
	manifest.Stopped = cmp.Or(manifest.Stopped, w.Now.UTC())
	return manifest, nil
}

// saveLatestLedger comes before a stop, since only the ledger keeps a state that an operator has given a partition.
func saveLatestLedger(w *pass.World, d *pass.Decision) error {
	if c, err := planKnownCluster(w); err == nil {
		_, err = saveLedger(w, d, c.plan.Ledger, "the backup holds the ledger")
		return err
	}
	return nil
}

// closeQueueFirst reports whether the action must close the partitions, and then be decided again on a
// list of jobs that can no longer grow.
func closeQueueFirst(w *pass.World, d *pass.Decision) bool {
	if !w.Slurm.Known || w.Earlier.Passes > 0 {
		return false
	}
	closure := pass.Closure{Partitions: map[string]slurm.PartitionState{}, LogFile: w.Disk.LastGood().LogFile()}
	for _, partition := range w.Slurm.Partitions {
		// An action that was killed may have closed the partition already.
		closure.Partitions[partition.Name] = cmp.Or(w.Backups.Closure.Partitions[partition.Name], partition.State)
	}
	d.Steps = append(d.Steps, pass.CloseQueue{Why: "no job may come or start once the jobs have been listed", Closure: closure})
	d.Again = true
	return true
}

func stayStopped(w *pass.World) pass.Step {
	place := w.Failover.Place
	place.Retired = true
	return pass.TakePlace{Why: "nothing may change after the last backup", Place: place}
}

// stoppedForGood reports that slurmctld has not run since the unit's last backup.
func stoppedForGood(w *pass.World) bool {
	return !w.Backups.Last.Stopped.IsZero() && !w.Slurm.Running && !w.Slurm.Known
}

// manifestOf describes a backup of the state as the world shows it.
func manifestOf(w *pass.World) backup.Manifest {
	name := cmp.Or(w.Disk.SavedClusterName, w.Disk.LastGood().ClusterName)
	return backup.Manifest{Daemon: daemonName, Clusters: []string{name}, SlurmVersion: w.Packages.Version, Controller: presentState(w)}
}

// presentState describes the unit's state, from what slurmctld says or else from the last that it said.
func presentState(w *pass.World) backup.Controller {
	if stoppedForGood(w) {
		return w.Backups.Last.Controller
	}
	state := backup.Controller{Model: w.Backups.Model, Unit: w.Unit.Name, Term: termOf(w), NextJobID: w.Slurm.NextJobID, Drains: presentDrains(w)}
	// Until a restore is settled, slurmctld shows the jobs of its backup, and not what has become of them.
	if !w.Slurm.Known || w.Backups.Reservations.Err != nil || restoreIsUnsettled(w) {
		state.Unlisted = true
		return state
	}
	state.Jobs = map[string]slurm.JobState{}
	state.Details = map[string]backup.Job{}
	for i := range w.Slurm.Jobs {
		if job := &w.Slurm.Jobs[i]; job.State.Stage() != slurm.StageFinished {
			state.Jobs[job.ID] = job.State
			state.Details[job.ID] = detailsOf(job)
		}
	}
	state.Reservations = map[string]string{}
	for _, reservation := range w.Backups.Reservations.Value {
		if reservation.AllNodes {
			reservation.Nodes = "ALL"
		}
		state.Reservations[reservation.Name] = fmt.Sprintf("%s until %s", reservation.Nodes, reservation.EndTime.UTC().Format(time.RFC3339))
	}
	return state
}

func detailsOf(job *slurm.Job) backup.Job {
	details := backup.Job{User: job.User, Restarts: job.Restarts, Hold: holdOf(job)}
	// A job that is completing loses its nodes one by one.
	if job.State.Alive() && job.State != slurm.Completing {
		details.Nodes = job.Nodes
	}
	return details
}

// holdOf returns whose hold keeps a job from starting, as in [backup.Job]. Slurm's own holds are for an administrator to release.
func holdOf(job *slurm.Job) string {
	switch {
	case job.Priority != 0 || job.Reason == slurm.ReasonBadConstraints:
		return ""
	case job.Reason == slurm.ReasonHeldByUser:
		return slurm.ReasonHeldByUser
	case job.Reason == slurm.ReasonHeldByAdmin || job.State.Stage() == slurm.StageQueued:
		return slurm.ReasonHeldByAdmin
	}
	return ""
}

// presentDrains leaves out the nodes that Slurm has taken out for a passing fault, which it finds again by itself.
func presentDrains(w *pass.World) map[string]string {
	drains := map[string]string{}
	if restoreIsUnsettled(w) {
		maps.Copy(drains, w.Backups.Aftermath.Drains)
		return drains
	}
	if w.Slurm.Known {
		plan := membership.Plan(membership.Desired{}, w.Slurm.Observed, w.Disk.Ledger.Ledger, w.Now)
		for _, node := range plan.Nodes {
			if node.OutBy != "" && node.OutBy != membership.BySlurm {
				drains[node.Name] = node.Seen.Reason
			}
		}
		maps.Copy(drains, plan.Ledger.KeptDrains())
		return drains
	}
	drains = drainsInJuju(w)
	if !w.IsPrimary() {
		return drains
	}
	// An earlier restore has set the history back, and no pass may have reached Slurm since.
	for name, outage := range w.Disk.History.Seen.Out {
		if outage.By == membership.ByOperator || outage.By == membership.ByMuster && drains[name] == "" {
			drains[name] = outage.Reason
		}
	}
	maps.Copy(drains, w.Disk.Ledger.KeptDrains())
	return drains
}
