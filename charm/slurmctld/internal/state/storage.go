package state

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
)

// Place is a unit's own record of where the cluster's state lies. Writing the record is what ends a move.
type Place struct {
	// Directory is on shared storage. It is empty while the state is on the primary's own disk.
	Directory string `json:"directory,omitempty"`
	// Term is the term in which the unit took this place.
	Term int `json:"term,omitempty"`
	// Former is a copy of the state that is no longer in force, and is to be deleted.
	Former string `json:"former,omitempty"`
	// Self is how the guard names this unit to the others.
	Self conffile.Host `json:"self,omitzero"`
	// StoppedForGood is set after a last backup, and once a removed unit has stopped slurmctld.
	StoppedForGood bool `json:"retired,omitempty"`
}

// Control says whose slurmctld is in control. It lies on the shared storage, and fences every write there.
type Control struct {
	Unit string `json:"unit"`
	// Term rises each time that another unit takes control, or the state moves.
	Term int `json:"term"`
}

// Report is what a controller's guard writes to the shared storage every few seconds. A report that
// another unit can read proves that the storage is shared.
type Report struct {
	conffile.Host
	Time time.Time `json:"time"`
	// Running is set while the unit's slurmctld runs, and Key is a digest of that daemon's key.
	Running bool   `json:"running"`
	Key     string `json:"key"`
	JobIDs  JobIDs `json:"job-ids,omitzero"`
	// Problem is why the unit could not take over.
	Problem string `json:"problem,omitempty"`
	// Started is when the gate let this run of slurmctld start, and InControl is set once the run has been
	// seen in control. Without them, a reader must assume that the run is old.
	Started   time.Time `json:"started,omitzero"`
	InControl bool      `json:"in-control,omitempty"`
}

// StoppedForUpgrade is the Problem in the report of a controller that an upgrade has stopped. It is stored, so it must not change.
const StoppedForUpgrade = "it is stopped for an upgrade"

// Published is the files that every controller starts from.
type Published struct {
	Files conffile.Files `json:"files"`
	// Fallback is set while Files are on trial.
	Fallback conffile.Files `json:"fallback"`
}

// Shared is what the controllers tell each other through the shared storage. If Err is set, the rest is empty.
type Shared struct {
	Err       error
	Control   Control
	Published Published
	Reports   []Report
}

// Fresh reports whether a guard has written lately enough to be taken for alive.
func (s Shared) Fresh(report Report, now time.Time) bool {
	return now.Sub(report.Time) < s.Published.Files.Timeout()/2
}

// ReportOf returns a unit's report.
func (s Shared) ReportOf(unit string) (_ Report, found bool) {
	for _, report := range s.Reports {
		if report.Unit == unit {
			return report, true
		}
	}
	return Report{}, false
}

// Storage is where the state lies, and who else uses it.
type Storage struct {
	// Err is why the place could not be read.
	Err   error
	Place Place
	// Shared is read from the unit's own directory, or else from the primary's.
	Shared Shared
	// InControl and Problem come from the guard on this machine.
	InControl bool
	Problem   string
	// Unpacking is set from the start of a restore until the backup has replaced the state.
	Unpacking bool
}

// ReadStorage reads a unit's own records, and the shared directory that it uses. A unit that uses none reads the primary's.
func ReadStorage(h host.Host, unit, primarysDirectory string) Storage {
	var s Storage
	s.Place, s.Err = PlaceFile.Load(h)
	if s.Place.Self.Unit != unit {
		// An earlier unit on this machine has left the record.
		s.Place = Place{Self: conffile.Host{Unit: unit}}
	}
	s.Unpacking = PendingRestore(h).Exists()
	if directory := cmp.Or(s.Place.Directory, primarysDirectory); directory != "" {
		s.Shared = Open(h, Location{Directory: directory}).ReadShared(storageTimeout)
	}
	if s.IsShared() {
		guard, _ := GuardFile.Load(h)
		s.InControl = guard.Held != Control{}
		s.Problem = guard.Problem
	}
	return s
}

// IsShared reports whether this unit uses shared storage.
func (s Storage) IsShared() bool { return s.Place.Directory != "" }

// IsLost reports that the unit's shared storage cannot be read.
func (s Storage) IsLost() bool { return s.IsShared() && s.Shared.Err != nil }

// Location returns the copy of the state that the unit uses.
func (s Storage) Location() Location {
	if !s.IsShared() {
		return Location{}
	}
	return Location{Directory: s.Place.Directory, Control: s.Shared.Control}
}

// Rank returns the unit's place among the controllers in the published slurm.conf, or -1.
func (s Storage) Rank() int { return s.Shared.Published.Files.Index(s.Place.Self) }
