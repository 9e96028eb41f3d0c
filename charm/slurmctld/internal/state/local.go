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

// Gate is what the gate knows of the latest start of slurmctld.
type Gate struct {
	// Starts counts the attempts since the boot, and so tells one run of the daemon from the next.
	Starts int `json:"starts"`
	// Files and Key are digests of the published files that were installed, and of the key.
	Files string `json:"files"`
	Key   string `json:"key"`
	// Refusal is why the gate refused the start, or "".
	Refusal string `json:"refusal,omitempty"`
	// Started is when the gate allowed the start. Follows is when the slurmctld then in control had started.
	Started time.Time `json:"started,omitzero"`
	Follows time.Time `json:"follows,omitzero"`
}

// Guard is what the guard knows of one run of slurmctld.
type Guard struct {
	// Start is the run's number in [Gate].
	Start int `json:"start"`
	// Held is set once this run is in control.
	Held Control `json:"held,omitzero"`
	// Safe is the last time at which no standby could have begun to count towards a takeover.
	Safe time.Time `json:"safe,omitzero"`
	// Answered is the last time at which every controller answered a ping, although Safe was old.
	Answered time.Time `json:"answered,omitzero"`
	// Reported is the last time at which this run's report was written.
	Reported time.Time `json:"reported,omitzero"`
	// Rivals is set if another controller's slurmctld was running when the storage last answered.
	Rivals bool `json:"rivals,omitempty"`
	Paused bool `json:"paused,omitempty"`
	// Problem is what is wrong with the shared storage, or else why slurmctld is paused, or "".
	Problem string `json:"problem,omitempty"`
}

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

// HasRestoredState tells a state that this unit has restored from one that an earlier unit has left on the machine.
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
