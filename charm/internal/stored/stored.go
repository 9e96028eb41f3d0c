// Package stored keeps the charms' own records on disk, as JSON with a version.
package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/muster-hpc/muster/lib/host"
)

// The records in Dir outlive a reboot; those in BootDir do not.
const (
	Dir     = "/var/lib/muster"
	BootDir = "/run/muster"
)

// ErrNewer means that a later release wrote the file. It is neither read nor overwritten.
var ErrNewer = errors.New("a newer release of the charm wrote it; refresh to that release")

// File is one record of type T.
type File[T any] struct {
	Path    string
	Version int
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Load returns the record. A missing or damaged file gives the zero value, so T must be something
// that a charm can work out again.
func (f File[T]) Load(h host.Host) (T, error) {
	var none T
	data, err := h.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	if err != nil {
		return none, fmt.Errorf("cannot read %s: %w", f.Path, err)
	}
	var head envelope[json.RawMessage]
	if json.Unmarshal(data, &head) == nil && head.Version > f.Version {
		return none, fmt.Errorf("cannot use %s: %w", f.Path, ErrNewer)
	}
	var record T
	if json.Unmarshal(head.Data, &record) == nil {
		return record, nil
	}
	return none, nil
}

// Save replaces the record. It writes nothing if the file already holds it.
func (f File[T]) Save(h host.Host, record T) error {
	if _, err := f.Load(h); err != nil {
		return err
	}
	data, err := json.MarshalIndent(envelope[T]{Version: f.Version, Data: record}, "", "  ")
	if err != nil {
		return fmt.Errorf("cannot encode %s: %w", f.Path, err)
	}
	_, err = h.WriteFile(host.File{Path: f.Path, Data: append(data, '\n'), Mode: 0o600})
	return err
}
