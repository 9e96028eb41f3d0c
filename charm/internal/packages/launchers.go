package packages

import (
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/host"
)

// InstallLaunchers installs the program that runs each of [sitefiles.LaunchedScripts].
func InstallLaunchers(h host.Host) error {
	for _, key := range sitefiles.LaunchedScripts {
		if _, err := h.WriteFile(host.File{Path: sitefiles.LauncherDir + "/" + key, Data: []byte(sitefiles.Launcher), Mode: 0o755}); err != nil {
			return err
		}
	}
	return nil
}
