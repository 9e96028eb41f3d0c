package slurmctld

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/present"
)

var (
	createBackup = act[pass.CreateBackup](present.Backup)
	restore      = act[pass.Restore](present.Restored)
)
