package state

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
)

// Disk is what a pass finds in Slurm's files and in the state's folder.
type Disk struct {
	// Err is why some part could not be read. No rule changes the cluster while it is set.
	Err error
	// Conf is what lies in /etc/slurm, and Written is when slurm.conf was last changed.
	Conf    conffile.Parsed
	Written time.Time
	// Fallback holds the last files that worked, if a pass was killed before slurmctld had accepted new ones.
	Fallback conffile.Files
	Saved    Saved

	// These are read only by a unit that plans the cluster.
	Ledger   Ledger
	Settings Settings
}

// ReadDisk reads Slurm's files, and whether there is a saved state. On a standby it returns the published files in
// place of the machine's own.
func ReadDisk(h host.Host, storage Storage, isPrimary bool) Disk {
	files := ReadFiles(h, conffile.Dir)
	if storage.IsShared() && !isPrimary && !storage.IsLost() {
		files = storage.Shared.Published.Files
	}
	disk := Disk{Conf: conffile.Parse(files), Fallback: ReadFiles(h, conffile.FallbackDir)}
	if info, err := h.FS.Stat(paths.SlurmConf); err == nil {
		disk.Written = info.ModTime()
	}
	if storage.IsLost() {
		disk.Err = storage.Shared.Err
		return disk
	}
	disk.Saved, disk.Err = Open(h, storage.Location()).ReadSaved()
	return disk
}

// ReadRecords adds the ledger and the settings. A ledger that is missing or corrupt is left for the planner to rebuild.
func (d *Disk) ReadRecords(store Store, log *slog.Logger) {
	ledgerErr := d.readLedger(store, log)
	record, settingsErr := SettingsRecord.Load(store)
	d.Settings = record
	d.Err = cmp.Or(ledgerErr, settingsErr)
}

func (d *Disk) readLedger(store Store, log *slog.Logger) error {
	text, err := store.ReadLedger()
	if text == nil {
		return err
	}
	ledger, err := membership.DecodeLedger(text)
	if errors.Is(err, membership.ErrNewerLedger) {
		return fmt.Errorf("%w; refresh the charm to that release", err)
	}
	if err != nil {
		log.Warn("rebuilding the ledger from Slurm", "cause", err)
	}
	d.Ledger = Ledger{Ledger: ledger, OnDisk: text}
	return nil
}

// LastGood returns the values that slurmctld last accepted, or else those of a new cluster.
func (d *Disk) LastGood() conffile.Values {
	if d.Settings.Good != nil {
		return *d.Settings.Good
	}
	return conffile.Values{HealthInterval: 120, Container: d.Conf.Globals.Get("ProctrackType") == conffile.TrackByParent}
}
