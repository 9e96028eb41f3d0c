package state

import (
	"maps"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/stored"
)

// settingsVersion 2 has the same keys as 1, and some more. A release that ignored those would run other settings
// than the ones on record, and would open the partitions whose restrictions nothing enforces.
const settingsVersion = 2

func (s Store) settingsFile() stored.File[pass.Settings] {
	return stored.File[pass.Settings]{Path: s.Dir() + "/muster-settings.json", Version: settingsVersion, Fence: s.fence}
}

// ReadSettings returns the record of the options, which is empty if the file is missing or damaged.
func (s Store) ReadSettings() (pass.Settings, error) {
	record, err := read(s, patience, func() (pass.Settings, error) { return s.settingsFile().Load(s.host) })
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
func (s Store) WriteSettings(record pass.Settings) error {
	return s.write(func() error { return s.settingsFile().Save(s.host, record) })
}

func (s Store) scalingFile() stored.File[pass.Scaling] {
	return stored.File[pass.Scaling]{Path: s.Dir() + "/muster-scaling.json", Version: 1, Fence: s.fence}
}

// ReadScaling returns the record of the applications that scale with the queue.
func (s Store) ReadScaling() (pass.Scaling, error) {
	return read(s, patience, func() (pass.Scaling, error) { return s.scalingFile().Load(s.host) })
}

// WriteScaling replaces it.
func (s Store) WriteScaling(record pass.Scaling) error {
	return s.write(func() error { return s.scalingFile().Save(s.host, record) })
}
