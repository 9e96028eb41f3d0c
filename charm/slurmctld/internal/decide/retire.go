package decide

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// retire decides the pass of a unit that is being removed. The unit keeps its machine until another has the
// state or the queue is empty, and then until the machine's own jobs and sessions have ended.
func retire(w *pass.World, d *pass.Decision) {
	record := w.Retirement.Record
	if record.Instance == "" {
		record = pass.RetirementRecord{Instance: w.Unit.Instance(), Began: w.Now.UTC()}
		d.Steps = append(d.Steps, pass.SaveRetirement{Why: "only what an operator does from now on ends the wait", Record: record, Begin: true})
	}
	if w.Retirement.StillServes {
		record.Cleared = false
		d.Steps = append(d.Steps, pass.SaveRetirement{Why: "slurmctld may have taken jobs since its queue was empty", Record: record})
	}
	if !record.Cleared {
		record.Servers = servers(w)
		if !record.Alone && isRemovedAlone(w, record) {
			record.Alone = true
			d.Steps = append(d.Steps, pass.SaveRetirement{Why: "queued jobs are waited for, even once the nodes have gone", Record: record})
		}
		if !w.Retirement.Released {
			record = keepDaemon(w, d, record)
			awaitSafeState(w, d, record)
		}
		if d.Hold != "" {
			d.Steps = append(d.Steps, pass.InstallProgram{Why: "no action reaches a unit that waits, so its last backup needs a command"})
			return
		}
		record.Cleared = true
		record.Last = w.IsPrimary() && w.Model.GoalErr == nil && len(stayingControllers(w)) == 0
		record.HeirWaits = w.IsPrimary() && !w.Failover.Joined()
		if !w.Failover.Joined() {
			record.Primary = w.Primary()
		}
		record.QueueWasEmpty = record.Last && w.Slurm.Known && !w.Retirement.Released
		d.Steps = append(d.Steps, pass.SaveRetirement{Why: "the later hooks of the removal cannot ask slurmctld", Record: record})
		if record.QueueWasEmpty {
			d.Hold = "stopping slurmctld"
			d.Steps = append(d.Steps, signSessions(w, record), pass.StopIdle{Why: "its queue is empty", OnlyAlive: dropsQueued(w, record)})
			return
		}
	}
	place := pass.Place{Self: w.Failover.Place.Self, Retired: true}
	d.Steps = append(d.Steps, signSessions(w, record), pass.StopDaemon{Why: "this unit is being removed", Place: place, Save: w.Slurm.Known})
	d.Publish = append(d.Publish, pass.HoldMachine{Why: "Juju takes the machine with its last unit", Record: record, PackageSource: w.Unit.Options.PackageSource})
	d.Problems = []juju.Status{juju.Maintenance("slurmctld is stopped")}
}

// startAfter is far longer than a last backup takes from stopping slurmctld to recording why.
const startAfter = 30 * time.Second

// keepDaemon starts a slurmctld that was left stopped, as by a backup that failed. No other pass follows to do that.
// With shared storage, [handOver] sees to it.
func keepDaemon(w *pass.World, d *pass.Decision, record pass.RetirementRecord) pass.RetirementRecord {
	r := &w.Retirement
	isOurs := r.RunsDaemon && !w.Failover.Joined() && !w.Failover.Place.Retired
	isDown := isOurs && !w.Slurm.Known && !w.Slurm.Running && !w.Slurm.Masked && !r.BackedUp && !r.Halfway
	switch {
	case isDown && record.DownSince.IsZero():
		record.DownSince = w.Now.UTC()
	case isDown && w.Now.Sub(record.DownSince).Abs() >= startAfter:
		record.DownSince = w.Now.UTC()
		d.Steps = append(d.Steps, pass.StartDaemon{Why: "the jobs that this unit waits for need slurmctld"})
	case !isDown && !record.DownSince.IsZero():
		record.DownSince = time.Time{}
	default:
		return record
	}
	d.Steps = append(d.Steps, pass.SaveRetirement{Why: "a slurmctld that stays down is started", Record: record})
	return record
}

func signSessions(w *pass.World, record pass.RetirementRecord) pass.Step {
	return pass.SignSessions{Why: "slurmctld is about to stop", Record: record, PackageSource: w.Unit.Options.PackageSource}
}

// awaitSafeState sets the hold, unless the unit can go without taking a job or the only copy of the state with it.
func awaitSafeState(w *pass.World, d *pass.Decision, record pass.RetirementRecord) {
	f := &w.Failover
	r := &w.Retirement
	staying := stayingControllers(w)
	switch {
	case f.Restoring && f.Shared.Err == nil && w.IsPrimary() && !restoreIsOvertaken(w):
		d.Steps = append(d.Steps, pass.FinishRestore{Why: "only this machine has a whole state until the backup is unpacked", Place: f.Place})
		d.Hold = waitingFor(w, "its state", "a restore has yet to unpack it")
	case !r.RunsDaemon && !r.Restored:
		// The unit has no state.
	case f.Place.Retired && f.Joined(), r.Heir != "":
		// slurmctld has stopped, and its state outlives the machine.
	case r.BackupMissing && !w.Slurm.Running:
		d.Hold = waitingFor(w, "its state", "its last backup was cut short or has been moved; `sudo /usr/local/libexec/muster-controller backup` makes another")
	case f.Place.Retired || r.Restored || r.BackedUp && !w.Slurm.Running:
		d.Hold = waitingFor(w, "its state", "slurmctld is stopped, and no other unit has this state; copy its backup away first")
	case f.Shared.Err != nil && (f.InControl || len(staying) == 0):
		d.Hold = waitingFor(w, "its storage", f.Shared.Err.Error())
	case w.Backups.Closure.Partitions != nil && w.Slurm.Known:
		d.Steps = append(d.Steps, pass.ReopenQueue{Why: "the next controller would keep them closed", Partitions: closedPartitions(w)})
		d.Hold = "opening the partitions that an action has left closed"
	case f.Shared.Err == nil && f.Joined() && !w.IsPrimary() && w.Slurm.Running && f.Shared.Published.Files.Index(f.Place.Self) == 0:
		// The first controller takes control as it starts, and the guard records that only a moment later.
		d.Hold = "taking control, which has been handed to this unit"
	case f.Shared.Err != nil, f.Joined() && !w.IsPrimary() && !primaryIsGone(w):
		// Another unit is in control.
	case f.Joined() && !w.IsPrimary() && f.Shared.Published.Files.Index(f.Place.Self) < 0:
		// The primary has gone, and this unit was no longer among those that could take over.
	case len(staying) > 0 && len(record.Closed) > 0 && w.Slurm.Known:
		reopenPartitions(d, record)
		d.Hold = "opening the partitions again for " + staying[0]
	case f.Joined() && w.IsPrimary() && handOver(w, d, record):
	case !w.Slurm.Known && !w.Disk.HasJobState:
		// slurmctld has never run.
	case w.Model.GoalErr != nil:
		d.Hold = waitingFor(w, "Juju", "it does not say whether another unit stays")
	case len(staying) > 0:
		d.Hold = waitingFor(w, staying[0], howToPassState(w))
	default:
		awaitQueue(w, d, record)
	}
}

// stayingControllers lists the other units, the oldest first.
func stayingControllers(w *pass.World) []string {
	units := slices.SortedFunc(maps.Keys(w.Model.Goal.Units), hostlist.Compare)
	return slices.DeleteFunc(units, func(unit string) bool { return !stays(w, unit) })
}

func howToPassState(w *pass.World) string {
	if w.Failover.Joined() {
		own := w.Retirement.StateVersion
		for _, report := range w.Failover.Shared.Reports {
			if stays(w, report.Unit) && compareRelease(report.SlurmVersion, own) != 0 {
				return fmt.Sprintf("it has Slurm %s, and the state is of %s; add a unit with that release", report.SlurmVersion, own)
			}
		}
		for _, report := range w.Failover.Shared.Reports {
			if stays(w, report.Unit) && report.Problem == pass.StoppedForUpgrade {
				return howToEndUpgrade(report.Unit)
			}
		}
		return "it is not ready to take over; see its status"
	}
	lack := "it lacks the state"
	if w.Slurm.Known {
		lack += ", with " + words.Count(len(pass.AwaitedJobs(w.Slurm.Jobs, false)), "job")
	}
	if restoreIsUnsettled(w) {
		return lack + "; " + howToKeepQueue(w)
	}
	return fmt.Sprintf("%s; first run `sudo %s backup` here, and restore that backup there", lack, pass.Program)
}

// howToEndUpgrade names the action, since the plugin's upgrade refuses to run while a controller is being removed.
func howToEndUpgrade(standby string) string {
	return fmt.Sprintf("%s; `juju run %s upgrade-slurm step=finish` lets it take over", pass.StoppedForUpgrade, standby)
}

// servers lists every controller that the unit knows of, for the sessions on its machine.
func servers(w *pass.World) []string {
	known := w.Peers.PrimaryData
	known.Backups = slices.Clone(known.Backups)
	for _, report := range w.Failover.Shared.Reports {
		known.Backups = append(known.Backups, report.Host)
	}
	addresses, _ := confServers(known)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address[0] == ':' })
}

// waitingFor puts the detail last, so that the command is within the part that juju status shows.
func waitingFor(w *pass.World, what, detail string) string {
	return fmt.Sprintf("waiting for %s; to drop the queue: `juju exec --machine %s -- sudo touch %s`; %s", what, w.Unit.MachineID, pass.DropQueuePath, detail)
}
