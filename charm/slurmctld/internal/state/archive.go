package state

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// Archive makes a backup. slurmctld must be stopped.
func (s Store) Archive(manifest backup.Manifest) (backup.Archive, error) {
	return read(s, copyTimeout, func() (backup.Archive, error) {
		names, err := s.files()
		if err != nil {
			return backup.Archive{}, err
		}
		// The JWT key is left out. Juju keeps a copy, and anyone who read the key in a backup could act as any user.
		names = slices.DeleteFunc(names, func(name string) bool { return name == conffile.TokenKeyFile })
		archive, err := backup.Create(s.host, manifest, s.Dir(), names)
		if err != nil {
			return archive, err
		}
		// If another controller has taken over meanwhile, its slurmctld may have changed the files during the copy.
		if err := s.fence(); err != nil {
			removeErr := s.host.FS.Remove(archive.Path)
			return backup.Archive{}, errors.Join(err, removeErr)
		}
		return archive, nil
	})
}

// AccountsName is the record of what Muster owns in the accounting database. A restore keeps the present one, if there is
// any, since it leaves that database as it is.
const AccountsName = "muster-accounts.json"

// Unpack replaces the state with that in an archive. slurmctld must be stopped. With keepBacklog, the
// unsent accounting records of the present state stay, after those of the archive.
func (s Store) Unpack(ctx context.Context, archive string, owner host.Owner, keepBacklog bool) error {
	var keep []string
	if keepBacklog {
		keep = append(keep, backlogName)
	}
	put := func(file backup.File) error {
		if file.Name == backlogName {
			return s.putBacklog(file, owner)
		}
		if file.Name == AccountsName && slices.Contains(keep, AccountsName) {
			return nil
		}
		return s.put(file, owner)
	}
	return s.do(copyTimeout, func() error {
		if err := s.fence(); err != nil {
			return err
		}
		// An unpacking that was killed may have left a part of the backup's.
		if present, _ := s.host.ReadFile(s.Dir() + "/" + AccountsName); json.Valid(present) {
			keep = append(keep, AccountsName)
		}
		if err := s.empty(owner, keep...); err != nil {
			return err
		}
		if _, err := backup.Unpack(s.host, archive, put); err != nil {
			return err
		}
		return machine.SyncAll(ctx, s.host, s.Dir())
	})
}

// StopAndArchive stops slurmctld once it has saved, and makes a backup. For a last backup it first records that
// slurmctld must stay stopped. Otherwise, if the hook were killed, slurmctld could start again and take jobs that the
// last backup lacks.
func (s Store) StopAndArchive(ctx context.Context, manifest backup.Manifest) (backup.Archive, error) {
	if err := s.StopSaved(ctx); err != nil {
		return backup.Archive{}, err
	}
	if err := s.rebuildLostLedger(); err != nil {
		return backup.Archive{}, err
	}
	before, err := LastBackupFile.Load(s.host)
	isRecorded := err == nil && before.Stopped.Equal(manifest.Stopped)
	if manifest.Stopped.IsZero() || isRecorded {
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

// MarkUnpacking tells the other controllers whether the shared state is being replaced. Without the mark, the first
// controller in slurm.conf would take control as it starts, and find a part of the state or none.
func (s Store) MarkUnpacking(unpacking bool) error {
	if !s.isShared() {
		return nil
	}
	return s.write(func() error {
		if unpacking {
			return s.UnpackingMark().Save(s.host, true)
		}
		_, err := s.host.RemoveFile(s.UnpackingMark().Path)
		return err
	})
}

// UnpackingMark returns the file that [Store.MarkUnpacking] writes.
func (s Store) UnpackingMark() stored.File[bool] { return sharedFile[bool](s, "unpacking") }

// IsMarkedUnpacking reports whether some unit has begun to replace the shared state, and has not finished.
func (s Store) IsMarkedUnpacking() (bool, error) {
	if !s.isShared() {
		return false, nil
	}
	return Read(s, func() (bool, error) { return s.UnpackingMark().Load(s.host) })
}
