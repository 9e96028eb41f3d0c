package state

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/muster-hpc/muster/lib/host"
)

// checkParents refuses shared storage on which another user could replace the state's folder with their own,
// and so have slurmctld run any job as any user.
func (s Store) checkParents(slurmUser host.Owner) error {
	if !s.isShared() {
		return nil
	}
	parent := path.Dir(s.Directory)
	for dir := parent; dir != "/"; dir = path.Dir(dir) {
		info, err := s.host.FS.Stat(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		// The sticky bit protects only entries that exist. The state's folder may not exist yet, so the bit
		// does not count on its parent.
		isProtected := dir != parent && info.Mode()&fs.ModeSticky != 0
		othersCanWrite := info.Mode().Perm()&0o022 != 0
		if othersCanWrite && !isProtected {
			return fmt.Errorf("other users can write %s, and so could replace the queue; run chmod go-w on it", dir)
		}
		if owner := ownerOf(info); owner != nil && owner.UID != 0 && owner.UID != slurmUser.UID {
			return fmt.Errorf("%s belongs to user %d, who could replace the queue; give it to root", dir, owner.UID)
		}
	}
	return nil
}

// ownerOf returns a file's owner, or nil on a simulated disk.
func ownerOf(info fs.FileInfo) *host.Owner {
	if stat, known := info.Sys().(*syscall.Stat_t); known {
		return &host.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	return nil
}
