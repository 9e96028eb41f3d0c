package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	// JobIDMargin is more ids than slurmctld can give out between two saves, which are at most 5 seconds apart.
	JobIDMargin = 10_000
	// JobIDBlock is the step in which job ids are recorded, so that few jobs cost a write.
	JobIDBlock = 1000
)

// JobIDs is what a controller tells the others of the ids that it may give out.
type JobIDs struct {
	// Next is the id that slurmctld had reached when it last saved or started.
	Next uint32 `json:"next,omitempty"`
	// Reserved is the FirstJobId with which a standby would take over.
	Reserved uint32 `json:"reserved,omitempty"`
}

// finalSaveWithin is how long slurmctld may take to exit after its last save. It may wait for slurmdbd meanwhile.
const finalSaveWithin = 30 * time.Second

// jobIDsFile lies outside the state's folder, so that a restore does not take it back.
var jobIDsFile = stored.File[jobIDs]{Path: paths.RecordDir + "/job-ids.json", Version: 1}

// jobIDs is what a machine knows of the ids that have been given out.
type jobIDs struct {
	// Floor is an id below which none may be given out.
	Floor uint32 `json:"floor"`
	// Reserved is the FirstJobId of the latest run, if that began as a standby.
	Reserved uint32 `json:"reserved,omitempty"`
	// Unsaved is set from a start of slurmctld until it is known to have saved every id.
	Unsaved bool      `json:"unsaved,omitempty"`
	Started time.Time `json:"started,omitzero"`
}

// jobStateHeader is how every release of Slurm begins job_state, in network byte order.
type jobStateHeader struct {
	NameLength uint32
	Name       [len("PROTOCOL_VERSION\x00")]byte
	Version    uint16
	Time       int64
	NextJobID  uint32
}

// SavedNextJobID returns the id at which slurmctld would go on from its state, or 0 if there is none.
func (s Store) SavedNextJobID() (uint32, error) { return s.savedNextJobID(storageTimeout) }

func (s Store) savedNextJobID(timeout time.Duration) (uint32, error) {
	return read(s, timeout, func() (uint32, error) {
		file, err := s.host.FS.Open(s.Dir() + "/job_state")
		if errors.Is(err, fs.ErrNotExist) {
			file, err = s.host.FS.Open(s.Dir() + "/job_state.old")
		}
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		defer file.Close()
		var header jobStateHeader
		err = binary.Read(file, binary.BigEndian, &header)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && int(header.NameLength) != len(header.Name) {
			// slurmctld says itself what is wrong with such a file.
			return 0, nil
		}
		return header.NextJobID, err
	})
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

// ForgetJobIDs is for a machine that leaves the cluster.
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
	// Nothing is known of how a state ended that has come from elsewhere.
	if record.Unsaved || record.Started.IsZero() && saved > 0 && !standsBy {
		record.Floor = max(record.Floor, record.Reserved, saved, files.FirstJobID()) + JobIDMargin
	}
	record = jobIDs{Floor: record.Floor, Unsaved: true, Started: h.Clock.Now().UTC()}
	others := othersJobIDs(shared, place.Self.Unit)
	if standsBy {
		record.Reserved = aheadOf(max(saved, record.Floor, others.Next))
	} else if highest := max(others.Next, others.Reserved); highest > 0 {
		// Another controller may have been in control a moment ago.
		record.Floor = max(record.Floor, highest+JobIDMargin)
	}
	if err := jobIDsFile.Save(h, record); err != nil {
		return fmt.Errorf("cannot record which job ids are used: %w", err)
	}
	if err := store.tellJobIDs(shared, place.Self.Unit, JobIDs{Next: record.Floor, Reserved: record.Reserved}); err != nil {
		return err
	}
	if first := max(record.Floor, record.Reserved); first > saved {
		return writeFirstJobID(h, first)
	}
	return writeFirstJobID(h, 0)
}

// nextJobIDAtStart takes the word of a controller that is in control. On NFS, a standby that had opened
// job_state and then died would keep that controller from saving.
func (s Store) nextJobIDAtStart(shared Shared, self string, standsBy bool) (uint32, error) {
	for _, report := range shared.Reports {
		if standsBy && report.Unit != self && report.InControl && report.JobIDs.Next > 0 {
			return report.JobIDs.Next, nil
		}
	}
	return s.SavedNextJobID()
}

// tellJobIDs puts them in the report that the gate has just written, since the guard's next one could come too late.
func (s Store) tellJobIDs(shared Shared, self string, ids JobIDs) error {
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

// The ways. Crashed stands for every end but the others.
const (
	Crashed Exit = iota
	Stopped
	// Terminated is an end by SIGTERM itself, with no save, as early releases of Slurm 23.11 can have.
	Terminated
	// Fatal is Slurm's own exit over an error, such as a file that it refuses.
	Fatal
)

// AfterStop records that the run has saved every id that it gave out, if it has.
func AfterStop(h host.Host, exit Exit) error {
	record, recordErr := jobIDsFile.Load(h)
	place, placeErr := PlaceFile.Load(h)
	if err := errors.Join(recordErr, placeErr); err != nil {
		return err
	}
	now := h.Clock.Now()
	if guard, _ := GuardFile.Load(h); (exit == Stopped || exit == Terminated) && record.Reserved > 0 && guard.Held == (Control{}) {
		// It has only stood by.
		record.Unsaved = false
		return jobIDsFile.Save(h, record)
	}
	store := Open(h, Location{Directory: place.Directory})
	saved, err := store.SavedNextJobID()
	if err != nil {
		return err
	}
	savedAt, _ := store.SavedAt()
	// On a full disk that recent save can be an earlier one than the last, which has failed.
	space, err := store.ReadDiskSpace()
	hadSpace := err == nil && !space.Full()
	switch {
	case exit == Stopped && now.Sub(savedAt) < finalSaveWithin && hadSpace:
		// The saved id is lower than the floor only if Slurm has wrapped round at MaxJobId.
		record = jobIDs{Floor: saved, Started: now.UTC()}
	case exit == Fatal && now.Sub(record.Started) < time.Minute && !savedAt.After(record.Started):
		// It has refused to start, and systemd's tries must not use the ids up.
		record.Unsaved = false
	default:
		record.Floor = max(record.Floor, saved)
		record.Unsaved = record.Unsaved || record.Started.IsZero()
	}
	return jobIDsFile.Save(h, record)
}

// FollowJobIDs returns what the guard reports. On a standby it keeps FirstJobId ahead of the controller in
// control, since slurmctld reads slurm.conf again as it takes over.
func (s Store) FollowJobIDs(shared Shared, self string, inControl bool) (JobIDs, error) {
	record, err := jobIDsFile.Load(s.host)
	if err != nil {
		return JobIDs{}, err
	}
	if inControl {
		// If this fails, the standbys keep the FirstJobId that they have.
		saved, _ := s.savedNextJobID(sizeTimeout)
		return JobIDs{Next: max(saved, record.Floor, record.Reserved)}, nil
	}
	if record.Reserved == 0 && !record.Started.IsZero() {
		// The run has begun as the first controller, or has ended.
		return JobIDs{Next: record.Floor}, nil
	}
	record.Reserved = max(record.Reserved, aheadOf(max(record.Floor, othersJobIDs(shared, self).Next)))
	ids := JobIDs{Next: record.Floor, Reserved: record.Reserved}
	return ids, errors.Join(jobIDsFile.Save(s.host, record), writeFirstJobID(s.host, record.Reserved))
}

// othersJobIDs returns the highest that any other controller has reported.
func othersJobIDs(shared Shared, self string) (highest JobIDs) {
	for _, report := range shared.Reports {
		if report.Unit != self {
			highest.Next = max(highest.Next, report.JobIDs.Next)
			highest.Reserved = max(highest.Reserved, report.JobIDs.Reserved)
		}
	}
	return highest
}

func aheadOf(id uint32) uint32 {
	return (id/JobIDBlock+1)*JobIDBlock + JobIDMargin
}

func writeFirstJobID(h host.Host, id uint32) error {
	current, err := h.ReadFile(paths.SlurmConf)
	if err != nil {
		return err
	}
	files := conffile.Files{conffile.SlurmConf: conffile.WithoutTrailer(string(current))}
	_, err = h.WriteFile(host.File{Path: paths.SlurmConf, Data: []byte(files.WithFirstJobID(id))})
	return err
}
