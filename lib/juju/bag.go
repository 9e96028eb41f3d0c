package juju

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"github.com/muster-hpc/muster/lib/juju/internal/codec"
)

// Bag is data as Juju keeps it: a flat map of strings, in which an empty value is an absent key.
// It maps to a struct through the tags of its fields:
//
//	Port  int      `juju:"port"`            // 8080
//	Hosts []string `juju:"hosts"`           // ["a","b"], or [] for nil
//	Name  string   `juju:"name,json"`       // "db" with its quotes, or "" with its quotes
//	Limit int      `juju:"limit,omitempty"` // absent if zero
//
// Strings, numbers, booleans, [time.Duration] and types with MarshalText or UnmarshalText are
// written bare. Slices, maps and structs are JSON, in which juju tags name the keys too.
// An empty bare string and a nil pointer are absent.
// Fields without a tag are skipped, and those of an embedded struct count as the outer struct's.
//
// A Bag can stand in for the struct wherever this package takes one.
type Bag map[string]string

// Encode returns the bag of a tagged struct, or of a map with string keys.
func Encode(v any) (Bag, error) {
	bag, err := codec.Encode(v)
	maps.DeleteFunc(bag, func(_, value string) bool { return value == "" })
	return bag, err
}

// Decode fills the struct that into points at. It ignores unknown keys, and leaves a field alone if
// its key is absent. A value that does not fit gives a [DecodeError]; the other fields are still filled.
func (b Bag) Decode(into any) error {
	err := codec.Decode(b, into)
	if bad, ok := errors.AsType[*codec.Error](err); ok {
		return &DecodeError{Key: bad.Key, Err: bad.Err}
	}
	return err
}

// Size returns the bytes in the keys and the values.
func (b Bag) Size() int {
	size := 0
	for key, value := range b {
		size += len(key) + len(value)
	}
	return size
}

// document returns the bag as JSON that is also YAML, which is how the agent parses it.
func (b Bag) document() []byte {
	plain, _ := json.Marshal(b) // Strings always encode.
	escaped := make([]byte, 0, len(plain))
	for _, r := range string(plain) {
		if yamlNeedsEscape(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// yamlNeedsEscape reports whether r is one of the characters that JSON allows in a string and YAML does not.
func yamlNeedsEscape(r rune) bool {
	return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// typedValues is an answer of config-get or action-get.
type typedValues map[string]json.RawMessage

func (t typedValues) bag() Bag {
	bag := make(Bag, len(t))
	for key, raw := range t {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		if text != "" {
			bag[key] = text
		}
	}
	return bag
}

// draft is a bag that Juju holds, with the changes that this pass wants.
type draft struct {
	stored, wanted Bag
}

func newDraft(stored Bag) *draft {
	wanted := make(Bag, len(stored))
	maps.Copy(wanted, stored)
	return &draft{stored: stored, wanted: wanted}
}

// update sets the given keys, and deletes those whose value is empty.
func (d *draft) update(values Bag) {
	for key, value := range values {
		if value == "" {
			delete(d.wanted, key)
		} else {
			d.wanted[key] = value
		}
	}
}

// changes returns the keys that differ from Juju's, with "" for a deleted one. A nil draft has no changes.
func (d *draft) changes() Bag {
	if d == nil {
		return nil
	}
	changes := Bag{}
	for key, value := range d.wanted {
		if d.stored[key] != value {
			changes[key] = value
		}
	}
	for key, value := range d.stored {
		if value != "" && d.wanted[key] == "" {
			changes[key] = ""
		}
	}
	return changes
}
