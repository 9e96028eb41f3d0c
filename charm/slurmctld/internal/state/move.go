package state

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

// between runs f, which uses both stores, under copyTimeout if either store is shared.
func (s Store) between(to Store, f func() error) error {
	if to.isShared() {
		return to.do(copyTimeout, f)
	}
	return s.do(copyTimeout, f)
}

// Prepare empties the target of a move, and checks that it can take the state. If the target already holds a
// complete copy of a state, that copy is renamed instead of deleted.
func (s Store) Prepare(ctx context.Context, to Store, owner host.Owner) error {
	return s.between(to, func() error {
		if err := to.checkParents(owner); err != nil {
			return err
		}
		// CopyTo writes the control record last, so only a complete copy has one.
		_, controlErr := to.readControl()
		if to.isShared() && controlErr == nil {
			suffix := s.host.Clock.Now().UTC().Format(".replaced-20060102T150405.000Z")
			if err := s.host.FS.Rename(to.Dir(), to.Dir()+suffix); err != nil {
				return err
			}
		}
		if err := s.checkWritable(ctx, to, owner); err != nil {
			return err
		}
		emptyErr := to.empty(owner)
		spaceErr := s.fitsIn(to)
		return cmp.Or(emptyErr, spaceErr)
	})
}

// checkWritable empties the target, writes a file there, and has the user slurm delete the file. That fails if
// a parent folder is closed to that user.
func (s Store) checkWritable(ctx context.Context, to Store, owner host.Owner) error {
	const probe = "probe"
	emptyErr := to.empty(owner)
	putErr := to.put(backup.File{Name: probe, Mode: 0o600, Content: strings.NewReader(probe)}, owner)
	if err := cmp.Or(emptyErr, putErr); err != nil {
		return err
	}
	remove := host.Command{Name: "runuser", Args: []string{"--user=slurm", "--", "rm", to.Dir() + "/" + probe}}
	if _, err := s.host.Run(ctx, remove); err != nil {
		return fmt.Errorf("the user slurm cannot write there: %w", err)
	}
	return nil
}

// fitsIn fails unless the target has space for twice the state, since Slurm also keeps the previous version of each
// file.
func (s Store) fitsIn(to Store) error {
	size, _ := s.Size()
	needed := spareSpace + 2*size
	folder, err := to.host.FS.Open(to.Dir())
	if err != nil {
		return err
	}
	defer folder.Close()
	if free, known := machine.FreeBytes(folder); known && free < needed {
		return fmt.Errorf("it has %d KiB free, and the state needs %d", free>>10, needed>>10)
	}
	return nil
}

// CopyTo copies the state to a store that has been prepared, and reads the copy back. slurmctld must be stopped.
func (s Store) CopyTo(ctx context.Context, to Store, owner host.Owner) error {
	return s.between(to, func() error {
		names, err := s.files()
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := s.copyFile(name, to, owner); err != nil {
				return err
			}
		}
		syncErr := machine.SyncAll(ctx, s.host, to.Dir())
		verifyErr := s.verify(names, to)
		fenceErr := s.fence()
		if err := cmp.Or(syncErr, verifyErr, fenceErr); err != nil {
			return err
		}
		if !to.isShared() {
			return nil
		}
		return sharedFile[Control](to, "control").Save(to.host, to.Control)
	})
}

func (s Store) copyFile(name string, to Store, owner host.Owner) error {
	file, err := s.host.FS.Open(s.Dir() + "/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return to.put(backup.File{Name: name, Mode: info.Mode().Perm(), Content: file}, owner)
}

func (s Store) verify(names []string, copied Store) error {
	for _, name := range names {
		original, originalErr := s.host.ReadFile(s.Dir() + "/" + name)
		duplicate, duplicateErr := copied.host.ReadFile(copied.Dir() + "/" + name)
		if err := cmp.Or(originalErr, duplicateErr); err != nil {
			return err
		}
		if !bytes.Equal(original, duplicate) {
			return fmt.Errorf("the copy of %s differs from it", name)
		}
	}
	return nil
}
