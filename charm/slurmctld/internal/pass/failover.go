package pass

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
)

// The paths that failover adds to a controller's machine.
const (
	// Program is a copy of the charm's binary, which runs as the gate, the guard, the exporter and the mailer.
	Program = "/usr/local/libexec/muster-controller"
	// DropQueuePath is the file that ends the wait of a controller that is being removed.
	DropQueuePath = "/run/muster/drop-queue"
	// Mountpoint is what the mount relation is asked for.
	Mountpoint = "/srv/slurmctld-statefs"
)

// ShutdownPath holds the time, in Unix seconds, at which slurmctld last ended at Slurm's own request.
const ShutdownPath = "/run/muster/shutdown"

// NoteShutdown is the setting of slurmctld's service that writes [ShutdownPath]. systemd runs ExecStop
// without MAINPID if the daemon has ended by itself, as it does for scontrol takeover.
const NoteShutdown = `ExecStop=-+/bin/sh -c '[ -n "$$MAINPID" ] || [ "$$EXIT_STATUS" != 0 ] || date +%%s >` + ShutdownPath + `'`

// GuardService is the guard's name in systemd.
const GuardService = "muster-guard"

// Place is a unit's own record of where the cluster's state lies. Writing it is the switch that ends a move.
type Place struct {
	// Directory is on shared storage. It is empty while the state is on the primary's own disk.
	Directory string `json:"directory,omitempty"`
	// Term is the one in which the unit took this place.
	Term int `json:"term,omitempty"`
	// Former is a copy of the state that is no longer in force, and is to be deleted.
	Former string `json:"former,omitempty"`
	// Self is what the guard says of this unit.
	Self conffile.Host `json:"self,omitzero"`
	// Retired is set once slurmctld has been stopped for good.
	Retired bool `json:"retired,omitempty"`
}

// Control says whose slurmctld is in control. It lies on the shared storage, and fences every write there.
type Control struct {
	Unit string `json:"unit"`
	// Term rises each time that another unit takes control, or the state moves.
	Term int `json:"term"`
}

// Report is what a controller's guard writes to the shared storage every few seconds. That another
// can read it shows that the storage is shared.
type Report struct {
	conffile.Host
	Time time.Time `json:"time"`
	// Running is set while its slurmctld runs, and Key is a digest of the key that it has.
	Running bool   `json:"running"`
	Key     string `json:"key"`
	JobIDs  JobIDs `json:"job-ids,omitzero"`
	// Problem is why it could not take over.
	Problem string `json:"problem,omitempty"`
	// Started is when the gate let this run of slurmctld start, and InControl is set once the run has been
	// seen in control. Without them, a reader must assume that the run is old.
	Started   time.Time `json:"started,omitzero"`
	InControl bool      `json:"in-control,omitempty"`
}

// StoppedForUpgrade is the Problem of a controller that an upgrade has stopped.
const StoppedForUpgrade = "it is stopped for an upgrade"

// Published is the files that every controller starts from.
type Published struct {
	Files conffile.Files `json:"files"`
	// Fallback is set while Files are on trial.
	Fallback conffile.Files `json:"fallback"`
}

// Shared is what the controllers tell each other through the shared storage.
type Shared struct {
	Err       error
	Control   Control
	Published Published
	Reports   []Report
}

// Fresh reports whether a guard has written lately enough to be taken for alive.
func (s *Shared) Fresh(report Report, now time.Time) bool {
	return now.Sub(report.Time) < s.Published.Files.Timeout()/2
}

// Failover is where the state lies and where it should, and who else can reach it.
type Failover struct {
	Err   error
	Place Place
	// Wanted is the shared directory that the model asks for, or "". WantedErr is why the state cannot move there.
	Wanted    string
	WantedErr error
	// HasMount is set if the mount endpoint is related.
	HasMount bool
	// Shared is read from the unit's own directory, or else from the primary's.
	Shared Shared
	// InControl and Problem come from the guard on this machine.
	InControl bool
	Problem   string
	// Restoring is set if a restore was cut short.
	Restoring bool
}

// Joined reports whether this unit uses the shared storage.
func (f *Failover) Joined() bool { return f.Place.Directory != "" }

// Store is where a decision's steps write the ledger and the settings.
type Store struct {
	// Directory is empty for the unit's own disk. Otherwise a write fails unless Control is still in force.
	Directory string
	Control   Control
}

// Store returns the one that the world was read from.
func (w *World) Store() Store {
	if !w.Failover.Joined() {
		return Store{}
	}
	return Store{Directory: w.Failover.Place.Directory, Control: w.Failover.Shared.Control}
}

// Primary returns the unit that looks after the cluster. On shared storage that is the one whose
// slurmctld is in control, which Slurm chooses without Juju.
func (w *World) Primary() string {
	if f := &w.Failover; f.Joined() && f.Shared.Err == nil {
		return f.Shared.Control.Unit
	}
	return w.Peers.Primary
}

// IsPrimary reports whether this unit looks after the cluster. One that has lost its [Place] does not,
// until it has joined the shared storage again.
func (w *World) IsPrimary() bool {
	lostPlace := !w.Failover.Joined() && w.Peers.Directory != "" && w.Peers.Term > w.Failover.Place.Term
	return w.Primary() == w.Unit.Name && !lostPlace
}

// SeesCluster reports whether the unit can read the ledger and Slurm. A backup does so for an action.
func (w *World) SeesCluster() bool {
	f := &w.Failover
	return w.IsPrimary() || w.Intent != nil && f.Joined() && f.Shared.Err == nil && f.Shared.Published.Files.Index(f.Place.Self) >= 0
}

// Backup is where another controller unit stands.
type Backup struct {
	Unit string
	// Problem is why it cannot take over, or "".
	Problem string
}
