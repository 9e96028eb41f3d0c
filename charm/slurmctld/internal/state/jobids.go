package state

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// This file keeps a job id from being given out twice.
//
// slurmctld gives out an id at once, and saves its counter in job_state up to 5 seconds later. After a crash, a
// takeover or a restore, it would therefore count on from an id that is already in use. But it never starts below
// FirstJobId, so each machine appends a FirstJobId to its own slurm.conf when the saved counter cannot be trusted:
//
//   - [BeforeStart] marks the run as unsaved, and [AfterStop] clears the mark if the run ended with a save. A start
//     that finds the mark skips [JobIDMargin] ids.
//   - The controller in control reports its counter to the others. Each standby keeps its own FirstJobId more than
//     JobIDMargin above that counter, and reports that FirstJobId as reserved. See [Store.FollowJobIDs].
//   - The first controller starts JobIDMargin above every id that another controller has reported or reserved.
//   - [RaiseJobIDs] sets a floor for the next start, for ids that a restored state does not know of.

const (
	// JobIDMargin is more ids than slurmctld can give out between two saves, which are at most 5 seconds apart.
	JobIDMargin = 10_000
	// JobIDBlock is the multiple to which recorded job ids are rounded up, so that a record is not rewritten for each
	// job.
	JobIDBlock = 1000
)

// JobIDs is the part of a controller's [Report] that says which job ids it may have given out.
type JobIDs struct {
	// Next is the id that slurmctld had reached when it last saved or started.
	Next uint32 `json:"next,omitempty"`
	// Reserved is the FirstJobId with which a standby would take over.
	Reserved uint32 `json:"reserved,omitempty"`
}

// finalSaveWithin is how long slurmctld may take to exit after its last save. It may wait for slurmdbd meanwhile.
const finalSaveWithin = 30 * time.Second

// jobIDsFile lies outside the state's folder, so that a restore does not replace it with an older version.
var jobIDsFile = stored.File[jobIDs]{Path: paths.RecordDir + "/job-ids.json", Version: 1}

// jobIDs is one machine's record of the job ids that may have been given out.
type jobIDs struct {
	// Floor is the lowest id that the next run may give out.
	Floor uint32 `json:"floor"`
	// Reserved is the FirstJobId of the latest run, if that began as a standby.
	Reserved uint32 `json:"reserved,omitempty"`
	// Unsaved is set from a start of slurmctld until it is known to have saved every id.
	Unsaved bool `json:"unsaved,omitempty"`
	// Started is when slurmctld last started, or stopped with a save. It is zero if slurmctld has never run here.
	Started time.Time `json:"started,omitzero"`
}

// RaiseJobIDs keeps the next start on this machine from giving out an id below floor.
func RaiseJobIDs(h host.Host, floor uint32) error {
	record, err := jobIDsFile.Load(h)
	if err != nil {
		return err
	}
	record.Floor = max(record.Floor, floor)
	return jobIDsFile.Save(h, record)
}

// ForgetJobIDs deletes the record of job ids, on a machine that leaves the cluster.
func ForgetJobIDs(h host.Host) error {
	_, err := h.RemoveFile(jobIDsFile.Path)
	return err
}

// BeforeStart puts a FirstJobId in the machine's slurm.conf if the saved state may lack ids that were given out.
// slurmctld must not start if this fails.
func BeforeStart(h host.Host) error {
	record, recordErr := jobIDsFile.Load(h)
	place, placeErr := PlaceFile.Load(h)
	if err := errors.Join(recordErr, placeErr); err != nil {
		return err
	}
	store := Open(h, Location{Directory: place.Directory})
	var shared Shared
	if store.isShared() {
		shared = store.ReadShared(storageTimeout)
	}
	if shared.Err != nil {
		return shared.Err
	}
	files := ReadFiles(h, conffile.Dir)
	standsBy := files.Index(place.Self) > 0
	saved, err := store.nextJobIDAtStart(shared, place.Self.Unit, standsBy)
	if err != nil {
		return err
	}
	// A state that this machine has never run was saved elsewhere, perhaps by a slurmctld that then crashed.
	isForeignState := record.Started.IsZero() && saved > 0 && !standsBy
	if record.Unsaved || isForeignState {
		record.Floor = max(record.Floor, record.Reserved, saved, files.FirstJobID()) + JobIDMargin
	}
	record = jobIDs{Floor: record.Floor, Unsaved: true, Started: h.Clock.Now().UTC()}
	others := othersJobIDs(shared, place.Self.Unit)
	if standsBy {
		record.Reserved = aheadOf(max(saved, record.Floor, others.Next))
	} else if highest := max(others.Next, others.Reserved); highest > 0 {
		// Another controller may have been in control a moment ago, and given out ids that it has not saved.
		record.Floor = max(record.Floor, highest+JobIDMargin)
	}
	if err := jobIDsFile.Save(h, record); err != nil {
		return fmt.Errorf("cannot record which job ids are used: %w", err)
	}
	if err := store.reportJobIDs(shared, place.Self.Unit, JobIDs{Next: record.Floor, Reserved: record.Reserved}); err != nil {
		return err
	}
	first := max(record.Floor, record.Reserved)
	if first <= saved {
		// The saved counter is high enough, so the FirstJobId of an earlier start is removed.
		first = 0
	}
	return writeFirstJobID(h, first)
}

// nextJobIDAtStart returns the saved counter. A standby takes it from the report of the controller in control, if
// there is one, and does not open job_state. On NFS, a standby that died with that file open would keep the controller
// in control from saving.
func (s Store) nextJobIDAtStart(shared Shared, self string, standsBy bool) (uint32, error) {
	for _, report := range shared.Reports {
		isOtherInControl := report.Unit != self && report.InControl
		if standsBy && isOtherInControl && report.JobIDs.Next > 0 {
			return report.JobIDs.Next, nil
		}
	}
	return s.SavedNextJobID()
}

// reportJobIDs adds ids to the report that the gate has just written. The guard's next report would be too late, since
// slurmctld may give out ids and die before then. A controller without standbys reports nothing.
func (s Store) reportJobIDs(shared Shared, self string, ids JobIDs) error {
	for _, report := range shared.Reports {
		if report.Unit == self && len(shared.Published.Files.Entries()) > 1 {
			report.JobIDs = ids
			return s.WriteReport(report, storageTimeout)
		}
	}
	return nil
}

// Exit is how a run of slurmctld has ended.
type Exit int

// The ways in which slurmctld ends. Stopped is a clean exit, and Crashed is any end that is not listed.
const (
	Crashed Exit = iota
	Stopped
	// Terminated means that SIGTERM killed slurmctld before it saved, as happens in early releases of Slurm 23.11.
	Terminated
	// Fatal is Slurm's own exit over an error, such as a file that it refuses.
	Fatal
)

// AfterStop runs after each end of slurmctld. It clears the mark that [BeforeStart] has set, if every id that the run
// gave out is known to be saved.
func AfterStop(h host.Host, exit Exit) error {
	record, recordErr := jobIDsFile.Load(h)
	place, placeErr := PlaceFile.Load(h)
	if err := errors.Join(recordErr, placeErr); err != nil {
		return err
	}
	now := h.Clock.Now()
	guard, _ := GuardFile.Load(h)
	wasAskedToStop := exit == Stopped || exit == Terminated
	wasOnlyStandby := record.Reserved > 0 && !guard.HasBeenInControl()
	if wasAskedToStop && wasOnlyStandby {
		// A standby gives out no ids.
		record.Unsaved = false
		return jobIDsFile.Save(h, record)
	}
	store := Open(h, Location{Directory: place.Directory})
	saved, err := store.SavedNextJobID()
	if err != nil {
		return err
	}
	savedAt, _ := store.SavedAt()
	// On a full disk a recent save proves nothing: it may be a periodic save, and the final one may have failed.
	space, err := store.ReadDiskSpace()
	hadSpace := err == nil && !space.Full()
	savedAtExit := exit == Stopped && now.Sub(savedAt) < finalSaveWithin && hadSpace
	refusedToStart := exit == Fatal && now.Sub(record.Started) < time.Minute && !savedAt.After(record.Started)
	switch {
	case savedAtExit:
		// The saved counter replaces the floor even if it is lower, which happens only when Slurm wraps round at
		// MaxJobId.
		record = jobIDs{Floor: saved, Started: now.UTC()}
	case refusedToStart:
		// The run gave out no ids. systemd keeps retrying, and each try would otherwise skip another JobIDMargin.
		record.Unsaved = false
	default:
		record.Floor = max(record.Floor, saved)
		record.Unsaved = record.Unsaved || record.Started.IsZero()
	}
	return jobIDsFile.Save(h, record)
}

// FollowJobIDs returns the job ids for the guard's report. On a standby it also keeps the FirstJobId in slurm.conf
// ahead of the controller in control. That needs no restart, since slurmctld reads slurm.conf again as it takes over.
func (s Store) FollowJobIDs(shared Shared, self string, inControl bool) (JobIDs, error) {
	record, err := jobIDsFile.Load(s.host)
	if err != nil {
		return JobIDs{}, err
	}
	if inControl {
		// If the read fails, the standbys keep their present FirstJobId until the next report.
		saved, _ := s.savedNextJobID(sizeTimeout)
		return JobIDs{Next: max(saved, record.Floor, record.Reserved)}, nil
	}
	if record.Reserved == 0 && !record.Started.IsZero() {
		// slurmctld started as the first controller, or has stopped with a save. It is no standby, so it reserves
		// nothing.
		return JobIDs{Next: record.Floor}, nil
	}
	reached := max(record.Floor, othersJobIDs(shared, self).Next)
	record.Reserved = max(record.Reserved, aheadOf(reached))
	// slurm.conf is written even if the record cannot be, since a takeover depends on slurm.conf alone.
	recordErr := jobIDsFile.Save(s.host, record)
	confErr := writeFirstJobID(s.host, record.Reserved)
	return JobIDs{Next: record.Floor, Reserved: record.Reserved}, errors.Join(recordErr, confErr)
}

// othersJobIDs returns the highest Next and the highest Reserved in the other controllers' reports.
func othersJobIDs(shared Shared, self string) (highest JobIDs) {
	for _, report := range shared.Reports {
		if report.Unit != self {
			highest.Next = max(highest.Next, report.JobIDs.Next)
			highest.Reserved = max(highest.Reserved, report.JobIDs.Reserved)
		}
	}
	return highest
}

// aheadOf returns a FirstJobId that is safe for a standby while the counter of the controller in control is at id.
func aheadOf(id uint32) uint32 {
	return (id/JobIDBlock+1)*JobIDBlock + JobIDMargin
}

// writeFirstJobID replaces the FirstJobId at the end of this machine's slurm.conf. An id of 0 removes it.
func writeFirstJobID(h host.Host, id uint32) error {
	current, err := h.ReadFile(paths.SlurmConf)
	if err != nil {
		return err
	}
	files := conffile.Files{conffile.SlurmConf: conffile.WithoutTrailer(string(current))}
	_, err = h.WriteFile(host.File{Path: paths.SlurmConf, Data: []byte(files.WithFirstJobID(id))})
	return err
}
