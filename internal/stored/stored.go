// Package stored keeps the charms' own records on disk, as JSON with a version.
package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/muster-hpc/muster/lib/host"
)

// ErrNewer means that a later release wrote the file. It is neither read nor overwritten.
var ErrNewer = errors.New("a newer release of the charm wrote it; refresh to that release")

// File is one record of type T.
type File[T any] struct {
	Path string
	// Version is the version of T, which Save writes.
	Version int
	// Migrations bring a record of an earlier version up to Version when it is loaded.
	Migrations Migrations
	// Fence is as in [host.File].
	Fence func() error
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Load returns the record. A missing or damaged file gives the zero value, so T must be something
// that a charm can work out again.
func (f File[T]) Load(h host.Host) (T, error) {
	var none T
	found, err := f.read(h)
	if err != nil || found.Data == nil {
		return none, err
	}
	data, err := f.Migrations.Apply(found.Data, found.Version, f.Version)
	if err != nil {
		return none, nil
	}
	var record T
	if err := json.Unmarshal(data, &record); err != nil {
		return none, nil
	}
	return record, nil
}

// Save replaces the record. It writes nothing if the file already holds it.
func (f File[T]) Save(h host.Host, record T) error {
	if _, err := f.read(h); err != nil {
		return err
	}
	data, err := json.MarshalIndent(envelope[T]{Version: f.Version, Data: record}, "", "  ")
	if err != nil {
		return fmt.Errorf("cannot encode %s: %w", f.Path, err)
	}
	data = append(data, '\n')
	_, err = h.WriteFile(host.File{Path: f.Path, Data: data, Mode: 0o600, Fence: f.Fence})
	return err
}

// read returns an empty envelope for a missing or damaged file. It leaves the record undecoded,
// since another release's record may have any shape.
func (f File[T]) read(h host.Host) (envelope[json.RawMessage], error) {
	var none, found envelope[json.RawMessage]
	data, err := h.ReadFile(f.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return none, fmt.Errorf("cannot read %s: %w", f.Path, err)
	}
	if err := json.Unmarshal(data, &found); err != nil {
		return none, nil
	}
	if found.Version > f.Version {
		return none, fmt.Errorf("cannot use %s: %w", f.Path, ErrNewer)
	}
	return found, nil
}
