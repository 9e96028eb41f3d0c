package state

import (
	"maps"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/stored"
)

// SettingsRecord lies beside the jobs, so that a restored controller starts with the settings that it had.
//
// Version 2 adds keys. A release that ignored them would run other settings than those on record, and
// would open the partitions whose restrictions nothing enforces.
var SettingsRecord = Record[Settings]{
	Name:       "muster-settings.json",
	Version:    2,
	Migrations: stored.Migrations{1: stored.Convert(keyRefusalsByOption)},
}

// keyRefusalsByOption migrates early records of version 1, which stored each refusal under the option's label instead
// of its name.
func keyRefusalsByOption(record Settings) Settings {
	for key, message := range maps.Clone(record.Refused) {
		application, _, _ := strings.Cut(string(key), "'")
		for _, option := range []Option{AccountingOption, PartitionOption(application)} {
			if option.Label() == string(key) {
				delete(record.Refused, key)
				record.Refused[option] = message
			}
		}
	}
	return record
}

// Settings is what the controller remembers of its options, and of loading them.
type Settings struct {
	// Good is what slurmctld last accepted.
	Good *conffile.Values `json:"good,omitempty"`
	// Pushed is the digest of the files that a reconfigure last sent to the nodes. A restart sends none.
	Pushed string `json:"pushed,omitempty"`
	// MayStall is the start time of a slurmctld that has been asked to reconfigure. It is set only for releases of
	// Slurm that stop launching jobs after they have refused a reconfigure.
	MayStall time.Time `json:"may-stall,omitzero"`
	// Restarting is set while a restart is due. Until then, slurmctld may not answer at the address in its new files.
	Restarting bool `json:"restarting,omitempty"`
	// Reconfigured is the start time of the last slurmctld that a reconfigure started. It is set only for releases of
	// Slurm in which slurmctld saves on SIGTERM only if it has been reconfigured.
	Reconfigured time.Time `json:"reconfigured,omitzero"`
	// Repaired is when slurmctld was last restarted because no command on its machine could authenticate.
	Repaired time.Time `json:"repaired,omitzero"`

	// Inputs is a digest of the options. The fields below are cleared when it changes.
	Inputs string `json:"inputs"`
	// Refused gives the message for each option, or each set of files, that slurmctld has refused.
	Refused map[Option]string `json:"refused,omitempty"`
	// OneAtATime is set once several changed options were refused together, to find the option at fault.
	OneAtATime bool `json:"careful,omitempty"`
	// RefusedInOutage is set if something was refused while the database was down, which may have been the cause.
	RefusedInOutage bool `json:"refused-in-outage,omitempty"`
}

// Option identifies a source of settings that slurmctld may refuse. Most are the names of the charm's options.
type Option string

// AccountingOption stands for the address of slurmdbd.
const AccountingOption Option = "slurmdbd"

const partitionPrefix = "partition-config/"

// PartitionOption stands for a compute application's partition-config.
func PartitionOption(application string) Option { return Option(partitionPrefix + application) }

// Label names the option for an operator.
func (o Option) Label() string {
	if application, found := strings.CutPrefix(string(o), partitionPrefix); found {
		return application + "'s partition-config"
	}
	if o == AccountingOption {
		return "the slurmdbd relation"
	}
	return string(o)
}
