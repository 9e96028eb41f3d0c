package pass

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Load makes slurmctld run new files, and puts the fallback back if it refuses them.
type Load struct {
	Why
	How        LoadMethod
	Controller conffile.Controller
	Key        host.File
	// TokenKey is the JWT key, if it has been read.
	TokenKey shared.JWTKey
	New      Configuration
	IDs      conffile.IDs
	// Fallback is what slurmctld is known to start from. Its files are empty if nothing is.
	Fallback Configuration
	// RestartOnFallback is set if slurmctld must be started afresh once the fallback is back.
	RestartOnFallback bool
	// Repair is set if the load is only for a daemon that runs, and that no command can authenticate to.
	Repair bool
	// Partitions is what the files were planned from. A load would undo a state that an operator has set since.
	Partitions []slurm.Partition
	// Dropped is what the new files leave out, which nothing named then.
	Dropped membership.Dropped
	// Trial names the options that slurmctld has not accepted before.
	Trial []Option
	// During is the record to save before the attempt, and After the one to save if it succeeds.
	During, After Settings
}

// Configuration is a set of files, with the values that they were rendered from.
type Configuration struct {
	Files  conffile.Files
	Values conffile.Values
}

// LoadMethod is how slurmctld comes to read its files.
type LoadMethod string

// The methods. Start is for a daemon that does not answer.
const (
	Start       LoadMethod = "start"
	Restart     LoadMethod = "restart"
	Reconfigure LoadMethod = "reconfigure"
)

// Refusal is a [Load] that Slurm would not take.
type Refusal struct {
	Load  Load
	Cause string
	// RolledBack is set if the fallback files were put back. FallbackFailed is set if slurmctld does not
	// start from those either.
	RolledBack, FallbackFailed bool
}
