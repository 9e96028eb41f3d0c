package hold

import (
	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// salloc gives its shell the path of the slurm.conf that it has read, and each later srun insists on that
// path. A leaving controller moves its file away, so a link takes its place. The link points to the copy that
// the machine's slurmd or sackd has fetched.
const (
	controllerConfPath = paths.SlurmConf
	clientConfPath     = paths.ClientConf
)

// linkConf does nothing if the controller's file is still there.
func linkConf(h host.Host) {
	if disk, canLink := h.FS.(afero.Linker); canLink {
		_ = disk.SymlinkIfPossible(clientConfPath, controllerConfPath)
	}
}

// unlinkConf keeps a controller unit from taking the link for a file of its own.
func unlinkConf(h host.Host) {
	disk, hasLinks := h.FS.(afero.LinkReader)
	if !hasLinks {
		return
	}
	if target, _ := disk.ReadlinkIfPossible(controllerConfPath); target == clientConfPath {
		_ = h.FS.Remove(controllerConfPath)
	}
}
