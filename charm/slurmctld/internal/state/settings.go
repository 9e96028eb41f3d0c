package state

import (
	"maps"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/host"
)

var settingsFile = stored.File[pass.Settings]{Path: settings.StateSaveLocation + "/muster-settings.json", Version: 1}

// ReadSettings returns the record of the options, which is empty if the file is missing or damaged.
func ReadSettings(h host.Host) (pass.Settings, error) {
	record, err := settingsFile.Load(h)
	// The first release stored each refusal under the option's label.
	for key, message := range maps.Clone(record.Refused) {
		application, _, _ := strings.Cut(string(key), "'")
		for _, option := range []pass.Option{pass.AccountingOption, pass.PartitionOption + pass.Option(application)} {
			if option.Label() == string(key) {
				delete(record.Refused, key)
				record.Refused[option] = message
			}
		}
	}
	return record, err
}

// WriteSettings replaces the record. It writes nothing if the file already holds it.
func WriteSettings(h host.Host, record pass.Settings) error { return settingsFile.Save(h, record) }
