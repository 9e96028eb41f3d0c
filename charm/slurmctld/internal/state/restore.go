package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// The records that a controller's machine keeps of its backups and restores.
var (
	// LastBackupFile exists from the time that slurmctld is stopped for its last backup until a restore.
	LastBackupFile = stored.File[backup.Manifest]{Path: stored.Dir + "/last-backup.json", Version: 1}
	// ClosureFile ends with the boot, as do the states that it describes.
	ClosureFile = stored.File[pass.Closure]{Path: stored.BootDir + "/closure.json", Version: 1}
	// pendingFile keeps the aftermath while the state's folder is being replaced.
	pendingFile = stored.File[pass.Aftermath]{Path: stored.Dir + "/restore.json", Version: 1}
)

const aftermathName = "muster-restore.json"

func (s Store) aftermathFile() stored.File[pass.Aftermath] {
	return stored.File[pass.Aftermath]{Path: s.Dir() + "/" + aftermathName, Version: 1, Fence: s.fence}
}

// ReadAftermath returns that of the latest restore, whether or not it has replaced the state yet.
func (s Store) ReadAftermath() (pass.Aftermath, error) {
	if Restore(s.host).Exists() {
		return pendingAftermath(s.host)
	}
	return read(s, patience, func() (pass.Aftermath, error) { return s.aftermathFile().Load(s.host) })
}

// WriteAftermath replaces it.
func (s Store) WriteAftermath(aftermath pass.Aftermath) error {
	return s.write(func() error { return s.aftermathFile().Save(s.host, aftermath) })
}

// MarkUnpacking tells the other controllers whether the shared state is being replaced. The first of them
// takes control as it starts, and would find a part of the state or none.
func (s Store) MarkUnpacking(unpacking bool) error {
	if !s.isShared() {
		return nil
	}
	return s.write(func() error {
		if unpacking {
			return s.unpackingFile().Save(s.host, true)
		}
		_, err := s.host.RemoveFile(s.unpackingFile().Path)
		return err
	})
}

func (s Store) unpackingFile() stored.File[bool] { return sharedFile[bool](s, "unpacking") }

func (s Store) isUnpacking() (bool, error) {
	if !s.isShared() {
		return false, nil
	}
	return read(s, patience, func() (bool, error) { return s.unpackingFile().Load(s.host) })
}

// BeginRestore commits the unit to restoring the archive at a path, which must have that manifest.
func BeginRestore(h host.Host, path string, manifest backup.Manifest, aftermath pass.Aftermath) error {
	if err := pendingFile.Save(h, aftermath); err != nil {
		return err
	}
	return Restore(h).Begin(path, manifest)
}

// pendingAftermath holds every job if the record is missing, or is that of another backup.
func pendingAftermath(h host.Host) (pass.Aftermath, error) {
	manifest, err := backup.ReadManifest(h, Restore(h).Path())
	if err != nil {
		return pass.Aftermath{}, err
	}
	aftermath, err := pendingFile.Load(h)
	if !aftermath.Backup.Equal(manifest.Created) {
		aftermath = pass.Aftermath{Closed: true, Backup: manifest.Created, NextJobID: manifest.NextJobID, Drains: aftermath.Drains, Ledger: aftermath.Ledger}
	}
	return aftermath, err
}

// EndRestore notes that the state has been replaced, and deletes the records of the state before.
func EndRestore(h host.Host) error {
	for _, path := range []string{LastBackupFile.Path, ClosureFile.Path} {
		if _, err := h.RemoveFile(path); err != nil {
			return err
		}
	}
	if err := Restore(h).End(); err != nil {
		return err
	}
	_, err := h.RemoveFile(pendingFile.Path)
	return err
}

// StopAndArchive stops slurmctld once it has saved, and makes a backup. For a last backup it records first that
// slurmctld must stay stopped, or a kill could leave a last backup of a cluster that carries on.
func (s Store) StopAndArchive(ctx context.Context, manifest backup.Manifest) (backup.Archive, error) {
	if err := s.StopSaved(ctx); err != nil {
		return backup.Archive{}, err
	}
	if err := s.rebuildLostLedger(); err != nil {
		return backup.Archive{}, err
	}
	before, err := LastBackupFile.Load(s.host)
	if manifest.Stopped.IsZero() || err == nil && before.Stopped.Equal(manifest.Stopped) {
		return s.Archive(manifest)
	}
	if err := LastBackupFile.Save(s.host, manifest); err != nil {
		return backup.Archive{}, err
	}
	archive, err := s.Archive(manifest)
	if err != nil {
		_, removeErr := s.host.RemoveFile(LastBackupFile.Path)
		return backup.Archive{}, errors.Join(err, removeErr)
	}
	return archive, nil
}

// CheckRestored keeps slurmctld from starting by hand, or at a boot, on a restored state whose jobs have not been held yet.
func CheckRestored(h host.Host) error {
	place, err := PlaceFile.Load(h)
	files := ReadFiles(h, conffile.Dir)
	if standsBy := files.Index(place.Self) > 0; err != nil || standsBy {
		return err
	}
	store := Open(h, pass.Store{Directory: place.Directory})
	unpacking, err := store.isUnpacking()
	if err != nil {
		return err
	}
	aftermath, err := store.ReadAftermath()
	if unpacking && !Restore(h).Exists() {
		return fmt.Errorf("another unit has replaced only a part of the state; if that unit has gone, run the restore action here, "+
			"or delete %s to start on that part", store.unpackingFile().Path)
	}
	if err == nil && (Restore(h).Exists() || aftermath.Closed && !files.IDs().Closed()) {
		return errors.New("a restore has yet to finish, and the charm will start slurmctld itself; see the unit's status")
	}
	return cmp.Or(err, checkNotRetired(h, place))
}

// checkNotRetired keeps a boot from starting slurmctld after the last backup of a unit that is being removed. No
// pass would tell the next controller that this one has run on.
func checkNotRetired(h host.Host, place pass.Place) error {
	last, _ := LastBackupFile.Load(h)
	record, _ := retirementOnDisk.Load(h)
	if last.Unit != "" && last.Unit == place.Self.Unit && strings.HasSuffix(record.Instance, " "+last.Unit) {
		return errors.New("this unit has made its last backup and is being removed; restore that backup on another unit")
	}
	return nil
}
