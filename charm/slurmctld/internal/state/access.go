package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// checkParents refuses shared storage on which another user could put a folder of their own in the state's place,
// and so have slurmctld run any job as anyone.
func (s Store) checkParents(slurmUser host.Owner) error {
	parent := path.Dir(s.Directory)
	for dir := parent; s.isShared() && dir != "/"; dir = path.Dir(dir) {
		info, err := s.host.FS.Stat(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		// The sticky bit protects a folder that exists, and the state's may not yet.
		protected := dir != parent && info.Mode()&fs.ModeSticky != 0
		if info.Mode().Perm()&0o022 != 0 && !protected {
			return fmt.Errorf("other users can write %s, and so could replace the queue; run chmod go-w on it", dir)
		}
		if owner := ownerOf(info); owner != nil && owner.UID != 0 && owner.UID != slurmUser.UID {
			return fmt.Errorf("%s belongs to user %d, who could replace the queue; give it to root", dir, owner.UID)
		}
	}
	return nil
}

// ownerOf returns nil on a simulated disk.
func ownerOf(info fs.FileInfo) *host.Owner {
	if stat, known := info.Sys().(*syscall.Stat_t); known {
		return &host.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	return nil
}

// siteFile returns one of the site's files as it should lie in a folder. A script that only slurmctld runs may hold
// a password, and so is for root and the group slurm alone.
func siteFile(h host.Host, dir, name, text, slurmConf string) (host.File, error) {
	// The name may come from a record that the user slurm can replace.
	if err := sitefiles.CheckName(name); err != nil {
		return host.File{}, fmt.Errorf("cannot write the site's files: %w", err)
	}
	file := host.File{Path: dir + "/" + name, Data: []byte(text), Mode: 0o644}
	if strings.HasPrefix(text, "#!") {
		file.Mode = 0o755
	}
	if !onlySlurmctldRuns(name, slurmConf) {
		return file, nil
	}
	slurmUser, err := machine.SlurmUser(context.Background(), h)
	file.Mode &= 0o750
	file.Owner = &host.Owner{GID: slurmUser.GID}
	return file, err
}

func onlySlurmctldRuns(name, slurmConf string) bool {
	runs := slices.Contains([]string{"job_submit.lua", "burst_buffer.lua"}, name)
	for line := range strings.Lines(slurmConf) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if strings.TrimPrefix(value, conffile.Dir+"/") != name {
			continue
		}
		if !(slurmconf.Param{Key: key}).Is(sitefiles.ControllerScripts...) {
			return false
		}
		runs = true
	}
	return runs
}
