package packages

import (
	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// plugins returns the files of Slurm's plugins whose names match a pattern.
func plugins(h host.Host, pattern string) (files []string) {
	for _, dir := range []string{"/usr/lib/*-linux-gnu/slurm*/", "/usr/lib/slurm*/"} {
		found, _ := afero.Glob(h.FS, dir+pattern+".so")
		files = append(files, found...)
	}
	return files
}

func hasAuthSlurm(h host.Host) bool { return len(plugins(h, "auth_slurm")) > 0 }
