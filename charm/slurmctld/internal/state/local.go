package state

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// The records that a controller's machine keeps of its part in failover.
var (
	PlaceFile = stored.File[pass.Place]{Path: stored.Dir + "/controller.json", Version: 1}
	GateFile  = stored.File[Gate]{Path: stored.BootDir + "/gate.json", Version: 1}
	GuardFile = stored.File[Guard]{Path: stored.BootDir + "/guard.json", Version: 1}
)

// Gate is what the gate knows of the latest start of slurmctld.
type Gate struct {
	// Starts counts the attempts since the boot, and so tells one run of the daemon from the next.
	Starts int `json:"starts"`
	// Files and Key are digests of the published files that were installed, and of the key.
	Files string `json:"files"`
	Key   string `json:"key"`
	// Refusal is why slurmctld was not let start, or "".
	Refusal string `json:"refusal,omitempty"`
	// Started is when slurmctld was let start. Follows is when the slurmctld then in control had started.
	Started time.Time `json:"started,omitzero"`
	Follows time.Time `json:"follows,omitzero"`
}

// Guard is what the guard knows of one run of slurmctld.
type Guard struct {
	// Start is the run's number in [Gate].
	Start int `json:"start"`
	// Held is set once this run is in control. Safe is the last time at which no backup could have begun to doubt that.
	Held pass.Control `json:"held,omitzero"`
	Safe time.Time    `json:"safe,omitzero"`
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
	data, err := h.ReadFile(keys.KeySetPath)
	if err != nil {
		data, _ = h.ReadFile(keys.SingleKeyPath)
	}
	return conffile.Digest(string(data))
}

// Restore returns the controller's restore, which may not exist.
func Restore(h host.Host) backup.Pending { return backup.Pending{Host: h, Daemon: "slurmctld"} }
