package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// siteFile returns one of the site's files with its path, mode and owner. A script that only slurmctld runs may hold a
// password, so only root and the group slurm may read it.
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
