package confpolicy

import (
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const fromDatabase = "is set by the charm from the database relation; remove it"

var slurmdbdPolicy = keyrules.Policy{
	Kind: slurmconf.Slurmdbd,
	Refused: map[string]string{
		"StorageType": fromDatabase, "StorageHost": fromDatabase, "StorageBackupHost": fromDatabase,
		"StoragePort": fromDatabase, "StorageLoc": fromDatabase, "StorageUser": fromDatabase, "StoragePass": fromDatabase,

		"AuthType": keyrules.Owned, "TLSType": keyrules.Owned, "DbdHost": keyrules.Owned, "DbdAddr": keyrules.Owned, "DbdBackupHost": keyrules.Owned, "DbdPort": keyrules.Owned,
		"SlurmUser": keyrules.Owned, "PidFile": keyrules.Owned, "PluginDir": keyrules.Owned,
	},
	Rules: map[string]keyrules.Rule{
		"MessageTimeout":          globalPolicy.Rules["MessageTimeout"],
		"TCPTimeout":              globalPolicy.Rules["TCPTimeout"],
		"CommunicationParameters": globalPolicy.Rules["CommunicationParameters"],
		"AuthInfo":                authInfo,
		"LogFile":                 keyrules.AbsolutePath,
	},
}

// ReadSlurmdbd reads the slurmdbd-conf-parameters option.
func ReadSlurmdbd(installed keyrules.Slurm, text string) (slurmconf.Params, error) {
	return slurmdbdPolicy.Read(installed, "slurmdbd-conf-parameters", text)
}
