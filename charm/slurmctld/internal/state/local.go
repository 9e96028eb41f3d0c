package state

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	keyfile "github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// The records that a controller's machine keeps outside the state's folder.
var (
	PlaceFile = stored.File[Place]{Path: paths.RecordDir + "/controller.json", Version: 1}
	GateFile  = stored.File[Gate]{Path: paths.BootDir + "/gate.json", Version: 1}
	GuardFile = stored.File[Guard]{Path: paths.BootDir + "/guard.json", Version: 1}
	// LastBackupFile exists from the time that slurmctld is stopped for its last backup until a restore.
	LastBackupFile = stored.File[backup.Manifest]{Path: paths.RecordDir + "/last-backup.json", Version: 1}
)

// Gate is the gate's record of the latest start of slurmctld. The gate is the check that systemd runs before each
// start; see package guard.
type Gate struct {
	// Starts counts the attempts since the boot, and so tells one run of the daemon from the next.
	Starts int `json:"starts"`
	// Files and Key are digests of the published files that were installed, and of the key.
	Files string `json:"files"`
	Key   string `json:"key"`
	// Refusal is why the gate refused the start, or "".
	Refusal string `json:"refusal,omitempty"`
	// Started is when the gate allowed the start. Follows is the start time of the slurmctld that was then in control,
	// by which the guard of a standby notices that the other has restarted.
	Started time.Time `json:"started,omitzero"`
	Follows time.Time `json:"follows,omitzero"`
}

// Guard is the guard's record of one run of slurmctld; see package guard.
type Guard struct {
	// Start is the value of [Gate.Starts] for this run.
	Start int `json:"start"`
	// Held is the control record under which this run took control. It is zero until then.
	Held Control `json:"held,omitzero"`
	// HadControl replaces Held once a run that was in control begins to stop.
	HadControl bool `json:"had-control,omitempty"`
	// Safe is the last time at which the standbys are known to have had a sign of life from this run, or at which none
	// could take over. No takeover comes sooner than SlurmctldTimeout after Safe.
	Safe time.Time `json:"safe,omitzero"`
	// Answered is the last time at which every controller answered a ping. The guard pings only while Safe is old.
	Answered time.Time `json:"answered,omitzero"`
	// Reported is the last time at which this run's report was written.
	Reported time.Time `json:"reported,omitzero"`
	// Rivals is set if another controller's slurmctld was running when the storage last answered.
	Rivals bool `json:"rivals,omitempty"`
	Paused bool `json:"paused,omitempty"`
	// Problem is what is wrong with the shared storage, or else why slurmctld is paused, or "".
	Problem string `json:"problem,omitempty"`
}

// InControl reports whether this run of slurmctld has been seen in control.
func (g Guard) InControl() bool { return g.Held != Control{} }

// KeyDigest identifies the key that lies on this machine.
func KeyDigest(h host.Host) string {
	data, err := h.ReadFile(keyfile.KeySetPath)
	if err != nil {
		data, _ = h.ReadFile(keyfile.SingleKeyPath)
	}
	return conffile.Digest(string(data))
}

// PendingRestore returns the restore that has yet to replace the state. It may not exist.
func PendingRestore(h host.Host) backup.Pending { return backup.Pending{Host: h, Daemon: "slurmctld"} }

// StartsAsStandby reports whether the machine's slurm.conf lists another controller first.
func StartsAsStandby(h host.Host, place Place) bool {
	return ReadFiles(h, conffile.Dir).Index(place.Self) > 0
}

// HasRestoredState reports whether the state on this machine is the unit's own and may still run. It is false for a
// state that an earlier unit has left here, and after a last backup.
func HasRestoredState(h host.Host, unit string) bool {
	place, _ := PlaceFile.Load(h)
	return place.Self.Unit == unit && !place.StoppedForGood
}

// LocalJobsDigest identifies the jobs that are saved on the machine's own disk. It is "" if they cannot be read.
func LocalJobsDigest(h host.Host) string {
	file, err := h.FS.Open(paths.StateSaveLocation + "/job_state")
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// HasBeenInControl is like [Guard.InControl], but stays true while the run stops and after it has ended.
func (g Guard) HasBeenInControl() bool { return g.InControl() || g.HadControl }
