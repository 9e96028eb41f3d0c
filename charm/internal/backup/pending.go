package backup

import (
	"errors"
	"fmt"
	"io"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// Pending is a daemon's restore that has begun. While it exists, the daemon's data is neither the old nor the new.
type Pending struct {
	Host   host.Host
	Daemon string
}

// Path returns the path of the restore's own copy of the archive.
func (p Pending) Path() string { return Dir + "/.restoring-" + p.Daemon }

// Exists reports whether a restore is unfinished.
func (p Pending) Exists() bool { return machine.Exists(p.Host, p.Path()) }

// Begin copies an archive, so that it cannot change or go before the restore has ended. The copy must
// be sound, and be the one that the caller has checked.
func (p Pending) Begin(path string, checked Manifest) error {
	const copied = Dir + "/.copied"
	file, err := p.Host.FS.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = place(p.Host, copied, func(to io.Writer) error {
		_, err := io.Copy(to, file)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot copy the backup: %w", err)
	}
	if manifest, err := Check(p.Host, copied); err != nil || !manifest.Created.Equal(checked.Created) {
		removeErr := p.Host.FS.Remove(copied)
		return errors.Join(fmt.Errorf("%s has changed since it was checked", path), removeErr)
	}
	if err := p.Host.FS.Rename(copied, p.Path()); err != nil {
		return err
	}
	return syncDir(p.Host)
}

// End notes that the restore is complete. It syncs the folder, or a power cut would have the restore done again.
func (p Pending) End() error {
	if err := p.Host.FS.Remove(p.Path()); err != nil {
		return err
	}
	return syncDir(p.Host)
}
