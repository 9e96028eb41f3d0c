package state

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
)

// Place is a unit's own record of where the cluster's state lies. A move of the state takes effect when this record is
// written.
type Place struct {
	// Directory is on shared storage. It is empty while the state is on the primary's own disk.
	Directory string `json:"directory,omitempty"`
	// Term is the [Control.Term] at the time that the unit began to use this place.
	Term int `json:"term,omitempty"`
	// Former is the folder of an old copy of the state, which is still to be deleted.
	Former string `json:"former,omitempty"`
	// Self describes this unit in the guard's reports.
	Self conffile.Host `json:"self,omitzero"`
	// StoppedForGood is set after a last backup, and once a removed unit has stopped slurmctld.
	StoppedForGood bool `json:"retired,omitempty"`
}

// Control says whose slurmctld is in control. It lies on the shared storage. A [Store] refuses to change the state
// once this record differs from the one that it was opened with.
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
	// Started is when the gate let this run of slurmctld start, and InControl is set once the run has been seen in
	// control. The guard of an earlier release writes neither, and its run then counts as having started long ago.
	Started   time.Time `json:"started,omitzero"`
	InControl bool      `json:"in-control,omitempty"`
}

// StoppedForUpgrade is the Problem in the report of a controller that an upgrade has stopped. It is stored, so it must not change.
const StoppedForUpgrade = "it is stopped for an upgrade"

// Published is the files that every controller starts from.
type Published struct {
	Files conffile.Files `json:"files"`
	// Fallback holds the last files that worked, until slurmctld has accepted Files.
	Fallback conffile.Files `json:"fallback"`
}

// Shared is what the controllers tell each other through the shared storage. If Err is set, the rest is empty.
type Shared struct {
	Err       error
	Control   Control
	Published Published
	Reports   []Report
}

// Fresh reports whether a report is recent enough to show that its guard is alive.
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
	// Unpacking is set from the start of a restore until the state has been replaced with the backup's.
	Unpacking bool
}

// ReadStorage reads a unit's own records, and those in its shared directory. A unit without a shared directory reads
// the records in the primary's.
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
		s.InControl = guard.InControl()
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

// Rank returns the unit's index among the controllers in the published slurm.conf, or -1.
func (s Storage) Rank() int { return s.Shared.Published.Files.Index(s.Place.Self) }
