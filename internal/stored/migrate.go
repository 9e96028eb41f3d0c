package stored

import (
	"encoding/json"
	"fmt"
)

// A Migration rewrites a record of one version as a record of the next.
type Migration func(record json.RawMessage) (json.RawMessage, error)

// Migrations lists the changes of one format, each under the version that it reads: entry 1 turns
// version 1 into version 2. A version without an entry needs no change, as when the next only adds keys.
//
// If several shapes were released under one version, its migration must accept them all.
type Migrations map[int]Migration

// Apply brings a record from one version to a later one.
func (m Migrations) Apply(record json.RawMessage, from, to int) (json.RawMessage, error) {
	for version := max(from, 1); version < to; version++ {
		migrate, changed := m[version]
		if !changed {
			continue
		}
		var err error
		record, err = migrate(record)
		if err != nil {
			return nil, fmt.Errorf("cannot migrate from version %d: %w", version, err)
		}
	}
	return record, nil
}

// Convert makes a [Migration] of a function on Go values. Keys that Old lacks are dropped.
func Convert[Old, New any](convert func(Old) New) Migration {
	return func(record json.RawMessage) (json.RawMessage, error) {
		var old Old
		if err := json.Unmarshal(record, &old); err != nil {
			return nil, err
		}
		return json.Marshal(convert(old))
	}
}
